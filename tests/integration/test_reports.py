"""SARIF, GitHub and Markdown reports of the CLI commands."""

import json
import subprocess

import pytest
from markdown_it import MarkdownIt

from tests.builders.crds import build_spec_root, make_crd
from tests.harness.product import run_cli

AUTOLINK_TEXT = "ask @octocat about #12 at https://example.com"


@pytest.fixture(scope="module")
def working_directory(tmp_path_factory):
    """Return the subdirectory `api` of a git repository, with input for which each command reports AUTOLINK_TEXT."""
    directory = tmp_path_factory.mktemp("repository") / "api"
    directory.mkdir()
    size, rules = {"type": "integer"}, [{"rule": "self < 5", "message": AUTOLINK_TEXT}]
    documents = {
        "old.json": make_crd(),
        "new.json": make_crd(schema=build_spec_root(size=size | {"x-kubernetes-validations": rules})),
        "broken.json": make_crd(schema=build_spec_root(size=size | {AUTOLINK_TEXT: 1})),
        "a.json": {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": {"size": 9}},
    }
    for name, document in documents.items():
        (directory / name).write_text(json.dumps(document))
    script = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a"
    subprocess.run(script, shell=True, cwd=directory.parent, check=True)
    return directory


COMMANDS = [
    (("check", "broken.json"), "api/broken.json"),
    (("validate", "git:HEAD:./a.json", "--crds", "new.json"), "api/a.json"),
    (("diff", "old.json", "git:HEAD:api/new.json"), "api/new.json"),
]


@pytest.mark.parametrize(("arguments", "expected_path"), COMMANDS)
def test_paths_are_relative_to_repository_root(working_directory, arguments, expected_path):
    (result,) = json.loads(run_cli(*arguments, "--format=sarif", cwd=working_directory).stdout)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == expected_path
    assert f" file={expected_path},line=1," in run_cli(*arguments, "--format=github", cwd=working_directory).stdout


@pytest.mark.parametrize("arguments", [arguments for arguments, _ in COMMANDS])
def test_markdown_has_mentions_and_references_only_in_code(working_directory, arguments):
    markdown = run_cli(*arguments, "--format=markdown", cwd=working_directory).stdout
    tokens = [child for token in MarkdownIt().parse(markdown) for child in token.children or ()]
    text = "".join(token.content for token in tokens if token.type == "text")
    for word in ("@octocat", "#12", "https:"):
        assert word in markdown
        assert word not in text
