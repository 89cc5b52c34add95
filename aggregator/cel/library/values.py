"""The values that library functions operate on."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

from aggregator.schema.go_numbers import INT64_RANGE

type FunctionTable = dict[str, Callable[..., Any]]
"""Implementations by the kind of the first operand and the function's name, such as `string.trim`."""

HIDDEN_FIELDS_KEY = "@hidden"
"""The key for the JSON of an object's nulls and unknown fields, which rules cannot read but `==` compares."""
TAGGED_KINDS = (
    "bytes",
    "duration",
    "timestamp",
    "net.IP",
    "net.CIDR",
    "kubernetes.Quantity",
    "kubernetes.Semver",
    "kubernetes.URL",
    "kubernetes.NamedFormat",
)
_KINDS_BY_PYTHON_TYPE = {
    bool: "bool",
    int: "int",
    float: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
}


class EvaluationError(Exception):
    """Raised where kube-apiserver's evaluation fails, with the same message."""


class OpaqueValue(NamedTuple):
    """A value that JSON has no type for."""

    kind: str
    value: Any
    """Nanoseconds for a duration, an Instant for a timestamp, and otherwise a string."""


class Instant(int):
    """Nanoseconds since the epoch. The original UTC offset affects formatting, but not comparison."""

    utc_offset_seconds: int
    """Positive east of UTC."""

    def __new__(cls, nanoseconds: int, offset: int = 0) -> Self:
        """Create an instant with a UTC `offset` in seconds."""
        instant = super().__new__(cls, nanoseconds)
        instant.utc_offset_seconds = offset
        return instant


def get_type_kind(value: Any) -> str:
    """Return the name of the CEL type of `value`, without type parameters."""
    return value.kind if type(value) is OpaqueValue else _KINDS_BY_PYTHON_TYPE.get(type(value), "null_type")


def check_int64(number: int) -> int:
    """Return `number`, or raise EvaluationError if it overflows int64."""
    if number not in INT64_RANGE:
        raise EvaluationError("integer overflow")
    return number


def build_parse_predicate(parse: Callable[..., Any]) -> Callable[..., bool]:
    """Build a predicate, such as isURL, that returns whether `parse` accepts its arguments."""

    def predicate(*arguments: Any) -> bool:
        try:
            parse(*arguments)
        except EvaluationError:
            return False
        return True

    return predicate
