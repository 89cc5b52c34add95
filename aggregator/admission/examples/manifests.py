"""Builds complete manifests."""

from aggregator.admission.examples.builder import NoValueError, PinnedValue, ValueBuilder
from aggregator.admission.examples.shrinking import shrink_value
from aggregator.core.data import JsonObject
from aggregator.schema.keywords import Schema
from aggregator.schema.name_patterns import SUBDOMAIN_PATTERN
from aggregator.validation.validator import WorkBudgetError

_STRING_SCHEMA = {"type": "string"}
_NAME_SCHEMA = {"pattern": f"^{SUBDOMAIN_PATTERN}$", "maxLength": 253}


def build_minimal_manifest(api_version: str, kind: str, schema: Schema) -> JsonObject | None:
    """Return a minimal manifest, including `spec`, that `schema` and its CEL rules accept, or None if none is found.

    `schema` must not contain `$ref`, and each `items` must be a single schema, not a list.
    """
    root = build_resource_schema(api_version, kind, schema)
    if "spec" in root["properties"]:
        root["required"] = list(dict.fromkeys([*root["required"], "spec"]))
    try:
        return build_manifest(ValueBuilder(), root)
    except NoValueError, WorkBudgetError:
        return None


def build_resource_schema(api_version: str, kind: str, schema: Schema) -> Schema:
    """Return `schema` with the apiVersion, kind and metadata that the API server requires of every object."""
    fields = schema.get("properties", {})
    metadata = fields.get("metadata", {}).get("properties", {})
    name = _STRING_SCHEMA | metadata.get("name", {})
    name["allOf"] = [*name.get("allOf", ()), _NAME_SCHEMA]
    resource_fields = {
        "apiVersion": _STRING_SCHEMA | {"enum": [api_version]},
        "kind": _STRING_SCHEMA | {"enum": [kind]},
        "metadata": {
            "type": "object",
            "required": ["name"],
            "properties": {"generateName": _STRING_SCHEMA, **metadata, "name": name},
        },
    }
    root = {key: value for key, value in schema.items() if key not in ("default", "example")}
    required = list(dict.fromkeys([*resource_fields, *schema.get("required", ())]))
    return root | {"type": "object", "properties": fields | resource_fields, "required": required}


def build_manifest(builder: ValueBuilder, root: Schema, pin: PinnedValue | None = None) -> JsonObject:
    """Build a small manifest for a `root` from `build_resource_schema`. Raises NoValueError or WorkBudgetError."""

    def is_acceptable(candidate: JsonObject) -> bool:
        return (not pin or pin.matches(candidate)) and builder.checker.is_valid(root, candidate)

    builder.has_random_values = False
    manifest: JsonObject = builder.build(root, pin=pin)
    # The root's enum may contain a list, which passes the API server's type check if the root has a `format`.
    if type(manifest) is not dict:
        raise NoValueError
    return shrink_value(manifest, is_acceptable) if builder.has_random_values else manifest
