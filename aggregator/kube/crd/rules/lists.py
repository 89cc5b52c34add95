"""Validate the list and map types, which define the merge strategy for server-side apply."""

from collections.abc import Iterator

from aggregator.core.data import FieldPath
from aggregator.core.diagnostics import Diagnostic, build_inadmissible, build_not_supported
from aggregator.schema.keywords import X_LIST_MAP_KEYS, X_LIST_TYPE, X_MAP_TYPE, Schema

_MERGE_TYPES = {X_MAP_TYPE: ("object", ("atomic", "granular")), X_LIST_TYPE: ("array", ("atomic", "map", "set"))}


def check_merge_types(node: Schema, path: FieldPath) -> Iterator[Diagnostic]:
    """Check the list type, list map keys and map type of `node` against its schema.

    Mirrors kube-apiserver (apiextensions-apiserver pkg/apis/apiextensions/validation/validation.go,
    ValidateCustomResourceDefinitionOpenAPISchema and validateMapListKeysMapSet).
    """
    for keyword, (expected_type, allowed_values) in _MERGE_TYPES.items():
        if keyword in node:
            if node.get("type") != expected_type:
                yield build_inadmissible((*path, "type"), f"must be {expected_type}, because the field has {keyword}")
            if node[keyword] not in allowed_values:
                yield build_not_supported((*path, keyword), node[keyword], allowed_values)
    list_type = node.get(X_LIST_TYPE)
    items = node.get("items")
    if list_type != "map" and X_LIST_MAP_KEYS in node:
        yield build_inadmissible((*path, X_LIST_TYPE), f"must be map, because the field has {X_LIST_MAP_KEYS}")
    if list_type == "map" and X_LIST_MAP_KEYS not in node:
        yield build_inadmissible((*path, X_LIST_MAP_KEYS), "is required in a list of type map", "Required")
    if list_type in ("map", "set") and type(items) is dict:
        if "nullable" in items:
            yield build_inadmissible(
                (*path, "items", "nullable"), f"a list of type {list_type} cannot hold null", "Forbidden"
            )
        if list_type == "set":
            yield from _check_set_items(items, (*path, "items"))
        else:
            yield from _check_map_items(items, node.get(X_LIST_MAP_KEYS, []), path)


def _check_set_items(items: Schema, path: FieldPath) -> Iterator[Diagnostic]:
    if items.get("type") == "object" and items.get(X_MAP_TYPE) != "atomic":
        yield build_inadmissible((*path, X_MAP_TYPE), "must be atomic in the items of a set")
    if items.get("type") == "array" and items.get(X_LIST_TYPE, "atomic") != "atomic":
        yield build_inadmissible((*path, X_LIST_TYPE), "must be atomic in the items of a set")


def _check_map_items(items: Schema, keys: list[str], path: FieldPath) -> Iterator[Diagnostic]:
    if items.get("type") != "object":
        yield build_inadmissible((*path, "items", "type"), "must be object in a list of type map")
        return
    if len(set(keys)) < len(keys):
        yield build_inadmissible((*path, X_LIST_MAP_KEYS), "lists a key twice")
    required = set(items.get("required", ()))
    for index, key in enumerate(keys):
        field = items.get("properties", {}).get(key)
        field_path = (*path, "items", "properties", key)
        if field is None:
            yield build_inadmissible((*path, X_LIST_MAP_KEYS, index), "is not a field of the items")
            continue
        if field.get("type") in ("array", "object"):
            yield build_inadmissible((*field_path, "type"), "a list's key cannot be an array or an object")
        if "nullable" in field:
            yield build_inadmissible((*field_path, "nullable"), "a list's key cannot be null", "Forbidden")
        if key not in required and "default" not in field:
            hint = "Add it to the items' required list, or give it a default."
            yield build_inadmissible(
                (*field_path, "default"), "a list's key must always have a value", "Required", hint
            )
