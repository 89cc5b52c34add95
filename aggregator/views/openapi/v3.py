"""OpenAPI v3: an index, and one document for each group-version."""

from functools import lru_cache

from aggregator.catalog.body import Body
from aggregator.catalog.snapshot import Document
from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import JSON_MEDIA_TYPE, JsonObject, encode_json, encode_members
from aggregator.core.filters import GvkFilter
from aggregator.kube.builtins import CRD_DOCUMENT_TITLE, EXPORT_DISCOVERY_FILE, BuiltinApi, get_export_file_name
from aggregator.kube.crd.model import ServedVersion
from aggregator.kube.operations import drop_field_validation
from aggregator.kube.routes.templates import encode_path_members
from aggregator.kube.types import KubeTypes, load_bundled_types
from aggregator.views.fragment import OpenApiFragment, compress_members
from aggregator.views.openapi.definitions import build_definitions
from aggregator.views.openapi.v2_base import iter_filtered_documents
from aggregator.views.view import BuiltinPolicy, DirectoryView, RenderRequest, ViewLink

_HEADER = {"openapi": "3.0.0", "info": {"title": CRD_DOCUMENT_TITLE, "version": "v0.1.0"}}
_DOCUMENT_START = b'{%s,"paths":{' % encode_members(_HEADER)
_DOCUMENT_END = CompressedChunk.from_bytes(b"}}}")


def render_files(request: RenderRequest) -> dict[str, Document]:
    """Return the files of an export, including the discovery data that makes it usable as a base."""
    documents = _collect_documents(request)
    builtins = request.snapshot.builtins
    files = {get_export_file_name(path): document for path, document in documents.items()}
    apis = {path: api for path, api in builtins.apis.items() if path in documents}
    if apis:
        resources = {path: _filter_resources(api, request.gvk_filter) for path, api in apis.items()}
        files[EXPORT_DISCOVERY_FILE] = Document.from_bytes(
            encode_json({"version": builtins.version_info, "resources": resources})
        )
    return files


def find_document(request: RenderRequest, path: str) -> Document | None:
    """Return the document at `path`, such as apis/apps/v1, or the index if `path` is empty."""
    if not path:
        return _build_index(request)
    api = request.snapshot.builtins.documents.get(path)
    return _build_builtin_document(request, api) if api else _build_crd_document(request, path)


def _collect_documents(request: RenderRequest) -> dict[str, Document]:
    paths = sorted((*request.snapshot.builtins.documents, *request.snapshot.group_versions))
    return {path: document for path in paths if (document := find_document(request, path))}


def _build_index(request: RenderRequest) -> Document:
    def render_body() -> Body:
        # These URLs have no prefix, because clients prepend theirs to /openapi/v3.
        documents = _collect_documents(request).items()
        urls = {path: {"serverRelativeURL": f"/openapi/v3/{path}?hash={document.etag}"} for path, document in documents}
        return Body.from_bytes(encode_json({"paths": urls}))

    return request.snapshot.build_document(request.snapshot.digest, "v3-index", request.lint, render_body)


def _build_crd_document(request: RenderRequest, path: str) -> Document | None:
    snapshot, gvk_filter = request.snapshot, request.gvk_filter
    types = snapshot.builtins.types
    group_version = snapshot.group_versions.get(path)
    served_versions = (
        [served_version for served_version in group_version.served_versions if served_version.is_selected(gvk_filter)]
        if group_version
        else []
    )
    if not group_version or not served_versions:
        return None

    def render_base() -> OpenApiFragment:
        # v3 repeats the same parameters on every route, so all paths are compressed together.
        paths = b",".join(
            encode_path_members(served_version, types, v2=False, omit_field_validation=request.lint)
            for served_version in served_versions
        )
        shared_schemas = _encode_shared_types(
            types, any(served_version.version.has_scale for served_version in served_versions)
        )
        has_long_descriptions = types != load_bundled_types()
        return OpenApiFragment(
            CompressedChunk.from_bytes(_DOCUMENT_START + paths, high_compression=has_long_descriptions), shared_schemas
        )

    def render_schemas(served_version: ServedVersion) -> CompressedChunk:
        return snapshot.cache.get(
            served_version.digest,
            "fragment",
            ("v3", types.digest),
            lambda: compress_members(encode_members(build_definitions(served_version, types, is_v2=False))),
        )

    def render_body() -> Body:
        cache_key = (request.lint, gvk_filter, types.digest)
        base_fragment = snapshot.cache.get(
            group_version.routes_digest, "v3-paths", cache_key, render_base, transient=bool(gvk_filter)
        )
        return Body.join(
            [base_fragment.paths, base_fragment.schemas, *map(render_schemas, served_versions), _DOCUMENT_END]
        )

    return snapshot.build_document(
        group_version.digest, "v3", (request.lint, gvk_filter), render_body, transient=bool(gvk_filter)
    )


@lru_cache(maxsize=4)
def _encode_shared_types(types: KubeTypes, include_scale: bool) -> CompressedChunk:
    return CompressedChunk.from_bytes(
        b'},"components":{"schemas":{' + encode_members(types.copy_referenced_schemas(include_scale=include_scale))
    )


def _build_builtin_document(request: RenderRequest, api: BuiltinApi) -> Document | None:
    gvk_filter, lint = request.gvk_filter, request.lint
    if not api.is_selected(gvk_filter):
        return None

    def render_body() -> Body:
        if not lint and not gvk_filter.kinds and not gvk_filter.preferred:
            return Body.join([api.compressed_document])
        (document,) = iter_filtered_documents([api], gvk_filter)
        if lint:
            drop_field_validation(document["paths"])
        return Body.from_bytes(encode_json(document))

    return request.snapshot.build_document(
        api.digest, "v3", (lint, gvk_filter), render_body, transient=bool(gvk_filter)
    )


def _filter_resources(api: BuiltinApi, gvk_filter: GvkFilter) -> list[JsonObject]:
    selected_names = {
        resource["name"] for resource in api.resources if gvk_filter.matches(api.group, api.version, resource["kind"])
    }
    return [resource for resource in api.resources if resource["name"].partition("/")[0] in selected_names]


VIEW = DirectoryView(
    name="v3",
    summary="kube-apiserver's OpenAPI v3, which also serves as a --base",
    route="/openapi/v3/<path:path>",
    index_route="/openapi/v3",
    builtin_policy=BuiltinPolicy.WHEN_PRESENT,
    render=render_files,
    find_document=find_document,
    has_lint_route=True,
    has_hashed_urls=True,
    media_types={JSON_MEDIA_TYPE: JSON_MEDIA_TYPE},
    link=ViewLink(
        "OpenAPI v3",
        purpose="The group-version, as a cluster serves it",
        build_url=lambda served_version: f"openapi/v3/{served_version.api_path}",
        build_attachment=lambda request, served_version: (
            f"openapi/{served_version.api_path}.json",
            find_document(request, served_version.api_path),
        ),
        is_large=True,
    ),
)
