"""Remove the values of --helm-set and --helm-values from Helm's error output.

Helm, its YAML parser and a chart's templates quote fragments of a value, often truncated, escaped or reformatted.
So the output is compared with the values word by word.
"""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from aggregator.core.diagnostics import InvalidInputError
from aggregator.core.manifests.yaml_exact import ExactYamlReader
from aggregator.sources.remote.credentials import redact_secrets

_TEMPLATE_LOCATION = r"[\w./-]+/templates/[\w./-]+(?::\d+)*"
_TOKEN_REGEX = re.compile(
    rf"""(?P<location>["(]?{_TEMPLATE_LOCATION}[")]?:?|<\.Values[\w.]*>:|at '/[\w./-]*':|line \d+:)(?!\S)|\S+"""
)
_WORD_REGEX = re.compile(r"[^\W_]+")
_ESCAPE_REGEX = re.compile(r"\\(?:x..|u....|.)")
_DERIVED_VALUE_REGEX = re.compile(r"\w\.\.\.|\d(?:e[-+]\d|\u00d710)|\d,\d{3}")
"""A truncated scalar or a reformatted number, which may share no complete word with its value."""
_NGRAM_LENGTH = 6


def redact_values(stderr: str, values_options: Sequence[str], set_options: Sequence[str]) -> str:
    """Return `stderr` with *** for each token that overlaps a value. Template locations and key paths remain."""
    values: list[str] = []
    for option in set_options:
        # An unescaped comma turns the rest of a value into a key, so only the first key is not treated as a value.
        value = option.split("=", 1)[-1]
        values += [value, value.replace("\\", ""), *re.split("[,=]", value)]
    for path in (path for option in values_options for path in option.split(",")):
        file_values = _read_values(path)
        if file_values is None:
            location = re.search(_TEMPLATE_LOCATION, stderr)
            prefix = f"error in {location[0]}; " if location else ""
            return f"{prefix}the message is hidden, since it may quote {path}. Run helm template to see it"
        values += file_values
    return _redact_tokens(stderr, values) if values else stderr


def _read_values(path: str) -> list[str] | None:
    """Return the values in the file at `path`, or None for a URL or a pipe, which only Helm has read."""
    if not os.path.isfile(path):
        return None if "://" in path or os.path.exists(path) else []
    try:
        content = Path(path).read_bytes()
    except OSError:
        return []  # Helm could not read it either.
    text = content.decode(json.detect_encoding(content), "replace")
    reader = ExactYamlReader()
    try:
        reader.read(text, allow_escaped_slash=True)
    except InvalidInputError:
        return [text]
    return list(_iter_scalars(reader.documents))


def _iter_scalars(documents: list[Any]) -> Iterator[str]:
    stack = list(documents)
    while stack:
        node = stack.pop()
        if isinstance(node, dict):
            # YAML reads the unquoted password {abc} as a key whose value is null.
            stack += [key if value is None else value for key, value in node.items()]
        elif isinstance(node, list):
            stack += node
        elif node is not None:
            yield str(node)


def _redact_tokens(stderr: str, values: list[str]) -> str:
    # Charts commonly pass a value through b64enc.
    encoded_values = [base64.b64encode(value.encode(errors="replace")).decode() for value in values]
    secret_ngrams = _collect_ngrams([*values, *encoded_values])
    wordless_values = [value for value in values if not _WORD_REGEX.search(value)]

    def redact_token(match: re.Match[str]) -> str:
        token = match[0]
        if match["location"]:
            return token
        if (
            _DERIVED_VALUE_REGEX.search(token)
            or _collect_ngrams([token, _ESCAPE_REGEX.sub(" ", token)]) & secret_ngrams
        ):
            return "***"
        return redact_secrets(token, wordless_values)

    return _TOKEN_REGEX.sub(redact_token, stderr)


def _collect_ngrams(texts: Iterable[str]) -> set[str]:
    """Return the case-folded n-grams of the words in `texts`. A word shorter than _NGRAM_LENGTH is one n-gram."""
    return {
        word[start : start + _NGRAM_LENGTH]
        for text in texts
        for word in _WORD_REGEX.findall(text.casefold())
        for start in range(max(len(word) - _NGRAM_LENGTH, 0) + 1)
    }
