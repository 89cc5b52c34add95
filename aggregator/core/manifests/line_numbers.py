"""Find the line number of a field. This runs only for files with diagnostics."""

import re
from collections.abc import Callable, Iterable
from functools import cache

import yaml

from aggregator.core.data import FieldPath

type _MappingIndex = dict[str | int, tuple[yaml.Node, yaml.Node]]
"""The key node and value node of each key's last occurrence."""

_UNSUPPORTED_ESCAPE_REGEX = re.compile(r"(?<!\\)((?:\\\\)*)\\(?='|u[dD][89a-fA-F])")
"""kubectl accepts an escaped single quote, and JSON escapes an emoji as two surrogates."""


def find_yaml_lines(text: str, paths: Iterable[FieldPath]) -> dict[FieldPath, int]:
    """Return the line number of each of `paths`, or of its nearest existing ancestor. JSON is parsed as YAML."""
    try:
        root = next(yaml.compose_all(sanitize_escapes(text), yaml.CSafeLoader))
    except yaml.YAMLError, StopIteration:
        return dict.fromkeys(paths, 1)
    index_mapping = cache(_index_mapping)
    return {path: _find_line(root, path, index_mapping) for path in paths}


def sanitize_escapes(text: str) -> str:
    """Replace the escapes that libyaml rejects. This changes some strings, but no line number or structure."""
    return _UNSUPPORTED_ESCAPE_REGEX.sub(r"\1_", text)


def _index_mapping(node: yaml.MappingNode) -> _MappingIndex:
    return {pair[0].value: pair for pair in node.value if isinstance(pair[0], yaml.ScalarNode)}


def _find_line(node: yaml.Node, path: FieldPath, index_mapping: Callable[[yaml.MappingNode], _MappingIndex]) -> int:
    start_node = node
    for segment in path:
        if isinstance(node, yaml.SequenceNode) and isinstance(segment, int) and segment < len(node.value):
            start_node = node = node.value[segment]
        elif isinstance(node, yaml.MappingNode) and (pair := index_mapping(node).get(segment)):
            start_node, node = pair
        else:
            break
    return int(start_node.start_mark.line) + 1
