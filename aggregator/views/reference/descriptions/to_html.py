"""Renders descriptions as single-line HTML."""

from collections.abc import Iterable
from html import escape

from aggregator.views.reference.descriptions.blocks import (
    CodeBlock,
    DescriptionBlock,
    InlineSpan,
    ListBlock,
    Paragraph,
    TableBlock,
)
from aggregator.views.reference.descriptions.parse import parse_description, parse_paragraph


def render_description_html(description: str) -> str:
    """Render `description` as HTML."""
    return render_blocks_html(parse_description(description))


def render_inline_html(text: str) -> str:
    """Render the short `text`, in which only inline code and URLs are markup."""
    return _render_spans(parse_paragraph(text))


def render_blocks_html(blocks: Iterable[DescriptionBlock]) -> str:
    """Render `blocks` as HTML, escaping all text."""
    return "".join(map(_render_block, blocks))


def _render_spans(paragraph: Paragraph) -> str:
    return "".join(map(_render_span, paragraph.spans))


def _render_block(block: DescriptionBlock) -> str:
    match block:
        case Paragraph():
            return f"<p>{_render_spans(block)}</p>"
        case CodeBlock(text):
            return "<pre>{}</pre>".format(escape(text, quote=False).replace("\n", "&#10;"))
        case ListBlock(items, start):
            content = "".join(f"<li>{render_blocks_html(item)}</li>" for item in items)
            return f"<ul>{content}</ul>" if start is None else f'<ol start="{start}">{content}</ol>'
        case TableBlock(rows):
            return f"<table>{_render_row(rows[0], 'th')}{''.join(_render_row(row, 'td') for row in rows[1:])}</table>"


def _render_row(cells: list[Paragraph], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{_render_spans(cell)}</{tag}>' for cell in cells)}</tr>"


def _render_span(span: InlineSpan) -> str:
    text = escape(span.text, quote=False)
    if span.kind == "code":
        return f"<code>{text}</code>"
    if span.kind == "link":
        return f'<a href="{escape(span.text)}" rel="nofollow noreferrer">{text}</a>'
    return text.replace("\n", "<br>")
