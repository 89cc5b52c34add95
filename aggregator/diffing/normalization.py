"""Makes the API server's implicit schema rules explicit, so that two schemas can be compared."""

from copy import deepcopy

from aggregator.admission.examples.checker import is_valid_value
from aggregator.admission.examples.manifests import build_resource_schema
from aggregator.diffing.schemas.pairs import SchemaPair
from aggregator.kube.crd.model import ServedVersion
from aggregator.schema.keywords import X_EMBEDDED_RESOURCE, X_PRESERVE_UNKNOWN_FIELDS, Schema
from aggregator.schema.walker import walk_schema

_STRING_SCHEMA: Schema = {"type": "string"}
_STRING_MAP_SCHEMA: Schema = {"type": "object", "additionalProperties": _STRING_SCHEMA}
_RESOURCE_PROPERTIES: Schema = {"apiVersion": _STRING_SCHEMA, "kind": _STRING_SCHEMA, "metadata": {"type": "object"}}
_METADATA_PROPERTIES: Schema = {
    "name": _STRING_SCHEMA,
    "generateName": _STRING_SCHEMA,
    "namespace": _STRING_SCHEMA,
    "labels": _STRING_MAP_SCHEMA,
    "annotations": _STRING_MAP_SCHEMA,
    "finalizers": {"type": "array", "items": _STRING_SCHEMA},
}


def build_root_pair(old: ServedVersion, new: ServedVersion) -> SchemaPair:
    """Return the normalized root schemas of `old` and `new`, both with the apiVersion and kind of `old`."""
    return SchemaPair(_normalize_schema(old, old), _normalize_schema(new, old))


def _normalize_schema(served_version: ServedVersion, reference_version: ServedVersion) -> Schema:
    schema = served_version.version.schema.to_dict() or {X_PRESERVE_UNKNOWN_FIELDS: True}
    schema.pop(X_EMBEDDED_RESOURCE, None)  # the root is always a resource
    if f'"{X_EMBEDDED_RESOURCE}":'.encode() in served_version.version.schema.to_json_bytes():
        for node, _ in walk_schema(schema):
            if node.get(X_EMBEDDED_RESOURCE) and "additionalProperties" not in node:
                _declare_resource_fields(node)
    if served_version.crd.preserve_unknown_fields:
        _preserve_unknown_fields(schema)
    root = build_resource_schema(reference_version.api_version, reference_version.kind, schema)
    # apiVersion and kind have one possible value each, so their declared keywords matter only if they reject it.
    for name, value in (("apiVersion", served_version.api_version), ("kind", served_version.kind)):
        if (declared := schema.get("properties", {}).get(name)) and not is_valid_value(declared, value):
            root["properties"][name] = declared
    return root


def _declare_resource_fields(resource: Schema) -> None:
    fields = resource["properties"] = deepcopy(_RESOURCE_PROPERTIES) | resource.get("properties", {})
    resource["required"] = sorted({"apiVersion", "kind", *resource.get("required", ())})
    metadata = fields["metadata"]
    if "additionalProperties" not in metadata:
        metadata["properties"] = deepcopy(_METADATA_PROPERTIES) | metadata.get("properties", {})
    _preserve_unknown_fields(metadata)


def _preserve_unknown_fields(schema: Schema) -> None:
    for node, _ in walk_schema(schema):
        node[X_PRESERVE_UNKNOWN_FIELDS] = True
