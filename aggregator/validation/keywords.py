"""Validate the keywords that apply to a single value: type, enum, size, required, pattern, format and bounds."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from aggregator.core.data import FieldPath, JsonObject, encode_sorted_json, format_path
from aggregator.schema.formats import get_string_format
from aggregator.schema.go_numbers import format_go_float
from aggregator.schema.go_strings import quote_go_string
from aggregator.schema.keywords import Schema
from aggregator.schema.regex import matches_pattern
from aggregator.validation.errors import FieldError

type KeywordCheck = Callable[[Any, Schema, FieldPath], Iterable[FieldError]]
"""Takes a value, a schema node and the value's path, and returns the errors for some of the node's keywords."""

_SCHEMA_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_GO_FORMATS: dict[type, str] = {int: "int64", float: "float64"}
_MAX_EXACT_FLOAT = 1 << 53
_RELATIVE_TOLERANCE = 1e-9
_SIZE_KEYWORDS_BY_TYPE: dict[type, tuple[str, str, str]] = {
    dict: ("properties", "minProperties", "maxProperties"),
    list: ("items", "minItems", "maxItems"),
}
_BOUND_KEYWORDS = (
    ("minimum", "exclusiveMinimum", -1, "greater than"),
    ("maximum", "exclusiveMaximum", 1, "less than"),
)


def select_keyword_checks(node: Schema, value_type: type) -> list[KeywordCheck]:
    """Return the checks of `node` that a value of `value_type` can fail, excluding fields, items and branches."""
    checks: list[KeywordCheck] = [] if _SCHEMA_TYPE_NAMES.get(value_type) in _get_allowed_types(node) else [_check_type]
    for check, keywords in _CHECKS_BY_TYPE.get(value_type, ()):
        if not node.keys().isdisjoint(keywords):
            checks.append(check)
    if "enum" in node:
        checks.append(_check_enum)
    # A junctor branch has no type, and `additionalProperties: false` has no effect in it.
    if value_type is dict and node.get("additionalProperties") is False and "type" in node:
        checks.append(_check_forbidden_fields)
    return checks


def build_in_body_error(path: FieldPath, message: str, value: Any, error_type: str = "Invalid") -> FieldError:
    """Build an error in the "PATH in body MESSAGE" format of the API server's OpenAPI validator."""
    return FieldError(path, error_type, f"{format_path(path)} in body {message}".lstrip(), value)


def has_allowed_type(value: Any, node: Schema) -> bool:
    """Return whether `value` has a type that `node` allows."""
    expected = _get_allowed_types(node)
    actual = _SCHEMA_TYPE_NAMES.get(type(value))
    if value is None:
        return not expected or "nullable" in node
    if (
        actual in expected
        or (actual == "integer" and "number" in expected)
        or ("integer" in expected and _is_integral(value))
    ):
        return True
    # With a format, upstream skips the type check for strings and lists only (kube-openapi
    # pkg/validation/validate/type.go, typeValidator.Validate).
    if "format" in node:
        return actual in ("string", "array") and "integer" not in expected and "number" not in expected
    return not expected


def _get_allowed_types(node: Schema) -> list[str]:
    expected = node.get("type", [])
    return [expected] if isinstance(expected, str) else expected


def _is_integral(value: Any) -> bool:
    """Return whether upstream treats `value` as a float with an integer value.

    It tolerates a rounding error only just above a positive integer, so 19.99 is not a multiple of 0.01 (kube-openapi
    pkg/validation/validate/values.go, MultipleOf).
    """
    if type(value) is not float or math.isnan(value) or abs(value) >= _MAX_EXACT_FLOAT:
        return False
    truncated = int(value)
    return value == truncated or (truncated > 0 and (value - truncated) / (value + truncated) < _RELATIVE_TOLERANCE)


def _check_type(value: Any, node: Schema, path: FieldPath) -> list[FieldError]:
    if has_allowed_type(value, node):
        return []
    expected = ",".join(_get_allowed_types(node))
    actual = _SCHEMA_TYPE_NAMES.get(type(value), "null")
    if "format" in node and actual not in ("string", "array", "null"):
        expected, actual = node["format"], _GO_FORMATS.get(type(value), "")
    return [build_in_body_error(path, f'must be of type {expected}: "{actual}"', actual, "TypeInvalid")]


def _check_enum(value: Any, node: Schema, path: FieldPath) -> list[FieldError]:
    if _is_enum_member(value, node["enum"]):
        return []
    members = (member if type(member) is str else encode_sorted_json(member).decode() for member in node["enum"])
    supported_values = ", ".join(encode_sorted_json(member).decode() for member in members)
    return [FieldError(path, "NotSupported", f"supported values: {supported_values}", value)]


