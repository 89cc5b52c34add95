"""Helpers for human-readable text."""

from collections.abc import Iterable
from difflib import get_close_matches


def escape_unprintable(text: str) -> str:
    """Escape line breaks, control characters and surrogates in `text`."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def truncate_text(text: str, max_length: int) -> str:
    """Shorten `text` to at most `max_length` characters, ending with "..." if any were removed."""
    return text if len(text) <= max_length else f"{text[: max_length - 3]}..."


def format_count(count: int, noun: str) -> str:
    """Format `count` with the singular or plural of `noun`: "1 file", "2,065 files"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def suggest_spelling(word: object, candidates: Iterable[str]) -> str:
    """Return a "Did you mean" hint with the candidate closest to `word`, or "" if none is close."""
    by_lower_case = {name.lower(): name for name in candidates}
    matches = get_close_matches(str(word)[:100].lower(), by_lower_case, n=1, cutoff=0.75)
    return f"Did you mean {by_lower_case[matches[0]]}?" if matches else ""


def escape_surrogates(name: str) -> str:
    """Escape the surrogates that represent undecodable bytes in the file name `name`. JSON cannot encode them."""
    return name.encode(errors="backslashreplace").decode()
