"""Random schemas, and values that partially conform to them."""

from hypothesis import strategies as st

from aggregator.schema.keywords import X_EMBEDDED_RESOURCE, X_PRESERVE_UNKNOWN_FIELDS

_FIELD_NAMES = ["a", "b", "kind", "metadata"]


def _generate_schema(rng, depth):
    shape = rng.choice(["string", *(["object", "object", "map", "array"] if depth else [])])
    node = {"type": "object" if shape == "map" else shape}
    if shape == "object":
        node["properties"] = {name: _generate_schema(rng, depth - 1) for name in rng.sample(_FIELD_NAMES, 2)}
    elif shape != "string":
        node["items" if shape == "array" else "additionalProperties"] = _generate_schema(rng, depth - 1)
    optional_keywords = {
        "nullable": True,
        X_PRESERVE_UNKNOWN_FIELDS: True,
        "default": {"string": "default", "array": []}.get(shape, {}),
    }
    if shape == "object":
        optional_keywords[X_EMBEDDED_RESOURCE] = True
    return node | {keyword: value for keyword, value in optional_keywords.items() if rng.random() < 0.25}


def _generate_value(rng, node):
    if rng.random() < 0.2:
        return rng.choice([None, None, 1, {"stray": {"a": None}}, [{"stray": 1}]])
    if node.get("type") == "array":
        return [_generate_value(rng, node["items"]) for _ in range(2)]
    if node.get("type") == "object":
        return {name: _generate_value(rng, get_field_schema(node, name) or {}) for name in rng.sample(_FIELD_NAMES, 3)}
    return "given"


def get_field_schema(node, name):
    return node.get("properties", {}).get(name, node.get("additionalProperties"))


def _generate_case(rng):
    schema = {"type": "object", "properties": {name: _generate_schema(rng, 3) for name in "ab"}}
    return _generate_value(rng, schema), schema


CASE_STRATEGY = st.randoms(use_true_random=True).map(_generate_case)
"""Generates `(value, schema)` pairs from seeds that Hypothesis supplies."""


def index_by_path(value, path=()):
    """Map each path in `value` to its scalar, or to the type of its object or list."""
    if not isinstance(value, dict | list):
        return {path: value}
    values_by_path = {path: type(value)}
    for segment, member in value.items() if isinstance(value, dict) else enumerate(value):
        values_by_path |= index_by_path(member, (*path, segment))
    return values_by_path
