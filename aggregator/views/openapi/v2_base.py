"""The base of a v2 document, without CRDs: the header, the built-in APIs and the shared types."""

from collections.abc import Iterable

from aggregator.core.data import JsonObject
from aggregator.core.filters import GvkFilter
from aggregator.kube.builtins import BuiltinApi, Builtins
from aggregator.kube.operations import collect_path_ref_names, drop_field_validation, list_operations
from aggregator.kube.routes.templates import build_shared_v2_parameters
from aggregator.kube.routes.v2_conversion import V2PathConverter, convert_schema_to_v2
from aggregator.schema.keywords import X_GVK
from aggregator.schema.walker import collect_reachable_definitions
from aggregator.views.openapi.merge import merge_schemas

_BEARER_SECURITY_SCHEME = {
    "description": "A bearer token for the API server.",
    "type": "apiKey",
    "name": "authorization",
    "in": "header",
}


def build_v2_base(builtins: Builtins, gvk_filter: GvkFilter, *, lint: bool) -> JsonObject:
    """Build the v2 document of the selected built-in APIs, to which the fragments of CRDs can be added."""
    schemas = {
        name: convert_schema_to_v2(schema)
        for name, schema in builtins.types.copy_referenced_schemas(include_scale=True).items()
    }
    path_converter = V2PathConverter()
    paths: JsonObject = {}
    for document in iter_filtered_documents(builtins.documents.values(), gvk_filter):
        if lint:
            drop_field_validation(document["paths"])
        api_schemas = {name: convert_schema_to_v2(schema) for name, schema in document["components"]["schemas"].items()}
        merge_schemas(schemas, api_schemas, document["paths"])
        paths |= path_converter.convert_paths(document["paths"])
    return {
        "swagger": "2.0",
        "info": {"title": "Kubernetes", "version": f"1.{builtins.types.kubernetes_version.minor}"},
        "securityDefinitions": {"BearerToken": _BEARER_SECURITY_SCHEME},
        "security": [{"BearerToken": []}],
        "parameters": dict(
            sorted((path_converter.shared_parameters | build_shared_v2_parameters(builtins.types)).items())
        ),
        "paths": dict(sorted(paths.items())),
        "definitions": dict(sorted(schemas.items())),
    }


def iter_filtered_documents(apis: Iterable[BuiltinApi], gvk_filter: GvkFilter) -> Iterable[JsonObject]:
    """Yield the v3 document of each API, reduced to the kinds that match `gvk_filter` and the schemas they use."""
    for api in apis:
        kinds = {kind for kind in api.kinds if gvk_filter.matches(api.group, api.version, kind)}
        if not api.is_selected(gvk_filter):
            continue
        document = api.load_document()
        components = document.setdefault("components", {})
        components.setdefault("schemas", {})
        if kinds != api.kinds:
            document["paths"] = _filter_paths(kinds, document["paths"])
            components["schemas"] = collect_reachable_definitions(
                collect_path_ref_names(document["paths"]), components["schemas"]
            )
        yield document


def _filter_paths(kinds: set[str], paths: JsonObject) -> JsonObject:
    """Return the `paths` of `kinds`, including those of subresources with a different kind, such as scale."""
    kind_paths = {
        path
        for path, path_item in paths.items()
        if any(operation.get(X_GVK, {}).get("kind") in kinds for operation in list_operations(path_item))
    }
    return {
        path: path_item
        for path, path_item in paths.items()
        if path in kind_paths or _get_parent_object_path(path) in kind_paths
    }


def _get_parent_object_path(path: str) -> str:
    return "".join(path.partition("/{name}")[:2])
