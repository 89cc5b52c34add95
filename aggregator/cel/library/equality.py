"""Kubernetes' semantics of `==` and `+`, in which lists of type set and map are unordered.

Mirrors apiserver pkg/cel/common/valuesunstructured.go, the Equal and Add methods of unstructuredSetList and
unstructuredMapList.
"""

from collections.abc import Hashable
from typing import Any

from aggregator.cel.library.quantities import to_fraction
from aggregator.cel.library.values import HIDDEN_FIELDS_KEY, EvaluationError, OpaqueValue
from aggregator.cel.types import DYN, RESERVED_WORDS, CelType, escape_field_name, get_field_type
from aggregator.core.data import JsonObject, decode_json
from aggregator.schema.keywords import (
    X_EMBEDDED_RESOURCE,
    X_LIST_MAP_KEYS,
    X_LIST_TYPE,
    X_PRESERVE_UNKNOWN_FIELDS,
    Schema,
)
from aggregator.schema.walker import walk_schema

_UNHASHABLE_GO_TYPES: dict[type, str] = {dict: "map[string]interface {}", list: "[]interface {}", bytes: "[]uint8"}


def get_equality_key(value: Any) -> Hashable:
    """Return a hashable key that equal values share. Lists are treated as ordered."""
    if type(value) is list:
        return tuple(map(get_equality_key, value))
    if type(value) is dict:
        return frozenset((get_equality_key(key), get_equality_key(member)) for key, member in value.items())
    if type(value) is OpaqueValue and value.kind == "kubernetes.Quantity":
        return OpaqueValue(value.kind, to_fraction(value))
    return OpaqueValue("bool", value) if type(value) is bool else value


def get_list_type(cel_type: CelType) -> str:
    """Return the x-kubernetes-list-type of `cel_type`: atomic, set or map."""
    return str((cel_type.schema or {}).get(X_LIST_TYPE, "atomic"))


def has_custom_equality(cel_type: CelType) -> bool:
    """Return whether the engine's `==` can differ from kube-apiserver's for values of `cel_type`."""
    if cel_type.schema:
        return any(_needs_custom_equality(node) for node, _ in walk_schema(cel_type.schema))
    return cel_type.kind in ("kubernetes.Quantity", "timestamp") or any(map(has_custom_equality, cel_type.parameters))


def _needs_custom_equality(node: Schema) -> bool:
    may_hide_fields = any(node.get(key) for key in ("nullable", X_PRESERVE_UNKNOWN_FIELDS, X_EMBEDDED_RESOURCE))
    may_hide_fields |= node.get("additionalProperties") is True
    return may_hide_fields or node.get(X_LIST_TYPE, "atomic") != "atomic" or node.get("format") == "date-time"


def are_equal(cel_type: CelType, left: Any, right: Any) -> bool:
    """Return whether `left` equals `right`. Only `cel_type`, the type of `left`, determines the semantics."""
    if type(left) is dict and type(right) is dict and cel_type.kind == "object":
        return _are_objects_equal(cel_type, left, right)
    if type(left) is dict and type(right) is dict and cel_type.kind == "map":
        return left.keys() == right.keys() and all(
            are_equal(cel_type.parameters[1], left[key], right[key]) for key in left
        )
    if type(left) is not list or type(right) is not list or cel_type.kind not in ("list", "optional_type"):
        return get_equality_key(left) == get_equality_key(right)
    if len(left) != len(right):
        return False
    if get_list_type(cel_type) == "set":
        return _build_member_set(left).issuperset(map(get_equality_key, right))
    if get_list_type(cel_type) == "map":
        by_key = {_get_list_map_key(cel_type, item): item for item in left}
        left = [by_key.get(_get_list_map_key(cel_type, item)) for item in right]
    return all(are_equal(cel_type.parameters[0], *pair) for pair in zip(left, right, strict=True))


def _are_objects_equal(cel_type: CelType, left: JsonObject, right: JsonObject) -> bool:
    """Compare the field counts, and then look up only the fields of `left` in `right`.

    Mirrors apiserver pkg/cel/common/valuesunstructured.go, unstructuredMap.Equal.
    """
    (left, left_hidden) = _split_hidden_fields(left)
    (right, right_hidden) = _split_hidden_fields(right)
    if len(left) + len(left_hidden) != len(right) + len(right_hidden):
        return False
    declared = (cel_type.schema or {}).get("properties", {})
    for name, member in left_hidden.items():
        if name not in declared and name in right:
            raise EvaluationError("no such overload")  # `right` is untyped JSON, such as an optional oldSelf
        # A null equals an absent field. An undeclared field counts only if both objects have it.
        right_member = right_hidden.get(name, None if name in declared else member)
        if escape_field_name(name) in right or get_equality_key(member) != get_equality_key(right_member):
            return False
    return all(key in right and are_equal(get_field_type(cel_type, key) or DYN, left[key], right[key]) for key in left)


def _split_hidden_fields(fields: JsonObject) -> tuple[JsonObject, JsonObject]:
    visible_fields = {key: member for key, member in fields.items() if key != HIDDEN_FIELDS_KEY}
    return visible_fields, decode_json(fields.get(HIDDEN_FIELDS_KEY, "{}"))


def merge_lists(cel_type: CelType, left: list[Any], right: list[Any]) -> list[Any]:
    """Return `left + right`: the union for a set, or for a map list a merge by key in which `right` wins."""
    if get_list_type(cel_type) == "map":
        merged = left.copy()
        indexes_by_key = {_get_list_map_key(cel_type, item): index for index, item in enumerate(left)}
        for item in right:
            if (existing_index := indexes_by_key.get(_get_list_map_key(cel_type, item))) is None:
                merged.append(item)
            else:
                merged[existing_index] = item
        return merged
    left_members = _build_member_set(left)
    return left + list(
        {get_equality_key(item): item for item in right if get_equality_key(item) not in left_members}.values()
    )


def _build_member_set(items: list[Any]) -> set[Hashable]:
    """Return the keys of the `items` that kube-apiserver can find in a set.

    It stores the decoded JSON values in a Go map (apiserver pkg/cel/common/valuesunstructured.go,
    unstructuredSetList.getSet).
    """
    if items and (go_type := _UNHASHABLE_GO_TYPES.get(type(items[0]))):
        raise EvaluationError(f"internal error: runtime error: hash of unhashable type {go_type}")
    # A lookup never matches a duration or a timestamp (stored as a string) or a whole double (stored as an integer).
    return {get_equality_key(item) for item in items if type(item) is not OpaqueValue and not _is_whole_double(item)}


def _is_whole_double(item: Any) -> bool:
    return type(item) is float and item.is_integer()


def _get_list_map_key(cel_type: CelType, item: Any) -> Hashable:
    """Return the key of `item` in a map list.

    Upstream looks up each key field by its escaped name, and so ignores fields such as `namespace` or `a-b` (apiserver
    pkg/cel/common/valuesunstructured.go, unstructuredMapList.toMapKey).
    """
    fields = item if type(item) is dict else {}
    keys = (cel_type.schema or {}).get(X_LIST_MAP_KEYS, ())
    return get_equality_key(
        [fields.get(key) for key in keys if key == escape_field_name(key) and key not in RESERVED_WORDS]
    )
