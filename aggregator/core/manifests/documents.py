"""Read Kubernetes objects and their line numbers from YAML or JSON files, including multi-document files and lists."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import IO, Any

import msgspec

from aggregator.core import limits
from aggregator.core.data import FieldPath, JsonObject
from aggregator.core.diagnostics import Code, Diagnostic, InvalidInputError
from aggregator.core.manifests.large_lists import split_json_stream, split_list
from aggregator.core.manifests.line_numbers import find_yaml_lines
from aggregator.core.manifests.parsing import add_syntax_hint, parse_documents
from aggregator.core.manifests.splitting import DocumentChunk, split_documents

_CONTENT_START_REGEX = re.compile(r"(?m)^[ \t]*[^\s#]")
_TYPE_KEY_REGEXES = (re.compile(rb"""apiVersion["']?\s*:"""), re.compile(rb"""kind["']?\s*:"""))
_MAX_LIST_DEPTH = 9
"""The maximum path length at which nested lists are searched for objects."""
_SPLIT_THRESHOLD_BYTES = limits.MIB
"""A list larger than this is parsed one item at a time."""
_INVALID_SPLIT_MESSAGES = ("does not follow a complete anchor", "unexpected end of stream")
"""Errors of an item that uses an anchor from another item, or that was split inside a quoted scalar."""


class ParsedManifest(msgspec.Struct, frozen=True):
    """An object parsed from a file."""

    value: JsonObject
    path: FieldPath
    """The path of the object in its document, starting with the index of the top-level value."""
    warnings: tuple[Diagnostic, ...]
    """Paths are relative to the object, and line numbers to the file."""


class YamlDocument(msgspec.Struct, frozen=True):
    """One document of a file, with either its manifests or its parse errors."""

    text: str
    line: int
    """The line number of the document in the file. `text` starts one line earlier."""
    manifests: tuple[ParsedManifest, ...] = ()
    errors: tuple[Diagnostic, ...] = ()

    def add_line_numbers(self, diagnostics: Iterable[tuple[ParsedManifest, Diagnostic]]) -> list[Diagnostic]:
        """Return `diagnostics` with `line` set to the line number of each field in the file."""
        pairs = list(diagnostics)
        lines = self.find_lines([(manifest, diagnostic.path) for manifest, diagnostic in pairs])
        return [replace(diagnostic, line=line) for (_, diagnostic), line in zip(pairs, lines, strict=True)]

    def find_lines(self, fields: list[tuple[ParsedManifest, FieldPath]]) -> list[int]:
        """Return the line number of each of `fields` in the file. Each call parses `text` again, so batch them."""
        paths = [manifest.path[1:] + path for manifest, path in fields]
        if not any(paths):
            return [self.line - 1 + self.text.count("\n", 0, _find_content_start(self.text))] * len(paths)
        lines = find_yaml_lines(self.text, paths)
        return [self.line + lines[path] - 2 for path in paths]


def read_documents(
    file: IO[bytes], filter_chunks: Callable[[Iterator[DocumentChunk]], Iterable[DocumentChunk]] = iter
) -> Iterator[YamlDocument]:
    """Yield the documents of the seekable `file`. Raise InvalidInputError only if it cannot be decoded.

    `filter_chunks` selects the chunks to parse.
    """
    for chunk in filter_chunks(chunk for document in split_documents(file) for chunk in split_json_stream(document)):
        if len(chunk.content) <= _SPLIT_THRESHOLD_BYTES:
            yield _parse_chunk(chunk)
        else:
            yield from _parse_large_chunk(chunk)


def _find_content_start(text: str) -> int:
    match = _CONTENT_START_REGEX.search(text)
    return match.start() if match else 0


def iter_objects(
    value: Any, path: FieldPath = (), implied_fields: JsonObject | None = None
) -> Iterator[tuple[Any, FieldPath]]:
    """Yield each object in `value` with its path, descending into arrays and list kinds such as `List`.

    `implied_fields` are the defaults for a list's items. If it is not None, non-object values are yielded too.
    """
    if isinstance(value, list) and len(path) < _MAX_LIST_DEPTH:
        for index, item in enumerate(value):
            yield from iter_objects(item, (*path, index), implied_fields)
    elif isinstance(value, dict):
        value = implied_fields | value if implied_fields else value
        if _is_list(value):
            yield from iter_objects(value["items"], (*path, "items"), _get_item_type(value))
        else:
            yield value, path
    elif implied_fields is not None:
        yield value, path


def _is_list(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("items"), list) and str(value.get("kind")).endswith("List")


def _is_array_of_manifests(value: Any) -> bool:
    return type(value) is list and any({"apiVersion", "kind"} <= item.keys() for item, _ in iter_objects(value))


def is_empty_list(document: YamlDocument) -> bool:
    """Return whether `document` is a valid list without items, as `kubectl get` prints if nothing matches."""
    if document.errors or document.manifests or "items" not in document.text:
        return False
    return any(map(_is_list, parse_documents(document.text)[0]))


