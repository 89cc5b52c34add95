"""Minimal manifests, checked with the project's validator."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from aggregator.admission.examples import build_minimal_manifest, format_yaml
from aggregator.admission.kind_registry import KindRegistry
from aggregator.core import limits
from tests.builders.crds import build_catalog, make_crd
from tests.builders.schemas import INTEGER, STRING, add_rules, build_nested_root, build_object, build_required_spec_root


def build_validated_manifest(schema):
    """Return the minimal manifest for `schema`, or None if there is none. Assert that a returned manifest is valid."""
    snapshot = build_catalog(make_crd(schema=schema)).get_snapshot()
    (served_version,) = snapshot.list_served_versions()
    manifest = build_minimal_manifest(
        served_version.api_version, served_version.kind, served_version.version.schema.to_dict()
    )
    if manifest:
        validator = KindRegistry.from_snapshot(snapshot).find_validator(served_version.api_version, served_version.kind)
        assert validator.admit(manifest).problems == []
    return manifest


def test_manifest_contains_only_required_fields():
    schema = build_required_spec_root({"mode": STRING | {"enum": ["a", "y"], "default": "y"}})
    schema["properties"]["spec"]["properties"]["optional"] = STRING
    schema["properties"] |= {"status": {"type": "object"}}
    expected = "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: example\nspec:\n  mode: 'y'\n"
    assert format_yaml(build_validated_manifest(schema)) == expected


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (
            add_rules(build_object(a=STRING | {"default": "x"}, b=INTEGER), "self.a == 'x' ? has(self.b) : true"),
            {"b": 1},
        ),
        (add_rules(build_object(a=INTEGER, b=INTEGER), "has(self.a) && self.a > 40", "!has(self.b)"), {"a": 41}),
        (
            add_rules(
                build_object(a=add_rules(build_object(b=STRING, c=STRING))),
                "has(self.a.b)",
            ),
            {"a": {"b": "example"}},
        ),
        (
            add_rules(build_object(a={"type": "array", "maxItems": 9, "items": STRING}), "self.a.exists(x, x == 'z')"),
            {"a": ["z"]},
        ),
        (STRING | {"x-kubernetes-validations": [{"rule": "self.startsWith('arn:')"}]}, "arn:"),
    ],
)
def test_manifest_satisfies_rules_with_minimal_fields(field, expected):
    assert build_validated_manifest(build_required_spec_root({"field": field}))["spec"] == {"field": expected}


def test_shrinking_preserves_kind_of_embedded_resource():
    template = {"type": "object", "x-kubernetes-embedded-resource": True, "x-kubernetes-preserve-unknown-fields": True}
    field = add_rules(build_object(size=INTEGER, template=template), "has(self.size) && self.size > 40") | {
        "required": ["template"]
    }
    expected = {"template": {"apiVersion": "v1", "kind": "ConfigMap"}, "size": 41}
    assert build_validated_manifest(build_required_spec_root({"field": field}))["spec"] == {"field": expected}


_STRINGS = st.text() | st.sampled_from(["y", "1e3", "a: b", "- a", "a\n\nb ", "k" * 1100])
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | _STRINGS,
    lambda child_strategy: st.lists(child_strategy, max_size=3) | st.dictionaries(_STRINGS, child_strategy, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(_STRINGS, _VALUES, max_size=3), st.booleans())
def test_format_yaml_round_trips(manifest, flow_style):
    assert yaml.safe_load(format_yaml(manifest, flow_style=flow_style)) == manifest


def test_manifest_satisfies_rule_on_name():
    assert build_validated_manifest(add_rules(build_object(), "self.metadata.name == 'cluster'"))["metadata"] == {
        "name": "cluster"
    }


def test_schema_at_max_depth_has_manifest():
    manifest = build_validated_manifest(build_nested_root(limits.MAX_SCHEMA_DEPTH))
    assert format_yaml(manifest).count("level:") == limits.MAX_SCHEMA_DEPTH - 1


def _build_nested_array(depth):
    return {"type": "array", "minItems": 1000, "items": _build_nested_array(depth - 1)} if depth else STRING


@pytest.mark.parametrize(
    "field",
    [
        INTEGER | {"minimum": 2, "maximum": 1},
        STRING | {"minLength": 2**60},
        STRING | {"pattern": "^((a{9}){9}){9}$b"},
        {"type": "object", "minProperties": 2**60},
        _build_nested_array(10),
        add_rules(build_object(a=STRING), "has(self.a) && !has(self.a)"),
    ],
)
def test_unsatisfiable_or_oversized_schema_has_no_manifest(field):
    assert build_validated_manifest(build_required_spec_root({"field": field})) is None


@st.composite
def _draw_integer_schema(draw):
    multiple_of, factor = draw(st.integers(1, 7)), draw(st.integers(-50, 50))
    bounds = {
        "minimum": multiple_of * factor - draw(st.integers(1, 9)),
        "maximum": multiple_of * factor + draw(st.integers(1, 9)),
    }
    flags = {"exclusiveMinimum": draw(st.booleans()), "exclusiveMaximum": draw(st.booleans())}
    return INTEGER | bounds | flags | {"multipleOf": multiple_of}


_REGEX_ATOMS = st.sampled_from(["a", r"\.", "[0-9]", "[^a-z]", r"\w", "."])
_REGEXES = st.recursive(
    _REGEX_ATOMS,
    lambda child_strategy: (
        st.builds(
            "({}{}{}){}".format, child_strategy, st.sampled_from(["", "|"]), child_strategy, st.sampled_from("*+?")
        )
        | st.builds("({}){{2,3}}".format, child_strategy)
    ),
    max_leaves=5,
)
_SATISFIABLE_SCHEMAS = st.recursive(
    _draw_integer_schema()
    | st.builds(lambda regex: STRING | {"pattern": f"^{regex}$"}, _REGEXES)
    | st.builds(lambda min_length: STRING | {"minLength": min_length, "maxLength": min_length + 1}, st.integers(0, 30)),
    lambda child_strategy: (
        st.builds(
            lambda items, min_items: {"type": "array", "items": items, "minItems": min_items},
            child_strategy,
            st.integers(0, 2),
        )
        | st.dictionaries(st.sampled_from("abc"), child_strategy).map(
            lambda fields: build_required_spec_root(fields)["properties"]["spec"]
        )
    ),
    max_leaves=6,
)


@given(_SATISFIABLE_SCHEMAS)
def test_satisfiable_schema_has_manifest(field):
    assert build_validated_manifest(build_required_spec_root({"field": field}))
