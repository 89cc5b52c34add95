"""Encoding of values for the engine, and decoding of its results.

The engine's binding has no custom types, loses nanoseconds and truncates bytes at a NUL, so such values are passed as
tagged strings. The tagged strings of durations and bytes preserve equality and order.
"""

from typing import Any

from aggregator.cel.ast import UnsupportedError
from aggregator.cel.library.values import EvaluationError, Instant, OpaqueValue

TAG_PREFIX = "\ufdd0"
"""A code point that Unicode reserves for a program's internal use."""
INVALID_VALUE_PREFIX = f"{TAG_PREFIX}invalid "
"""The prefix of the placeholder for an input value that is invalid for its type."""
_TIME_BIAS = 10**22


def to_engine(value: Any) -> Any:
    """Convert `value` to the engine's representation."""
    if type(value) is str:
        return check_engine_string(value)
    if type(value) is OpaqueValue:
        return f"{TAG_PREFIX}{value.kind} {_encode_opaque_value(value)}"
    if type(value) is bytes:
        return f"{TAG_PREFIX}bytes {value.hex()}"
    if type(value) is list:
        return list(map(to_engine, value))
    if type(value) is dict:
        return {to_engine(key): to_engine(member) for key, member in value.items()}
    return value


def _encode_opaque_value(opaque: OpaqueValue) -> str:
    if opaque.kind == "timestamp":
        return f"{opaque.value + _TIME_BIAS:023} {opaque.value.utc_offset_seconds}"
    return f"{opaque.value + _TIME_BIAS:023}" if opaque.kind == "duration" else check_engine_string(opaque.value)


def from_engine(value: Any) -> Any:
    """Convert `value` from the engine's representation. Raises EvaluationError for an invalid value."""
    if type(value) is list:
        return list(map(from_engine, value))
    if type(value) is dict:
        return {from_engine(key): from_engine(member) for key, member in value.items()}
    if type(value) is not str or not value.startswith(TAG_PREFIX):
        return value
    kind, _, text = value[1:].partition(" ")
    if kind == "invalid":
        raise EvaluationError(text)
    if kind == "bytes":
        return bytes.fromhex(text)
    if kind == "timestamp":
        biased_nanoseconds, offset = map(int, text.split())
        return OpaqueValue(kind, Instant(biased_nanoseconds - _TIME_BIAS, offset))
    return OpaqueValue(kind, int(text) - _TIME_BIAS if kind == "duration" else text)


def check_engine_string(text: str) -> str:
    """Return `text`, or raise UnsupportedError if it cannot be passed to the engine unchanged."""
    if "\0" in text or (
        not text.isascii() and (text[0] == TAG_PREFIX or text.encode(errors="ignore").decode() != text)
    ):
        raise UnsupportedError("the engine cannot take a string with U+0000, a lone surrogate or a leading U+FDD0")
    return text
