"""Parses a description into blocks."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from aggregator.views.reference.descriptions.blocks import (
    CodeBlock,
    DescriptionBlock,
    InlineSpan,
    ListBlock,
    Paragraph,
    TableBlock,
)
from aggregator.views.reference.descriptions.layout import convert_to_markdown
from aggregator.views.reference.text import escape_control_characters, unwrap_lines

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MAX_PARSED_LENGTH = 32_768
"""A longer description is treated as plain paragraphs, which bounds the parsing time."""

_BLOCK_MARKER = re.compile(r"^(?:[ \t|]|```|[-: ]+\||(?:[-*+]|\d+[.)])\s)", re.MULTILINE)
_BLANK_LINES = re.compile(r"\n\s*\n")
_URL = re.compile(r"\bhttps?://[A-Za-z0-9](?:[\w.~:/?#@!$&+,=%-]|\([\w.-]*\))*(?<![.,:!?])", re.ASCII)
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


def parse_description(description: str) -> list[DescriptionBlock]:
    """Split `description` into paragraphs, code blocks, lists and tables, without losing any word."""
    text = escape_control_characters(description)
    if len(text) <= MAX_PARSED_LENGTH and _BLOCK_MARKER.search(text):
        tokens = _get_parser().parse(convert_to_markdown(text))
        # Markdown drops some text, such as surplus cells and very deep lists.
        parsed_text = "".join(token.info + token.content for token in tokens)
        if _LETTER_OR_DIGIT.findall(parsed_text) == _LETTER_OR_DIGIT.findall(text):
            return _parse_blocks(iter(tokens))
    return [parse_paragraph(paragraph) for paragraph in _BLANK_LINES.split(text) if paragraph]


def parse_paragraph(text: str) -> Paragraph:
    """Split `text` into plain text, inline code and URLs, and join its wrapped lines."""
    text = unwrap_lines(text)
    if "`" not in text or len(text) > MAX_PARSED_LENGTH:
        return Paragraph(list(_iter_text_spans(text)))
    spans: list[InlineSpan] = []
    for token in _get_parser().parseInline(text)[0].children or ():
        if token.type == "code_inline" and token.content.strip():
            spans.append(InlineSpan("code", token.content.strip()))
        else:
            spans += _iter_text_spans(token.markup + token.content + token.markup)
    return Paragraph(spans)


@cache
def _get_parser() -> MarkdownIt:
    """Return a parser without HTML, images, headings, links, emphasis or escapes. The import takes 40 ms."""
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(["backticks", "code", "fence", "list", "table"])


def _iter_text_spans(text: str) -> Iterator[InlineSpan]:
    offset = 0
    for url_match in _URL.finditer(text) if "://" in text else ():
        if url_match.start() > offset:
            yield InlineSpan("text", text[offset : url_match.start()])
        yield InlineSpan("link", url_match[0])
        offset = url_match.end()
    if offset < len(text):
        yield InlineSpan("text", text[offset:])


def _parse_blocks(tokens: Iterator[Token]) -> list[DescriptionBlock]:
    """Consume `tokens` up to the end of the description or of the current list item."""
    blocks: list[DescriptionBlock] = []
    for token in tokens:
        match token.type:
            case "list_item_close":
                break
            case "inline":
                blocks.append(parse_paragraph(token.content))
            case "fence" | "code_block":
                blocks.append(_parse_code_block(token))
            case "bullet_list_open":
                blocks.append(ListBlock(_parse_list_items(tokens), None))
            case "ordered_list_open":
                blocks.append(ListBlock(_parse_list_items(tokens), int(token.attrs.get("start", 1))))
            case "table_open":
                blocks.append(_parse_table(tokens))
    return blocks


def _parse_code_block(token: Token) -> CodeBlock:
    # A single word after the fence is a language name. Several words are the first line of the code.
    first_line = f"{token.info.strip()}\n" if len(token.info.split()) > 1 else ""
    return CodeBlock((first_line + token.content).strip("\n").rstrip())


def _parse_list_items(tokens: Iterator[Token]) -> list[list[DescriptionBlock]]:
    items = []
    while next(tokens).type == "list_item_open":
        items.append(_parse_blocks(tokens))
    return items


def _parse_table(tokens: Iterator[Token]) -> TableBlock:
    rows: list[list[Paragraph]] = []
    while (token := next(tokens)).type != "table_close":
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(parse_paragraph(token.content))
    return TableBlock(rows)
