"""YAML and JSON parsing edge cases, compared with kubectl."""

import json

import pytest

from tests.builders.crds import make_crd, read_crds
from tests.builders.files import FILE_CASES_DIRECTORY, read_file_case
from tests.harness.kubectl import run_kubectl


@pytest.mark.parametrize("name", ["tagged-merge.yaml", "tagged-merge-version.yaml"])
def test_tagged_merge_keys_are_parsed_like_kubectl(name):
    kubectl_json = run_kubectl(
        "patch", "--local", "--filename", FILE_CASES_DIRECTORY / name, "--type=merge", "--patch={}", "--output=json"
    ).stdout
    actual, expected = read_file_case(name), read_crds(kubectl_json.encode(), name)
    assert actual.crds == expected.crds
    assert actual.diagnostics == ()
    assert all(version.schema.is_structural for version in actual.crds[0].versions)


@pytest.mark.parametrize("prefix", ["", "---\n", "# a comment\n"])
def test_escaped_slash_is_accepted_only_if_kubectl_detects_json(prefix):
    text = prefix + json.dumps(make_crd()).replace("/", r"\/")
    result = run_kubectl("label", "--local", "--filename=-", "a=b", "--output=name", stdin=text, check=False)
    assert read_crds(text.encode(), "a").has_errors == bool(result.returncode) == bool(prefix)
