"""The elements of a parsed description. Markup without a type here cannot appear on a page."""

from typing import Literal, NamedTuple


class InlineSpan(NamedTuple):
    """Plain text, which may contain line breaks; inline code; or a URL that is its own label."""

    kind: Literal["text", "code", "link"]
    text: str


class Paragraph(NamedTuple):
    """A sequence of inline spans."""

    spans: list[InlineSpan]


class CodeBlock(NamedTuple):
    """Preformatted text."""

    text: str


class ListBlock(NamedTuple):
    """A bulleted or numbered list."""

    items: list[list[DescriptionBlock]]
    start: int | None
    """The first number, or None for bullets."""


class TableBlock(NamedTuple):
    """Rows of cells. The first row is the header."""

    rows: list[list[Paragraph]]


type DescriptionBlock = Paragraph | CodeBlock | ListBlock | TableBlock
