"""Defaulting sets missing fields and preserves existing values."""

from copy import deepcopy

from hypothesis import given

from aggregator.validation.defaults import copy_with_defaults
from aggregator.validation.prune import prune_unknown_fields
from tests.unit.validation.values import CASE_STRATEGY, get_field_schema, index_by_path


def iter_missing_defaults(value, node):
    if isinstance(value, list):
        for item in value:
            yield from iter_missing_defaults(item, node.get("items", {}))
    elif isinstance(value, dict):
        yield from (
            name for name, field in node.get("properties", {}).items() if "default" in field and name not in value
        )
        for name, member in value.items():
            yield from iter_missing_defaults(member, get_field_schema(node, name) or {})
    elif value is None and "default" in node and "nullable" not in node:
        yield "null"


@given(CASE_STRATEGY)
def test_every_default_is_applied(case):
    assert list(iter_missing_defaults(copy_with_defaults(*case), case[1])) == []


@given(CASE_STRATEGY)
def test_defaulting_preserves_non_null_values(case):
    non_null_values = {path: value for path, value in index_by_path(case[0]).items() if value is not None}
    assert non_null_values.items() <= index_by_path(copy_with_defaults(*case)).items()


@given(CASE_STRATEGY)
def test_defaulting_adds_no_unknown_fields(case):
    value, schema = case
    defaulted = copy_with_defaults(prune_unknown_fields(value, schema).value, schema)
    assert prune_unknown_fields(defaulted, schema).unknown_paths == []


@given(CASE_STRATEGY)
def test_defaulting_is_idempotent(case):
    defaulted = copy_with_defaults(*case)
    assert copy_with_defaults(defaulted, case[1]) == defaulted


@given(CASE_STRATEGY)
def test_defaulting_does_not_modify_arguments(case):
    original = deepcopy(case)
    copy_with_defaults(*case)
    assert case == original
