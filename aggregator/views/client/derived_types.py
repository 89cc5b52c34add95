"""Types derived from a kind: its list, watch event and merge patch."""

from collections.abc import Mapping

from aggregator.kube.crd.model import ServedVersion
from aggregator.kube.types import KubeTypes
from aggregator.schema.keywords import X_GVK, X_VALIDATIONS, Schema
from aggregator.schema.walker import get_reference_target
from aggregator.views.client.members import list_declarable_fields
from aggregator.views.client.references import build_reference

LIST_SUFFIX = "List"
EVENT_SUFFIX = "Event"
PATCH_SUFFIX = "Patch"
ANY_OBJECT = "AnyObject"
MERGE_PATCH = "MergePatch"
EVENT_TYPE = "WatchEventType"
WATCH_ERROR = "WatchError"

HELPER_TYPES: dict[str, Schema] = {
    ANY_OBJECT: {"description": "An object with any fields.", "type": "object", "additionalProperties": True},
    # Without additionalProperties, openapi-typescript accepts only {} for this type, and so checks the typed patch.
    MERGE_PATCH: {"description": "The fields to change, as in RFC 7386. Null removes a field.", "type": "object"},
    EVENT_TYPE: {"type": "string", "enum": ["ADDED", "MODIFIED", "DELETED"]},
    WATCH_ERROR: {
        "description": "The last line of a watch that failed. After a code of 410, list again and watch from there.",
        "type": "object",
        "required": ["object", "type"],
        "properties": {"object": build_reference("Status"), "type": {"type": "string", "enum": ["ERROR"]}},
    },
}
_KEYWORDS_OMITTED_FROM_PATCHES = ("$ref", "allOf", "default", "description", "enum", X_VALIDATIONS)


def build_list_schema(served_version: ServedVersion, name: str, types: KubeTypes) -> Schema:
    """Build the schema of a list whose items have the type `name`."""
    type_meta_fields = {
        field: {"description": types.fields[field], "type": "string"} for field in ("apiVersion", "kind")
    }
    return {
        "description": f"One page of {served_version.crd.names.plural}.",
        "type": "object",
        "required": ["items"],
        "properties": type_meta_fields
        | {"items": {"type": "array", "items": build_reference(name)}, "metadata": build_reference("ListMeta")},
        X_GVK: [served_version.gvk | {"kind": served_version.crd.names.list_kind}],
    }


def build_event_schema(name: str) -> Schema:
    """Build the schema of a watch event whose object has the type `name`."""
    return {
        "description": f"One line of a watch on {name}, unless it is a {WATCH_ERROR}.",
        "type": "object",
        "required": ["object", "type"],
        "properties": {"object": build_reference(name), "type": build_reference(EVENT_TYPE)},
    }


def build_patch_schema(name: str, schema: Schema, nested_patches: Mapping[str, str]) -> Schema:
    """Build the schema of a JSON merge patch to `schema`: all fields are optional, and null removes a field.

    A merge patch replaces arrays, so items keep their type. It merges objects and maps recursively, so `nested_patches`
    maps each such field to the name of its patch type.
    """
    fields = {}
    for field, node in schema["properties"].items():
        field_patch = {key: value for key, value in node.items() if key not in _KEYWORDS_OMITTED_FROM_PATCHES}
        if target := get_reference_target(node):
            field_patch["allOf"] = [build_reference(nested_patches.get(field, target))]
        elif type(value_schema := field_patch.get("additionalProperties")) is dict:
            field_patch["additionalProperties"] = value_schema | {"nullable": True}
        fields[field] = field_patch | {"nullable": True}
    declarable_fields = list_declarable_fields(fields)
    allows_additional_properties = len(declarable_fields) < len(fields) or "additionalProperties" in schema
    return {
        "description": f"A merge patch to {name}: the fields to change. Null removes a field.",
        "type": "object",
        "properties": {field: fields[field] for field in declarable_fields},
    } | ({"additionalProperties": True} if allows_additional_properties else {})
