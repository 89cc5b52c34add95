"""Parse concatenated JSON values and detect their duplicate keys."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aggregator.core.diagnostics import Diagnostic, InvalidInputError
from aggregator.core.manifests.line_numbers import sanitize_escapes
from aggregator.core.manifests.yaml_exact import ExactYamlReader
from aggregator.core.nesting import encode_bounded

_NON_WHITESPACE_REGEX = re.compile(r"\S")
_ESCAPED_COLON_REGEX = re.compile(r"\\u003[aA]")


def parse_json_stream(text: str) -> tuple[list[Any], list[Diagnostic]]:
    """Return the values in `text` and a warning for each duplicate key.

    Raise the exceptions of `json`, UnicodeEncodeError or NestingError.
    """
    values: list[Any] = []
    warnings: list[Diagnostic] = []
    decoder = json.JSONDecoder()
    start = end = line_offset = 0
    while match := _NON_WHITESPACE_REGEX.search(text, end):
        line_offset += text.count("\n", start, match.start())
        start = match.start()
        value, end = decoder.raw_decode(text, start)
        # With a duplicate key, the value has fewer colons than the text. Only then is the slow search needed.
        # Encoding also rejects a lone surrogate, which `json` accepts.
        if encode_bounded(value).count(b":") != text.count(":", start, end) or _ESCAPED_COLON_REGEX.search(
            text, start, end
        ):
            warnings += _find_duplicate_keys(text[start:end], len(values), line_offset)
        values.append(value)
    return values, warnings


def _find_duplicate_keys(text: str, index: int, line_offset: int) -> list[Diagnostic]:
    reader = ExactYamlReader()
    with suppress(InvalidInputError):  # the value is already parsed, so an error only loses further warnings
        reader.read(sanitize_escapes(text), allow_escaped_slash=True)
    return [
        replace(warning, path=(index, *warning.path[1:]), line=line_offset + (warning.line or 1))
        for warning in reader.warnings
    ]
