"""Checks of translated patterns that every engine must pass."""

import re
import string
from functools import cache
from itertools import combinations
from random import Random

from hypothesis import given, settings

from aggregator.schema.regex import matches_pattern
from aggregator.views.jsonschema.patterns import MAX_TOKENS, translate_pattern
from tests.harness import regex_engines
from tests.tables.patterns import PATTERN_STRATEGY, SAMPLE_STRINGS

IN_PROCESS_ENGINES = [regex_engines.match_with_python, regex_engines.match_with_rust]
_EDGE_CASE_PATTERNS = [
    r"^[^/]+$", r"^$|^a$", "a*$", "[^\n]$", r"a*(?i)*", r"(a$|k)\n?", r"\ba\b", r"^\B$", r"a\B", r"[^\s\S]|a",
    r"(?m)^a$", r"(?m)a$\n^k", r"(?m)^*a", r"(?m)(^a)+$", r"(?m)^$", r"^[\pL\pN_.-]{1,256}$", r"^\PL{0,1000}$",
]  # fmt: skip


@cache
def generate_source_patterns():
    patterns = dict.fromkeys(_EDGE_CASE_PATTERNS)

    @settings(max_examples=500, derandomize=True)
    @given(PATTERN_STRATEGY)
    def collect_pattern(pattern):
        patterns[pattern] = None

    collect_pattern()
    return list(patterns)


@cache
def get_matching_strings(pattern):
    """Return the `SAMPLE_STRINGS` that `matches_pattern` accepts. A separate test compares that function with Go."""
    return [text for text in SAMPLE_STRINGS if matches_pattern(pattern, text)]


def assert_only_inexact_translations_overmatch(engine, tmp_path):
    translations = [translate_pattern(pattern) for pattern in generate_source_patterns()]
    *results, newline_terminated = engine(
        [*(translation.pattern for translation in translations), r"\n$"], SAMPLE_STRINGS, tmp_path
    )
    for pattern, translation, matched in zip(generate_source_patterns(), translations, results, strict=True):
        accepted = set(matched) - set(newline_terminated if translation.needs_newline_guard else ())
        expected = set(get_matching_strings(pattern))
        assert expected <= accepted, pattern
        for text in accepted - expected:
            assert any(re.search(false_positive, text) for false_positive in translation.false_positive_patterns), (
                pattern,
                text,
            )
            assert engine is regex_engines.match_with_java or not translation.is_exact, (pattern, text)


def assert_class_punctuation_is_literal(engine, tmp_path):
    pairs = list(combinations(string.punctuation, 2))
    classes = [rf"[\{first}{separator}\{last}]" for first, last in pairs for separator in ("", "-")]
    expected = regex_engines.match_with_python(classes, string.printable)
    assert engine([translate_pattern(pattern).pattern for pattern in classes], string.printable, tmp_path) == expected


def _translate_largest(build_pattern):
    """Return the translation of the largest `build_pattern(size)` that has no false positive patterns."""
    low, high = 1, 2 * MAX_TOKENS
    while high - low > 1:
        middle = (low + high) // 2
        translation = translate_pattern(build_pattern(middle))
        low, high = (middle, high) if translation and not translation.false_positive_patterns else (low, middle)
    return translate_pattern(build_pattern(low)).pattern


@cache
def _build_largest_translations():
    random = Random(1)
    classes = [r"\pL", r"\PL", r"\p{Lu}", r"\p{Han}", ".", "[a-z]", r"[\x{81}-\x{10fffe}]"]
    for code_point_limit in (0x800, 0x10000, 0x110000):
        range_bounds = sorted(random.sample(range(0x80, code_point_limit), 40))
        classes.append(
            "["
            + "".join(rf"\x{{{a:x}}}-\x{{{b:x}}}" for a, b in zip(range_bounds[::2], range_bounds[1::2], strict=True))
            + "]"
        )
    patterns = [
        _translate_largest(lambda size, atom=atom: f"{atom}{{0,{min(size, 1000)}}}" * (1 + size // 100))
        for atom in classes
    ]
    patterns += [
        _translate_largest(lambda size, unit=unit: unit * size) for unit in ("()", "[ab]", "(a|b)?", "a*", "é{900}")
    ]
    return [
        *patterns,
        _translate_largest(lambda size: "(a" * size + "|b)*" * size),
        _translate_largest(lambda size: "a" + "*(?i)" * size),
    ]


def assert_largest_translations_compile(engine, tmp_path):
    assert engine(_build_largest_translations(), [], tmp_path) == [[]] * len(_build_largest_translations())
