"""Split a large list into its items before parsing, because a parsed tree needs many times the memory of its text."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from aggregator.core.data import decode_members
from aggregator.core.manifests.splitting import JSON_START_REGEX, DocumentChunk

_JSON_OBJECT_BOUNDARY_REGEX = re.compile(rb"\}\s*\n(?=\{)")
_JSON_ARRAY_REGEX = re.compile(rb"\s*\[")
_JSON_ITEMS_REGEX = re.compile(rb'"items"\s*:\s*(?=\[)')
_YAML_ITEMS_REGEX = re.compile(rb"\nitems:[ \t]*(?:#.*)?(?:\n[ \t]*(?:#.*)?)*?(?=\n( *)-\s)")
_NEXT_YAML_KEY_REGEX = re.compile(rb"\n(?!-\s)[^\s#]")


class SplitList(NamedTuple):
    """A document that appears to be a list. The caller must parse `envelope` to confirm it."""

    envelope: bytes | None
    """The document with empty `items`, or None for a top-level array."""
    items: Iterator[DocumentChunk]


def split_json_stream(chunk: DocumentChunk) -> Iterator[DocumentChunk]:
    """Split concatenated JSON objects, as `jq '.items[]'` prints them. Yield any other `chunk` unchanged."""
    boundaries = list(_JSON_OBJECT_BOUNDARY_REGEX.finditer(chunk.content)) if chunk.in_json_file else []
    if not boundaries:
        return iter([chunk])
    starts = [0, *(boundary.end() for boundary in boundaries)]
    return _slice_chunk(chunk, zip(starts, [*starts[1:], len(chunk.content)], strict=True))


def split_list(chunk: DocumentChunk) -> SplitList | None:
    """Split `chunk` into the items of a JSON array, or of the top-level `items` in JSON or block-style YAML."""
    if not JSON_START_REGEX.match(chunk.content):
        return _split_yaml_list(chunk)
    try:
        return _split_json_list(chunk)
    except msgspec.MsgspecError, RecursionError, UnicodeError:
        return None  # Parsing the entire chunk reports the error and its line.


def _split_yaml_list(chunk: DocumentChunk) -> SplitList | None:
    content = chunk.content
    items_key = _YAML_ITEMS_REGEX.search(content)
    if not items_key:
        return None
    next_key = _NEXT_YAML_KEY_REGEX.search(content, items_key.end())
    end = next_key.start() + 1 if next_key else len(content)
    item_regex = re.compile(rb"\n" + items_key[1] + rb"-(?=\s)")
    starts = [match.start() + 1 for match in item_regex.finditer(content, items_key.end(), end)]
    envelope = b"".join((content[: items_key.start()], b"\nitems: []\n", content[end:]))
    return SplitList(envelope, _slice_chunk(chunk, zip(starts, [*starts[1:], end], strict=True)))


def _split_json_list(chunk: DocumentChunk) -> SplitList | None:
    content = chunk.content
    if _JSON_ARRAY_REGEX.match(content):
        return SplitList(None, _slice_chunk(chunk, _find_item_spans(content, 0, len(content))))
    # A msgspec.Raw is a view of the buffer, so nothing is copied or decoded.
    items = decode_members(content).get("items")
    if items is None:
        return None
    for items_key in _JSON_ITEMS_REGEX.finditer(content):
        if content.startswith(memoryview(items), items_key.end()):
            start, end = items_key.end(), items_key.end() + len(items)
            envelope = b"".join((content[:start], b"[]", content[end:]))
            return SplitList(envelope, _slice_chunk(chunk, _find_item_spans(content, start, end)))
    return None


def _find_item_spans(content: bytes | bytearray, start: int, end: int) -> list[tuple[int, int]]:
    """Return the start and end offset of each item of the array in `content[start:end]`."""
    spans = []
    position = content.index(b"[", start) + 1
    for item in msgspec.json.decode(memoryview(content)[start:end], type=list[msgspec.Raw]):
        # Only whitespace and a comma separate items, so the first byte of an item locates it.
        position = content.index(memoryview(item)[0], position)
        spans.append((position, position + len(item)))
        position += len(item)
    return spans


def _slice_chunk(chunk: DocumentChunk, spans: Iterable[tuple[int, int]]) -> Iterator[DocumentChunk]:
    line, previous_start = chunk.line, 0
    for start, end in spans:
        line += chunk.content.count(b"\n", previous_start, start)
        previous_start = start
        yield DocumentChunk(b"\n" + chunk.content[start:end], line - 1, chunk.in_json_file)