def _get_item_type(list_object: JsonObject) -> JsonObject:
    """Return the apiVersion and kind of the items of `list_object`, which the API server omits from each item."""
    return {"apiVersion": str(list_object.get("apiVersion")), "kind": list_object["kind"].removesuffix("List")}


def _parse_large_chunk(chunk: DocumentChunk) -> Iterator[YamlDocument]:
    split = split_list(chunk)
    implied_fields = _get_implied_fields(split.envelope) if split else None
    if split is None or implied_fields is None:
        yield _parse_chunk(chunk)
        return
    if not implied_fields and not all(regex.search(chunk.content) for regex in _TYPE_KEY_REGEXES):
        implied_fields = None  # a bare array of other data, which may hold scalars
    for index, item in enumerate(split.items):
        document = _parse_chunk(item, implied_fields)
        if any(message in error.message for error in document.errors for message in _INVALID_SPLIT_MESSAGES):
            full_document = _parse_chunk(chunk)
            # A manifest's path is (document, "items", index, ...). Items before `index` were already yielded.
            remaining = tuple(manifest for manifest in full_document.manifests if manifest.path >= (0, "items", index))
            yield msgspec.structs.replace(full_document, manifests=remaining)
            return
        yield document


def _get_implied_fields(envelope: bytes | None) -> JsonObject | None:
    """Return the fields that `envelope` implies for its items, or None if it is not exactly one list."""
    if envelope is None:
        return {}
    try:
        values, warnings = parse_documents(envelope.decode())
    except InvalidInputError:
        return None
    if warnings or len(values) != 1 or not _is_list(values[0]) or values[0]["items"]:
        return None
    return _get_item_type(values[0])


def _parse_chunk(chunk: DocumentChunk, implied_fields: JsonObject | None = None) -> YamlDocument:
    text = chunk.content.decode()

    def to_file_line(diagnostic: Diagnostic) -> Diagnostic:
        return replace(diagnostic, line=chunk.line + (diagnostic.line or 2) - 1)

    try:
        values, warnings = parse_documents(text, may_be_json=chunk.in_json_file)
    except InvalidInputError as error:
        errors = tuple(to_file_line(add_syntax_hint(diagnostic, text)) for diagnostic in error.diagnostics)
        return YamlDocument(text, chunk.line + 1, errors=errors)
    if implied_fields is None and any(map(_is_array_of_manifests, values)):
        implied_fields = {}  # every item of a bare array of manifests must be an object
    objects = list(iter_objects(values, implied_fields=implied_fields))
    if warnings and (separator_errors := _detect_missing_separators(warnings, {path for _, path in objects})):
        return YamlDocument(text, chunk.line + 1, errors=tuple(map(to_file_line, separator_errors)))
    if non_object_paths := [path[1:] for value, path in objects if not isinstance(value, dict)]:
        message = "an item of the list is not an object"
        lines = find_yaml_lines(text, non_object_paths).values()
        errors = tuple(to_file_line(Diagnostic(Code.UNREADABLE, message, line=line)) for line in lines)
        return YamlDocument(text, chunk.line + 1, errors=errors)
    warnings_by_prefix: dict[FieldPath, list[Diagnostic]] = defaultdict(list)
    for warning in warnings:
        for length in range(min(len(warning.path), _MAX_LIST_DEPTH) + 1):
            warnings_by_prefix[warning.path[:length]].append(warning)
    manifests = []
    for value, path in objects:
        manifest_warnings = [
            to_file_line(replace(warning, path=warning.path[len(path) :]))
            for warning in warnings_by_prefix.get(path, ())
        ]
        manifests.append(ParsedManifest(value, path, tuple(manifest_warnings)))
    return YamlDocument(text, chunk.line + 1, tuple(manifests))


def _detect_missing_separators(warnings: list[Diagnostic], object_paths: set[FieldPath]) -> list[Diagnostic]:
    """Return an error for each mapping that is several concatenated objects, of which only the last would be read."""
    duplicates_by_parent: dict[FieldPath, list[Diagnostic]] = defaultdict(list)
    for warning in warnings:
        parent = warning.path[:-1]
        if warning.code is Code.DUPLICATE_KEY and (len(parent) == 1 or parent in object_paths):
            duplicates_by_parent[parent].append(warning)
    errors = []
    for parent, duplicates in duplicates_by_parent.items():
        if {"apiVersion", "kind"} <= {warning.path[-1] for warning in duplicates}:
            if len(parent) == 1:
                message = "a --- is missing: another object starts here, and would replace the one before it"
                hint = (
                    "Put a line of --- between the objects, or pass the files separately instead of concatenating them."
                )
            else:
                message = "a - is missing: another item starts here, and would replace the one before it"
                hint = "Start each item of the list with a dash."
            errors.append(Diagnostic(Code.UNREADABLE, message, line=duplicates[0].line, specific_hint=hint))
    return errors
