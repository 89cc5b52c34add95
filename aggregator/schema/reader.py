"""Read a schema as kube-apiserver stores it: with typed keywords, and without empty and unknown ones."""

import sys
from decimal import Decimal
from typing import Any, NoReturn

import msgspec

from aggregator.core import limits
from aggregator.core.data import FieldPath
from aggregator.core.diagnostics import Code, Diagnostic, InvalidInputError, convert_msgspec_error
from aggregator.schema.keywords import (
    LIST_JUNCTORS,
    SIZE_KEYWORDS,
    X_EMBEDDED_RESOURCE,
    X_INT_OR_STRING,
    X_LIST_MAP_KEYS,
    X_LIST_TYPE,
    X_MAP_TYPE,
    X_PRESERVE_UNKNOWN_FIELDS,
    X_VALIDATIONS,
    Schema,
)


class _ValidationRuleSpec(msgspec.Struct, rename="camel", omit_defaults=True):
    rule: str
    message: str | None = None
    message_expression: str | None = None
    reason: str | None = None
    field_path: str | None = None
    optional_old_self: bool | None = None

    def __post_init__(self) -> None:
        self.message = self.message or None
        self.message_expression = self.message_expression or None
        self.field_path = self.field_path or None


_STRING_KEYWORDS = (
    "type",
    "description",
    "format",
    "title",
    "pattern",
    "id",
    "$schema",
    "$ref",
    X_LIST_TYPE,
    X_MAP_TYPE,
)
_BOOLEAN_KEYWORDS = (
    "nullable",
    "uniqueItems",
    "exclusiveMaximum",
    "exclusiveMinimum",
    X_EMBEDDED_RESOURCE,
    X_INT_OR_STRING,
)
_SCALAR_KEYWORD_TYPES: dict[str, type] = dict.fromkeys(_STRING_KEYWORDS, str) | dict.fromkeys(_BOOLEAN_KEYWORDS, bool)
_NUMBER_KEYWORDS = frozenset(("minimum", "maximum", "multipleOf"))
_OPAQUE_KEYWORDS = frozenset(("patternProperties", "dependencies", "definitions", "externalDocs"))
_SUBSCHEMA_KEYWORDS = ("properties", "items", "additionalProperties", "additionalItems", "not", *LIST_JUNCTORS)
_OTHER_KEYWORDS = ("required", "enum", "default", "example", X_PRESERVE_UNKNOWN_FIELDS, X_LIST_MAP_KEYS, X_VALIDATIONS)
KNOWN_KEYWORDS = frozenset(
    (
        *_SCALAR_KEYWORD_TYPES,
        *SIZE_KEYWORDS,
        *_NUMBER_KEYWORDS,
        *_OPAQUE_KEYWORDS,
        *_SUBSCHEMA_KEYWORDS,
        *_OTHER_KEYWORDS,
    )
)
# No rule applies to a node that has one of these types and only these keywords, which is the common case.
_SIMPLE_TYPES = frozenset(("boolean", "integer", "number", "object", "string"))
_SIMPLE_KEYWORDS = frozenset(
    ("type", "description", "properties", "required", "format", "enum", *SIZE_KEYWORDS, *_NUMBER_KEYWORDS)
)

_STRING_TYPE_ONLY = frozenset((str,))
_TYPE_NAMES = {str: "a string", bool: "a boolean", list: "a list", dict: "an object", type(None): "null"}


