"""Optimized matching of Go patterns agrees with RE2 on the unmodified pattern."""

import sys

import pytest
import re2
from hypothesis import given, settings

from aggregator.schema import characters, regex
from aggregator.schema.characters import SURROGATES, get_matched_ranges
from tests.builders.crds import build_spec_root, load_crd, make_crd
from tests.tables.patterns import PATTERN_STRATEGY, SAMPLE_STRINGS, find_go_matches

TAG_CLASS = r"[\p{L}\p{Z}\p{N}_.:/=+@-]"


@settings(max_examples=200)
@given(PATTERN_STRATEGY)
def test_matches_pattern_agrees_with_re2(pattern):
    assert [text for text in SAMPLE_STRINGS if regex.matches_pattern(pattern, text)] == find_go_matches(pattern)


@pytest.mark.parametrize("pattern", ["^a{32}$", "^a{33,64}$", "^a{0,31}$", "^(a?){70}$", "^(a|$){65,}b?", "a{1000}"])
def test_counted_repetition_agrees_with_re2_at_every_length(pattern):
    strings = ["a" * length for length in (*range(70), 999, 1000)]
    expected = list(filter(re2.compile(pattern).search, strings))
    assert [text for text in strings if regex.matches_pattern(pattern, text)] == expected


@pytest.fixture(scope="module")
def unicode_alphabet():
    return "".join(chr(code_point) for code_point in range(sys.maxunicode + 1) if code_point not in SURROGATES).encode()


@pytest.mark.parametrize("flags", ["", "i"])
@pytest.mark.parametrize(
    "atom",
    [
        TAG_CLASS,
        r"[^\P{Lu}\d]",
        r"\pC",
        r"\P{Co}",
        r"[]-a^\351\xff]",
        r"[^\W^-a]",
        r"[ǅⓐ-ⓩ\x{50000}-\x{50002}]",
        "\u03b9",
        ".",
    ],
)
def test_class_ranges_match_full_unicode_scan(unicode_alphabet, atom, flags):
    ranges = [
        (first, SURROGATES.start - 1 if last in SURROGATES else last) for first, last in get_matched_ranges(atom, flags)
    ]
    assert ranges == regex.find_matching_ranges(atom, flags, unicode_alphabet)


def test_default_is_checked_without_compiling_repeated_unicode_class(monkeypatch):
    program_sizes, compile_pattern = [], re2.compile

    def record_program_size(*arguments):
        compiled = compile_pattern(*arguments)
        program_sizes.append(compiled.programsize)
        return compiled

    monkeypatch.setattr(re2, "compile", record_program_size)
    fields = {
        f"f{index}": {"type": "string", "pattern": f"^{TAG_CLASS}{{1,{5 * index}}}$", "default": "é"}
        for index in range(1, 201)
    }
    fields["f200"]["default"] = "!"
    (diagnostic,) = load_crd(make_crd(schema=build_spec_root(**fields))).diagnostics
    assert diagnostic.path[-2:] == ("f200", "default")
    assert 0 < sum(program_sizes) < 20_000  # One unoptimized pattern compiles to 135,000 instructions.


def test_classes_sharing_unicode_class_do_not_rescan_unicode(monkeypatch):
    get_matched_ranges(TAG_CLASS, "")
    scan_sizes = []

    def record_scan_size(atom, flags, alphabet):
        scan_sizes.append(len(alphabet))
        return regex.find_matching_ranges(atom, flags, alphabet)

    monkeypatch.setattr(characters, "find_matching_ranges", record_scan_size)
    for code_point in range(0x2200, 0x2214):
        assert any(
            first <= code_point <= last for first, last in get_matched_ranges(rf"[\p{{L}}\p{{N}}{chr(code_point)}]", "")
        )
    assert 0 < sum(scan_sizes) < 10_000  # A full Unicode scan reads about 1,000,000 bytes.
