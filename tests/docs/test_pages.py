import inspect
import re
from typing import get_args

import click
import pytest

import aggregator
from aggregator.cli import main
from aggregator.diffing.model import ChangeCode
from aggregator.views.table import VIEWS
from tests.builders.crds import REPOSITORY_ROOT
from tests.docs.pages import DOCS_DIRECTORY, FENCED_BLOCK_PATTERN

PAGES = [REPOSITORY_ROOT / "README.md", REPOSITORY_ROOT / "CHANGELOG.md", *sorted(DOCS_DIRECTORY.rglob("*.md"))]


def read_prose(page):
    return re.sub(FENCED_BLOCK_PATTERN, "", page.read_text(), flags=re.MULTILINE)


def find_relative_links(page):
    return [
        link for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", read_prose(page))) if "://" not in link
    ]


def get_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"(?m)^#+ (.*)$", read_prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_resolvable(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in get_anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY_ROOT)))
def test_relative_links_and_anchors_resolve(page):
    assert [link for link in find_relative_links(page) if not is_resolvable(page, link)] == []


def test_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {REPOSITORY_ROOT / link for link in find_relative_links(PAGES[0])}


def test_documented_source_paths_exist():
    source_paths = {path for page in PAGES for path in re.findall(r"`(aggregator/[\w/.]*)`", read_prose(page))}
    missing_paths = {path for path in source_paths if not (REPOSITORY_ROOT / path).exists()}
    assert missing_paths == {"aggregator/views/kinds.py"}  # created in "Adding a view"


def get_documented_options(heading):
    section = (DOCS_DIRECTORY / "reference/cli.md").read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"(?m)^\| ([^|]*)", section))
    return set(re.findall(r"`(--?[a-z-]+)", first_cells))


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_cli_reference_lists_exactly_command_options(name):
    command = main.get_command(click.Context(main), name)
    options = {flag for option in command.params if isinstance(option, click.Option) for flag in option.opts}
    source_options = set() if name == "diff" else get_documented_options("Source options")
    assert source_options | get_documented_options(name) == options


def test_diff_guide_lists_exactly_change_codes():
    rows = re.findall(r"(?m)^\| ([^|]*)", (DOCS_DIRECTORY / "guides/diff.md").read_text().partition("\n## Codes\n")[2])
    assert sorted(re.findall(r"`([a-z-]+)`", " ".join(rows))) == sorted(get_args(ChangeCode.__value__))


def test_cli_reference_lists_every_format():
    page = (DOCS_DIRECTORY / "reference/cli.md").read_text()
    assert [view.name for view in VIEWS if f"`{view.name}`" not in page] == []


def test_python_reference_lists_public_api():
    members = [name for name in vars(aggregator.CrdSet) if not name.startswith("_")]
    names = [*aggregator.__all__, *members, *inspect.signature(aggregator.load).parameters]
    page = (DOCS_DIRECTORY / "reference/python.md").read_text()
    assert [name for name in names if not re.search(rf"`\*?{name}\b", page)] == []
