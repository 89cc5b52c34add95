"""Translated patterns in the Python and Rust regex engines, compared with the original Go pattern."""

import pytest
from jsonschema import Draft7Validator

from aggregator.views.jsonschema.constraints import add_value_constraints, convert_junctors
from aggregator.views.jsonschema.patterns import MAX_GROUP_DEPTH, MAX_TOKENS, MAX_WIDE_ATOMS, translate_pattern
from tests.harness import regex_engines
from tests.harness.translations import (
    IN_PROCESS_ENGINES,
    assert_class_punctuation_is_literal,
    assert_largest_translations_compile,
    assert_only_inexact_translations_overmatch,
)


@pytest.mark.parametrize("engine", IN_PROCESS_ENGINES)
def test_only_inexact_translations_accept_additional_strings(engine, tmp_path):
    assert_only_inexact_translations_overmatch(engine, tmp_path)


@pytest.mark.parametrize("engine", IN_PROCESS_ENGINES)
def test_character_class_punctuation_is_literal(engine, tmp_path):
    assert_class_punctuation_is_literal(engine, tmp_path)


@pytest.mark.parametrize("engine", IN_PROCESS_ENGINES)
def test_largest_translations_compile(engine, tmp_path):
    assert_largest_translations_compile(engine, tmp_path)


def test_common_pattern_has_readable_translation():
    assert translate_pattern(r"^(?i)(on|off)\d$").pattern == "^([Oo][Nn]|[Oo][Ff][Ff])[0-9]$"


def test_class_too_large_for_rust_still_checks_ascii_and_length():
    strings = ["a", "é" * 256, "a!", "a" * 257]
    assert regex_engines.match_with_rust([translate_pattern(r"^[\pL\pN]{1,256}$").pattern], strings) == [strings[:2]]


TOO_WIDE_PATTERN = "".join(f"[a{chr(0x100 + index)}]" for index in range(MAX_WIDE_ATOMS + 1))


@pytest.mark.parametrize(
    "pattern",
    [
        TOO_WIDE_PATTERN,
        "(" * (MAX_GROUP_DEPTH + 1) + ")" * (MAX_GROUP_DEPTH + 1),
        "." * (MAX_TOKENS + 1),
        ".{1000}" * 20,
    ],
    ids=["classes", "depth", "tokens", "memory"],
)
def test_pattern_over_limit_is_replaced_by_comment(pattern):
    schema = {}
    add_value_constraints(schema, {"pattern": pattern})
    assert schema == {"$comment": f"Not checked here: the Go pattern {pattern}"}


@pytest.mark.parametrize(
    ("node", "valid_strings", "invalid_strings"),
    [
        ({"not": {"pattern": r"\bk"}}, ["é", "ak"], ["k"]),
        ({"not": {"pattern": r"\s$"}}, ["a", " a\n\na"], ["a "]),
        ({"not": {"pattern": r"^[^\n]$|\nk"}}, ["a\n"], ["a"]),
        ({"not": {"pattern": TOO_WIDE_PATTERN}}, ["a"], []),
        ({"not": {"not": {"pattern": r"\bk"}}}, ["ék", "k"], ["ak"]),
        ({"oneOf": [{"pattern": r"\bk"}, {"pattern": "é"}]}, ["é", "k"], ["a"]),
        ({"not": {"oneOf": [{"pattern": r"\bk"}, {"pattern": "é"}]}}, ["ék", "a"], []),
        ({"oneOf": [{"pattern": "^a+$"}, {"pattern": "^.$"}]}, ["aa", "k"], ["a", "kk"]),
    ],
)
def test_inexact_pattern_in_junctor_rejects_no_valid_string(node, valid_strings, invalid_strings):
    validator = Draft7Validator(convert_junctors(node, node))
    assert list(filter(validator.is_valid, valid_strings + invalid_strings)) == valid_strings
