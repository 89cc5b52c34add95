"""A JSON Schema for each version of each kind, which accepts the manifests that kube-apiserver accepts."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from aggregator.catalog.body import Body
from aggregator.catalog.snapshot import Document, Snapshot
from aggregator.core.data import encode_json
from aggregator.kube.crd.model import ServedVersion, build_api_path
from aggregator.kube.definitions import BuiltinKind, list_builtin_kinds
from aggregator.schema.keywords import Schema
from aggregator.views.jsonschema.schema import (
    DRAFT_7_URI,
    build_builtin_json_schema,
    build_json_schema,
    combine_schemas,
)
from aggregator.views.view import BuiltinPolicy, DirectoryView, RenderRequest, ViewLink

_INDEX_FILE = "all.json"
"""The schema for any manifest, which dispatches to the other schemas by apiVersion and kind."""


type _SchemaSource = ServedVersion | BuiltinKind


def render_files(request: RenderRequest) -> dict[str, Document]:
    """Return each selected schema as GROUP/kind_VERSION.json, plus the index if built-in kinds are included."""
    builtin_kinds = _select_builtin_kinds(request)
    kinds_by_path = _group_by_path((*request.snapshot.list_served_versions(request.gvk_filter), *builtin_kinds))
    files = {path: _build_document(request.snapshot, kinds) for path, kinds in kinds_by_path.items()}
    if builtin_kinds or (request.all_builtins and request.snapshot.builtins.apis):
        files[_INDEX_FILE] = _build_index(request)
    return files


def find_document(request: RenderRequest, path: str) -> Document | None:
    """Return the schema at `path`, reading only its group-version, or the index if `path` is empty."""
    if not path:
        return _build_index(request)
    snapshot = request.snapshot
    directory = path.partition("/")[0]
    version = path.rpartition("_")[2].partition(".")[0]
    group_version = build_api_path("" if directory == "core" else directory.removesuffix("_"), version)
    candidates: Iterable[_SchemaSource] = ()
    if api := snapshot.builtins.apis.get(group_version):
        candidates = list_builtin_kinds(api)
    elif group_version in snapshot.group_versions:
        candidates = snapshot.group_versions[group_version].served_versions
    kinds = _group_by_path(candidates).get(path)
    return _build_document(snapshot, kinds) if kinds else None


def _group_by_path(kinds: Iterable[_SchemaSource]) -> dict[str, list[_SchemaSource]]:
    """Map each file path to the kinds that the file describes.

    Kinds that differ only in case share the path that validators look up. Each such CRD also gets a separate file.
    """
    kinds_by_path = defaultdict(list)
    for kind in kinds:
        kinds_by_path[kind.file_name].append(kind)
    separate_files: dict[str, list[_SchemaSource]] = {
        f"{path.removesuffix('.json')}.{kind.crd.names.plural}.json": [kind]
        for path, colliding_kinds in kinds_by_path.items()
        for kind in colliding_kinds
        if len(colliding_kinds) > 1 and isinstance(kind, ServedVersion)
    }
    return dict(kinds_by_path) | separate_files


def _select_builtin_kinds(request: RenderRequest) -> list[BuiltinKind]:
    apis = request.snapshot.builtins.apis.values() if VIEW.can_include_builtins(request) else ()
    kinds = (builtin for api in apis for builtin in list_builtin_kinds(api))
    return [
        builtin for builtin in kinds if request.gvk_filter.matches(builtin.api.group, builtin.api.version, builtin.kind)
    ]


def _build_document(snapshot: Snapshot, kinds: list[_SchemaSource]) -> Document:
    """Return the schema of one kind, or the `anyOf` of several."""

    def build_schema(kind: _SchemaSource) -> Schema:
        types = snapshot.builtins.types
        return (
            build_json_schema(kind, types)
            if isinstance(kind, ServedVersion)
            else build_builtin_json_schema(kind, types)
        )

    digests = [kind.digest if isinstance(kind, ServedVersion) else kind.api.digest for kind in kinds]
    cache_key = (*digests, *(kind.kind for kind in kinds))
    return snapshot.build_document(
        digests[0], "jsonschema", cache_key, lambda: _encode_indented(combine_schemas(list(map(build_schema, kinds))))
    )


def _build_index(request: RenderRequest) -> Document:
    snapshot, gvk_filter = request.snapshot, request.gvk_filter

    def render_body() -> Body:
        kinds: list[_SchemaSource] = [*_select_builtin_kinds(request), *snapshot.list_served_versions(gvk_filter)]
        files = _group_by_path(kinds).items()
        paths = {(kind.api_version, kind.kind): path for path, (kind, *others) in files if not others}
        branches = [
            _build_dispatch_branch(kind, paths.get((kind.api_version, kind.kind), kind.file_name)) for kind in kinds
        ]
        return _encode_indented({"$schema": DRAFT_7_URI, "title": "A Kubernetes manifest", "allOf": branches or [{}]})

    return snapshot.build_document(snapshot.digest, "jsonschema", (gvk_filter, request.all_builtins), render_body)


def _build_dispatch_branch(kind: _SchemaSource, path: str) -> Schema:
    properties = {"apiVersion": {"const": kind.api_version}, "kind": {"const": kind.kind}}
    return {"if": {"type": "object", "properties": properties, "required": list(properties)}, "then": {"$ref": path}}


def _encode_indented(schema: Schema) -> Body:
    """Encode `schema` as indented JSON, because schema catalogs are kept under version control."""
    return Body.from_bytes(msgspec.json.format(encode_json(schema), indent=1) + b"\n")


VIEW = DirectoryView(
    name="jsonschema",
    summary="JSON Schemas for editors and validators",
    route="/jsonschema/<group>/<name>",
    index_route=f"/jsonschema/{_INDEX_FILE}",
    builtin_policy=BuiltinPolicy.WHEN_REQUESTED,
    render=render_files,
    find_document=find_document,
    link=ViewLink(
        "JSON Schema",
        purpose="This kind, for editors and validators",
        build_url=lambda served_version: f"jsonschema/{served_version.file_name}",
        build_attachment=lambda request, served_version: (
            f"jsonschema/{served_version.file_name}",
            find_document(request, served_version.file_name),
        ),
    ),
)
