"""List functions: the Kubernetes list library, and the lists, sets and optional extensions."""

import itertools
from functools import partial
from typing import Any

from aggregator.cel.library.equality import get_equality_key
from aggregator.cel.library.values import (
    TAGGED_KINDS,
    EvaluationError,
    FunctionTable,
    OpaqueValue,
    check_int64,
    get_type_kind,
)

ZERO_VALUES = {"int": 0, "uint": 0, "double": 0.0, "duration": OpaqueValue("duration", 0)}
_GO_ZERO_TIME = OpaqueValue("timestamp", -62135596800 * 10**9)
"""January 1 of year 1, in nanoseconds since the Unix epoch."""


def sum_items(zero: Any, items: list[Any]) -> Any:
    """Return the sum of `items`, which are numbers or durations, or `zero` if there are none."""
    if len(set(map(get_type_kind, items))) > 1 or (items and get_type_kind(items[0]) not in ZERO_VALUES):
        raise EvaluationError("no such overload")
    if not items:
        return zero
    if type(items[0]) is OpaqueValue:
        return OpaqueValue("duration", sum_items(0, [item.value for item in items]))
    sums = itertools.accumulate(items)
    return list(map(check_int64, sums) if type(items[0]) is int else sums)[-1]


def build_map(entries: list[list[Any]]) -> dict[Any, Any]:
    """Build the result of transformMap or transformMapEntry from `entries`, which are pairs or maps."""
    result = {}
    for entry in entries:
        for key, value in entry.items() if isinstance(entry, dict) else [entry]:
            if key in result:
                raise EvaluationError(f"insert failed: key {key} already exists")
            result[key] = value
    return result


def _check_comparable(items: list[Any]) -> list[Any]:
    if any(item is None or type(item) in (list, dict) for item in items):
        raise EvaluationError("no such overload")
    return items


def _is_less(left: Any, right: Any) -> bool:
    """Return whether `left < right`, or False if they are not comparable (apiserver pkg/cel/library/lists.go, cmp)."""
    kinds = {get_type_kind(left), get_type_kind(right)}
    return (len(kinds) == 1 or kinds == {"int", "double"}) and bool(left < right)


def _is_sorted(items: list[Any]) -> bool:
    return not any(_is_less(right, left) for left, right in itertools.pairwise(_check_comparable(items)))


def _find_extremum(name: str, items: list[Any]) -> Any:
    if not items:
        raise EvaluationError(f"{name} called on empty list")
    extremum = items[0]
    for item in _check_comparable(items):
        if _is_less(item, extremum) if name == "min" else _is_less(extremum, item):
            extremum = item
    return extremum


def _find_indexes(items: list[Any], value: Any) -> list[int]:
    key = get_equality_key(value)
    return [index for index, item in enumerate(items) if get_equality_key(item) == key] or [-1]


def _contains_all(items: list[Any], others: list[Any]) -> bool:
    return set(map(get_equality_key, items)).issuperset(map(get_equality_key, others))


def _slice_list(items: list[Any], start: int, end: int) -> list[Any]:
    if start < 0 or end < 0:
        raise EvaluationError(f"cannot slice({start}, {end}), negative indexes not supported")
    if start > end:
        raise EvaluationError(f"cannot slice({start}, {end}), start index must be less than or equal to end index")
    if end > len(items):
        raise EvaluationError(f"cannot slice({start}, {end}), list is length {len(items)}")
    return items[start:end]


def _flatten_list(items: list[Any], depth: int = 1) -> list[Any]:
    if depth < 0:
        raise EvaluationError("level must be non-negative")
    return [
        element
        for item in items
        for element in (_flatten_list(item, depth - 1) if depth and type(item) is list else [item])
    ]


def _remove_duplicates(items: list[Any]) -> list[Any]:
    items_by_key: dict[Any, Any] = {}
    for item in items:
        items_by_key.setdefault(get_equality_key(item), item)
    return list(items_by_key.values())


def _sort_by_keys(items: list[Any], keys: list[Any]) -> list[Any]:
    if len(set(map(get_type_kind, keys))) > 1:
        raise EvaluationError("list elements must have the same type")
    return [items[index] for index in sorted(range(len(items)), key=_check_comparable(keys).__getitem__)]


def _wrap_non_zero_value(value: Any) -> list[Any]:
    """Return an empty list for a zero value, and otherwise `[value]`."""
    is_zero = not value or value in (ZERO_VALUES["duration"], _GO_ZERO_TIME)
    return [] if is_zero else [value]


FUNCTIONS: FunctionTable = {
    "list.isSorted": _is_sorted,
    "list.min": partial(_find_extremum, "min"),
    "list.max": partial(_find_extremum, "max"),
    "list.indexOf": lambda items, value: _find_indexes(items, value)[0],
    "list.lastIndexOf": lambda items, value: _find_indexes(items, value)[-1],
    "list.sets.contains": _contains_all,
    "list.sets.equivalent": lambda left, right: _contains_all(left, right) and _contains_all(right, left),
    "list.sets.intersects": lambda left, right: (
        not set(map(get_equality_key, left)).isdisjoint(map(get_equality_key, right))
    ),
    "list.slice": _slice_list,
    "list.flatten": _flatten_list,
    "list.reverse": lambda items: items[::-1],
    "list.distinct": _remove_duplicates,
    "list.sort": lambda items: _sort_by_keys(items, items),
    "list.@sortByAssociatedKeys": _sort_by_keys,
    "int.lists.range": lambda count: list(range(count)),
    **{f"{kind}.optional.ofNonZeroValue": _wrap_non_zero_value for kind in TAGGED_KINDS},
}
