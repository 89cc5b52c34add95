"""Renders the Markdown pages with a CommonMark renderer that has GitHub's extensions, and with MkDocs' renderer."""

import subprocess
import sys

import pytest
from hypothesis import example, given, settings

from aggregator.views.reference.descriptions.to_html import render_description_html
from aggregator.views.reference.descriptions.to_markdown import render_description_markdown
from tests.builders.crds import CASES_DIRECTORY, DEMO_DIRECTORY, build_catalog, build_spec_root
from tests.harness.pages import (
    DESCRIPTION_STRATEGY,
    MARKUP_STRATEGY,
    ParsedPage,
    assert_safely_rendered,
    render_site_files,
    render_widget_page,
)
from tests.harness.product import run_cli


@pytest.fixture(scope="module", params=["commonmark", "mkdocs"])
def render_markdown(request):
    from markdown import markdown
    from markdown_it import MarkdownIt

    if request.param == "commonmark":
        return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
    return lambda text: markdown(text, extensions=["tables", "fenced_code", "attr_list", "admonition", "def_list"])


def test_description_markup_is_escaped(render_markdown, tmp_path):
    process = run_cli("export", CASES_DIRECTORY / "edge" / "shapes.yaml", "--format=markdown", f"--output={tmp_path}")
    assert process.returncode == 0
    page = ParsedPage(render_markdown((tmp_path / "pottery.example.com/v1/kilns.md").read_text()))
    assert '<b>Markup</b> & "quotes" stay text: 窯 🔥 --- The line above is part of this description.' in page.text
    assert r"Pattern: ^((?i)matte|gloss)\z" in page.text
    assert "CEL rule: too many shelves !has(self.shelves) || self.shelves < 100" in page.text
    assert not {"b", "hr"} & set(page.tags)
    index = ParsedPage(render_markdown((tmp_path / "index.md").read_text()))
    assert index.tags.count("td") == 3
    assert "pottery.example.com/v1/kilns.md" in index.urls


def to_rule_message(text):
    """Return `text` without code spans and URLs, which are rendered as markup in a rule's message."""
    return text.replace("`", "'").replace("://", ":/")


@settings(max_examples=150)
@given(text=MARKUP_STRATEGY.filter(str.strip))
def test_field_name_default_and_rule_are_escaped(render_markdown, text):
    def render_page(text):
        rule = {"rule": f"rule {text}", "message": to_rule_message(text)}
        field = {"type": "string", "default": text, "x-kubernetes-validations": [rule]}
        # Without a type the schema is not structural, so the page has the same notice for every `text`.
        return ParsedPage(
            render_markdown(render_widget_page({"properties": build_spec_root(**{text: field})["properties"]}, "md"))
        )

    def get_structural_tags(page):
        return [tag for tag in page.tags if tag not in ("p", "br")]

    page, normalized_text = render_page(text), " ".join(text.split())
    assert get_structural_tags(page) == get_structural_tags(render_page("plain"))
    assert f"CEL rule: {to_rule_message(normalized_text)} rule {normalized_text}" in page.text


@settings(max_examples=400)
@given(DESCRIPTION_STRATEGY)
@example("\n| a | b |\n|---|---|")
def test_description_renders_same_as_html_page(render_markdown, description):
    def get_outline(html):
        page = ParsedPage(html)
        return [tag for tag in page.tags if tag in ("pre", "ul", "ol", "li", "tr", "a")], "".join(page.text.split())

    html = render_markdown(render_description_markdown(description))
    assert_safely_rendered(html, description)
    assert get_outline(html) == get_outline(render_description_html(description))


@settings(max_examples=60)
@given(title=MARKUP_STRATEGY.filter(str.strip))
def test_title_is_escaped(render_markdown, title):
    page = ParsedPage(
        render_markdown(
            render_site_files("markdown", build_catalog().get_snapshot(), title=title)["index.md"].partition("\n")[0]
        )
    )
    assert page.tags == ["h1"]
    assert page.text == " ".join(title.split())


def build_mkdocs_site(directory, *arguments):
    """Export Markdown, run `mkdocs build --strict` with link and anchor validation, and return the site directory."""
    export_process = run_cli("export", *arguments, "--format=markdown", f"--output={directory / 'docs'}")
    assert export_process.returncode == 0, export_process.stderr
    (directory / "mkdocs.yml").write_text(
        "site_name: Test\nplugins: []\nvalidation: {anchors: warn, unrecognized_links: warn}"
    )
    build_process = subprocess.run(
        [sys.executable, "-m", "mkdocs", "build", "--strict"],
        cwd=directory,
        capture_output=True,
        text=True,
        check=False,
    )
    assert build_process.returncode == 0, build_process.stderr
    return directory / "site"


def test_mkdocs_builds_edge_case_crds_with_changes_page(tmp_path):
    site = build_mkdocs_site(
        tmp_path,
        DEMO_DIRECTORY,
        CASES_DIRECTORY / "edge",
        CASES_DIRECTORY / "legacy",
        "--since",
        CASES_DIRECTORY / "kcp",
        "--title=<b>A</b>",
    )
    assert "the CRD was removed" in (site / "changes/index.html").read_text()
    assert "&lt;b&gt;A&lt;/b&gt;" in (site / "index.html").read_text()


def test_mkdocs_builds_operator_crds_with_builtin_kinds(tmp_path, corpus):
    kinds = ("Certificate", "HTTPRoute", "Service", "CustomResourceDefinition", "HorizontalPodAutoscaler")
    operators, baseline = corpus("operators"), corpus("upgrades") / "gateway-api/v1.1.0"
    sources = (operators / "cert-manager", operators / "gateway-api", "--builtins", "--since", baseline)
    site = build_mkdocs_site(tmp_path, *sources, *(f"--kind={kind}" for kind in kinds))
    certificate = ParsedPage((site / "cert-manager.io/v1/certificates/index.html").read_text())
    assert "named in spec.secretName." in certificate.text
    assert certificate.text.count("`") == 0
    assert "table" in ParsedPage((site / "gateway.networking.k8s.io/v1/httproutes/index.html").read_text()).tags


def test_trailing_space_in_pattern_is_visible(render_markdown):
    page = ParsedPage(
        render_markdown(render_widget_page(build_spec_root(token={"type": "string", "pattern": "^Bearer "}), "md"))
    )
    assert 'Pattern: "^Bearer "' in page.text
