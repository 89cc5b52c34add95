"""Generates candidate strings, numbers and booleans for a schema. Callers validate them."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

from aggregator.admission.examples.patterns import find_matching_string
from aggregator.schema.formats import get_string_format
from aggregator.schema.keywords import X_INT_OR_STRING, X_PRESERVE_UNKNOWN_FIELDS, Schema

MAX_STRING_LENGTH = 70_000
_EXAMPLE_STRING = "example"
_COMMON_STRINGS = ("1s", "1", "https://example.com", "example.com", "example.com/example", "/example", "Example")
_EDGE_CASE_STRINGS = ("2s", "0s", "0", "192.0.2.1", "*", "*.example.com", "not a name!", "")
_NETWORK_STRINGS = ("192.0.2.0/24", "2001:db8::1", "2001:db8::/32")


def infer_value_type(node: Schema) -> str:
    """Return the type of value to build for `node`, inferred from its keywords if it has no `type`."""
    if type(declared := node.get("type")) is str:
        return declared
    if "items" in node:
        return "array"
    if "minimum" in node or "maximum" in node:
        return "number"
    if not node.keys().isdisjoint(("pattern", "enum", "format", "minLength", X_INT_OR_STRING)):
        return "string"
    if not node.keys().isdisjoint(("properties", "required", "additionalProperties", X_PRESERVE_UNKNOWN_FIELDS)):
        return "object"
    return "string"


def iter_candidate_values(node: Schema, count: int = 1) -> Iterator[Any]:
    """Yield candidates for `node`, simplest first. About `count` of them differ only in a number or in length."""
    yield from iter_declared_values(node)
    if "enum" in node:
        yield from node["enum"]
    elif infer_value_type(node) == "boolean":
        yield from (False, True)
    elif infer_value_type(node) in ("integer", "number"):
        yield from _iter_numbers(node, count)
    else:
        if node.get(X_INT_OR_STRING):
            yield from _iter_numbers(node, count)
        yield from _iter_strings(node, count)


def iter_declared_values(node: Schema) -> Iterator[Any]:
    """Yield the default, the example and the enum members of `node`, except null and the empty string."""
    declared = (node.get("default"), node.get("example"), *node.get("enum", ()))
    return (value for value in declared if value not in (None, ""))


def iter_boundary_values(node: Schema, constants: Iterable[Any]) -> Iterator[Any]:
    """Yield values at and around `constants`, which a rule compares with the value or its size."""
    is_string = infer_value_type(node) == "string"
    for constant in constants:
        if type(constant) is str and is_string:
            yield from (constant, f"{constant}a", f"a{constant}", f"/a{constant}", f"/a{constant}a")
        elif type(constant) in (int, float):
            boundaries = (constant, constant + 1, constant - 1)
            if not is_string or node.get(X_INT_OR_STRING):
                yield from boundaries
            if is_string and type(constant) is int:
                yield from (text for length in boundaries for text in iter_strings_of_length(node, length))


def iter_strings_of_length(node: Schema, length: int) -> Iterator[str]:
    """Yield strings of `length` characters, or longer where the pattern or format of `node` requires it."""
    if 0 <= length <= MAX_STRING_LENGTH:
        yield get_string_format(node.get("format", "")).example.ljust(length, "a")
        yield "a" * length
        if node.get("format") == "byte":
            yield "aaaa" * math.ceil(length / 4)
        if "pattern" in node and (
            text := find_matching_string(node["pattern"], None, length, node.get("maxLength")).text
        ):
            yield text


def _iter_strings(node: Schema, count: int) -> Iterator[str]:
    min_length = min(node.get("minLength", 0), MAX_STRING_LENGTH)
    if format_example := get_string_format(node.get("format", "")).example:
        yield format_example
    yield _EXAMPLE_STRING.ljust(min_length, "x")[: node.get("maxLength")]
    yield from (f"{_EXAMPLE_STRING}{number}".ljust(min_length, "x") for number in range(2, count + 1))
    yield from _COMMON_STRINGS
    if "pattern" in node:
        length = max(min_length, 1)
        for _ in range(count):
            if (text := find_matching_string(node["pattern"], None, length, node.get("maxLength")).text) is None:
                break
            yield text
            length = len(text) + 1
    yield from map(str, range(2, count + 1))
    yield from _EDGE_CASE_STRINGS
    yield from _NETWORK_STRINGS


def _iter_numbers(node: Schema, count: int) -> Iterator[int | float]:
    """Yield multiples of `multipleOf`, starting with the one nearest to 1 that the bounds allow."""
    factor = abs(_to_fraction(node.get("multipleOf") or 1))
    if infer_value_type(node) != "number":
        factor = Fraction(factor.numerator)
    minimum, maximum = (_to_fraction(node[key]) if key in node else None for key in ("minimum", "maximum"))
    start = 1 if maximum is None else min(1, math.floor(maximum / factor))
    start = start if minimum is None else max(start, math.ceil(minimum / factor))
    candidates = [factor * (start + offset) for offset in (*range(count + 2), *range(-1, -count - 2, -1))]
    if minimum is not None and maximum is not None:
        candidates.append((minimum + maximum) / 2)
    if infer_value_type(node) == "number":
        candidates.append(factor * start + Fraction(1, 2))
    for number in candidates:
        if abs(number) < 1e308:
            yield int(number) if number.denominator == 1 else float(number)


def _to_fraction(number: float) -> Fraction:
    """Return the exact decimal value of `number`, so that 0.3 is a multiple of 0.1."""
    return Fraction(repr(number))
