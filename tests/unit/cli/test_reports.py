"""The report formats for CI systems and pull requests."""

import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from aggregator.cli.reports import ci, text
from aggregator.cli.reports.findings import CommandReport, Finding, Subject
from aggregator.cli.reports.sarif import format_sarif


def build_report(source="", *, name="Widget a", message="wrong", line=7, command="validate", code="invalid"):
    finding = Finding(Subject(source, name), line, "error", code, "", message, "", True)
    return CommandReport(command, [], [finding], "summary", dict)


def get_sarif_result(report):
    (result,) = json.loads(format_sarif(report))["runs"][0]["results"]
    location = result["locations"][0]["physicalLocation"]
    return location["artifactLocation"]["uri"], location["region"]["startLine"], result["message"]["text"]


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A repository whose subdirectory `deploy` is the working directory."""
    root = tmp_path / "repository"
    (root / "deploy").mkdir(parents=True)
    for name in (".git", "top.yaml", "deploy/a.yaml", "deploy/crds.tgz"):
        (root / name).touch()
    (tmp_path / "link").symlink_to(root)
    monkeypatch.chdir(root / "deploy")
    return root


@pytest.mark.parametrize(
    ("source", "expected_path"),
    [
        ("a.yaml", "deploy/a.yaml"),
        ("./a.yaml", "deploy/a.yaml"),
        ("../top.yaml", "top.yaml"),
        ("{root}/deploy/a.yaml", "deploy/a.yaml"),
        ("{root}/../link/top.yaml", "top.yaml"),
        ("git:main:crds/b.yaml", "crds/b.yaml"),
        ("git:main:./b.yaml", "deploy/b.yaml"),
        ("git:main:../b.yaml", "b.yaml"),
    ],
)
def test_paths_are_relative_to_repository_root(repository, source, expected_path):
    report = build_report(source.format(root=repository))
    message = f"{source}:7: Widget a: wrong" if source.startswith("git:") else "Widget a: wrong"
    assert get_sarif_result(report) == (expected_path, 7, message)
    assert (
        ci.format_github_annotations(report) == f"::error file={expected_path},line=7,title=invalid::{message}\nsummary"
    )


def test_root_comes_from_file_when_working_directory_is_outside_repository(repository, monkeypatch):
    monkeypatch.chdir(repository.parent)
    assert get_sarif_result(build_report("repository/top.yaml"))[0] == "top.yaml"


def test_file_outside_repository_has_absolute_uri(repository):
    (file := repository.parent / "a b.yaml").touch()
    assert get_sarif_result(build_report("../../a b.yaml"))[0] == file.as_uri()


def test_archive_member_is_reported_on_archive(repository):
    report, message = build_report("crds.tgz/b.yaml"), "crds.tgz/b.yaml:7: Widget a: wrong"
    assert get_sarif_result(report) == ("deploy/crds.tgz", 1, message)
    assert ci.format_github_annotations(report).startswith(f"::error file=deploy/crds.tgz,title=invalid::{message}\n")


@pytest.mark.parametrize(
    ("source", "expected_uri"),
    [
        ("standard input", "standard%20input"),
        ("https://example.com/a.yaml", "https%3A%2F%2Fexample.com%2Fa.yaml"),
        ("git+ssh://example.com/a@v1#b", "git%2Bssh%3A%2F%2Fexample.com%2Fa%40v1%23b"),
        ("helm:chart", "helm%3Achart"),
        ("cluster", "cluster"),
    ],
)
def test_non_file_source_is_named_in_message(repository, source, expected_uri):
    report, message = build_report(source), f"{source}:7: Widget a: wrong"
    assert get_sarif_result(report) == (expected_uri, 7, message)
    assert ci.format_github_annotations(report) == f"::error title=invalid::{message}\nsummary"


def test_sarif_result_without_source_or_line_has_location():
    assert get_sarif_result(build_report(line=None)) == ("no%20source", 1, "Widget a: wrong")


def test_sarif_messages_have_no_placeholders_or_links():
    assert get_sarif_result(build_report(name="", line=None, message="{0} [a](b)"))[2] == "{{0}} [a]\\(b)"


@pytest.mark.parametrize(
    ("command", "code", "title", "help_prefix"),
    [
        ("check", "not-structural", "CRD: not structural", "Make the schema structural."),
        ("validate", "unknown-field", "Manifest: unknown field", "Correct the field"),
        ("diff", "limit-tightened", "CRD upgrade: limit tightened", "Run `crd-openapi diff --verbose`"),
    ],
)
def test_sarif_rules_have_descriptions_and_help(command, code, title, help_prefix):
    log = json.loads(format_sarif(build_report(command=command, code=code)))
    assert log["$schema"].endswith("/sarif-schema-2.1.0.json")
    (rule,) = log["runs"][0]["tool"]["driver"]["rules"]
    assert rule["id"] == code
    assert rule["shortDescription"]["text"] == title
    assert rule["fullDescription"]["text"].startswith(f"{title}. ")
    assert rule["help"]["text"].startswith(help_prefix)


@pytest.mark.parametrize(
    ("source", "name", "expected_names"),
    [
        ("", "", ("crd-openapi validate", "crd-openapi validate")),
        ("", "Widget a", ("crd-openapi validate", "Widget a")),
        ("a.yaml", "", ("a.yaml", "a.yaml")),
    ],
)
def test_junit_names_are_never_empty(source, name, expected_names):
    root = ElementTree.fromstring(ci.format_junit(build_report(source, name=name)))
    (case,) = root.iter("testcase")
    assert (case.get("classname"), case.get("name")) == expected_names
    assert root.get("name") == "crd-openapi validate"


@pytest.mark.parametrize(
    "word",
    [
        "@octocat", "(@org/team)", "`@octocat`", "a@example.com", "#12", '"#12"', "GH-12", "gh-12", "owner/repo#12",
        "!12", "https://example.com/a_b", "<http://example.com>", "www.example.com", "\\@octocat\\",
    ],
)  # fmt: skip
def test_markdown_puts_mentions_and_autolinks_in_code_spans(word):
    markdown = text.format_markdown_report(build_report(name="", line=None, message=f"ask ` *a*\\ {word} b_"))
    *_, item = (token for token in MarkdownIt().parse(markdown) if token.type == "inline")
    tokens = [(token.type, token.content) for token in item.children[-3:]]
    assert tokens == [("text", " : ask ` *a*\\ "), ("code_inline", word), ("text", " b_")]
