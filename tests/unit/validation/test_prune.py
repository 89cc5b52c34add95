"""Pruning removes exactly the fields that the schema does not declare."""

from copy import deepcopy

from hypothesis import given

from aggregator.schema.keywords import X_EMBEDDED_RESOURCE, X_PRESERVE_UNKNOWN_FIELDS
from aggregator.validation.prune import prune_unknown_fields
from tests.unit.validation.values import CASE_STRATEGY, get_field_schema, index_by_path


def is_allowed(path, node):
    """Return whether each segment of `path` is declared, up to a node that preserves unknown fields."""
    is_preserved = False
    for segment in path:
        is_preserved = is_preserved or X_PRESERVE_UNKNOWN_FIELDS in node
        if isinstance(segment, int):
            node = node.get("items", {})
        elif X_EMBEDDED_RESOURCE in node and segment in ("kind", "metadata"):
            return True
        elif (node := get_field_schema(node, segment)) is None:
            return is_preserved
        else:
            is_preserved = False
    return True


@given(CASE_STRATEGY)
def test_pruning_keeps_exactly_declared_or_preserved_fields(case):
    value, schema = case
    expected = {path: member for path, member in index_by_path(value).items() if is_allowed(path, schema)}
    assert index_by_path(prune_unknown_fields(value, schema).value) == expected


@given(CASE_STRATEGY)
def test_unknown_paths_lists_each_pruned_field(case):
    pruned = prune_unknown_fields(*case)
    remaining_paths = index_by_path(pruned.value)
    assert pruned.unknown_paths == [
        path for path in index_by_path(case[0]) if path not in remaining_paths and path[:-1] in remaining_paths
    ]


@given(CASE_STRATEGY)
def test_pruning_is_idempotent(case):
    pruned_value = prune_unknown_fields(*case).value
    second_result = prune_unknown_fields(pruned_value, case[1])
    assert second_result.value == pruned_value
    assert second_result.unknown_paths == []


@given(CASE_STRATEGY)
def test_pruning_does_not_modify_arguments(case):
    original = deepcopy(case)
    prune_unknown_fields(*case)
    assert case == original
