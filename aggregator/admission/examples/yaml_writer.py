"""Formats manifests as YAML that kubectl and other parsers all parse to the same value."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import yaml

from aggregator.core.data import JsonObject

AMBIGUOUS_YAML_SCALAR = re.compile(
    r"(?i:y|n|yes|no|on|off|true|false|null|[-+]?\.?\d[\d_.]*(e[-+]?\d+)?|[-+]?0[obx]\w+)\Z"
)
"""Matches a string that some YAML parser resolves to another type."""

_MAX_SIMPLE_KEY_LENGTH = 128


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def choose_scalar_style(self) -> str:
        """Keep a multiline string on one line. Only the double-quoted style can escape a line break."""
        style: str = super().choose_scalar_style()
        return '"' if self.analysis and self.analysis.multiline else style


# The dumper quotes a string that resolves to another tag.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:ambiguous", AMBIGUOUS_YAML_SCALAR, None)


def format_yaml(manifest: JsonObject | list[Any], *, flow_style: bool = False) -> str:
    """Return `manifest`, or a collection within one, as YAML. With `flow_style`, it is a single line."""
    if flow_style or not manifest:
        return _dump_yaml(manifest, flow_style=True)
    # PyYAML's block layout is five times slower.
    return "\n".join(_iter_block_lines(manifest)) + "\n"


def _iter_block_lines(collection: JsonObject | list[Any]) -> Iterator[str]:
    """Yield the block-style lines of the non-empty `collection`."""
    if isinstance(collection, list):
        for item in collection:
            first, *rest = _iter_block_lines(item) if _has_children(item) else (_format_leaf(item),)
            yield f"- {first}"
            yield from (f"  {line}" for line in rest)
        return
    for name, member in collection.items():
        if len(key := _format_scalar(name)) > _MAX_SIMPLE_KEY_LENGTH:
            yield f"? {key}"
            key = ""
        if _has_children(member):
            yield f"{key}:"
            yield from (f"  {line}" for line in _iter_block_lines(member))
        else:
            yield f"{key}: {_format_leaf(member)}"


def _has_children(value: Any) -> bool:
    return type(value) in (dict, list) and bool(value)


def _format_leaf(value: Any) -> str:
    return str(value) if type(value) in (dict, list) else _format_scalar(value)


@lru_cache(maxsize=1024, typed=True)
def _format_scalar(value: str | float | bool | None) -> str:
    # Wrapped in a list, because a top-level scalar is followed by a document end marker.
    return _dump_yaml([value], flow_style=False).removeprefix("- ").removesuffix("\n")


def _dump_yaml(value: JsonObject | list[Any], *, flow_style: bool) -> str:
    return yaml.dump(value, Dumper=_Dumper, default_flow_style=flow_style, sort_keys=False, width=math.inf)
