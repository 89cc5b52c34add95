"""Parse YAML with ryaml, which is five times as fast, if its result is certain to equal kubectl's."""

import re
from typing import Any

import re2
import ryaml

from aggregator.core.data import encode_sorted_json

_AMBIGUOUS_BOOLEAN = "(?:[yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF)"
_AMBIGUOUS_NUMBER = (
    r"(?:[-+]?0[0-9xXoObB][0-9a-fA-F_.]*|[-+.0-9]+_[-+0-9a-fA-FxXoO_.]*"  # bases and separators
    r"|[-+]?[0-9.]+[eE][-+0-9_]+|[-+]\.[0-9]+|[-+]?[0-9]{19,}"  # floats
    r"|[-+]?[0-9_]+(?::[0-9]+)+(?:\.[0-9_]*)?|[0-9]{4}-[0-9]+-[0-9]+(?:[-+:.0-9TtZ \t]*))"  # times and dates
)
_AMBIGUOUS_SCALAR = f"(?:{_AMBIGUOUS_BOOLEAN}|{_AMBIGUOUS_NUMBER})"
_NODE_START = r"(?:(?:^|\n)[ \t]*|[:?-][ \t]+)"
_ANCHOR = r"&[\w-]+[\s,\]}]"


def _create_pattern_set() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True
    return re2.Set.SearchSet(options)


_PATTERN_SET = _create_pattern_set()
"""All patterns in one RE2 set, so that a single pass over the text matches them."""


def _add_pattern(*alternatives: str) -> int:
    """Add a pattern with `alternatives` to _PATTERN_SET, and return its index."""
    return int(_PATTERN_SET.Add("|".join(alternatives).encode()))


# The patterns overmatch, also inside strings: a false positive only costs time.
_AMBIGUOUS_IN_BLOCK = _add_pattern(
    rf"{_NODE_START}{_AMBIGUOUS_SCALAR}[ \t]*(?:\n|$|[ \t]#|:\s|:$)",
    rf"{_NODE_START}(?:{_ANCHOR}|!\s)",
    r"(?:[-?:] +){12}",  # nesting without indentation
    r"<<[ \t]*:|!![a-z]|!<|(?:^|\n)---|\r|\xc2\x85|\xe2\x80[\xa8\xa9]|\xef\xbb\xbf",
    r'(?:^|[\s\[{,:?])"(?:[^"\\]|\\(?s:.))*\\/',  # an escaped slash between double quotes
    r"\\(?:x|u00|U000000)3[aA]",  # an escaped colon, which would invalidate the colon count
)
_FLOW_COLLECTION = _add_pattern(rf"{_NODE_START}[\[{{][^\]}}]")
_AMBIGUOUS_IN_FLOW = _add_pattern(
    rf"[\[{{,:?\n]\s*{_AMBIGUOUS_SCALAR}(?:\s*[,\]}}:]|\s+#)",
    rf"[\[{{,:?]\s*(?:{_ANCHOR}|!\s)",
    r"(?:[\[{][^\]}]*){12}",  # libyaml takes quadratic time in the depth of brackets
    rf"{_NODE_START}[\[{{](?:[^\]}}]|[\]}}]\s*[,\]}}])*\?",  # a question mark before the brackets close
    rf"{_NODE_START}[\[{{].*\?",
)
_EXPLICIT_KEY = _add_pattern(rf"{_NODE_START}\?\s")
_PATTERN_SET.Compile()
_UNINDENTED_COMMENT_REGEX = re.compile(r"\n#.*")
_POSSIBLE_COMMENT_REGEX = re.compile(r"#(?<!\S#).*")


def try_parse_yaml_fast(text: str) -> list[Any] | None:
    """Return the documents in `text`, or None if ExactYamlReader is required, as for every error and warning."""
    matches = _PATTERN_SET.Match(text.encode()) or ()
    has_flow_style = _FLOW_COLLECTION in matches
    if _AMBIGUOUS_IN_BLOCK in matches or (has_flow_style and _AMBIGUOUS_IN_FLOW in matches):
        return None
    try:
        documents = ryaml.loads_all(text)
        encoded_json = encode_sorted_json(documents)  # the fastest check that every key is a string
        # A key without a value needs no colon, and could offset a duplicate key in the colon count.
        may_lack_colons = has_flow_style or _EXPLICIT_KEY in matches
        if may_lack_colons and encoded_json.count(b'":null') > text.count(": null\n"):
            return None
        return documents if _has_unique_keys(text, encoded_json) else None
    except ryaml.InvalidYamlError, ValueError, TypeError, RecursionError:
        return None


def _has_unique_keys(text: str, encoded_json: bytes) -> bool:
    """Return whether `text` has no duplicate key, which ryaml does not report.

    Each colon outside a comment follows a key or is part of a string. So `encoded_json` has the same number of colons,
    unless a key was overwritten.
    """
    extra_colon_count = text.count(":") - encoded_json.count(b":")
    if extra_colon_count == 0 or extra_colon_count == sum(
        comment.count(":") for comment in _UNINDENTED_COMMENT_REGEX.findall(text)
    ):
        return True
    # An indented # may start a comment or be part of a string. Replacing the colons after it handles both.
    sanitized = _POSSIBLE_COMMENT_REGEX.sub(lambda comment: comment[0].replace(":", ";"), text)
    return sanitized != text and sanitized.count(":") == encode_sorted_json(ryaml.loads_all(sanitized)).count(b":")
