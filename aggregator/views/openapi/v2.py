"""OpenAPI v2 as JSON or protobuf. The document is joined from fragments, so a change re-renders only one CRD."""

from dataclasses import dataclass
from functools import partial

from aggregator.catalog.body import Body
from aggregator.catalog.snapshot import Document
from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import JSON_MEDIA_TYPE, JsonObject, decode_json, encode_json, encode_members
from aggregator.core.filters import GvkFilter
from aggregator.kube.crd.model import ServedVersion
from aggregator.kube.routes.templates import encode_path_members
from aggregator.kube.types import KubeTypes
from aggregator.schema.walker import SchemaEditor
from aggregator.views.fragment import OpenApiFragment, compress_members, strip_leading_comma
from aggregator.views.openapi.definitions import build_definitions
from aggregator.views.openapi.protobuf import encode_document
from aggregator.views.openapi.v2_base import build_v2_base
from aggregator.views.view import BuiltinPolicy, FileView, RenderRequest

PROTOBUF_MEDIA_TYPE = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"

_DOCUMENT_END = CompressedChunk.from_bytes(b"}}")
_NO_BUILTINS_FILTER = GvkFilter(groups=("-",))
"""Replaces every filter that selects only CRDs, so that they share one cached base fragment."""


@dataclass(frozen=True, slots=True)
class BaseFragment(OpenApiFragment):
    """The header, built-in APIs and shared types. In JSON, both objects are unclosed so that CRDs can be appended."""

    has_paths: bool


def render_document(request: RenderRequest) -> Document:
    """Render the v2 document."""
    snapshot, gvk_filter = request.snapshot, request.gvk_filter

    def render_body() -> Body:
        selects_only_crds = gvk_filter and not any(
            api.is_selected(gvk_filter) for api in snapshot.builtins.apis.values()
        )
        # Render the base first, because its peak memory usage is high.
        base_fragment = render_base_fragment(request, _NO_BUILTINS_FILTER if selects_only_crds else gvk_filter)
        fragments = render_crd_fragments(request, include_crd_api=True)
        if not gvk_filter:
            fragments += (
                _render_unshadowed_paths(request, served_version) for served_version in snapshot.hidden_versions
            )
        return assemble_document(request, base_fragment, fragments)

    cache_key = (request.lint, gvk_filter)
    format_name = _get_format_name(request)
    return snapshot.build_document(
        snapshot.digest, format_name, cache_key, render_body, media_type=request.media_type, transient=bool(gvk_filter)
    )


def render_crd_fragments(
    request: RenderRequest, edit: SchemaEditor | None = None, *, include_crd_api: bool = False
) -> list[OpenApiFragment]:
    """Render the paths and definitions of each selected CRD version. `edit` is passed to `build_definitions`."""
    types = request.snapshot.builtins.types
    render_fragment = partial(
        _render_crd_fragment, types=types, media_type=request.media_type, lint=request.lint, edit=edit
    )
    return request.render_fragments(
        (_get_format_name(request), request.lint, edit, types.digest), render_fragment, include_crd_api=include_crd_api
    )


def _render_crd_fragment(
    served_version: ServedVersion, *, types: KubeTypes, media_type: str, lint: bool, edit: SchemaEditor | None
) -> OpenApiFragment:
    paths = encode_path_members(served_version, types, v2=True, omit_field_validation=lint)
    return _encode_fragment(media_type, paths, build_definitions(served_version, types, is_v2=True, edit=edit))


def assemble_document(
    request: RenderRequest, base_fragment: BaseFragment, crd_fragments: list[OpenApiFragment]
) -> Body:
    """Join `base_fragment` and `crd_fragments` into a complete document."""
    if request.media_type == PROTOBUF_MEDIA_TYPE:
        return Body.join(
            chunk for fragment in (base_fragment, *crd_fragments) for chunk in (fragment.paths, fragment.schemas)
        )
    paths = [fragment.paths for fragment in crd_fragments]
    crd_paths = paths if base_fragment.has_paths else strip_leading_comma(paths)
    return Body.join(
        [
            base_fragment.paths,
            *crd_paths,
            base_fragment.schemas,
            *(fragment.schemas for fragment in crd_fragments),
            _DOCUMENT_END,
        ]
    )


