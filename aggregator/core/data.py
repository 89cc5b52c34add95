"""JSON values: encoding, decoding, digests and field paths."""

import hashlib
from collections.abc import Iterable
from typing import Any

import msgspec

type JsonObject = dict[str, Any]
SCALAR_TYPES = frozenset((str, int, float, bool))
"""The types of JSON scalars, except null."""
type FieldPath = tuple[str | int, ...]
EACH_ITEM = 0
"""The path segment for any item of a list."""
EACH_VALUE = "\0"
"""The path segment for any value of a map. It is not "*", which is a valid field name."""

JSON_MEDIA_TYPE = "application/json"

decode_json = msgspec.json.Decoder().decode
decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
"""Decode a JSON object, and leave its values as raw JSON."""
encode_json = msgspec.json.Encoder().encode
encode_sorted_json = msgspec.json.Encoder(order="sorted").encode


def compute_digest(*chunks: str | bytes) -> str:
    """Hash `chunks` into 32 hexadecimal digits, for an ETag or a cache key."""
    hasher = hashlib.sha256()
    for chunk in chunks:
        hasher.update(chunk.encode() if isinstance(chunk, str) else chunk)
        hasher.update(b"\0")
    return hasher.hexdigest()[:32].upper()


def encode_members(value: JsonObject) -> bytes:
    """Encode `value` as JSON without the enclosing braces, for splicing into another object."""
    return encode_json(value)[1:-1]


class MapKey(str):
    """A path segment that `format_path` writes in brackets, as kube-apiserver does with the keys of a map."""

    __slots__ = ()


def format_path(path: Iterable[str | int]) -> str:
    """Format `path` in Kubernetes notation: spec.versions[0].name."""
    text = "".join(f"[{segment}]" if isinstance(segment, (int, MapKey)) else f".{segment}" for segment in path)
    return text.removeprefix(".")


def get_at_path(value: Any, path: FieldPath, default: Any = None) -> Any:
    """Return the value at `path` within `value`, or `default` if there is none."""
    for segment in path:
        try:
            value = value[segment]
        except LookupError, TypeError:
            return default
    return value
