"""Converts the layout conventions of Go comments to Markdown. Only lines of markup are added."""

import re
import textwrap
from collections.abc import Callable, Iterator
from itertools import takewhile

from aggregator.core.markdown import format_code_block
from aggregator.views.reference.text import MIN_WRAPPED_LINE_LENGTH

_FENCE = re.compile(r"\s*(`{3,})[^`]*$")
_LIST_ITEM = re.compile(r"\s*([-*+]|\d{1,9}[.)])\s+\S")
_TABLE_ROW = re.compile(r"\|.+\|\s*$")
_DELIMITER_ROW = re.compile(r"[|:\s]*-[-|:\s]*$")
_TABLE_OR_DIAGRAM = re.compile(r"\||([-*+] ){2,}[-*+]\s*$")
_CLOSING_BRACKETS = re.compile(r"[]}),]+\s*$")


def convert_to_markdown(text: str) -> str:
    """Add markup for the tables, code samples and lists in `text` that a Markdown parser would read as paragraphs."""
    return "\n".join(_convert_lines(text.expandtabs(4).split("\n")))


def _convert_lines(lines: list[str]) -> Iterator[str]:
    index = 0
    in_list = False
    while index < len(lines):
        line = lines[index]
        previous_line = lines[index - 1] if index else ""
        if fence_match := _FENCE.match(line):
            input_lines = output_lines = _take_fenced_block(lines, index, fence_match[1])
        elif _TABLE_OR_DIAGRAM.match(line):
            input_lines = _take_lines(lines, index, _TABLE_OR_DIAGRAM.match)
            output_lines = ["", *_convert_table_or_diagram(input_lines), ""]
            in_list = False
        elif _is_indented(line) and not in_list and _LIST_ITEM.match(line):
            input_lines = _take_lines(lines, index, _is_indented)
            output_lines = textwrap.dedent("\n".join(input_lines)).split("\n")
            in_list = True
        elif _is_indented(line) and not in_list and previous_line.rstrip().endswith((":", "{", "[")):
            input_lines = _take_lines(
                lines, index, lambda next_line: _is_indented(next_line) or _CLOSING_BRACKETS.match(next_line)
            )
            output_lines = [format_code_block(textwrap.dedent("\n".join(input_lines)), "")]
        else:
            input_lines = output_lines = [line]
            if _LIST_ITEM.match(line):
                in_list = True
            elif in_list and _is_list_end(previous_line, line):
                output_lines = ["", line]
                in_list = False
        yield from output_lines
        index += len(input_lines)


def _take_lines(lines: list[str], start: int, predicate: Callable[[str], object]) -> list[str]:
    return list(takewhile(predicate, (lines[index] for index in range(start, len(lines)))))


def _is_indented(line: str) -> bool:
    return line.startswith(" ") and not line.isspace()


def _take_fenced_block(lines: list[str], start: int, fence: str) -> list[str]:
    content_lines = _take_lines(lines, start + 1, lambda line: not line.lstrip().startswith(fence))
    return lines[start : start + len(content_lines) + 2]


def _convert_table_or_diagram(lines: list[str]) -> list[str]:
    """Return `lines` as a table with the delimiter row that Kubernetes omits, or as a code block if not a table."""
    pipe_counts = {line.count("|") - line.count("\\|") for line in lines}
    if len(lines) < 2 or len(pipe_counts) > 1 or not all(map(_TABLE_ROW.match, lines)):
        return [format_code_block("\n".join(lines), "")]
    if _DELIMITER_ROW.match(lines[1]):
        return lines
    return [lines[0], "|" + "-|" * (pipe_counts.pop() - 1), *lines[1:]]


def _is_list_end(previous_line: str, line: str) -> bool:
    """Return whether `line` starts new text after a list, rather than continuing the last item."""
    if not line or line.startswith(" "):
        return False
    return len(previous_line) < MIN_WRAPPED_LINE_LENGTH or (previous_line.endswith(".") and line[0].isupper())
