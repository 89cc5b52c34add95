"""Compares translated patterns in each regular expression engine with the source patterns in Go."""

import json
import re

import pytest

from tests.builders.crds import CASES_DIRECTORY
from tests.harness import regex_engines
from tests.harness.generators import run_export
from tests.harness.translations import (
    IN_PROCESS_ENGINES,
    assert_class_punctuation_is_literal,
    assert_largest_translations_compile,
    assert_only_inexact_translations_overmatch,
    generate_source_patterns,
    get_matching_strings,
)
from tests.tables.json_schema_objects import build_all_formats_crd
from tests.tables.patterns import SAMPLE_STRINGS

SUBPROCESS_ENGINES = [regex_engines.match_with_go, regex_engines.match_with_javascript, regex_engines.match_with_java]


@pytest.mark.parametrize("engine", SUBPROCESS_ENGINES)
def test_only_inexact_translations_overmatch(engine, tmp_path):
    assert_only_inexact_translations_overmatch(engine, tmp_path)


def test_source_pattern_matching_agrees_with_go(tmp_path):
    assert list(map(get_matching_strings, generate_source_patterns())) == regex_engines.match_with_go(
        generate_source_patterns(), SAMPLE_STRINGS, tmp_path
    )


@pytest.mark.parametrize("engine", SUBPROCESS_ENGINES)
def test_character_class_punctuation_is_literal(engine, tmp_path):
    assert_class_punctuation_is_literal(engine, tmp_path)


@pytest.mark.parametrize("engine", SUBPROCESS_ENGINES)
def test_largest_translations_compile(engine, tmp_path):
    assert_largest_translations_compile(engine, tmp_path)


@pytest.fixture(scope="module")
def exported_patterns(corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("patterns")
    (directory / "formats.json").write_text(json.dumps(build_all_formats_crd()))
    sources = (corpus("operators"), CASES_DIRECTORY / "edge", directory / "formats.json")
    files = run_export("jsonschema", directory / "schemas", *sources).rglob("*.json")
    literals = (literal for file in files for literal in re.findall(r'"pattern": (".*")', file.read_text()))
    return sorted(set(map(json.loads, literals)))


@pytest.mark.parametrize("engine", IN_PROCESS_ENGINES + SUBPROCESS_ENGINES)
def test_exported_patterns_match_same_strings_in_every_engine(engine, exported_patterns, tmp_path):
    strings = ["", "a", "A-1", "10s", "a.b/c", "192.0.2.1", "2030-01-01", "é", "a b"]
    assert len(exported_patterns) > 70
    assert engine(exported_patterns, strings, tmp_path) == regex_engines.match_with_python(exported_patterns, strings)
