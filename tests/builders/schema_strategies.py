"""Generates structural schemas that kube-apiserver accepts, and mutations of JSON values."""

import json
import random

from hypothesis import strategies as st

from tests.builders.crds import build_spec_root
from tests.builders.schemas import STRING, build_array, build_record

_FIELD_NAMES = ["a", "b", "type", "items", "default", "nullable", "example", "metadata", "kind", "$ref", "x y", "窯"]
_INT_OR_STRING_BRANCHES = [{"type": "integer"}, {"type": "string"}]
_X_PRESERVE = "x-kubernetes-preserve-unknown-fields"


def generate_schema(seed):
    rng = random.Random(seed)
    root = {"type": "object", "properties": {name: _generate_node(rng, 4) for name in ("spec", "status")}}
    return root | _sample_keywords(rng, 0.1, {_X_PRESERVE: True, "description": "The root.", "required": ["spec"]})


def mutate_json(value, seed):
    """Return a copy of the JSON `value` with one to three members replaced by arbitrary values."""
    rng = random.Random(seed)
    replacements = [
        None,
        True,
        0,
        -1,
        1e308,
        2**70,
        "",
        "x\n",
        "object",
        [],
        [[]],
        [None],
        {},
        {"a": {}},
        {"type": "array"},
    ]
    for _ in range(rng.randint(1, 3)):
        value = json.loads(json.dumps(value))
        containers = [value]
        for container in containers:
            members = container.values() if isinstance(container, dict) else container
            containers += [member for member in members if isinstance(member, dict | list) and member]
        container = rng.choice(containers[:8] if rng.random() < 0.3 else containers)
        key = rng.choice(list(container) if isinstance(container, dict) else range(len(container)))
        if isinstance(container, dict) and rng.random() < 0.3:
            key = rng.choice(["items", "allOf", "not", "additionalProperties", "$ref", "externalDocs", "required"])
        container[key] = rng.choice(replacements)
    return value


def _sample_keywords(rng, probability, keywords):
    return {key: value for key, value in keywords.items() if rng.random() < probability}


def _generate_node(rng, depth):
    builders = [_generate_string, _generate_number, _generate_int_or_string, _generate_free_form]
    if depth > 0:
        builders += [_generate_object, _generate_object, _generate_array, _generate_map, _generate_embedded_resource]
    annotations = {"description": 'A <b> & "c" 🔥', "title": "T", "nullable": True, "externalDocs": {"url": "/a"}}
    return rng.choice(builders)(rng, depth - 1) | _sample_keywords(rng, 0.2, annotations)


def _generate_string(rng, _):
    keywords = {"enum": ["a", "a🔥", "aon"], "default": "a", "minLength": 0, "pattern": "^a", "example": "a"}
    return {"type": "string"} | _sample_keywords(rng, 0.3, keywords | {"format": "password", "not": {"enum": ["b"]}})


def _generate_number(rng, _):
    keywords = {"minimum": rng.choice([0, -1, -1e22]), "maximum": rng.choice([10, 1e15, 2**63 - 1]), "default": 0}
    flags = {"exclusiveMinimum": False, "multipleOf": 2, "enum": [0, 2.0], "format": "int64"}
    node = {"type": rng.choice(["integer", "number"])} | _sample_keywords(rng, 0.3, keywords | flags)
    if "default" in node:  # the API server cannot compare a default with bounds as large as these
        node = {key: value for key, value in node.items() if key not in ("minimum", "maximum", "enum")}
    return node


def _generate_int_or_string(rng, _):
    branches = [{"pattern": "^a"}, {"minimum": 1}]
    forms = [
        {},
        {"anyOf": _INT_OR_STRING_BRANCHES},
        {"allOf": [{"anyOf": _INT_OR_STRING_BRANCHES}, *branches]},
        {"anyOf": branches},
        {"allOf": branches},
    ]
    return {"x-kubernetes-int-or-string": True} | rng.choice([*forms, {"anyOf": branches, "allOf": branches}])


def _generate_free_form(rng, _):
    return {_X_PRESERVE: True} | rng.choice([{}, {"type": "string"}, {"type": "object"}, {"default": {"$ref": "a"}}])


def _generate_object(rng, depth):
    names = rng.sample(_FIELD_NAMES, rng.randint(0, 4))
    node = {"type": "object", "properties": {name: _generate_node(rng, depth) for name in names}, "required": names[:2]}
    rule = {"rule": "true", "message": "", "reason": "FieldValueForbidden"}
    keywords = {
        _X_PRESERVE: True,
        "oneOf": [{"required": ["a"]}, {}],
        "x-kubernetes-map-type": "atomic",
        "minProperties": 0,
    }
    return node | _sample_keywords(
        rng, 0.15, keywords | {"additionalProperties": True, "x-kubernetes-validations": [rule]}
    )


def _generate_array(rng, depth):
    keywords = {
        _X_PRESERVE: True,
        "x-kubernetes-list-type": "atomic",
        "maxItems": 3,
        "uniqueItems": False,
        "default": [],
    }
    return {"type": "array", "maxItems": 4, "items": _generate_node(rng, depth)} | _sample_keywords(rng, 0.2, keywords)


def _generate_map(rng, depth):
    node = {"type": "object", "maxProperties": 4, "additionalProperties": _generate_node(rng, depth)}
    return node | _sample_keywords(rng, 0.3, {_X_PRESERVE: True, "required": ["a"]})


def _generate_embedded_resource(rng, depth):
    fields = {"spec": _generate_node(rng, depth)} | _sample_keywords(
        rng, 0.3, {"kind": {"type": "string", "enum": ["Pod"]}}
    )
    node = {"type": "object", "x-kubernetes-embedded-resource": True, "properties": fields}
    return node | _sample_keywords(rng, 0.3, {_X_PRESERVE: True, "required": ["apiVersion", "spec"]})


def build_schema_strategy(*names):
    """Return a strategy for root schemas of objects, lists, maps and enums, with field names from `names`."""

    def build_container_strategy(inner):
        fields = st.dictionaries(st.sampled_from(names), inner, min_size=1, max_size=3)
        objects = fields.map(lambda properties: build_record(**properties))
        maps = objects.map(lambda values: {"type": "object", "additionalProperties": values})
        return objects | objects.map(build_array) | maps

    leaves = st.sampled_from([STRING, {"type": "integer"}, STRING | {"enum": ["On", "Off"]}])
    nested = st.recursive(leaves, build_container_strategy, max_leaves=10)
    # The JSON round trip ensures that no two nodes are the same object.
    return build_container_strategy(nested).map(lambda schema: json.loads(json.dumps(build_spec_root(top=schema))))


def iter_mutations(value):
    """Yield every variant of `value` with one node replaced, added or removed."""
    yield from (None, "Not valid!", -7, 1.5)
    if isinstance(value, dict):
        yield value | {"unknown": "x"}
        for key, member in value.items():
            yield {other_key: other_member for other_key, other_member in value.items() if other_key != key}
            yield from (value | {key: mutated} for mutated in iter_mutations(member))
    elif isinstance(value, list):
        yield []
        for index, member in enumerate(value):
            yield from ([*value[:index], mutated, *value[index + 1 :]] for mutated in iter_mutations(member))
