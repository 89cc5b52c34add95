"""Renders the pages as HTML."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from aggregator.core.text import format_count
from aggregator.views.reference import CONTENT_SECURITY_POLICY
from aggregator.views.reference.changes.recent import ChangesPage
from aggregator.views.reference.descriptions.to_html import render_inline_html
from aggregator.views.reference.html_fields import render_details_html, render_fields_html, render_notes_html
from aggregator.views.reference.not_found import NotFoundPage
from aggregator.views.reference.pages import IndexPage, KindPage
from aggregator.views.reference.urls import RELATIVE_ROOT_URL, build_page_path

_YAML_KEY = re.compile(r"^([ -]*)([^\s:'\"]+)(?=:(?: |$))", re.MULTILINE)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")

_environment = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
_environment.globals |= {
    "content_security_policy": CONTENT_SECURITY_POLICY,
    "format_count": format_count,
    "build_page_path": build_page_path,
    "split_at_keys": _YAML_KEY.split,
    "split_at_words": _WORD_START.split,
}
# These functions escape all text themselves.
_environment.filters |= {
    "render_details": lambda details: Markup(render_details_html(details)),
    "render_fields": lambda fields, badges: Markup(render_fields_html(fields, badges)),
    "render_notes": lambda notes: Markup(render_notes_html(notes)),
    "render_inline": lambda text: Markup(render_inline_html(text)),
}


def render_index_page(page: IndexPage) -> str:
    """Render the index as HTML."""
    return _environment.get_template("index.html").render(page=page, site_title=page.title, root_url="")


def render_kind_page(page: KindPage) -> str:
    """Render a kind's page as HTML."""
    return _environment.get_template("kind.html").render(
        page=page, site_title=page.context.title, root_url=RELATIVE_ROOT_URL
    )


def render_changes_page(page: ChangesPage) -> str:
    """Render the changes page as HTML."""
    return _environment.get_template("changes.html").render(page=page, site_title=page.title, root_url="")


def render_not_found_page(page: NotFoundPage, root_url: str) -> str:
    """Render the 404 page. `root_url` is the site root relative to the requested URL."""
    return _environment.get_template("missing.html").render(page=page, site_title=page.title, root_url=root_url)
