"""Resolve a simple JSON path, such as `.spec.labels['a.b']`, against a schema."""

import re
from typing import NamedTuple

from aggregator.schema.keywords import Schema

_SEGMENT_REGEX = re.compile(r"\.([^.\[\]]+|[.\[\]])|\['((?:[^'\\]|\\[abfnrtv'\\])*)'\]")
_ESCAPES = dict(zip("abfnrtv'\\", "\a\b\f\n\r\t\v'\\", strict=True))


class JsonPathSegment(NamedTuple):
    """One segment of a JSON path, and the schema that it resolves to."""

    name: str
    is_map_key: bool
    """Whether `name` is a map key rather than a declared field."""
    node: Schema


def resolve_json_path(node: Schema, json_path: str, *, allow_brackets: bool) -> list[JsonPathSegment] | None:
    """Return the segments of `json_path`, or None if it does not resolve in `node`.

    `allow_brackets` permits `['name']` segments. Mirrors upstream (apiextensions-apiserver
    pkg/apiserver/schema/cel/validation.go, ValidFieldPath).
    """
    segments = []
    position = 0
    while position < len(json_path):
        match = _SEGMENT_REGEX.match(json_path, position)
        if not match or (match[1] is None and not allow_brackets):
            return None
        name = match[1] or re.sub(r"\\(.)", lambda escape: _ESCAPES[escape[1]], match[2])
        is_map_key = "properties" not in node
        child = node.get("additionalProperties") if is_map_key else node["properties"].get(name)
        if child is None:
            return None
        node = child if type(child) is dict else {}
        position = match.end()
        segments.append(JsonPathSegment(name, is_map_key, node))
    return segments


def find_field_schema(node: Schema, json_path: str, *, allow_brackets: bool) -> Schema | None:
    """Return the schema that `json_path` resolves to in `node`, or None."""
    segments = resolve_json_path(node, json_path, allow_brackets=allow_brackets)
    if segments is None:
        return None
    return segments[-1].node if segments else node
