"""The compact form of the built-in v3 documents, deduplicated and without descriptions.

- `schemas` and `parameters` are shared by all documents, and paths reference their parameters by key.
- `paths` has the paths of each document. A body or a response is a pair of a `mediaTypes` key and a schema.
- `resources` is the discovery of each group-version, in the API server's order.
"""

from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from aggregator.core.data import JsonObject
from aggregator.kube.operations import HTTP_METHODS, collect_path_ref_names
from aggregator.kube.version import BUNDLED_KUBERNETES_VERSION
from aggregator.schema.keywords import V3_REF_PREFIX, X_GVK
from aggregator.schema.walker import collect_ref_names

_BEARER_SCHEME = {"type": "apiKey", "name": "authorization", "in": "header"}


def expand_documents(structure: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    """Yield each API's path and v3 document. The documents share objects and must not be modified."""
    schemas = structure["schemas"]
    references = {name: collect_ref_names(schema) for name, schema in schemas.items()}
    for api_path, compact_paths in structure["paths"].items():
        paths = {url: _expand_path_item(item, structure) for url, item in compact_paths.items()}
        reachable = pending = collect_path_ref_names(paths)
        while pending := set().union(*(references[name] for name in pending)) - reachable:
            reachable = reachable | pending
        components = {"schemas": {name: schemas[name] for name in sorted(reachable)}}
        header = {
            "openapi": "3.0.0",
            "info": {"title": "Kubernetes", "version": f"1.{BUNDLED_KUBERNETES_VERSION.minor}"},
        }
        yield (
            api_path,
            header | {"paths": paths, "components": components | {"securitySchemes": {"BearerToken": _BEARER_SCHEME}}},
        )


def _expand_path_item(item: JsonObject, structure: JsonObject) -> JsonObject:
    expanded = {method: _expand_operation(item[method], structure) for method in HTTP_METHODS if method in item}
    return expanded | _expand_parameters(item, structure)


def _expand_operation(compact: JsonObject, structure: JsonObject) -> JsonObject:
    operation = {"tags": [compact["tag"]], "operationId": compact["id"], **_expand_parameters(compact, structure)}
    if "body" in compact:
        operation["requestBody"] = _expand_content(compact["body"], structure)
        if not compact.get("bodyIsOptional"):
            operation["requestBody"]["required"] = True
    response_content = _expand_content(compact["answer"], structure)
    responses = {str(code): {"description": HTTPStatus(code).phrase} | response_content for code in compact["codes"]}
    operation["responses"] = responses | {"401": {"description": HTTPStatus.UNAUTHORIZED.phrase}}
    if "action" in compact:
        operation["x-kubernetes-action"] = compact["action"]
        operation[X_GVK] = dict(zip(("group", "version", "kind"), compact["kind"].split("/"), strict=True))
    return operation


def _expand_parameters(compact: JsonObject, structure: JsonObject) -> JsonObject:
    keys = compact.get("parameters", "").split()
    return {"parameters": [structure["parameters"][key] for key in keys]} if keys else {}


def _expand_content(compact: list[Any], structure: JsonObject) -> JsonObject:
    key, schema = compact
    media = {"schema": {"$ref": V3_REF_PREFIX + schema} if isinstance(schema, str) else schema}
    return {"content": dict.fromkeys(structure["mediaTypes"][key], media)}
