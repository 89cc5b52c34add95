"""Renders the pages as Markdown that GitHub and MkDocs display identically."""

import re
from collections.abc import Iterable

from aggregator.core.cache import bounded_cache
from aggregator.core.diagnostics import Diagnostic
from aggregator.core.markdown import escape_markdown, format_code_block, format_inline_code
from aggregator.views.reference.changes.presentation import FormattedChange
from aggregator.views.reference.changes.recent import ChangesPage
from aggregator.views.reference.contents import VersionTab
from aggregator.views.reference.descriptions.to_markdown import render_description_markdown, render_inline_markdown
from aggregator.views.reference.fields import FieldNode, SchemaNotes
from aggregator.views.reference.keywords import PageDetail
from aggregator.views.reference.pages import IndexPage, KindPage
from aggregator.views.reference.urls import RELATIVE_ROOT_URL, build_page_path

_TRAILING_HASH = re.compile(r"(?<!\\)#$")
_escape_cached = bounded_cache()(escape_markdown)


def render_index_page(page: IndexPage) -> str:
    """Render the index as Markdown."""
    blocks = [f"# {_escape_heading(page.title)}"]
    if page.has_changes:
        blocks.append("[Recent changes](changes.md)")
    if page.errors:
        blocks += "## Could not be published", _render_bullet_list(map(_render_diagnostic, page.errors))
    for group, entries in page.groups.items():
        rows = (
            f"| [{entry.served_version.kind}]({build_page_path(entry.served_version)}.md) "
            f"| {_render_versions(entry.versions, '')} "
            f"| {render_inline_markdown(entry.summary)} |"
            for entry in entries
        )
        blocks += f"## {group}", "Built in." if group in page.builtin_groups else ""
        blocks.append("\n".join(("| Kind | Versions | Description |", "|---|---|---|", *rows)))
    return _join_blocks(blocks)


def render_kind_page(page: KindPage) -> str:
    """Render a kind's page as Markdown."""
    blocks = [
        f"# {page.served_version.kind}",
        f"[{escape_markdown(page.context.title)}]({RELATIVE_ROOT_URL}index.md) / "
        f"{format_inline_code(page.served_version.api_version)}",
    ]
    blocks += (f"> **{heading}:** {render_inline_markdown(text)}" for heading, text in page.warnings.items())
    blocks += (f"> {_render_diagnostic(diagnostic)}" for diagnostic in page.context.diagnostics)
    blocks += map(_render_notes, page.root.notes)
    versions = (
        f"**Versions:** {_render_versions(page.context.versions, RELATIVE_ROOT_URL, page.served_version.version.name)}"
    )
    blocks += "## Resource", _render_bullet_list((versions, *map(_render_detail, page.resource_details)))
    blocks += (
        "## Minimal manifest",
        page.manifest.yaml and format_code_block(page.manifest.yaml, "yaml"),
        page.manifest.caption,
    )
    for heading, changes in page.changes.items():
        blocks += f"## {heading}", f"{changes.summary.capitalize()}."
        blocks.append(_render_bullet_list(_render_change(change, "") for change in changes.entries))
    blocks += "## Fields", _render_field_links(page.root.children)
    for field in page.fields:
        blocks += _render_field(field, page.field_badges.get(field.anchor))
    return _join_blocks(blocks)


def render_changes_page(page: ChangesPage) -> str:
    """Render the changes page as Markdown."""
    blocks = [
        "# Recent changes",
        f"[{escape_markdown(page.title)}](index.md)",
        "" if page.groups else "Nothing changed.",
    ]
    for group, kinds in page.groups.items():
        blocks.append(f"## {group}")
        for kind, pages, changes in kinds:
            page_urls = {version: f"{path}.md" for version, path in pages.items()}
            blocks.append(f"### [{kind}]({next(iter(page_urls.values()))})" if pages else f"### {kind}")
            blocks.append(f"{changes.summary.capitalize()}.")
            blocks.append(
                _render_bullet_list(
                    _render_change(change, page_urls.get(change.version), include_version=True)
                    for change in changes.entries
                )
            )
    return _join_blocks(blocks)


def _render_field(field: FieldNode, badge: str | None) -> list[str]:
    heading = "###" if field.depth < 3 else "####"
    labels = ", **required**" if field.required else ""
    if badge:
        labels += f", **{badge}**"
    blocks = [
        f'{heading} <a id="{field.anchor}"></a>{format_inline_code(field.path)}',
        format_inline_code(field.type) + labels,
        *map(_render_notes, field.notes),
    ]
    if field.children:
        blocks.append(f"Fields: {_render_field_links(field.children)}")
    if field.same_as is not None:
        label = escape_markdown(field.same_as) or "the kind"
        anchor = field.same_as or "fields"
        blocks.append(f"Fields: the same as those of [{label}](#{anchor}).")
    return blocks


def _render_change(change: FormattedChange, page_url: str | None, *, include_version: bool = False) -> str:
    """Render `change`. `page_url` is the URL of the page with the changed field, or None if there is none."""
    prefixes = [f"**{change.level}**" if change.level else "", change.version if include_version else ""]
    if change.anchor and page_url is not None:
        prefixes.append(f"[{escape_markdown(change.path)}]({page_url}#{change.anchor}):")
    elif change.path:
        prefixes.append(f"{format_inline_code(change.path)}:")
    return " ".join(filter(None, (*prefixes, escape_markdown(change.message))))


def _join_blocks(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def _escape_heading(text: str) -> str:
    # A # A trailing # would be parsed as the heading's closing sequence.
    return _TRAILING_HASH.sub("&#35;", escape_markdown(text))


def _render_bullet_list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _render_field_links(fields: list[FieldNode]) -> str:
    return ", ".join([f"[{_escape_cached(field.name)}](#{field.anchor})" for field in fields])


def _render_versions(tabs: Iterable[VersionTab], root_url: str, current_version: str = "") -> str:
    return ", ".join(
        (f"[{tab.name}]({root_url}{tab.page_path}.md)" if tab.page_path and tab.name != current_version else tab.name)
        + (f" ({', '.join(tab.badges)})" if tab.badges else "")
        for tab in tabs
    )


def _render_diagnostic(diagnostic: Diagnostic) -> str:
    label = f"{diagnostic.code.severity.capitalize()} ({diagnostic.code.slug})"
    location = " ".join(
        format_inline_code(text) for text in (diagnostic.location, diagnostic.crd, diagnostic.field) if text
    )
    return f"**{label}:** {location}: {escape_markdown(diagnostic.message)}. {render_inline_markdown(diagnostic.hint)}"


@bounded_cache()
def _render_notes(notes: SchemaNotes) -> str:
    blocks = [f"*{notes.subject}:*"] if notes.subject else []
    blocks += render_description_markdown(notes.description), _render_bullet_list(map(_render_detail, notes.details))
    for rule in notes.rules:
        blocks.append(f"**CEL rule:** {render_inline_markdown(rule.message)}".rstrip())
        blocks += format_code_block(rule.expression, "cel"), _render_bullet_list(map(_render_detail, rule.details))
    return "\n\n".join(filter(None, blocks))


def _render_detail(detail: PageDetail) -> str:
    return f"**{_escape_cached(detail.label)}:** {', '.join(map(format_inline_code, detail.values))}{detail.text}"
