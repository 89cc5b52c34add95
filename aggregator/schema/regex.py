"""Tokenize, validate and match a schema's `pattern`, which is a regular expression in Go's syntax.

RE2 has the same syntax and does the matching. Unlike Go, it compiles a class to a program over UTF-8 bytes once per
repetition, so `\\pL{1,100}` takes 50 ms. Therefore a pattern is validated without being compiled, and is specialized to
the alphabet and length of the input before matching.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import re2

ASCII_CHARACTERS = "".join(map(chr, range(0x80)))

_MAX_PROGRAM_BYTES = 8 << 20
_PARSE_ONLY_BYTES = 1000
"""With this memory limit, RE2 parses a pattern and fails as soon as compilation starts."""

_MAX_CACHED_TEXT_LENGTH = 256
_NAMED_CLASS = r"\\[pP](?:\{[^}]*\}|.)|\\[dDsSwW]"
_ESCAPE = r"\\(?:x\{[^}]*\}|x..|[0-7]{1,3}|.)"
_CHARACTER = rf"(?:{_ESCAPE}|[^\]])"
_CLASS_MEMBER = rf"\[:\^?[a-z]+:\]|{_NAMED_CLASS}|{_CHARACTER}(?:-{_CHARACTER})?"
_FIRST_BRACKET = rf"\](?:-{_CHARACTER})?"  # at the start of a class, ] is a member
_COUNT = "(?:0|[1-9][0-9]*)"
_TOKEN = rf"""(?xs)
     (?P<nothing>\\Q(?:\\E|\Z))
    |\\Q(?P<quoted>.*?)(?:\\E|\Z)
    |(?P<anchor>[$^]|\\[AzbB])
    |(?P<flags>\(\?[imsU-]*[:)])
    |(?P<open>\((?:\?P?<[^>]+>)?)
    |(?P<close>\))
    |(?P<bar>\|)
    |(?P<repeat>(?:[*+?]|\{{{_COUNT}(?:,{_COUNT}?)?\}})\??)
    |(?P<set>\[\^?+(?:{_FIRST_BRACKET})?+(?:{_CLASS_MEMBER})*+\]|{_NAMED_CLASS}|{_ESCAPE}|\.)
    |(?P<literal>.)"""


class RegexToken(NamedTuple):
    """One token of a pattern."""

    kind: str
    """literal, set (a class, an escape or a dot), anchor, repeat, open, close, bar, or nothing (such as `(?i)`)."""
    text: str
    flags: str
    """The letters of the active flags, such as `i`."""


def tokenize_pattern(pattern: str) -> Iterator[RegexToken]:
    """Split the valid `pattern` into tokens. Text between `\\Q` and `\\E` becomes literals."""
    scopes = [""]  # the flags of each open group
    for match in re.finditer(_TOKEN, pattern):
        kind, text, flags = match.lastgroup or "", match[0], scopes[-1]
        if kind == "quoted":
            yield from (RegexToken("literal", character, flags) for character in match[kind])
            continue
        if kind == "flags":
            enabled, _, disabled = text[2:-1].partition("-")
            flags = "".join(sorted(set(flags + enabled) - set(disabled)))
            kind = "open" if text.endswith(":") else "nothing"
        if kind == "open":
            scopes.append(flags)
        elif kind == "close":
            scopes.pop()
        else:
            scopes[-1] = flags
        yield RegexToken(kind, text, flags)


def split_alternatives(tokens: Iterable[RegexToken]) -> list[list[RegexToken]]:
    """Split `tokens` at each top-level `|`."""
    alternatives: list[list[RegexToken]] = [[]]
    depth = 0
    for token in tokens:
        depth += {"open": 1, "close": -1}.get(token.kind, 0)
        if token.kind == "bar" and depth == 0:
            alternatives.append([])
        else:
            alternatives[-1].append(token)
    return alternatives


def split_character_class(character_class: str) -> list[str]:
    """Split `character_class` into one class per member, without negation: `[^a-c\\d]` into `[a-c]`, `[\\d]`."""
    body = character_class[1:-1].removeprefix("^")
    members = re.findall(f"(?s)^{_FIRST_BRACKET}|{_CLASS_MEMBER}", body)
    return [f"[\\{member}]" if member.startswith("^") else f"[{member}]" for member in members]


def parse_quantifier(quantifier: str) -> tuple[int, int | None]:
    """Return the minimum and maximum repetition counts of `quantifier`. None means unbounded."""
    if not quantifier.startswith("{"):
        return {"*": (0, None), "+": (1, None), "?": (0, 1)}[quantifier[0]]
    counts = quantifier.strip("{}?").split(",")
    return int(counts[0]), int(counts[-1]) if counts[-1] else None


@lru_cache(maxsize=1024)
def find_pattern_error(pattern: str) -> str | None:
    """Return the reason why Go cannot compile `pattern`, or None if it is valid."""
    try:
        _compile_re2(pattern, _PARSE_ONLY_BYTES)
    except re2.error as error:
        message: str = error.args[0].decode(errors="replace")
        if not message.startswith("pattern too large"):
            return message
    # RE2 has \C, for any byte, and Go does not.
    if r"\C" in pattern and any(token.text == r"\C" for token in tokenize_pattern(pattern)):
        return r"invalid escape sequence: \C"
    return None


def matches_pattern(pattern: str, text: str) -> bool:
    """Return whether `pattern` matches anywhere in `text`. An invalid or oversized pattern matches any text."""
    return (_match_text_cached if len(text) <= _MAX_CACHED_TEXT_LENGTH else _match_text)(pattern, text)


def _match_text(pattern: str, text: str) -> bool:
    alphabet = ASCII_CHARACTERS if text.isascii() else "".join(sorted(set(ASCII_CHARACTERS + text)))
    max_length = 1 << max(len(text).bit_length(), 5)  # rounded up, so that similar texts share a compiled pattern
    compiled = _compile_specialized(pattern, alphabet, max_length)
    return compiled is None or compiled.match(text.encode()) is not None


_match_text_cached = lru_cache(maxsize=8192)(_match_text)


def find_matching_ranges(atom: str, flags: str, alphabet: bytes) -> list[tuple[int, int]]:
    """Return the first and last code point of each run in the UTF-8 `alphabet` that `atom` matches."""
    runs = (run[0].decode() for run in _compile_re2(f"(?{flags}:{atom})+").finditer(alphabet))
    return [(ord(run[0]), ord(run[-1])) for run in runs]


@lru_cache(maxsize=64)
def _compile_specialized(pattern: str, alphabet: str, max_length: int) -> Any:
    """Compile a smaller pattern that is equivalent to `pattern` on strings over `alphabet` up to `max_length`."""
    if find_pattern_error(pattern):
        return None
    fragments = []
    for kind, text, flags in tokenize_pattern(pattern):
        if kind == "set":
            fragments.append(_restrict_atom(text, flags, alphabet))
        elif kind == "repeat":
            min_count, max_count = parse_quantifier(text)
            limit = "" if max_count is None or max_count >= max_length else max_count
            fragments.append(f"{{{min(min_count, max_length + 1)},{limit}}}")
        elif kind == "literal":
            fragments.append(rf"\x{{{ord(text):x}}}")
        elif text != r"\Q":  # an unterminated empty \Q would quote the closing parenthesis added below
            fragments.append(text)
    try:
        # Skip whole characters, as Go does. RE2's own search would find \B between the bytes of one.
        return _compile_re2(f"(?s:.*?)(?:{''.join(fragments)})")
    except re2.error:
        return None


@lru_cache(maxsize=256)
def _restrict_atom(atom: str, flags: str, alphabet: str) -> str:
    """Return a short character class that is equivalent to `atom` on the sorted `alphabet`."""
    runs = find_matching_ranges(atom, flags, alphabet.encode())
    members = "".join(rf"\x{{{first:x}}}-\x{{{last:x}}}" for first, last in runs)
    return f"(?-i:[{members}])" if members else r"[^\s\S]"


def _compile_re2(pattern: str, max_memory_bytes: int = _MAX_PROGRAM_BYTES) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = max_memory_bytes
    try:
        return re2.compile(pattern, options)
    finally:
        re2.purge()  # re2's module cache would retain megabytes per pattern
