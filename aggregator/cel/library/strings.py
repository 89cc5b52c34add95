"""The strings extension, and Kubernetes' functions for regular expressions."""

from functools import lru_cache
from typing import Any

import re2

from aggregator.cel.ast import UnsupportedError
from aggregator.cel.library.values import EvaluationError, FunctionTable
from aggregator.schema.go_strings import escape_character
from aggregator.schema.regex import find_pattern_error

GO_WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_GO_REGEX_ERRORS = {
    "missing )": "missing closing )",
    "missing ]": "missing closing ]",
    "no argument for repetition operator": "missing argument to repetition operator",
    "bad repetition operator": "invalid nested repetition operator",
    "invalid repetition size": "invalid repeat count",
    "invalid perl operator": "invalid or unsupported Perl syntax",
    "trailing \\": "trailing backslash at end of expression",
}


def find_regex_error(pattern: str) -> str | None:
    """Return Go's error message if `pattern` does not compile, and otherwise None."""
    if (error := find_pattern_error(pattern)) is None:
        return None
    reason, _, fragment = error.partition(": ")
    return f"error parsing regexp: {_GO_REGEX_ERRORS.get(reason, reason)}: `{fragment}`"


@lru_cache(maxsize=32)
def _compile_regex(pattern: str, error_prefix: str) -> Any:
    if error := find_regex_error(pattern):
        raise EvaluationError(error_prefix + error)
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        raise UnsupportedError("a regular expression is too large for RE2") from None


def _find_all_matches(text: str, pattern: str, limit: int = -1) -> list[str]:
    matches: list[str] = []
    previous_end = -1
    for match in _compile_regex(pattern, "Illegal regex: ").finditer(text):
        if len(matches) == limit:
            break
        if match.end() != previous_end:  # Go skips an empty match right after another match
            matches.append(match[0])
        previous_end = match.end()
    return matches


def _check_index(index: int, text: str) -> int:
    if not 0 <= index <= len(text):
        raise EvaluationError(f"index out of range: {index}")
    return index


def _find_index(text: str, substring: str, start: int = 0) -> int:
    if not substring:
        return start
    return -1 if start >= len(text) else text.find(substring, _check_index(start, text))


def _find_last_index(text: str, substring: str, start: int | None = None) -> int:
    if start is None:
        return text.rfind(substring)
    if not substring:
        return start
    return -1 if start >= len(text) else text.rfind(substring, 0, _check_index(start, text) + len(substring))


def _split_string(text: str, separator: str, limit: int = -1) -> list[str]:
    if limit == 0:
        return []
    if separator:
        return text.split(separator, max(limit - 1, -1))
    return [*text[: limit - 1], text[limit - 1 :]] if 0 < limit < len(text) else list(text)


def _get_substring(text: str, start: int, end: int | None = None) -> str:
    if end is not None and start > end:
        raise EvaluationError(f"invalid substring range. start: {start}, end: {end}")
    return text[_check_index(start, text) : None if end is None else _check_index(end, text)]


def _join_strings(items: list[Any], separator: str = "") -> str:
    for item in items:
        if type(item) is not str:
            raise EvaluationError(f"join: invalid input: {0 if item is None else item}")  # cel-go prints null as 0
    return separator.join(items)


FUNCTIONS: FunctionTable = {
    "string.charAt": lambda text, index: text[_check_index(index, text) : index + 1],
    "string.indexOf": _find_index,
    "string.lastIndexOf": _find_last_index,
    "string.lowerAscii": lambda text: text.encode().lower().decode(),
    "string.upperAscii": lambda text: text.encode().upper().decode(),
    "string.trim": lambda text: text.strip(GO_WHITESPACE),
    "string.replace": str.replace,
    "string.split": _split_string,
    "string.substring": _get_substring,
    "string.strings.quote": lambda text: f'"{"".join(map(escape_character, text))}"',
    "string.matches": lambda text, pattern: _compile_regex(pattern, "").search(text) is not None,
    "string.find": lambda text, pattern: "".join(_find_all_matches(text, pattern, 1)),
    "string.findAll": _find_all_matches,
    "list.join": _join_strings,
}
