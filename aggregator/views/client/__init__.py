"""The client view: a single OpenAPI 3.0 document for client code generators."""

from urllib.parse import urlencode

from aggregator.catalog.snapshot import Document
from aggregator.core.filters import GvkFilter, get_group_label
from aggregator.kube.crd.model import ServedVersion
from aggregator.views.view import BuiltinPolicy, FileView, RenderRequest, ViewLink


def render_document(request: RenderRequest) -> Document:
    """Render the selected CRDs, and the built-in APIs whose group or kind the filter specifies."""
    from aggregator.views.client.document import assemble_document, convert_units

    snapshot, gvk_filter, options = request.snapshot, request.gvk_filter, request.options
    include_builtins = VIEW.can_include_builtins(request)
    cache_key = (gvk_filter, options.title, options.naming_key)
    return snapshot.build_document(
        snapshot.digest,
        "client",
        cache_key,
        lambda: assemble_document(request, convert_units(request, include_builtins=include_builtins)),
        transient=bool(gvk_filter),
    )


def render_served_version(request: RenderRequest, served_version: ServedVersion) -> Document:
    """Render the client view of a single CRD version."""
    return render_document(
        RenderRequest(
            request.snapshot,
            GvkFilter.from_terms([served_version.group], [served_version.version.name], [served_version.kind]),
        )
    )


def _build_url(served_version: ServedVersion) -> str:
    query = urlencode(
        {
            "group": get_group_label(served_version.group),
            "version": served_version.version.name,
            "kind": served_version.kind,
        }
    )
    return f"views/client.json?{query}"


VIEW = FileView(
    name="client",
    summary="OpenAPI 3.0 for code generators",
    route="/views/client.json",
    builtin_policy=BuiltinPolicy.WHEN_NAMED,
    supported_options=("keep_names", "rename", "verify"),
    render=render_document,
    link=ViewLink(
        "Client view",
        purpose="This kind, for code generators",
        build_url=_build_url,
        build_attachment=lambda request, served_version: (
            f"client/{served_version.file_name}",
            render_served_version(request, served_version),
        ),
        is_large=True,
    ),
)
