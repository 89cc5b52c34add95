"""Builders and constants for OpenAPI v3 schemas. Combine the results with `|`; never mutate the constants."""

from aggregator.schema.keywords import (
    X_INT_OR_STRING,
    X_LIST_MAP_KEYS,
    X_LIST_TYPE,
    X_PRESERVE_UNKNOWN_FIELDS,
    X_VALIDATIONS,
)

STRING = {"type": "string"}
INTEGER = {"type": "integer"}
NUMBER = {"type": "number"}
BOOLEAN = {"type": "boolean"}
OBJECT = {"type": "object"}
INT_OR_STRING_SCHEMA = {X_INT_OR_STRING: True}
PRESERVE_UNKNOWN = {X_PRESERVE_UNKNOWN_FIELDS: True}

_SIZE_BOUND = 9


def build_object(*required, **properties):
    """Return an object schema. Positional arguments name its required properties."""
    return OBJECT | {"properties": properties} | ({"required": list(required)} if required else {})


def build_record(*required, **properties):
    """Like `build_object`, but keep `required` when it is empty, which exported documents must omit."""
    return build_object(**properties) | {"required": list(required)}


def build_array(items, **keywords):
    return {"type": "array", "items": items} | keywords


def build_list(items, list_type="atomic", *map_keys):
    """Return an array schema with an explicit `x-kubernetes-list-type`."""
    return build_array(items) | {X_LIST_TYPE: list_type} | ({X_LIST_MAP_KEYS: list(map_keys)} if map_keys else {})


def build_map(values):
    return OBJECT | {"additionalProperties": values}


def build_bounded_array(items, **keywords):
    """Return an array schema with `maxItems`, so that rules on it stay within the CEL cost budget."""
    return {"type": "array", "maxItems": _SIZE_BOUND, "items": items} | keywords


def build_bounded_map(values):
    """Return a map schema with `maxProperties`, so that rules on it stay within the CEL cost budget."""
    return OBJECT | {"maxProperties": _SIZE_BOUND, "additionalProperties": values}


def build_string(format_name):
    return STRING | {"format": format_name}


def build_rules(*rules):
    """Return the `x-kubernetes-validations` keyword. Each rule is a CEL expression or a complete entry."""
    return {X_VALIDATIONS: [{"rule": rule} if isinstance(rule, str) else rule for rule in rules]}


def add_rules(schema, *rules):
    """Return a copy of `schema` with `rules` appended to its existing rules."""
    return schema | build_rules(*schema.get(X_VALIDATIONS, ()), *rules)


def build_required_spec_root(properties):
    """Return a root schema whose `spec` requires all of `properties`."""
    return build_object(spec=build_record(*properties, **properties))


def build_nested_root(levels, name="level"):
    """Return a root schema that is `levels` deep, with a required property `name` at each level."""
    node = {"type": "string"}
    for _ in range(levels - 1):
        node = {"type": "object", "required": [name], "properties": {name: node}}
    return node
