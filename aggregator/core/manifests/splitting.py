"""Split a file into documents while streaming it, so that only one is in memory at a time."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import IO

import msgspec

from aggregator.core.diagnostics import Code, Diagnostic, InvalidInputError

JSON_START_REGEX = re.compile(rb'\s*(?:\[\s*)?\{\s*"')

_SEPARATOR_REGEX = re.compile(r"\n(?:(?:---|\.\.\.)(?=\s|$)|%YAML .*)")
_BLOCK_BYTES = 256 * 1024
_MAX_UNSPLIT_LINE_LENGTH = 1000


class DocumentChunk(msgspec.Struct, frozen=True):
    """The text of one document, or of one item of a list."""

    content: bytes | bytearray
    """UTF-8 bytes, because a single emoji makes a Python string use four bytes per character."""
    line: int
    """The line number of `content` in the file. This is the line before the document, such as its `---`."""
    in_json_file: bool
    """Whether the file starts like JSON. kubectl parses every other file as YAML.

    (apimachinery pkg/util/yaml/decoder.go, NewYAMLOrJSONDecoder)
    """


def iter_text_blocks(file: IO[bytes], errors: str = "strict") -> Iterator[str]:
    """Decode `file` from its start and yield blocks of text. Raise InvalidInputError if decoding fails.

    Every line, including the first, is preceded by a line feed. A line shorter than _MAX_UNSPLIT_LINE_LENGTH is never
    split across blocks.
    """
    file.seek(0)
    content = file.read(_BLOCK_BYTES)
    byte_decoder = codecs.getincrementaldecoder(json.detect_encoding(content))(errors)
    decoder = io.IncrementalNewlineDecoder(byte_decoder, translate=True)
    partial_line, line = "\n", 0
    while partial_line or content:
        next_content = file.read(_BLOCK_BYTES)
        try:
            text = partial_line + decoder.decode(content, final=not next_content)
        except UnicodeDecodeError as error:
            line += partial_line.count("\n") + error.object.count(b"\n", 0, error.start)
            message = f"not valid {error.encoding.upper()} text"
            hint = "Save it as UTF-8."
            raise InvalidInputError(Diagnostic(Code.UNREADABLE, message, line=line, specific_hint=hint)) from None
        partial_line = ""
        if next_content:
            last_newline = text.rfind("\n", -_MAX_UNSPLIT_LINE_LENGTH)
            if last_newline >= 0:
                text, partial_line = text[:last_newline], text[last_newline:]
            line += text.count("\n")
        # Files concatenated with `cat` have byte order marks at the start of a line.
        yield text.replace("\n\ufeff", "\n")
        content = next_content


def split_documents(file: IO[bytes]) -> Iterator[DocumentChunk]:
    """Split `file` at each `---` before parsing, as kubectl does. Raise InvalidInputError if decoding fails.

    (apimachinery pkg/util/yaml/decoder.go, YAMLReader.Read)
    """
    content = bytearray()
    line = 0
    in_json_file = False
    for block in iter_text_blocks(file):
        continuation, *document_starts = _SEPARATOR_REGEX.split(block)
        content += continuation.encode()
        if line == 0:
            in_json_file = bool(JSON_START_REGEX.match(content))
        for document_start in document_starts:
            content += b"\n"
            if not content.isspace():
                yield DocumentChunk(content, line, in_json_file)
            line += content.count(b"\n")
            content = bytearray(document_start.encode())
    yield DocumentChunk(content, line, in_json_file)
