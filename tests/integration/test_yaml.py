"""YAML parsing matches kubectl."""

import json

import pytest

from aggregator.core.diagnostics import InvalidInputError
from aggregator.core.manifests.parsing import parse_documents
from tests.harness.kubectl import run_kubectl
from tests.tables.yaml_scalars import AMBIGUOUS_SCALARS


def parse_with_both_parsers(body):
    """Return the `spec` in `body` as parsed by kubectl and by `parse_documents`, in that order."""
    manifest = f"apiVersion: example.com/v1\nkind: Sample\nmetadata: {{name: a}}\n{body}"
    stdout = run_kubectl("label", "--local", "--filename=-", "a=b", "--output=json", stdin=manifest).stdout
    return json.loads(stdout)["spec"], parse_documents(manifest)[0][0]["spec"]


def test_scalar_values_match_kubectl():
    expected, actual = parse_with_both_parsers(
        "spec:\n" + "".join(f"- {scalar}\n" for scalar in [*AMBIGUOUS_SCALARS, "~", "Null", ""])
    )
    assert [(type(value) is bool, value) for value in actual] == [(type(value) is bool, value) for value in expected]


def test_scalar_keys_match_kubectl():
    expected, actual = parse_with_both_parsers("spec:\n" + "".join(f"- {scalar}: 1\n" for scalar in AMBIGUOUS_SCALARS))
    assert actual == expected


def test_merges_tags_and_duplicate_keys_match_kubectl():
    expected, actual = parse_with_both_parsers("""
one: &one {a: 1, b: 1}
two: &two {b: 2, c: 2}
spec:
- {a: 0, <<: *one}
- {<<: *one, a: 0}
- {<<: [*one, *two]}
- {"<<": 1}
- {a: 1, a: 2}
- [!!str 1, !!int "2", !!binary aGk=, !custom 3, "y", 'on']
""")
    assert actual == expected


def test_tagged_merges_and_escapes_match_kubectl():
    expected, actual = parse_with_both_parsers(r"""
one: &one {a: 1}
spec:
- [{!!merge <<: *one}, {!!merge "<<": *one}, {! <<: *one}, {! "<<": *one}, {!<tag:yaml.org,2002:merge> <<: *one}]
- [{!!merge x: *one}, {!!str <<: *one}, {!custom <<: *one}, [!!merge <<], {&key <<: *one, b: {*key : *one}}]
- ["a\'b", "a\\/b", "a\\\'b", 'a\/b', 'a\', a\/b, a\'b, "\e\ \_\N\L\P\0\a\v\xe9", "a?"]
- [!!float 1, !!bool yes, !!null "", !!timestamp 2001-01-02]
- |
  "a\/b" \'
- why?
""")
    assert actual == expected


@pytest.mark.parametrize(
    "value",
    [
        r'"a\/b"', r'["a\\\/b"]', '"a\n  b\\/"', r'{"\/": 1}', r'!custom "\/"', r'"\d"',
        "{pattern: ^https?://}", "[[a], b?]", "[[a],\n  b?]", "[&list [{a: 1}], {<<: *list}]", "{!!int <<: {}}",
        "!!int a", "!!int 1.5", "!!bool 1", "!!null a", "!!timestamp a", '!!binary "a!Gk="',
    ],
)  # fmt: skip
def test_parser_rejects_values_that_kubectl_rejects(value):
    manifest = f"apiVersion: example.com/v1\nkind: Sample\nmetadata:\n  name: a\nspec: {value}\n"
    assert "error converting YAML" in run_kubectl("label", "--local", "-f-", "a=b", stdin=manifest, check=False).stderr
    with pytest.raises(InvalidInputError, match="unreadable"):
        parse_documents(manifest)
