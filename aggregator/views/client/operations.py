"""Build the OpenAPI operations of a kind."""

from collections.abc import Mapping

from aggregator.core.data import JSON_MEDIA_TYPE, JsonObject
from aggregator.kube.conventions import APPLY_PATCH
from aggregator.schema.keywords import X_GVK, Schema
from aggregator.views.client.derived_types import ANY_OBJECT, EVENT_SUFFIX, MERGE_PATCH, PATCH_SUFFIX
from aggregator.views.client.model import ClientResource
from aggregator.views.client.references import build_reference
from aggregator.views.client.routes import ACTION_EXTENSION, PLAIN_TEXT_BODY, OperationRoute
from aggregator.views.client.schema_paths import SCHEMA_PATH_EXTENSION, format_operation_schema_path
from aggregator.views.client.unit_names import KindNames

FAILURE_RESPONSE = "Failure"
_FAILURE_RESPONSES = {codes: {"$ref": f"#/components/responses/{FAILURE_RESPONSE}"} for codes in ("4XX", "5XX")}
_MERGE_PATCH_MEDIA_TYPE = "application/merge-patch+json"
_SUMMARY_SUFFIXES_BY_SCOPE = {"": "", "InAllNamespaces": " in all namespaces", "Collection": " collection"}


def build_shared_responses() -> JsonObject:
    """Return the shared responses that operations reference, keyed by name."""
    return {
        FAILURE_RESPONSE: {"description": "The request failed, and the Status says why."}
        | _build_content(build_reference("Status"))
    }


def build_path_items(resource: ClientResource, kind_names: KindNames, type_names: Mapping[str, str]) -> JsonObject:
    """Build the path items of `resource`. `type_names` maps DEFINITION and DEFINITION+Patch to type names."""
    path_items: JsonObject = {}
    for route, (operation_id, body_name) in zip(resource.routes, kind_names.operations, strict=True):
        path_items.setdefault(resource.format_route_path(route), {})[route.method] = _build_operation(
            resource, kind_names, route, operation_id, body_name, type_names
        )
    return path_items


def _build_operation(
    resource: ClientResource,
    kind_names: KindNames,
    route: OperationRoute,
    operation_id: str,
    body_name: str | None,
    type_names: Mapping[str, str],
) -> JsonObject:
    target = f"{resource.kind} {route.subresource}".strip()
    response_content = _build_response_content(kind_names, route, type_names)
    operation: JsonObject = {
        "tags": [kind_names.tag],
        "summary": f"{route.verb.title()} {target}{_SUMMARY_SUFFIXES_BY_SCOPE[route.scope]}",
        "operationId": operation_id,
        "parameters": route.parameters,
        "responses": {code: {"description": description} | response_content for code, description in route.responses}
        | _FAILURE_RESPONSES,
        SCHEMA_PATH_EXTENSION: format_operation_schema_path(kind_names.schema_path, route),
        ACTION_EXTENSION: route.action,
        X_GVK: resource.gvk,
    }
    if route.verb == "watch":
        operation["description"] = (
            "Streams one event as JSON on each line. A method that returns the whole body waits for the watch to end."
        )
    if route.request_definition is not None:
        operation["requestBody"] = _build_request_body(route, type_names)
        if body_name:
            operation["x-codegen-request-body-name"] = body_name
    if resource.deprecated:
        operation["deprecated"] = True
    return operation


def _build_request_body(route: OperationRoute, type_names: Mapping[str, str]) -> JsonObject:
    if route.verb == "patch":
        # openapi-generator uses only the first media type, which must not be the typed patch: its Python client
        # serializes null for every nullable field not passed to `from_dict`, which would delete those fields.
        content = {_MERGE_PATCH_MEDIA_TYPE: {"schema": build_reference(MERGE_PATCH)}}
        patch_type = type_names.get(f"{route.response_definition}+{PATCH_SUFFIX}", ANY_OBJECT)
        return {
            "content": content | {f"{_MERGE_PATCH_MEDIA_TYPE}; charset=utf-8": {"schema": build_reference(patch_type)}},
            "required": True,
        }
    media_type = APPLY_PATCH if route.verb == "apply" else JSON_MEDIA_TYPE
    return _build_content(_build_body_schema(route.request_definition, type_names), media_type) | (
        {} if route.verb == "delete" else {"required": True}
    )


def _build_response_content(kind_names: KindNames, route: OperationRoute, type_names: Mapping[str, str]) -> JsonObject:
    if route.verb == "delete":  # a Status if the object was deleted, or the object if a finalizer is pending
        return _build_content(build_reference(ANY_OBJECT))
    if route.verb == "watch":
        # Generators use the first media type. With JSON, their methods would fail on the second event.
        event_type = kind_names.derived_types.get(EVENT_SUFFIX, ANY_OBJECT)
        return {
            "content": {
                "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
                f"{JSON_MEDIA_TYPE};stream=watch": {"schema": build_reference(event_type)},
            }
        }
    if route.response_definition is None:
        return {}
    return _build_content(
        _build_body_schema(route.response_definition, type_names),
        "text/plain" if route.response_definition == PLAIN_TEXT_BODY else JSON_MEDIA_TYPE,
    )


def _build_body_schema(definition: str | None, type_names: Mapping[str, str]) -> Schema:
    return (
        {"type": "string"}
        if definition == PLAIN_TEXT_BODY
        else build_reference(type_names.get(definition or "", ANY_OBJECT))
    )


def _build_content(schema: Schema, media_type: str = JSON_MEDIA_TYPE) -> JsonObject:
    return {"content": {media_type: {"schema": schema}}}
