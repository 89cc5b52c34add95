"""Translate Go regular expressions to patterns that compile in Go, JavaScript, Python, Java and Rust.

These engines have no common lookaround, flags or strict end-of-text anchor, so a translation cannot always be exact. An
inexact translation matches a superset of the strings that the original matches.
"""

import sys
from dataclasses import dataclass
from typing import NamedTuple

from aggregator.core.cache import bounded_cache
from aggregator.schema.characters import distinguishes_non_ascii, get_matched_ranges
from aggregator.schema.regex import RegexToken, matches_pattern, parse_quantifier, split_alternatives, tokenize_pattern
from aggregator.views.jsonschema.characters import (
    escape_character,
    estimate_compiled_size,
    format_character_class,
    widen_non_ascii,
)

MAX_WIDE_ATOMS = 64
"""The limit on Unicode classes and case-folded non-ASCII letters per pattern. Each takes milliseconds to expand."""
MAX_TOKENS = 2000
"""The limit on non-literal tokens. Java overflows its stack when it compiles many more."""
MAX_GROUP_DEPTH = 50
"""The limit on group nesting. Rust allows 250 levels, and counts up to four per group."""
_MAX_COMPILED_BYTES = 9 << 20
"""Rust rejects a pattern that compiles to more than 10 MiB."""
_BYTES_PER_TOKEN = 100

_LINE_BREAKS = "\n\r\x85\u2028\u2029"
# Patterns for the strings on which a translation may have false positives.
_FINAL_LINE_BREAK = "[\\n\\r\x85\u2028\u2029]$"  # Python's $ also matches before a final \n, and Java's before these
_NON_ASCII = r"[^\x00-\x7f]"
_MULTILINE = r"\n"

_UNMATCHABLE_ALTERNATIVE = "|a^"
"""An alternative that never matches, to work around a bug in Node 26.

If all alternatives end in $, Node 26 searches back only by the maximum match length, and counts a negated class as one
UTF-16 code unit. Without this alternative, `[^/]$` does not match a trailing emoji.
"""


class PatternTranslation(NamedTuple):
    """A pattern that matches every string that the original matches."""

    pattern: str
    needs_newline_guard: bool
    """True if the original matches no string with a final line feed. Python's $ allows one; callers can reject it."""
    false_positive_patterns: tuple[str, ...]
    """Patterns for the strings that the translation may match although the original does not."""

    @property
    def is_exact(self) -> bool:
        """Whether the translation with its guard is equivalent to the original, except for Java's line breaks."""
        return not self.false_positive_patterns or (
            self.needs_newline_guard and self.false_positive_patterns == (_FINAL_LINE_BREAK,)
        )


@bounded_cache(1024)
def translate_pattern(pattern: str) -> PatternTranslation | None:
    """Translate the valid Go `pattern`, or return None if it exceeds the limits of one of the engines."""
    tokens = [token for token in tokenize_pattern(pattern) if token.kind != "nothing"]
    wide_atoms = {token for token in tokens if _is_class(token) and distinguishes_non_ascii(token.text)}
    if len(wide_atoms) > MAX_WIDE_ATOMS or sum(token.kind != "literal" for token in tokens) > MAX_TOKENS:
        return None
    alternatives = split_alternatives(tokens)
    for widen_classes in (False, True):
        translator = _PatternTranslator(widen_classes=widen_classes)
        fragments = [translator.translate_alternative(alternative) for alternative in alternatives]
        combined = _join_fragments(fragments, "|")
        if combined.compiled_size <= _MAX_COMPILED_BYTES and combined.depth <= MAX_GROUP_DEPTH:
            translated = "|".join((combined.text, *sorted(translator.unchecked_patterns)))
            if _FINAL_LINE_BREAK in translator.false_positive_patterns and _searches_with_negated_class(alternatives):
                translated += _UNMATCHABLE_ALTERNATIVE
            false_positive_patterns = tuple(sorted(translator.false_positive_patterns | translator.unchecked_patterns))
            return PatternTranslation(
                translated, _rejects_final_line_feed(pattern, alternatives), false_positive_patterns
            )
    return None


def _is_class(token: RegexToken) -> bool:
    """Return whether `token` may match more than one distinct character."""
    if token.kind == "literal":
        return "i" in token.flags and token.text.lower() != token.text.upper()
    return token.kind == "set"


def _rejects_final_line_feed(pattern: str, alternatives: list[list[RegexToken]]) -> bool:
    """Return whether every match must reach the end of the string, and none can end in a line feed."""
    for tokens in alternatives:
        if not tokens or not _is_text_anchor(tokens[-1], "$", r"\z"):
            return False
        # In Java, the guard also rejects a line feed before a final line break. That is incorrect only if a match can
        # start after the line feed and consume the line break.
        line_breaks = "\n" if _is_anchored_at_start(tokens) else _LINE_BREAKS
        if any(_matches_character(token, line_break) for token in tokens for line_break in line_breaks):
            return False
    return not matches_pattern(pattern, "\n")


def _searches_with_negated_class(alternatives: list[list[RegexToken]]) -> bool:
    if all(map(_is_anchored_at_start, alternatives)):
        return False
    return any(_matches_character(token, chr(sys.maxunicode)) for tokens in alternatives for token in tokens)


