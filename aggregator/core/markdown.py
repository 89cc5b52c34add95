"""Markdown escaping that works on GitHub and in MkDocs."""

import re
from itertools import groupby

_MARKUP_REGEX = re.compile(
    r"""[\\`*\[\]{}<|~$] | &(?=\#?\w+;) | (?<![^\W_])_ | _(?![^\W_])
      | ^[-+=#>:!?] | (?<=\d)[.)](?=\s|$) | :(?=[\w+-]+:)""",
    re.VERBOSE,
)
# MkDocs supports backslash escapes only for these characters; character references work everywhere.
_BACKSLASH_ESCAPABLE = frozenset("\\`*_{}[]>#+-.!)")
_DIGITS_REGEX = re.compile(r"\d+")
_BACKTICKS_REGEX = re.compile("`+")
# Mentions and email addresses, issue references, GitLab's merge request references, and URLs.
_AUTOLINK_REGEX = re.compile(r"@\S|[#!]\d|gh-\d|://|www\.", re.IGNORECASE)


def escape_markdown(text: str) -> str:
    """Escape `text` so that no renderer interprets any of it as markup."""
    return _MARKUP_REGEX.sub(_escape_match, " ".join(text.split()))


def escape_comment_text(text: str) -> str:
    """Escape `text` for a pull request comment, so that it also creates no link or mention.

    GitHub finds mentions and references after it has resolved escapes, so such words become code spans.
    """
    runs = groupby(text.split(), key=lambda word: bool(_AUTOLINK_REGEX.search(word)))
    return " ".join(
        (format_inline_code if is_autolink else escape_markdown)(" ".join(words)) for is_autolink, words in runs
    )


def _escape_match(match: re.Match[str]) -> str:
    character = match[0]
    if character in ".)" and not _DIGITS_REGEX.fullmatch(match.string, 0, match.start()):
        return character  # only a line's first number starts a list
    if character in _BACKSLASH_ESCAPABLE:
        return f"\\{character}"
    return {"<": "&lt;", "&": "&amp;"}.get(character) or f"&#{ord(character)};"


def _build_fence(text: str, min_length: int) -> str:
    return "`" * max([min_length, *(len(run) + 1 for run in _BACKTICKS_REGEX.findall(text))])


def format_inline_code(text: str) -> str:
    """Format one line of `text` as a code span."""
    if "`" not in text:
        return f"`{text}`"
    return f"{_build_fence(text, 1)} {text} {_build_fence(text, 1)}"


def format_code_block(text: str, language: str) -> str:
    """Format `text` as a fenced code block."""
    return f"{_build_fence(text, 3)}{language}\n{text.rstrip()}\n{_build_fence(text, 3)}"