def _check_required_fields(value: JsonObject, node: Schema, path: FieldPath) -> list[FieldError]:
    errors = []
    for name in node["required"]:
        if name not in value:
            errors.append(FieldError((*path, name), "Required"))
    return errors


def _check_forbidden_fields(value: JsonObject, node: Schema, path: FieldPath) -> Iterator[FieldError]:
    for name in value:
        if name not in node.get("properties", ()):
            yield build_in_body_error((*path, name), "is a forbidden property", name)._replace(path=path)


def _check_string(text: str, node: Schema, path: FieldPath) -> list[FieldError]:
    errors = []
    if "maxLength" in node and len(text) > node["maxLength"]:
        max_length = node["maxLength"]
        errors.append(
            FieldError(path, "TooLong", f"may not be more than {max_length} {'byte' if max_length == 1 else 'bytes'}")
        )
    elif "minLength" in node and len(text) < node["minLength"]:
        errors.append(build_in_body_error(path, f"should be at least {node['minLength']} chars long", text))
    elif "pattern" in node and not matches_pattern(node["pattern"], text):
        errors.append(build_in_body_error(path, f"should match '{node['pattern']}'", text))
    if "format" in node and not get_string_format(node["format"]).accepts(text):
        errors.append(
            build_in_body_error(path, f"must be of type {node['format']}: {quote_go_string(text)}", text, "TypeInvalid")
        )
    return errors


def _check_size(value: JsonObject | list[Any], node: Schema, path: FieldPath) -> list[FieldError]:
    unit, min_keyword, max_keyword = _SIZE_KEYWORDS_BY_TYPE[type(value)]
    errors = []
    size = len(value)
    min_size, max_size = node.get(min_keyword), node.get(max_keyword)
    if min_size is not None and size < min_size:
        errors.append(build_in_body_error(path, f"should have at least {min_size} {unit}", size))
    if max_size is not None and size > max_size:
        errors.append(
            FieldError(path, "TooMany", f"must have at most {max_size} {'item' if max_size == 1 else 'items'}", size)
        )
    return errors


def _check_number(value: float, node: Schema, path: FieldPath) -> Iterator[FieldError]:
    # Upstream truncates a bound if the value is an integer (kube-openapi pkg/validation/validate/values.go,
    # MaximumNativeType and MultipleOfNativeType).
    number_type = int if type(value) is int else float
    for keyword, exclusive_keyword, sign, comparison in _BOUND_KEYWORDS:
        if keyword in node:
            bound = number_type(node[keyword])
            excess = sign * (value - bound)
            if excess > 0 or (excess == 0 and exclusive_keyword in node):
                or_equal = "" if exclusive_keyword in node else " or equal to"
                yield build_in_body_error(path, f"should be {comparison}{or_equal} {_format_go_number(bound)}", value)
    if "multipleOf" in node:
        factor = number_type(node["multipleOf"])
        if factor <= 0:
            detail = f"factor MultipleOf declared for {format_path(path)} must be positive: {_format_go_number(factor)}"
            yield FieldError(path, "Invalid", detail, factor)
        elif not _is_multiple(value, factor):
            yield build_in_body_error(path, f"should be a multiple of {_format_go_number(factor)}", value)


def _format_go_number(number: float) -> str:
    return str(number) if type(number) is int else format_go_float(number)


def _is_multiple(value: float, factor: float) -> bool:
    if type(value) is int:
        return value % factor == 0
    return _is_integral(1 / factor * value if factor < 1 else value / factor)


def _is_enum_member(value: Any, members: list[Any]) -> bool:
    if type(value) is str:
        return value in members
    if type(value) in (dict, list):
        encoded = encode_sorted_json(value)  # distinguishes true from 1, unlike ==
        return any(member == value and encode_sorted_json(member) == encoded for member in members)
    # Upstream converts a number to each member's type before comparing (kube-openapi
    # pkg/validation/validate/validator.go, basicCommonValidator.Validate).
    candidates = (value, int(value)) if type(value) is float and math.isfinite(value) else (value,)
    return value is not None and any(
        type(member) is type(candidate) and member == candidate for candidate in candidates for member in members
    )


_CHECKS_BY_TYPE: dict[type, list[tuple[KeywordCheck, tuple[str, ...]]]] = {
    str: [(_check_string, ("minLength", "maxLength", "pattern", "format"))],
    int: [(_check_number, ("minimum", "maximum", "multipleOf"))],
    float: [(_check_number, ("minimum", "maximum", "multipleOf"))],
    list: [(_check_size, ("minItems", "maxItems"))],
    dict: [(_check_size, ("minProperties", "maxProperties")), (_check_required_fields, ("required",))],
}
"""The checks for each value type, each with the keywords that enable it."""
