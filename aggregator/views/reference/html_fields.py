"""Renders the field tree as HTML. It is most of a page, and a template would take three times as long."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from aggregator.core.cache import bounded_cache
from aggregator.core.text import format_count
from aggregator.views.reference.descriptions.to_html import render_description_html, render_inline_html
from aggregator.views.reference.fields import FieldNode, SchemaNotes
from aggregator.views.reference.keywords import FormattedRule, PageDetail

_escape_cached = bounded_cache()(escape)
_MAX_FULLY_EXPANDED_FIELDS = 40
_MAX_INDENT_DEPTH = 8


def render_fields_html(fields: Sequence[FieldNode], badges: Mapping[str, str]) -> str:
    """Render `fields`, which must be in pre-order, one per line."""
    lines = []
    is_small = len(fields) <= _MAX_FULLY_EXPANDED_FIELDS
    next_depths = [*(field.depth for field in fields[1:]), 1]
    for field, next_depth in zip(fields, next_depths, strict=True):
        if field.children:
            open_attribute = " open" if is_small or _is_initially_open(field) else ""
            end = f"<details{open_attribute}><summary>{format_count(len(field.children), 'field')}</summary>"
        else:
            end = "</div>" + "</details></div>" * (field.depth - next_depth)
        lines.append(_render_field_start(field, badges.get(field.anchor)) + end)
    return "\n".join(lines)


@bounded_cache()
def render_notes_html(notes: SchemaNotes) -> str:
    """Render the description, details and rules of `notes`."""
    text = f'<div class="text">{render_description_html(notes.description)}</div>' if notes.description else ""
    if notes.details or notes.rules:
        text += render_details_html(notes.details) + "".join(map(_render_rule, notes.rules))
    return f'<div class="element"><b>{notes.subject}</b>{text}</div>' if notes.subject else text


def render_details_html(details: Iterable[PageDetail]) -> str:
    """Render `details` as a description list."""
    items = "".join(map(_render_detail, details))
    return items and f'<dl class="facts">{items}</dl>'


def _is_initially_open(field: FieldNode) -> bool:
    return (field.depth == 1 or (field.depth == 2 and field.required)) and not field.path.startswith("status")


def _render_field_start(field: FieldNode, badge: str | None) -> str:
    """Render the opening tag of `field` and everything before its children. Anchors need no escaping."""
    depth_class = " deep" if field.depth > _MAX_INDENT_DEPTH else ""
    labels = " <em>required</em>" if field.required else ""
    if badge:
        labels += f' <span class="label {badge}">{badge}</span>'
    text = (
        f'<div class="field{depth_class}" id="{field.anchor}"><div class="head"><a href="#{field.anchor}">'
        f"{_escape_cached(field.name)}</a> <i>{_escape_cached(field.type)}</i>{labels}</div>"
        f"{''.join(map(render_notes_html, field.notes))}"
    )
    if field.same_as is not None:
        link = f'<a href="#{field.same_as or "page:fields"}">{field.same_as or "the kind"}</a>'
        text += f'<p class="same">The same fields as {link}</p>'
    return text


def _render_detail(detail: PageDetail) -> str:
    values = "".join(f"<code>{escape(value)}</code> " for value in detail.values)
    return f"<div><dt>{escape(detail.label)}</dt><dd>{values}{escape(detail.text)}</dd></div>"


def _render_rule(rule: FormattedRule) -> str:
    content = f"<p><b>CEL</b> {render_inline_html(rule.message)}</p><pre>{escape(rule.expression)}</pre>"
    return f'<div class="rule">{content}{render_details_html(rule.details)}</div>'
