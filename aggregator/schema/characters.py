"""Compute the set of characters that a character class of a Go pattern matches.

Each class member is evaluated with RE2, so case folding and named classes need no tables here.
"""

import re
import sys
from bisect import bisect_right
from functools import cache, lru_cache
from itertools import chain

from aggregator.schema.regex import find_matching_ranges, split_character_class

type CodePointRanges = tuple[tuple[int, int], ...]
"""The first and last code point of each range, in order."""

SURROGATES = range(0xD800, 0xE000)
"""Surrogates are not characters. To keep ranges contiguous, they count as matched whenever U+D7FF is."""
_CODE_POINT_COUNT = sys.maxunicode + 1
# The long s and the Kelvin sign are the only other characters that fold to ASCII letters.
_ASCII_BOUNDARIES = (*range(0x81), 0x17F, 0x180, 0x212A, 0x212B)
_CASED_CLASS = r"[\p{Lu}\p{Ll}\p{Lt}\p{Nl}\x{345}\x{24b6}-\x{24e9}]"


def distinguishes_non_ascii(atom: str) -> bool:
    """Return whether `atom`, a set or a literal, may match some non-ASCII characters and not others."""
    return not atom.isascii() or bool(re.search(r"\\(?:[pP2-7]|x[^0-7])", atom))


@lru_cache(maxsize=256)
def get_matched_ranges(atom: str, flags: str) -> CodePointRanges:
    """Return the code points that `atom`, a set or a literal, matches under `flags`."""
    members = split_character_class(atom) if atom.startswith("[") else [atom]
    ranges: list[tuple[int, int]] = []
    for first, last in sorted(chain.from_iterable(_get_member_ranges(member, flags) for member in set(members))):
        if ranges and first <= ranges[-1][1] + 1:
            ranges[-1] = (ranges[-1][0], max(last, ranges[-1][1]))
        else:
            ranges.append((first, last))
    return complement_ranges(tuple(ranges)) if atom.startswith("[^") else tuple(ranges)


def complement_ranges(ranges: CodePointRanges) -> CodePointRanges:
    """Return all code points that are not in `ranges`."""
    starts = (0, *(last + 1 for _, last in ranges))
    stops = (*(first for first, _ in ranges), _CODE_POINT_COUNT)
    return tuple((start, stop - 1) for start, stop in zip(starts, stops, strict=True) if start < stop)


@lru_cache(maxsize=1024)
def _get_member_ranges(member: str, flags: str) -> list[tuple[int, int]]:
    if re.match(r"\[?\\[pP]", member):
        ranges = find_matching_ranges(member, flags, _encode_all_unicode())
        return [(first, SURROGATES.stop - 1 if last + 1 == SURROGATES.start else last) for first, last in ranges]
    # Matching all of Unicode is slow, so test only the code points where the result can change, and interpolate.
    boundaries = set(_ASCII_BOUNDARIES)
    if distinguishes_non_ascii(member):
        for code_point in _list_code_points(member):
            boundaries.update((code_point, code_point + 1, SURROGATES.stop))
        if "i" in flags:
            boundaries.update(_list_case_boundaries())
    code_points = sorted(
        code_point for code_point in boundaries if code_point < _CODE_POINT_COUNT and code_point not in SURROGATES
    )
    ranges = find_matching_ranges(member, flags, "".join(map(chr, code_points)).encode())
    code_points.append(_CODE_POINT_COUNT)
    return [(first, code_points[bisect_right(code_points, last)] - 1) for first, last in ranges]


def _list_code_points(member: str) -> list[int]:
    """Return the code points that occur in `member`, literally or as hexadecimal or octal escapes."""
    code_points = [ord(character) for character in member]
    for braced, two_digits in re.findall(r"\\x(?:\{([0-9a-fA-F]+)\}|([0-9a-fA-F]{2}))", member):
        code_points.append(int(braced or two_digits, 16))
    return code_points + [int(digits, 8) for digits in re.findall(r"\\([0-7]{3})", member)]


@cache
def _list_case_boundaries() -> list[int]:
    """Return every code point that may have another case, and its successor."""
    return [
        code_point
        for first, last in find_matching_ranges(_CASED_CLASS, "", _encode_all_unicode())
        for code_point in range(first, last + 2)
    ]


@cache
def _encode_all_unicode() -> bytes:
    """Return all of Unicode as UTF-8, reducing the long unassigned and private-use ranges to their endpoints."""
    endpoints = (0xEFFFF, 0xF0000, 0xFFFFD, 0xFFFFE, 0xFFFFF, 0x100000, 0x10FFFD, 0x10FFFE, 0x10FFFF)
    code_points = chain(range(SURROGATES.start), range(SURROGATES.stop, 0x40000), range(0xDFFFF, 0xE1000), endpoints)
    return "".join(map(chr, code_points)).encode()
