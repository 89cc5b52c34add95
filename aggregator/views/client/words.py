"""Split names into words, and combine words into names."""

import re
from collections.abc import Iterable

from aggregator.core.cache import bounded_cache

type Words = tuple[str, ...]
"""The words of a name, each capitalized."""

_WORD_PATTERN = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])[0-9]*|[A-Za-z0-9][a-z0-9]*")
_NON_PLURAL_PATTERN = re.compile(
    r"(?i).*(ss|us|is|(?<!top)(?<!metr)ics|series|species|alias|aws|dns|tls|https|cors|redis|postgres|kubernetes|credentials|settings"
    r"|options|jenkins|nats)|.{1,3}"
)
_PLURAL_SUFFIX_RULES = (
    (re.compile(r"(?i)(cookie|cache|niche|movie)s$"), r"\1"),
    (re.compile(r"ies$"), "y"),
    (re.compile(r"(?i)(ss|sh|ch|x|status|alias|bus)es$"), r"\1"),
    (re.compile(r"s$"), ""),
)


@bounded_cache(16384)
def split_words(text: str) -> Words:
    """Split `text` in any case style into words: HTTPRoute, http-route and httpRoute each have two."""
    return tuple(word[0].upper() + word[1:] for word in _WORD_PATTERN.findall(text))


@bounded_cache(16384)
def to_pascal_case(text: str) -> str:
    """Convert `text` to PascalCase."""
    return "".join(split_words(text))


@bounded_cache(16384)
def fold_name(name: str) -> str:
    """Lowercase `name` and remove punctuation, as generators do. Names with equal results collide."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


@bounded_cache(16384)
def to_singular(words: Words) -> Words:
    """Singularize the last of `words`: Policies becomes Policy, and Status is unchanged."""
    last_word = words[-1]
    if last_word in ("IPs", "IDs", "CAs") or not _NON_PLURAL_PATTERN.fullmatch(last_word):
        for suffix_pattern, replacement in _PLURAL_SUFFIX_RULES:
            if suffix_pattern.search(last_word):
                return (*words[:-1], suffix_pattern.sub(replacement, last_word))
    return words


def find_common_suffix(names: Iterable[Words]) -> Words:
    """Return the longest common suffix of `names`, ignoring case."""
    return find_common_prefix(name[::-1] for name in dict.fromkeys(names))[::-1]


def find_common_prefix(names: Iterable[Words]) -> Words:
    """Return the longest common prefix of `names`, ignoring case."""
    common_words = []
    for column in zip(*names, strict=False):
        if len({word.lower() for word in column}) > 1:
            break
        common_words.append(column[0])
    return tuple(common_words)


def qualify_name(qualifier: Words, name: Words) -> Words:
    """Prefix `name` with `qualifier`, merging overlapping words: HTTPRoute and RouteRule become HTTPRouteRule."""
    for overlap in range(min(len(qualifier), len(name)), 0, -1):
        if "".join(qualifier[-overlap:]).lower() == "".join(name[:overlap]).lower():
            return qualifier + name[overlap:]
    return qualifier + name
