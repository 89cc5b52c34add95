"""`'%s is %d'.format([a, b])`, as in version 2 of the strings extension.

Mirrors cel-go ext/formatting.go, parseFormatString and the methods of stringFormatter.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

from aggregator.cel.ast import UnsupportedError
from aggregator.cel.library import conversions
from aggregator.cel.library.values import HIDDEN_FIELDS_KEY, EvaluationError, FunctionTable, get_type_kind
from aggregator.cel.types import DYN, RESERVED_WORDS, CelType, get_field_type
from aggregator.schema.go_strings import quote_go_string

_CLAUSE_REGEX = re.compile(r"%%|%(?:\.([0-9]*))?(.?)", re.DOTALL)
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "+")
_PRINTABLE_KINDS = "string bool bytes int uint double list map type duration timestamp null null_type"
_HEX_CLAUSE = ("int uint string bytes", "only integers, byte buffers, and strings can be formatted as hex")
_CLAUSES = {
    "s": (
        _PRINTABLE_KINDS,
        "string clause can only be used on strings, bools, bytes, ints, doubles, maps, lists, types, durations, "
        "and timestamps",
    ),
    "d": ("int uint", "decimal clause can only be used on integers"),
    "f": ("double string", "fixed-point clause can only be used on doubles"),
    "e": ("double string", "scientific clause can only be used on doubles"),
    "b": ("int uint bool", "only integers and bools can be formatted as binary"),
    "o": ("int uint", "octal clause can only be used on integers"),
    "x": _HEX_CLAUSE,
    "X": _HEX_CLAUSE,
}
_NON_FINITE_VALUES = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


def check_format_clauses(template: str, kinds: list[str]) -> int:
    """Return the number of clauses in `template`. Raises EvaluationError if the argument `kinds` do not match them."""
    clause_count = 0
    for clause in _CLAUSE_REGEX.finditer(template):
        if clause[0] == "%%":
            continue
        if clause_count >= len(kinds):
            raise EvaluationError(f"index {clause_count} out of range")
        if clause[0] == "%":
            raise EvaluationError("unexpected end of string")
        if clause[2] not in _CLAUSES or clause[1] == "":
            raise EvaluationError(f'could not parse formatting clause: unrecognized formatting clause "{clause[2]}"')
        allowed_kinds, message = _CLAUSES[clause[2]]
        if kinds[clause_count] not in ("dyn", *allowed_kinds.split()):
            raise EvaluationError(f"error during formatting: {message}, was given {kinds[clause_count]}")
        clause_count += 1
    return clause_count


def format_with_types(types: list[CelType], template: str, arguments: list[Any]) -> str:
    """Format `arguments` with their static `types`, which distinguish an object from a map."""
    return _format_string(template, list(map(_escape_reserved_fields, types, arguments, strict=False)))


def _escape_reserved_fields(cel_type: CelType, value: Any) -> Any:
    """Escape the field names in `value` that are reserved words."""
    if type(value) is list and cel_type.kind == "list":
        return [_escape_reserved_fields(cel_type.parameters[0], item) for item in value]
    if type(value) is dict and cel_type.kind == "map":
        return {key: _escape_reserved_fields(cel_type.parameters[1], member) for key, member in value.items()}
    if type(value) is dict and cel_type.kind == "object":
        return {
            f"__{key}__" if key in RESERVED_WORDS else key: _escape_reserved_fields(
                get_field_type(cel_type, key) or DYN, member
            )
            for key, member in value.items()
        }
    return value


def _format_string(template: str, arguments: list[Any]) -> str:
    check_format_clauses(template, list(map(get_type_kind, arguments)))
    remaining_arguments = iter(arguments)
    return _CLAUSE_REGEX.sub(lambda clause: _format_clause(clause, remaining_arguments), template)


def _format_clause(clause: re.Match[str], remaining_arguments: Iterator[Any]) -> str:
    if clause[0] == "%%":
        return "%"
    value, verb = next(remaining_arguments), clause[2]
    if verb == "s":
        return _format_value(value)
    if verb in "fe":
        if len(clause[1] or "") > 2:
            raise UnsupportedError("a precision of format() is above 99")
        return _format_double(value, verb, int(clause[1] or 6))
    if type(value) in (str, bytes):
        digits: str = (value.encode() if type(value) is str else value).hex()
        return digits.upper() if verb == "X" else digits
    return format(value, verb)


def _format_double(value: Any, verb: str, precision: int) -> str:
    """Format `value` as Go's message printer does for the en-US locale."""
    if type(value) is str and value not in _NON_FINITE_VALUES:
        raise EvaluationError(f"error during formatting: {_CLAUSES[verb][1]}, was given string")
    number = _NON_FINITE_VALUES.get(value, value)
    if not math.isfinite(number):
        text = {"inf": "∞", "-inf": "-∞", "nan": "NaN"}[str(number)]
    elif verb == "f":
        text = f"{number:,.{precision}f}"
    else:
        digits, exponent = f"{number:e}".split("e")
        text = f"{digits}\u00d710{exponent.translate(_SUPERSCRIPTS)}"
    return text.rjust(precision) if verb == "e" else text  # upstream passes the precision of %e as a width


def _format_value(value: Any) -> str:
    kind = get_type_kind(value)
    if kind == "list":
        return f"[{', '.join(map(_format_literal, value))}]"
    if kind == "map":
        if HIDDEN_FIELDS_KEY in value:
            raise EvaluationError("error during formatting: an object has a null or an undeclared field")
        entries = sorted((_format_literal(key), _format_literal(member)) for key, member in value.items())
        return f"{{{', '.join(map(':'.join, entries))}}}"
    if kind in ("null_type", "type"):
        return str(value.value) if value else "null"
    if f"{kind}.string" not in conversions.FUNCTIONS:
        raise EvaluationError(f"error during formatting: no formatting function for {kind}")
    return str(conversions.FUNCTIONS[f"{kind}.string"](value))


def _format_literal(value: Any) -> str:
    kind = get_type_kind(value)
    if kind == "double" and math.isfinite(value):
        return f"{value:.6f}"
    templates = {
        "string": "{}",
        "double": "{}",
        "bytes": "b{}",
        "duration": "duration({})",
        "timestamp": "timestamp({})",
    }
    return templates[kind].format(quote_go_string(_format_value(value))) if kind in templates else _format_value(value)


FUNCTIONS: FunctionTable = {"string.format": _format_string}
