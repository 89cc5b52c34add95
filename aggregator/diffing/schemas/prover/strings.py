"""Decides whether all strings that match a schema's patterns satisfy another keyword."""

from collections.abc import Iterator

from aggregator.admission.examples.patterns import StringSearchResult, find_matching_string
from aggregator.schema.formats import get_string_format
from aggregator.schema.keywords import Schema


def search_violating_strings(node: Schema, constraint: Schema) -> Iterator[StringSearchResult]:
    """Search each pattern of `node` for a string that violates `constraint`, which must have a single keyword."""
    branches = [node, *node.get("allOf", ())]
    min_length = max(branch.get("minLength", 0) for branch in branches)
    max_length = min((branch["maxLength"] for branch in branches if "maxLength" in branch), default=None)
    patterns = [branch["pattern"] for branch in branches if "pattern" in branch]
    if format_pattern := get_string_format(node.get("format", "")).pattern:
        patterns.append(format_pattern)
    for pattern in patterns or ([""] if "pattern" in constraint else []):
        match list(constraint.items()):
            case [("pattern", new_pattern)]:
                yield find_matching_string(pattern, new_pattern, min_length, max_length)
            case [("maxLength", limit)]:
                yield find_matching_string(pattern, None, max(min_length, limit + 1), max_length)
            case [("minLength", limit)]:
                yield find_matching_string(pattern, None, min_length, limit - 1)
            case [("enum", members)] if alternatives := [
                _escape_pattern(member) for member in members if type(member) is str
            ]:
                yield find_matching_string(pattern, f"^({'|'.join(alternatives)})$", min_length, max_length)
            case [("format", name)] if (string_format := get_string_format(name)).pattern:
                result = find_matching_string(pattern, string_format.pattern, min_length, max_length)
                yield result._replace(is_exact=result.is_exact and string_format.extra_check is None)


def _escape_pattern(text: str) -> str:
    """Return a pattern that matches `text` literally."""
    return "".join(f"\\{character}" if character in r"\.+*?()|[]{}^$" else character for character in text)
