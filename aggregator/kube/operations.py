"""Locate operations and schemas in the paths of an OpenAPI v2 or v3 document."""

from collections.abc import Iterator

from aggregator.core.data import JsonObject
from aggregator.schema.keywords import Schema
from aggregator.schema.walker import collect_ref_names, get_ref_name

HTTP_METHODS = ("get", "put", "post", "delete", "options", "head", "patch")


def list_operations(path_item: JsonObject) -> list[JsonObject]:
    """Return the operations of `path_item`, one per HTTP method."""
    return [path_item[method] for method in HTTP_METHODS if method in path_item]


def iter_body_schemas(paths: JsonObject) -> Iterator[Schema]:
    """Yield the schema of every request body and response in `paths`."""
    for path_item in paths.values():
        for operation in list_operations(path_item):
            bodies = [parameter for parameter in operation.get("parameters", ()) if parameter.get("in") == "body"]
            for body in (*bodies, operation.get("requestBody", {}), *operation.get("responses", {}).values()):
                for parent in (body, *body.get("content", {}).values()):
                    if "schema" in parent:
                        yield parent["schema"]


def collect_path_ref_names(paths: JsonObject) -> set[str]:
    """Return the names of the definitions that `paths` references directly."""
    names: set[str] = set()
    for schema in iter_body_schemas(paths):
        names |= {get_ref_name(schema["$ref"])} if "$ref" in schema else collect_ref_names(schema)
    return names


def drop_field_validation(paths: JsonObject) -> None:
    """Remove the `fieldValidation` parameter from `paths`, so that kubectl and Helm validate client-side."""
    for path_item in paths.values():
        for parent in (path_item, *list_operations(path_item)):
            if "parameters" in parent:
                parent["parameters"] = [
                    parameter for parameter in parent["parameters"] if parameter.get("name") != "fieldValidation"
                ]
