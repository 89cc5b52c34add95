"""Normalizes a CRD's text and values for display. Markup escaping is left to each output format."""

import re
from typing import Any

from aggregator.admission.examples import AMBIGUOUS_YAML_SCALAR
from aggregator.core.data import encode_json
from aggregator.core.text import escape_unprintable

MIN_WRAPPED_LINE_LENGTH = 50
"""A shorter line of a source comment is assumed to end in an intentional line break."""

_CONTROL_CHARACTER = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_NON_CONTINUATION_LINE = re.compile(r"\t| {6}|\s*(?:[-*+#>|{}]|`{3}|\d+[.)]\s|\S+:(\s|$)|More info:|$)")
_PLAIN_SCALAR = re.compile(r"\w[\w./:-]*", re.ASCII)
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)\.\s|\n")
_MAX_SUMMARY_LENGTH = 160
_INTEGER_LIMITS = {float(limit): limit for limit in (2**63 - 1, -(2**63), 2**64 - 1)}


def escape_control_characters(text: str) -> str:
    """Escape the control characters in `text`, except line breaks and tabs."""
    if text.isprintable():
        return text.strip()
    return _CONTROL_CHARACTER.sub(lambda match: escape_unprintable(match[0]), text.replace("\r\n", "\n")).strip()


def unwrap_lines(text: str) -> str:
    """Join the lines of `text` that were wrapped in its source comment, preserving lists and examples."""
    if text.isprintable():
        return text.strip()
    lines = escape_control_characters(text).split("\n")
    chunks = lines[:1]
    previous_line = lines[0]
    for line in lines[1:]:
        is_continuation = len(previous_line) >= MIN_WRAPPED_LINE_LENGTH and not _NON_CONTINUATION_LINE.match(line)
        if line or previous_line:
            chunks += (" ", line.lstrip()) if is_continuation else ("\n", line)
        previous_line = line
    return "".join(chunks)


def get_first_sentence(text: str) -> str:
    """Return the first sentence of `text`, truncated to `_MAX_SUMMARY_LENGTH`."""
    sentence = _SENTENCE_END.split(unwrap_lines(text[: 2 * _MAX_SUMMARY_LENGTH]), maxsplit=1)[0].removesuffix(".")
    return sentence if len(sentence) <= _MAX_SUMMARY_LENGTH else f"{sentence[:_MAX_SUMMARY_LENGTH].rsplit(' ', 1)[0]}…"


def format_literal(value: Any) -> str:
    """Return `value` on one line, in manifest syntax."""
    if isinstance(value, str) and _PLAIN_SCALAR.fullmatch(value) and not AMBIGUOUS_YAML_SCALAR.match(value):
        return value
    return escape_control_characters(encode_json(value).decode())


def format_bound(number: float) -> str:
    """Format a minimum or maximum, undoing the float64 rounding of the 64-bit integer limits."""
    return str(_INTEGER_LIMITS.get(float(number), number))