def _is_anchored_at_start(tokens: list[RegexToken]) -> bool:
    return len(tokens) > 1 and _is_text_anchor(tokens[0], "^", r"\A") and tokens[1].kind != "repeat"


def _is_text_anchor(token: RegexToken, line_anchor: str, text_anchor: str) -> bool:
    return token.kind == "anchor" and token.text in (text_anchor, None if "m" in token.flags else line_anchor)


def _matches_character(token: RegexToken, character: str) -> bool:
    if token.kind == "set":
        return any(first <= ord(character) <= last for first, last in get_matched_ranges(token.text, token.flags))
    return token.kind == "literal" and token.text == character


@dataclass
class _PatternFragment:
    """A translated subexpression."""

    text: str
    compiled_size: int = _BYTES_PER_TOKEN
    depth: int = 0
    is_repeatable: bool = True


def _join_fragments(fragments: list[_PatternFragment], separator: str = "") -> _PatternFragment:
    text = separator.join(fragment.text for fragment in fragments)
    depth = max((fragment.depth for fragment in fragments), default=0)
    return _PatternFragment(text, _BYTES_PER_TOKEN + sum(fragment.compiled_size for fragment in fragments), depth)


def _group_fragments(opening: str, fragments: list[_PatternFragment]) -> _PatternFragment:
    content = _join_fragments(fragments)
    return _PatternFragment(f"{opening}{content.text})", content.compiled_size, content.depth + 1)


def _repeat_fragment(fragment: _PatternFragment, quantifier: str) -> _PatternFragment:
    if not fragment.is_repeatable:  # only Go can repeat a bare anchor or a repetition
        fragment = _group_fragments("(?:", [fragment])
    min_count, max_count = parse_quantifier(quantifier)
    copy_count = max(min_count, max_count or 1)
    return _PatternFragment(
        fragment.text + quantifier,
        _BYTES_PER_TOKEN + copy_count * fragment.compiled_size,
        fragment.depth,
        is_repeatable=False,
    )


@bounded_cache(256)
def _translate_class(atom: str, flags: str, *, widen_classes: bool) -> _PatternFragment:
    ranges = get_matched_ranges(atom, flags)
    if widen_classes and distinguishes_non_ascii(atom):
        ranges = widen_non_ascii(ranges)
    return _PatternFragment(format_character_class(ranges), estimate_compiled_size(ranges))


class _PatternTranslator:
    """Translates the alternatives of one pattern, and records where the result is inexact."""

    def __init__(self, *, widen_classes: bool) -> None:
        self.widen_classes = widen_classes
        """Whether Unicode classes are widened to all non-ASCII characters, to reduce the compiled size."""
        self.false_positive_patterns = {_NON_ASCII} if widen_classes else set()
        self.unchecked_patterns: set[str] = set()
        """Patterns for strings that the translation might incorrectly reject, and so must accept unconditionally."""

    def translate_alternative(self, tokens: list[RegexToken]) -> _PatternFragment:
        """Translate `tokens`, which contain no top-level `|`."""
        open_groups: list[tuple[str, list[_PatternFragment]]] = [("", [])]  # (opening delimiter, fragments)
        for index, token in enumerate(tokens):
            fragments = open_groups[-1][1]
            if token.kind == "open":
                open_groups.append(("(?:" if token.text.endswith(":") else "(", []))
            elif token.kind == "close":
                group = _group_fragments(*open_groups.pop())
                open_groups[-1][1].append(group)
            elif token.kind == "repeat":
                fragments.append(_repeat_fragment(fragments.pop(), token.text))
            elif token.kind == "anchor":
                text = self._translate_anchor(token, is_first=index == 0, is_last=index == len(tokens) - 1)
                fragments.append(_PatternFragment(text, 5 * _BYTES_PER_TOKEN, is_repeatable=False))
            elif token.kind == "bar":
                fragments.append(_PatternFragment("|"))
            elif _is_class(token):
                fragments.append(_translate_class(token.text, token.flags, widen_classes=self.widen_classes))
            else:
                fragments.append(
                    _PatternFragment(escape_character(token.text), _BYTES_PER_TOKEN * len(token.text.encode()))
                )
        return _join_fragments(open_groups[0][1])

    def _translate_anchor(self, token: RegexToken, *, is_first: bool, is_last: bool) -> str:
        if token.text in (r"\b", r"\B"):
            # Word characters include the letters of all scripts in Python and Rust, but only ASCII in Go.
            self.unchecked_patterns.add(_NON_ASCII)
            return r"\b" if token.text == r"\b" else r"(?:\B|^$)"  # Python's \B does not match an empty string
        anchor = "^" if token.text in ("^", r"\A") else "$"
        if anchor == "$":
            self.false_positive_patterns.add(_FINAL_LINE_BREAK)
        if "m" in token.flags and token.text == anchor:
            # At the start or end of a match, consuming the line feed is equivalent to a lookaround.
            if (anchor == "^" and is_first) or (anchor == "$" and is_last):
                return rf"(?:{anchor}|\n)"
            self.unchecked_patterns.add(_MULTILINE)
        return anchor
