"""CEL's conversions, such as `int('1')` and `string(1.5)`, with Go's notation for numbers."""

import math
import operator
import re
from decimal import Decimal

from aggregator.cel.library import times
from aggregator.cel.library.values import EvaluationError, FunctionTable, OpaqueValue
from aggregator.schema.go_numbers import INT64_RANGE, format_go_float

_FLOAT_REGEX = re.compile(r"(?i)[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)|nan")
_HEX_FLOAT_REGEX = re.compile(r"(?i)[-+]?0x(?:[0-9a-f]+(?:\.[0-9a-f]*)?|\.[0-9a-f]+)p[-+]?[0-9]{1,2}")
_ORDERING_FUNCTIONS = {"_<_": operator.lt, "_<=_": operator.le, "_>_": operator.gt, "_>=_": operator.ge}
_BOOLEANS = {
    **dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True),
    **dict.fromkeys(("0", "f", "F", "false", "FALSE", "False"), False),
}


def format_duration(duration: OpaqueValue) -> str:
    """Format `duration` in seconds, such as 1.5s."""
    seconds, nanoseconds = divmod(abs(duration.value), times.NANOSECONDS_PER_SECOND)
    number = math.copysign(seconds + nanoseconds / 1e9, duration.value)
    return f"{Decimal(repr(number)).normalize():f}s"


def _build_conversion_error(target_type: str) -> EvaluationError:
    return EvaluationError(f"type conversion error from 'string' to '{target_type}'")


def _parse_int(text: str) -> int:
    match = re.fullmatch("([-+]?)0*([0-9]{1,19})", text)
    if not match or int(match[1] + match[2]) not in INT64_RANGE:
        raise _build_conversion_error("int")
    return int(match[1] + match[2])


def _parse_uint(text: str) -> int:
    match = re.fullmatch("0*([0-9]{1,20})", text)
    if not match or int(match[1]) >= 2**64:
        raise _build_conversion_error("uint")
    return int(match[1])


def _parse_double(text: str) -> float:
    if _HEX_FLOAT_REGEX.fullmatch(text):
        return float.fromhex(text)
    if not _FLOAT_REGEX.fullmatch(text) or (math.isinf(float(text)) and "inf" not in text.lower()):
        raise _build_conversion_error("double")
    return float(text)


def _parse_bool(text: str) -> bool:
    if text not in _BOOLEANS:
        raise _build_conversion_error("bool")
    return _BOOLEANS[text]


def _parse_duration(text: str) -> OpaqueValue:
    if duration := times.parse_go_duration(text):
        return duration
    raise _build_conversion_error("google.protobuf.Duration")


def _parse_timestamp(text: str) -> OpaqueValue:
    if timestamp := times.parse_rfc_3339(text):
        return times.build_timestamp(timestamp.value, timestamp.value.utc_offset_seconds)
    raise _build_conversion_error("google.protobuf.Timestamp")


def _to_int(number: float) -> int:
    if not (-(2**63) < number < 2**63 or (type(number) is int and number in INT64_RANGE)):
        raise EvaluationError("integer overflow")
    return int(number)


def _to_uint(number: float) -> int:
    if not 0 <= number < 2**64:
        raise EvaluationError("unsigned integer overflow")
    return int(number)


def _decode_utf8(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise EvaluationError("invalid UTF-8 in bytes, cannot convert to string") from None


FUNCTIONS: FunctionTable = {
    **{
        f"{kind}.{kind}": lambda value: value for kind in ("bool", "double", "string", "bytes", "duration", "timestamp")
    },
    "int.int": _to_int,
    "double.int": _to_int,
    "string.int": _parse_int,
    "duration.int": lambda duration: duration.value,
    "timestamp.int": lambda timestamp: timestamp.value // times.NANOSECONDS_PER_SECOND,
    "int.uint": _to_uint,
    "double.uint": _to_uint,
    "string.uint": _parse_uint,
    "int.double": float,
    "string.double": _parse_double,
    "string.bool": _parse_bool,
    "string.bytes": str.encode,
    "string.duration": _parse_duration,
    "string.timestamp": _parse_timestamp,
    "int.timestamp": lambda seconds: times.build_timestamp(seconds * times.NANOSECONDS_PER_SECOND),
    "bool.string": lambda value: str(value).lower(),
    "int.string": str,
    "double.string": format_go_float,
    "bytes.string": _decode_utf8,
    "duration.string": format_duration,
    "timestamp.string": times.format_timestamp,
    "bytes.size": len,
    "bytes._+_": bytes.__add__,
    **{
        f"{kind}.{name}": compare
        for kind in ("bytes", "duration", "timestamp")
        for name, compare in _ORDERING_FUNCTIONS.items()
    },
}
