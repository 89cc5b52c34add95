"""The fast and exact YAML readers agree, and reject what kubectl rejects."""

import json
from collections import Counter

import pytest
import yaml
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from aggregator.core.diagnostics import InvalidInputError
from aggregator.core.manifests.line_numbers import find_yaml_lines
from aggregator.core.manifests.parsing import parse_documents
from aggregator.core.manifests.yaml_exact import ExactYamlReader
from aggregator.core.manifests.yaml_fast import try_parse_yaml_fast
from tests.builders.crds import DEMO_DIRECTORY
from tests.tables.yaml_scalars import AMBIGUOUS_SCALARS


def parse_yaml_exact(text):
    reader = ExactYamlReader()
    reader.read(text)
    return reader.documents


_KEYS = st.sampled_from(["a", "b", '"a"', "'b'", '"c:d"', '"e #f"'])
_VALUES = st.sampled_from(
    ["1", "", "x # see: y", '"x # y: z"', "http://x", "|\n  # x: y", "1\n# x: y", "1\n  # x: y", "{p, q: 1}", r'"\x3a"']
)


@settings(max_examples=1000)
@given(st.lists(st.tuples(_KEYS, _VALUES), min_size=1, max_size=4))
def test_yaml_readers_report_every_duplicate_key(members):
    text = "".join(f"{key}: {value}\n" for key, value in members)
    duplicate_count = len(members) - len({key.strip("'\"") for key, _ in members})
    assert [warning.code.slug for warning in parse_documents(text, may_be_json=False)[1]] == [
        "duplicate-key"
    ] * duplicate_count


@given(st.lists(st.tuples(st.sampled_from(["a", r"\u0061", ":"]), st.sampled_from(["1", r'"\u003a"', '[{}, "\\":"]']))))
def test_json_reader_reports_every_duplicate_key(members):
    members_json = ",\n".join(f'"{key}": {value}' for key, value in members)
    keys = [json.loads(f'"{key}"') for key, _ in members]
    expected_duplicates = [((1, "x", 1, key), index + 2) for index, key in enumerate(keys) if key in keys[:index]]
    warnings = parse_documents(f'{{"x": 0}}\n{{"x": [0, {{{members_json}}}]}}')[1]
    assert [(warning.path, warning.line) for warning in warnings] == expected_duplicates


def test_overriding_merged_key_is_not_duplicate():
    assert parse_documents("a: &a {b: 1}\nc: {<<: *a, <<: *a, b: 2}") == ([{"a": {"b": 1}, "c": {"b": 2}}], [])


def test_fast_reader_handles_comments_and_patterns():
    text = "\n# See http://x\na: |\n  # b: c\n  d\n# e: f\ng: ^a\\/b?$ # h: i\n"
    assert try_parse_yaml_fast(text) == [{"a": "# b: c\nd\n", "g": "^a\\/b?$"}]


_SCALAR = st.one_of(
    st.sampled_from(
        [*AMBIGUOUS_SCALARS, "~", "null", ".inf", ".NaN", "'y'", '"01"', "<<", "&a x", "*a", "!!str 1", "! 1", "[]"]
    ),
    st.sampled_from([r'"\/"', r"'\/'", r'"\'"', "a?", "!!merge <<", '! "<<"']),
    st.text("01789_.:+-exXob", min_size=1, max_size=6),
)
_TEMPLATES = [
    "a: {}", "a: {} # note", "a:\t{}", "a:\n  {}", "a:\n- {}", "- - {}",
    "{}: a", "{} : a", "- {}: a", "? {}\n: a", "{}:",
    "a: [{}]", "a: [b, {}, c]", "a: [[b], {} ]", "a: [b,\n  {}\n ]", "a: {{b: {}}}", "a: {{{}: b}}", "a: {{{}}}",
    "a: {{b: c, {}: d}}", "a: {{b: [c], {}}}", "a: [{}: b]", "a: [ # note\n  {}]", "a: [{} # note\n ]", "{}",
    'a: {{"b":{}}}', "? a\n: {}", "a: {{? {}}}",
]  # fmt: skip


@settings(max_examples=1700)
@given(st.sampled_from(_TEMPLATES), _SCALAR)
@example("a: {}", "2001-12-14 21:59:43")
def test_fast_reader_matches_exact_reader_or_returns_none(template, scalar):
    text = template.format(scalar)
    actual = try_parse_yaml_fast(text)
    assume(actual is not None)
    assert repr(actual) == repr(parse_yaml_exact(text))


@settings(max_examples=160)
@given(
    st.recursive(
        st.text() | st.integers() | st.booleans(),
        lambda children: st.lists(children) | st.dictionaries(st.text(), children),
    ),
    st.sampled_from([None, "|", ">", '"']),
    st.booleans(),
)
def test_readers_agree_on_generated_yaml(value, style, flow_style):
    text = yaml.safe_dump(value, default_style=style, default_flow_style=flow_style, allow_unicode=True, width=20)
    actual = try_parse_yaml_fast(text)
    assume(actual is not None)
    assert repr(actual) == repr(parse_yaml_exact(text))


def test_fast_reader_handles_demo_files():
    for file in DEMO_DIRECTORY.iterdir():
        assert try_parse_yaml_fast(file.read_text()) == parse_yaml_exact(file.read_text())


@pytest.mark.parametrize("text", ["~: 1", "[a]: 1", "a: *missing", "a: &a [*a]", "<<: 1", "a: \x00"])
def test_yaml_rejected_by_kubectl_is_rejected(text):
    with pytest.raises(InvalidInputError, match="unreadable"):
        parse_documents(text)


def test_find_yaml_lines_locates_fields_items_and_parents():
    text = "a:\n  b: [1, 2]\n  c:\n  - x\n  - d: 1\n    e: 2\nf: 3\n"
    expected_lines = {("a", "c", 1, "e"): 6, ("a", "c", 0): 4, ("f",): 7, ("a", "c", 1, "missing"): 5, (): 1}
    assert find_yaml_lines(text, expected_lines) == expected_lines


def test_warning_limit_applies_per_code():
    _, warnings = parse_documents(f"a: [{'yes,' * 6000}]\na: 1\n")
    assert Counter(warning.code.slug for warning in warnings) == {"yaml-boolean": 5000, "duplicate-key": 1}
