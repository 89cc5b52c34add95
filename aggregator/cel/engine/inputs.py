"""Conversion of a validated value to engine input, without the fields that no rule reads.

The conversions and their errors mirror apiserver pkg/cel/common/valuesunstructured.go, UnstructuredToVal.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from typing import Any

from aggregator.cel.ast import Call, Expr, Literal, Select, list_child_nodes, walk_ast
from aggregator.cel.engine.values import check_engine_string, to_engine
from aggregator.cel.library import times
from aggregator.cel.library.times import DATE_LAYOUT, LOCAL_TIME_LAYOUT, describe_time_error
from aggregator.cel.library.values import HIDDEN_FIELDS_KEY, OpaqueValue
from aggregator.cel.types import CelType, escape_field_name, get_field_type, unescape_field_name
from aggregator.core.data import encode_sorted_json
from aggregator.schema.go_numbers import INT64_RANGE, to_go_number
from aggregator.schema.keywords import Schema
from aggregator.schema.walker import get_field_schema

type InputConverter = Callable[[Any], Any]
type _ReadFieldsByType = dict[str, set[str]]

_ALL_FIELDS = "*"
_GO_TYPES = {str: "string", bool: "bool", list: "[]interface {}", dict: "map[string]interface {}"}
_PASS_THROUGH_FUNCTIONS = (
    "_[_]",
    "_[?_]",
    "_?_:_",
    "size",
    "hasValue",
    "value",
    "or",
    "orValue",
    "optional.of",
    "first",
    "last",
)


def build_input_converter(cel_type: CelType, schema: Schema, trees: Iterable[Expr]) -> InputConverter:
    """Build the function that converts a `cel_type` value to input for `trees`. It can raise UnsupportedError."""
    read_fields: _ReadFieldsByType = defaultdict(set)
    for node in (node for tree in trees for node in walk_ast(tree)):
        if isinstance(node, Select):
            read_fields[_get_object_type_name(node.operand.type)].add(unescape_field_name(node.field))
        elif isinstance(node, Call) and node.function == "_?._" and isinstance(node.args[1], Literal):
            read_fields[_get_object_type_name(node.args[0].type)].add(unescape_field_name(node.args[1].value))
        elif isinstance(node, Call) and not _is_pass_through(node):
            for operand in node.operands:
                read_fields[_get_object_type_name(operand.type)].add(_ALL_FIELDS)
        if node.type.kind == "dyn" or "dyn" in (parameter.kind for parameter in node.type.parameters):
            for child in list_child_nodes(node):
                if not isinstance(node, Select):
                    read_fields[_get_object_type_name(child.type)].add(_ALL_FIELDS)
    return _build_converter(cel_type, schema, read_fields)


def to_untyped_input(value: Any, node: Schema) -> Any:
    """Convert `value` as untyped JSON. Its fields get the same keys as from `build_input_converter`."""
    if type(value) is list:
        return [to_untyped_input(item, node.get("items", {})) for item in value]
    if type(value) is dict:
        declared, fields = node.get("properties", {}), {}
        for name, member in value.items():
            child_schema = get_field_schema(node, name)
            key = escape_field_name(name) if name in declared else check_engine_string(name)
            fields[key] = to_untyped_input(member, child_schema if type(child_schema) is dict else {})
        return fields
    return to_go_number(value) if type(value) is int else to_engine(value)


def _is_pass_through(call: Call) -> bool:
    return call.function in _PASS_THROUGH_FUNCTIONS or (call.function == "_+_" and not call.args[0].type.schema)


def _get_object_type_name(cel_type: CelType) -> str:
    """Return the name of the object type that `cel_type` is or contains, or ""."""
    return _get_object_type_name(cel_type.parameters[-1]) if cel_type.parameters else cel_type.name


def _build_converter(cel_type: CelType, node: Schema, read_fields: _ReadFieldsByType | None) -> InputConverter:
    if cel_type.kind == "object":
        if read_fields is None or _ALL_FIELDS in read_fields[cel_type.name]:
            return _build_object_converter(cel_type)
        converters = (
            (name, _build_field_converter(cel_type, name, read_fields)) for name in sorted(read_fields[cel_type.name])
        )
        return partial(
            _convert_fields, [(name, escape_field_name(name), convert) for name, convert in converters if convert]
        )
    if cel_type.kind in ("list", "map"):
        child_schema = node["items" if cel_type.kind == "list" else "additionalProperties"]
        null_value = (
            None
            if child_schema.get("nullable")
            else _build_invalid_value("invalid data, got null for schema with nullable=false")
        )
        return partial(
            _convert_list if cel_type.kind == "list" else _convert_map,
            _build_converter(cel_type.parameters[-1], child_schema, read_fields),
            null_value,
        )
    if cel_type.kind == "timestamp":
        return partial(_convert_formatted_string, _parse_date if node["format"] == "date" else _parse_date_time)
    return _SCALAR_CONVERTERS[cel_type.kind]


def _build_field_converter(
    object_type: CelType, name: str, read_fields: _ReadFieldsByType | None
) -> InputConverter | None:
    """Build the converter for the field `name`, or return None if rules cannot access it."""
    field_type = get_field_type(object_type, escape_field_name(name))
    return (
        _build_converter(field_type, object_type.schema["properties"][name], read_fields)
        if field_type and object_type.schema
        else None
    )


def _convert_fields(fields: list[tuple[str, str, InputConverter]], value: Any) -> Any:
    if type(value) is not dict:
        return _build_expectation_error("a map for the provided schema with type=object")
    converted = {}
    for name, key, convert in fields:
        if (member := value.get(name)) is not None:
            converted[key] = convert(member)
    return converted


def _build_object_converter(cel_type: CelType) -> InputConverter:
    declared = (cel_type.schema or {}).get("properties", {})

    @cache
    def get_field_converter(name: str) -> tuple[str, InputConverter] | None:
        convert = _build_field_converter(cel_type, name, None)
        return (escape_field_name(name), convert) if convert else None

    def convert(value: Any) -> Any:
        if type(value) is not dict:
            return _build_expectation_error("a map for the provided schema with type=object")
        fields, hidden = {}, {}
        for name, member in value.items():
            if member is not None and name in declared and (entry := get_field_converter(name)):
                fields[entry[0]] = entry[1](member)
            else:
                hidden[name] = member
        return fields | {HIDDEN_FIELDS_KEY: encode_sorted_json(hidden).decode()} if hidden else fields

    return convert


def _convert_list(convert: InputConverter, null_value: Any, value: Any) -> Any:
    if type(value) is not list:
        return _build_expectation_error("an array for the provided schema with type=array")
    return [null_value if item is None else convert(item) for item in value]


def _convert_map(convert: InputConverter, null_value: Any, value: Any) -> Any:
    if type(value) is not dict:
        return _build_expectation_error("a map for the provided schema with type=object")
    return {
        check_engine_string(key): null_value if member is None else convert(member) for key, member in value.items()
    }


def _build_invalid_value(message: str) -> Any:
    """Build a placeholder that fails with `message` only when a rule reads it."""
    return to_engine(OpaqueValue("invalid", message))


def _build_expectation_error(expected: str) -> Any:
    return _build_invalid_value(f"invalid data, expected {expected}")


def _build_type_mismatch(value: Any, expected: str) -> Any:
    is_int = type(value) is int and value in INT64_RANGE
    return _build_expectation_error(f"{expected}, got {'int64' if is_int else _GO_TYPES.get(type(value), 'float64')}")


def _convert_string(value: Any) -> Any:
    return check_engine_string(value) if type(value) is str else _build_type_mismatch(value, "string")


def _convert_int(value: Any) -> Any:
    if type(value) is int and value in INT64_RANGE:
        return value
    return _build_type_mismatch(value, "int")


def _convert_double(value: Any) -> Any:
    if type(value) is int:
        return float(to_go_number(value))
    return value if type(value) is float else _build_type_mismatch(value, "float")


def _convert_int_or_string(value: Any) -> Any:
    if type(value) is int and value in INT64_RANGE:
        return value
    if type(value) is str:
        return check_engine_string(value)
    return _build_expectation_error("XIntOrString value to be either a string or integer")


def _convert_formatted_string(parse: Callable[[str], OpaqueValue | bytes], value: Any) -> Any:
    return to_engine(parse(value)) if type(value) is str else _build_type_mismatch(value, "string")


def _parse_duration(text: str) -> OpaqueValue:
    return times.parse_schema_duration(text) or OpaqueValue(
        "invalid", f"Invalid duration {text}: unable to parse {text} as duration"
    )


def _parse_date(text: str) -> OpaqueValue:
    return times.parse_rfc_3339(f"{text}T00:00:00Z") or OpaqueValue(
        "invalid", f"Invalid date formatted string {text}: {describe_time_error(text, DATE_LAYOUT)}"
    )


def _parse_date_time(text: str) -> OpaqueValue:
    if not text:
        return times.build_timestamp(0)
    # The format allows a lower-case t or z and any offset. Upstream then reports the error for LOCAL_TIME_LAYOUT.
    return (
        times.parse_rfc_3339(text)
        or times.parse_rfc_3339(f"{text}Z")
        or OpaqueValue(
            "invalid", f"Invalid date-time formatted string {text}: {describe_time_error(text, LOCAL_TIME_LAYOUT)}"
        )
    )


def _parse_bytes(text: str) -> OpaqueValue | bytes:
    # Upstream validates the standard alphabet but decodes with the URL-safe alphabet.
    invalid_character = re.search(r"[^-\w=\r\n]", text, re.ASCII)
    if not invalid_character:
        with suppress(ValueError):
            return base64.urlsafe_b64decode(text)
    offset = invalid_character.start() if invalid_character else len(text) // 4 * 4
    return OpaqueValue("invalid", f"Invalid byte formatted string {text}: illegal base64 data at input byte {offset}")


_SCALAR_CONVERTERS: dict[str, InputConverter] = {
    "string": _convert_string,
    "int": _convert_int,
    "dyn": _convert_int_or_string,
    "bool": lambda value: value if type(value) is bool else _build_type_mismatch(value, "bool"),
    "double": _convert_double,
    "bytes": partial(_convert_formatted_string, _parse_bytes),
    "duration": partial(_convert_formatted_string, _parse_duration),
}