def _get_format_name(request: RenderRequest) -> str:
    return "v2-protobuf" if request.media_type == PROTOBUF_MEDIA_TYPE else "v2"


def render_base_fragment(request: RenderRequest, gvk_filter: GvkFilter) -> BaseFragment:
    """Render the fragment that precedes the CRDs, with the built-in APIs that match `gvk_filter`."""
    builtins = request.snapshot.builtins

    def render_base() -> BaseFragment:
        base = build_v2_base(builtins, gvk_filter, lint=request.lint)
        schemas = {"definitions": base.pop("definitions")}
        if request.media_type == PROTOBUF_MEDIA_TYPE:
            chunks = encode_document(base), encode_document(schemas)
        else:
            chunks = encode_json(base).removesuffix(b"}}"), b"}," + encode_members(schemas).removesuffix(b"}")
        return BaseFragment(
            CompressedChunk.from_bytes(chunks[0]), CompressedChunk.from_bytes(chunks[1]), bool(base["paths"])
        )

    cache_name = f"{_get_format_name(request)}-base"
    cache_key = (request.lint, gvk_filter)
    return request.snapshot.cache.get(builtins.digest, cache_name, cache_key, render_base, transient=bool(gvk_filter))


def _render_unshadowed_paths(request: RenderRequest, served_version: ServedVersion) -> OpenApiFragment:
    """Render a CRD in a built-in group-version as kube-apiserver does: only paths that no built-in resource has.

    See apiextensions-apiserver pkg/controller/openapi/builder/merge.go, MergeSpecs.
    """
    builtins = request.snapshot.builtins
    types, api = builtins.types, builtins.apis[served_version.api_path]

    def render_fragment() -> OpenApiFragment:
        paths = decode_json(
            b"{%s}" % encode_path_members(served_version, types, v2=True, omit_field_validation=request.lint)
        )
        unshadowed_paths = {path: path_item for path, path_item in paths.items() if path not in api.paths}
        return _encode_fragment(
            request.media_type,
            encode_members(unshadowed_paths),
            build_definitions(served_version, types, is_v2=True) if unshadowed_paths else {},
        )

    cache_key = (_get_format_name(request), request.lint, api.digest, types.digest)
    return request.snapshot.cache.get(served_version.digest, "fragment", cache_key, render_fragment)


def _encode_fragment(media_type: str, paths: bytes, schemas: JsonObject) -> OpenApiFragment:
    if media_type == PROTOBUF_MEDIA_TYPE:
        paths = encode_document({"paths": decode_json(b"{%s}" % paths)})
        return OpenApiFragment(
            CompressedChunk.from_bytes(paths), CompressedChunk.from_bytes(encode_document({"definitions": schemas}))
        )
    return OpenApiFragment(compress_members(paths), compress_members(encode_members(schemas)))


VIEW = FileView(
    name="v2",
    supported_options=("verify",),
    summary="kube-apiserver's OpenAPI v2 (Swagger)",
    route="/openapi/v2",
    builtin_policy=BuiltinPolicy.WHEN_PRESENT,
    render=render_document,
    has_lint_route=True,
    # client-go requests the variant with an @, but cannot parse it in a response's Content-Type (client-go
    # discovery/discovery_client.go, openAPIV2mimePb).
    media_types={
        JSON_MEDIA_TYPE: JSON_MEDIA_TYPE,
        PROTOBUF_MEDIA_TYPE: PROTOBUF_MEDIA_TYPE,
        PROTOBUF_MEDIA_TYPE.replace(".v1.0", "@v1.0"): PROTOBUF_MEDIA_TYPE,
    },
)