class SchemaReader:
    """Reads one schema, and collects its unknown and empty keywords."""

    def __init__(self) -> None:
        self.unknown_keyword_paths: list[FieldPath] = []
        self.empty_keyword_paths: list[FieldPath] = []
        """The keywords that were dropped because they are empty. kube-apiserver rejects some of them."""
        self.nodes_to_check: list[tuple[Schema, FieldPath]] = []
        """The nodes outside junctors that may violate a rule. Collecting them here avoids a second traversal."""

    def read(self, node: Any, path: FieldPath, depth: int = 1) -> Schema:
        """Return a normalized copy of `node`. Raise InvalidInputError for a mistyped keyword or an exceeded limit."""
        if node is None:  # Go decodes a null in a map or list of schemas as an empty schema.
            node = {}
        elif type(node) is not dict:
            _raise_type_error(node, "a schema", path)
        if depth > limits.MAX_SCHEMA_DEPTH:
            message = f"the schema is more than {limits.MAX_SCHEMA_DEPTH} levels deep"
            raise InvalidInputError(Diagnostic(Code.PAST_LIMIT, message, path[:9]))
        schema = {}
        for key, value in node.items():
            if _SCALAR_KEYWORD_TYPES.get(key) is type(value):
                if value:
                    schema[key] = value
                elif value == "":
                    self.empty_keyword_paths.append((*path, key))
            elif key == "properties" and type(value) is dict:
                if value:
                    child_depth = depth + 1
                    schema[key] = {
                        name: self.read(field, (*path, key, name), child_depth) for name, field in value.items()
                    }
            elif value is not None:
                if (keyword_value := self._read_keyword(key, value, (*path, key), depth + 1)) is not None:
                    schema[key] = keyword_value
                elif key in KNOWN_KEYWORDS:
                    self.empty_keyword_paths.append((*path, key))
        if schema.get("type") not in _SIMPLE_TYPES or not _SIMPLE_KEYWORDS.issuperset(schema):
            self.nodes_to_check.append((schema, path))
        return schema

    def _read_branch(self, node: Any, path: FieldPath, depth: int) -> Schema:
        """Read a schema that is not a field, list item or map value, without adding to `nodes_to_check`."""
        previous_count = len(self.nodes_to_check)
        schema = self.read(node, path, depth)
        del self.nodes_to_check[previous_count:]
        return schema

    def _read_keyword(self, key: str, value: Any, path: FieldPath, depth: int) -> Any:
        if (
            key in ("required", X_LIST_MAP_KEYS, "enum")
            and type(value) is list
            and _STRING_TYPE_ONLY.issuperset(map(type, value))
        ):
            return value or None
        if key in ("items", "additionalProperties") and type(value) is dict:
            return self.read(value, path, depth)
        if key in ("default", "example"):
            return value if type(value) is str else _read_json_value(value, path)
        if key in ("required", X_LIST_MAP_KEYS):
            names = enumerate(_require_type(value, list, path))
            return ["" if name is None else _require_type(name, str, (*path, index)) for index, name in names]
        if key == "enum":
            return _read_json_value(_require_type(value, list, path), path) or None
        if key in LIST_JUNCTORS or (key == "items" and type(value) is list):
            branches = enumerate(_require_type(value, list, path))
            return [self._read_branch(branch, (*path, index), depth) for index, branch in branches] or None
        if key in ("additionalProperties", "additionalItems") and type(value) is bool:
            return value
        if key in ("items", "additionalProperties", "additionalItems", "not"):
            return self._read_branch(value, path, depth)
        if key in _NUMBER_KEYWORDS:
            return _read_float64(value, path)
        if key in SIZE_KEYWORDS:
            return _read_int64(value, path)
        if key == X_VALIDATIONS:
            return _read_validation_rules(value, path) or None
        if key == X_PRESERVE_UNKNOWN_FIELDS:
            return _require_type(value, bool, path)
        if key in _OPAQUE_KEYWORDS or key == "properties":
            return _read_json_value(_require_type(value, dict, path), path) or None
        if key in _SCALAR_KEYWORD_TYPES:
            return _require_type(value, _SCALAR_KEYWORD_TYPES[key], path)
        self.unknown_keyword_paths.append(path)
        return None


def _raise_type_error(value: Any, expected: str, path: FieldPath) -> NoReturn:
    message = f"must be {expected}, not {_TYPE_NAMES.get(type(value), 'a number')}"
    hint = "Put it in quotes: YAML reads y, n, yes, no, on, off and numerals as other types."
    needs_quotes = expected == "a string" and type(value) in (bool, int, float)
    raise InvalidInputError(Diagnostic(Code.INVALID_CRD, message, path, specific_hint=hint if needs_quotes else ""))


def _require_type(value: Any, expected_type: type, path: FieldPath) -> Any:
    if type(value) is not expected_type:
        _raise_type_error(value, _TYPE_NAMES[expected_type], path)
    return value


def _read_json_value(value: Any, path: FieldPath, depth: int = 1) -> Any:
    """Return a deep copy of the JSON `value`, with numbers rounded as Go stores them."""
    if depth > limits.MAX_VALUE_DEPTH:
        message = f"the value is more than {limits.MAX_VALUE_DEPTH} levels deep"
        raise InvalidInputError(Diagnostic(Code.PAST_LIMIT, message, path))
    if type(value) is dict:
        return {key: _read_json_value(member, path, depth + 1) for key, member in value.items()}
    if type(value) is list:
        return [_read_json_value(member, path, depth + 1) for member in value]
    if type(value) is float or (type(value) is int and not _is_int64(value)):
        return _read_float64(value, path)
    return value


def _read_float64(value: Any, path: FieldPath) -> int | float:
    """Return the float64 nearest to `value`, as an int where Go encodes it without a fraction or an exponent."""
    if type(value) not in (int, float):
        _raise_type_error(value, "a number", path)
    if not abs(value) <= sys.float_info.max:
        raise InvalidInputError(Diagnostic(Code.INVALID_CRD, "must be a finite number", path))
    number = float(value)
    return int(Decimal(repr(number))) if number.is_integer() and abs(number) < 1e21 else number


def _read_int64(value: Any, path: FieldPath) -> int:
    if type(value) is float and value.is_integer():
        value = int(value)
    if type(value) is not int or not _is_int64(value):
        _raise_type_error(value, "a 64-bit integer", path)
    return value


def _is_int64(value: int) -> bool:
    return -(1 << 63) <= value < 1 << 63


def _read_validation_rules(value: Any, path: FieldPath) -> Any:
    try:
        return msgspec.to_builtins(msgspec.convert(value, list[_ValidationRuleSpec]))
    except msgspec.ValidationError as error:
        raise InvalidInputError(convert_msgspec_error(error, path)) from None
