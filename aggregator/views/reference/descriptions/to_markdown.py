"""Renders descriptions as Markdown that GitHub and MkDocs display identically."""

import textwrap

from aggregator.core.markdown import escape_markdown, format_code_block, format_inline_code
from aggregator.views.reference.descriptions.blocks import (
    CodeBlock,
    DescriptionBlock,
    InlineSpan,
    ListBlock,
    Paragraph,
    TableBlock,
)
from aggregator.views.reference.descriptions.parse import parse_description, parse_paragraph
from aggregator.views.reference.descriptions.to_html import render_blocks_html

_END_OF_LIST = "<!-- -->"
"""Prevents a list from merging with the next list."""


def render_description_markdown(description: str) -> str:
    """Render `description` as Markdown, escaping all text."""
    return "\n\n".join(map(_render_block, parse_description(description)))


def render_inline_markdown(text: str) -> str:
    """Render the short `text` on one line. Only inline code and URLs are markup."""
    return _render_spans(parse_paragraph(text))


def _render_spans(paragraph: Paragraph) -> str:
    return "".join(map(_render_span, paragraph.spans))


def _render_block(block: DescriptionBlock) -> str:
    match block:
        case Paragraph():
            return _render_spans(block)
        case CodeBlock(text):
            return format_code_block(text, "text")
        case ListBlock():
            return f"{_render_list(block)}\n\n{_END_OF_LIST}" if _is_simple_list(block) else render_blocks_html([block])
        case TableBlock([_header]):  # MkDocs would add an empty body row
            return render_blocks_html([block])
        case TableBlock(rows):
            header, *body = (f"| {' | '.join(map(_render_spans, row))} |" for row in rows)
            return "\n".join((header, "|" + "---|" * len(rows[0]), *body))


def _is_simple_list(block: ListBlock) -> bool:
    """Return whether each item is a paragraph with at most one sublist. Renderers disagree on any other list."""
    return block.start in (None, 1) and all(map(_is_simple_item, block.items))


def _is_simple_item(item: list[DescriptionBlock]) -> bool:
    match item:
        case [Paragraph()]:
            return True
        case [Paragraph(), ListBlock() as sublist]:
            return _is_simple_list(sublist)
    return False


def _render_list(block: ListBlock) -> str:
    lines = []
    for number, item in enumerate(block.items, 1):
        for child in item:
            if isinstance(child, Paragraph):
                marker = "-" if block.start is None else f"{number}."
                lines.append(f"{marker} {_render_spans(child)}")
            elif isinstance(child, ListBlock):
                lines.append(textwrap.indent(_render_list(child), "    "))
    return "\n".join(lines)


def _render_span(span: InlineSpan) -> str:
    if span.kind == "link":
        return f"<{span.text}>"
    if span.kind == "text":
        return "<br> ".join(map(_escape_text, span.text.split("\n")))
    # In a table, renderers disagree on how to escape a pipe inside backticks. Three backticks could open a block.
    needs_html = "|" in span.text or "`" in span.text or span.text.endswith("\\")
    return f"<code>{escape_markdown(span.text)}</code>" if needs_html else format_inline_code(span.text)


def _escape_text(text: str) -> str:
    """Escape `text`, preserving the spaces that separate it from adjacent code or URLs."""
    leading_space = " " if text[:1].isspace() else ""
    trailing_space = " " if text[-1:].isspace() else ""
    return f"{leading_space}{escape_markdown(text)}{trailing_space}" if text.strip() else leading_space
