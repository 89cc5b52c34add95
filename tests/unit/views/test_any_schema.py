"""The client and JSON Schema views are valid documents for any combination of schema keywords."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator
from openapi_spec_validator import validate

from tests.builders.crds import build_catalog, make_crd, render_view
from tests.tables.patterns import PATTERN_STRATEGY

_VALUES = st.sampled_from([0, 1.5, "", "a", "A", True, [], {}, {"$ref": "#/components/schemas/Absent"}])
_NUMBERS = st.sampled_from([-1, 0, 0.5, 3, 1e30])
_NAMES = st.sampled_from(["a", "A", "", "$ref", "items", "kind", "status", "properties", "é"])
_CONSTRAINTS = {
    "enum": st.lists(_VALUES | st.none(), min_size=1, max_size=3),
    "format": st.sampled_from(["int32", "date-time", "ipv4", "binary", "other"]),
    "pattern": PATTERN_STRATEGY,
    "required": st.lists(_NAMES, min_size=1, max_size=2),
    **dict.fromkeys(("minimum", "maximum", "multipleOf"), _NUMBERS),
    **dict.fromkeys(("minLength", "maxItems", "minProperties"), st.sampled_from([-1, 0, 2**40])),
    **dict.fromkeys(("exclusiveMinimum", "uniqueItems"), st.just(True)),
}
_BASE_SCHEMAS = [
    *({"type": name} for name in ("string", "integer", "number", "boolean", "object")),
    {"x-kubernetes-int-or-string": True},
    {"x-kubernetes-preserve-unknown-fields": True},
    {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "x-kubernetes-embedded-resource": True},
    {"type": "object", "additionalProperties": True},
]


def _build_keyword_subset_strategy(keywords):
    names = st.lists(st.sampled_from(sorted(keywords)), max_size=3)
    return names.flatmap(
        lambda selected_names: st.fixed_dictionaries({name: keywords[name] for name in selected_names})
    )


def _build_merged_strategy(*strategies):
    return st.tuples(*strategies).map(
        lambda mappings: {key: value for mapping in mappings for key, value in mapping.items()}
    )


_BRANCH = _build_keyword_subset_strategy(
    _CONSTRAINTS | {"properties": st.dictionaries(_NAMES, _build_keyword_subset_strategy(_CONSTRAINTS), max_size=2)}
)
_NODE_KEYWORDS = _build_keyword_subset_strategy(
    _CONSTRAINTS | {"default": _VALUES, "nullable": st.just(True), "oneOf": st.tuples(_BRANCH), "not": _BRANCH}
)


def _build_parent_strategy(child_strategy):
    fields = st.fixed_dictionaries({"properties": st.dictionaries(_NAMES, child_strategy, min_size=1, max_size=3)})
    return st.one_of(
        _build_merged_strategy(st.just({"type": "object"}) | st.sampled_from(_BASE_SCHEMAS), fields, _NODE_KEYWORDS),
        _build_merged_strategy(
            st.fixed_dictionaries({"type": st.sampled_from(["array", "object"]), "items": child_strategy}),
            _NODE_KEYWORDS,
        ),
        _build_merged_strategy(
            st.fixed_dictionaries({"type": st.just("object"), "additionalProperties": child_strategy}), _NODE_KEYWORDS
        ),
    )


@settings(max_examples=12)
@given(
    st.lists(
        st.recursive(
            _build_merged_strategy(st.sampled_from(_BASE_SCHEMAS), _NODE_KEYWORDS), _build_parent_strategy, max_leaves=5
        ),
        min_size=5,
        max_size=5,
    )
)
def test_client_and_jsonschema_views_are_valid_for_any_schema(schemas):
    fields = {f"f{index}": schema for index, schema in enumerate(schemas)}
    fields_crd = make_crd("Fields", schema={"type": "object", "properties": fields})
    snapshot = build_catalog(fields_crd, make_crd("Root", schema=schemas[0])).get_snapshot()
    validate(json.loads(render_view("client", snapshot).get_body().read()))
    for document in render_view("jsonschema", snapshot).values():
        Draft7Validator.check_schema(json.loads(document.get_body().read()))
