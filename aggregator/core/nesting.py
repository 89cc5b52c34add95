"""The limit on the nesting depth of JSON.

C decoders are bounded only by the native stack, so they return values that recursive Python code cannot traverse.
"""

from array import array
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import Any

import msgspec

from aggregator.core import limits

_BRACKETS_TO_DELTAS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_OTHER_BYTES = bytes(set(range(256)) - set(b'[{]}"'))


class NestingError(msgspec.DecodeError):
    """A value is nested deeper than MAX_DOCUMENT_DEPTH."""

    def __str__(self) -> str:
        return f"nesting depth exceeds the limit of {limits.MAX_DOCUMENT_DEPTH} levels"


def check_nesting(content: bytes) -> None:
    """Raise NestingError if the valid JSON in `content` is nested deeper than MAX_DOCUMENT_DEPTH."""
    if content.count(b"[") + content.count(b"{") <= limits.MAX_DOCUMENT_DEPTH:
        return
    tokens = content.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_BRACKETS_TO_DELTAS, _OTHER_BYTES)
    # Removing adjacent quotes keeps the parity of the others, and leaves few strings to split at.
    deltas = b"".join(tokens.replace(b'""', b"").split(b'"')[::2])
    if max(accumulate(array("b", deltas)), default=0) > limits.MAX_DOCUMENT_DEPTH:
        raise NestingError


def count_values_by_level(value: Any) -> Iterator[int]:
    """Yield the number of JSON values at each depth of `value`, starting with 1 for `value` itself."""
    containers: list[Any] = [[value]]
    while level_count := sum(map(len, containers)):
        yield level_count
        children = chain.from_iterable(item.values() if type(item) is dict else item for item in containers)
        containers = [child for child in children if type(child) in (dict, list)]


def decode_bounded(content: bytes, target_type: Any = Any) -> Any:
    """Decode JSON input as `target_type`. Raises msgspec.DecodeError, of which NestingError is a subclass."""
    try:
        value = msgspec.json.decode(content, type=target_type)
    except RecursionError:
        raise NestingError from None
    check_nesting(content)
    return value


def encode_bounded(value: Any) -> bytes:
    """Encode `value` as JSON. Raises NestingError if it is cyclic or nested deeper than MAX_DOCUMENT_DEPTH."""
    try:
        content = msgspec.json.encode(value)
    except RecursionError:
        raise NestingError from None
    check_nesting(content)
    return content
