"""Replaces a nested value by path."""

from typing import Any

from aggregator.core.data import FieldPath, get_at_path
from aggregator.validation.correlation import NO_OLD_VALUE


def replace_at_path(value: Any, path: FieldPath, replacement: Any) -> Any:
    """Return a copy of `value` with `replacement` at `path`. NO_OLD_VALUE removes the entry."""
    if not path:
        return replacement
    copy = value.copy()
    copy[path[0]] = replace_at_path(get_at_path(value, path[:1], NO_OLD_VALUE), path[1:], replacement)
    if copy[path[0]] is NO_OLD_VALUE:
        del copy[path[0]]
    return copy
