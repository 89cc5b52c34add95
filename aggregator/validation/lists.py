"""Find duplicates in lists of type set and map."""

from collections.abc import Iterator
from typing import Any

from aggregator.core.data import FieldPath, decode_json, encode_sorted_json
from aggregator.schema.keywords import ELEMENT_KEYWORDS, X_LIST_MAP_KEYS, X_LIST_TYPE, Schema
from aggregator.validation.correlation import encode_list_map_key
from aggregator.validation.errors import FieldError

_UNIQUE_LIST_TYPES = ("set", "map")


def check_list_types(value: Any, node: Schema, path: FieldPath = ()) -> Iterator[FieldError]:
    """Report the second occurrence of each set item and of each map list key, anywhere in `value`.

    Mirrors upstream (apiextensions-apiserver pkg/apiserver/schema/listtype/validation.go, ValidateListSetsAndMaps).
    """
    if type(value) is dict:
        properties = node.get("properties", {})
        additional_properties = node.get("additionalProperties")
        for name, member in value.items():
            if type(field := properties.get(name, additional_properties)) is dict:
                yield from check_list_types(member, field, (*path, name))
    elif type(value) is list:
        if node.get(X_LIST_TYPE) in _UNIQUE_LIST_TYPES:
            yield from _check_duplicates(value, node, path)
        for index, item in enumerate(value if "items" in node else ()):
            yield from check_list_types(item, node["items"], (*path, index))


def prune_to_typed_lists(node: Schema) -> Schema:
    """Reduce `node` to the subschemas that `check_list_types` needs, so that it skips the rest of a value."""
    pruned = {
        key: node[key]
        for key in (X_LIST_TYPE, X_LIST_MAP_KEYS)
        if node.get(X_LIST_TYPE) in _UNIQUE_LIST_TYPES and key in node
    }
    for key in ELEMENT_KEYWORDS:
        if type(node.get(key)) is dict and (child := prune_to_typed_lists(node[key])):
            pruned[key] = child
    fields = {name: prune_to_typed_lists(field) for name, field in node.get("properties", {}).items()}
    if any(fields.values()):
        pruned["properties"] = {name: child for name, child in fields.items() if child}
    return pruned


def _check_duplicates(items: list[Any], node: Schema, path: FieldPath) -> Iterator[FieldError]:
    is_map = node[X_LIST_TYPE] == "map"
    for index, item in enumerate(items if is_map else ()):
        if item is not None and type(item) is not dict:
            yield FieldError((*path, index), "Invalid", "must be an object for an array of list-type map", item)
            return
    if len(items) < 2:
        return
    counts: dict[bytes, int] = {}
    for index, item in enumerate(items):
        key = encode_list_map_key(item, node) if is_map else encode_sorted_json(item)
        counts[key] = counts.get(key, 0) + 1
        if counts[key] == 2:
            yield FieldError((*path, index), "Duplicate", value=decode_json(key))
