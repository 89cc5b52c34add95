"""Validate the fields that the scale subresource reads."""

from collections.abc import Iterator
from typing import Any

from aggregator.core.data import JsonObject, encode_json
from aggregator.validation.errors import FieldError

_MAX_REPLICAS = (1 << 31) - 1
_GO_TYPES: dict[type, str] = {
    str: "string",
    int: "int64",
    float: "float64",
    bool: "bool",
    type(None): "<nil>",
    list: "[]interface {}",
    dict: "map[string]interface {}",
}


def check_scale(resource: JsonObject, replica_paths: tuple[str, ...], selector_path: str) -> Iterator[FieldError]:
    """Check that the replica counts are non-negative int32 values, and that the label selector is a string.

    Mirrors upstream (apiextensions-apiserver pkg/registry/customresource/validator.go, ValidateScaleSpec and
    ValidateScaleStatus).
    """
    for json_path in filter(None, (*replica_paths, selector_path)):
        path = tuple(json_path.removeprefix(".").split("."))
        is_replica_count = json_path != selector_path
        value, detail = _get_nested_field(resource, path, int if is_replica_count else str)
        if is_replica_count and not detail and value is not None and not 0 <= value <= _MAX_REPLICAS:
            detail = (
                "should be a non-negative integer" if value < 0 else f"should be less than or equal to {_MAX_REPLICAS}"
            )
        if detail:
            yield FieldError(path, "Invalid", detail, value or (0 if is_replica_count else ""), json_path)


def _get_nested_field(resource: JsonObject, path: tuple[str, ...], expected_type: type) -> tuple[Any, str]:
    """Return the value at `path` or None, and an error message if it or an ancestor has the wrong type.

    Mirrors upstream (apimachinery pkg/apis/meta/v1/unstructured/helpers.go, NestedFieldNoCopy and NestedInt64).
    """
    value: Any = resource
    for depth, segment in enumerate(path, 1):
        if type(value) is not dict:
            return None, "" if value is None else _format_accessor_error(path[:depth], value, "map[string]interface{}")
        if segment not in value:
            return None, ""
        value = value[segment]
    return (
        (value, "")
        if type(value) is expected_type
        else (None, _format_accessor_error(path, value, _GO_TYPES[expected_type]))
    )


def _format_accessor_error(path: tuple[str, ...], value: Any, expected_type: str) -> str:
    formatted_value = value if type(value) is str else encode_json(value).decode()
    actual_type = _GO_TYPES[type(value)]
    return f".{'.'.join(path)} accessor error: {formatted_value} is of the type {actual_type}, expected {expected_type}"
