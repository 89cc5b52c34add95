"""Correlate the values of an updated object with their old values, for transition rules and ratcheting."""

from typing import Any

from aggregator.core.data import SCALAR_TYPES, encode_sorted_json
from aggregator.schema.keywords import X_LIST_MAP_KEYS, X_LIST_TYPE, Schema
from aggregator.schema.walker import get_field_schema

NO_OLD_VALUE: Any = object()
"""Sentinel for an old value that is absent or cannot be correlated."""


def get_old_field(old: Any, name: str) -> Any:
    """Return the field `name` of the object `old`, or NO_OLD_VALUE."""
    return old.get(name, NO_OLD_VALUE) if type(old) is dict else NO_OLD_VALUE


def correlate_old_items(items: list[Any], old: Any, node: Schema) -> list[Any]:
    """Return the old value of each of `items`. Only the items of a list of type map can be correlated."""
    if type(old) is not list or node.get(X_LIST_TYPE) != "map":
        return [NO_OLD_VALUE] * len(items)
    by_key = {encode_list_map_key(item, node): item for item in reversed(old) if _has_keys(item, node)}
    return [by_key.get(encode_list_map_key(item, node), NO_OLD_VALUE) for item in items]


def _has_keys(item: Any, node: Schema) -> bool:
    return type(item) is dict and all(type(item.get(key)) in SCALAR_TYPES for key in node.get(X_LIST_MAP_KEYS, ()))


def encode_list_map_key(item: Any, node: Schema) -> bytes:
    """Return the encoded key fields that identify `item` in a list of type map."""
    fields = item if type(item) is dict else {}
    return encode_sorted_json({key: fields[key] for key in node.get(X_LIST_MAP_KEYS, ()) if key in fields})


def is_unchanged(value: Any, old: Any, node: Schema) -> bool:
    """Return whether ratcheting treats `value` as equal to `old`. The order of a list of type map is ignored.

    A field without a schema cannot be correlated, so an object with such a field always counts as changed (apiserver
    pkg/cel/common/equality.go, CachedDeepEqual).
    """
    if type(value) is not type(old):
        return False
    if type(value) is dict:
        fields = ((name, get_field_schema(node, name)) for name in value)
        return value.keys() == old.keys() and all(
            type(field) is dict and is_unchanged(value[name], old[name], field) for name, field in fields
        )
    if type(value) is list and node.get(X_LIST_TYPE) == "map" and len(value) == len(old):
        pairs = zip(value, correlate_old_items(value, old, node), strict=True)
        return all(is_unchanged(item, old_item, node.get("items", {})) for item, old_item in pairs)
    return bool(value == old and encode_sorted_json(value) == encode_sorted_json(old))  # in Python, True == 1
