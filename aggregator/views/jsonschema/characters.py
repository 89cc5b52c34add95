"""Format regex characters and character classes portably across Go, JavaScript, Python, Java and Rust."""

import sys

from aggregator.schema.characters import SURROGATES, CodePointRanges, complement_ranges

_NAMED_ESCAPES = {"\t": r"\t", "\n": r"\n", "\r": r"\r", "\f": r"\f"}


def escape_character(character: str, metacharacters: str = r"\^$.|?*+()[]{}") -> str:
    """Return `character`, escaped if it is in `metacharacters` or is an ASCII control character."""
    if character in metacharacters:
        return f"\\{character}"
    if character.isascii() and not character.isprintable():
        return _NAMED_ESCAPES.get(character) or f"\\x{ord(character):02x}"
    return character


def format_character_class(ranges: CodePointRanges) -> str:
    """Format `ranges` as a class. No character repeats, so the Java and Rust operators `&&` and `~~` cannot occur."""
    if not ranges:
        return r"[^\s\S]"
    if ranges == ((0, sys.maxunicode),):
        return r"[\s\S]"
    if len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
        return escape_character(chr(ranges[0][0]))
    if ranges[-1][1] < sys.maxunicode:
        return f"[{_format_ranges(ranges)}]"
    return f"[^{_format_ranges(complement_ranges(ranges))}]"


def _format_ranges(ranges: CodePointRanges) -> str:
    chunks = []
    for first, last in ranges:
        # Surrogates cannot be encoded, and never occur in a string.
        if last in SURROGATES:
            last = SURROGATES.start - 1
        chunks.append(escape_character(chr(first), r"\^-[]"))
        if last > first + 1:
            chunks.append("-")
        if last > first:
            chunks.append(escape_character(chr(last), r"\^-[]"))
    return "".join(chunks)


def widen_non_ascii(ranges: CodePointRanges) -> CodePointRanges:
    """Add all non-ASCII characters to `ranges` if it contains any, which greatly reduces the compiled size."""
    if not ranges or ranges[-1][1] < 0x80:
        return ranges
    ascii_ranges = [(first, last) for first, last in ranges if last < 0x7F]
    start = min(ranges[len(ascii_ranges)][0], 0x80)
    return (*ascii_ranges, (start, sys.maxunicode))


def estimate_compiled_size(ranges: CodePointRanges) -> int:
    """Overestimate the bytes that Rust's regex crate needs for one occurrence of the class `ranges`.

    It creates a state for each distinct UTF-8 prefix of the range endpoints, and more states for a long range.
    """
    prefixes = set()
    long_range_count = 0
    for first, last in ranges:
        long_range_count += first >> 11 != last >> 11
        for endpoint in (first, last):
            prefixes.add((0, endpoint))
            if endpoint >= 0x80:
                prefixes.update(((6, endpoint >> 6), (12, endpoint >> 12), (18, endpoint >> 18)))
    return 80 + 40 * len(prefixes) + 900 * long_range_count
