"""OpenAPI v2 with patch strategies, so that Kustomize merges the lists of custom resources.

This file replaces Kustomize's embedded schema, so without the built-in types a patch to a Deployment would delete
containers. The file therefore always contains every built-in type, regardless of the filter.
"""

from aggregator.catalog.body import Body
from aggregator.catalog.snapshot import Document
from aggregator.core.filters import MATCH_ALL
from aggregator.schema.keywords import X_LIST_TYPE, X_PRESERVE_UNKNOWN_FIELDS, Schema
from aggregator.views.openapi import v2
from aggregator.views.openapi.patch_strategy import infer_patch_strategy
from aggregator.views.view import BuiltinPolicy, FileView, RenderRequest


def render_document(request: RenderRequest) -> Document:
    """Render the selected CRDs with patch strategies, and all built-in APIs."""
    snapshot, gvk_filter = request.snapshot, request.gvk_filter

    def render_body() -> Body:
        return v2.assemble_document(
            request, v2.render_base_fragment(request, MATCH_ALL), v2.render_crd_fragments(request, _enable_list_merging)
        )

    return snapshot.build_document(snapshot.digest, "kustomize", gvk_filter, render_body, transient=bool(gvk_filter))


def _enable_list_merging(node: Schema) -> None:
    # The v2 conversion drops the fields under these two keywords, and Kustomize replaces lists that have no schema.
    node.pop(X_PRESERVE_UNKNOWN_FIELDS, None)
    node.pop("nullable", None)
    if node.get(X_LIST_TYPE) == "set" and node.get("items", {}).get("type") in ("object", "array"):
        del node[X_LIST_TYPE]  # Kustomize can merge only sets of scalars
    infer_patch_strategy(node)


VIEW = FileView(
    name="kustomize",
    supported_options=("verify",),
    summary="OpenAPI v2 with patch strategies, for Kustomize",
    route="/views/kustomize.json",
    builtin_policy=BuiltinPolicy.REQUIRED,
    render=render_document,
)
