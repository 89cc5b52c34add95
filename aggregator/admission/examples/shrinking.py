"""Shrinks a value by removing unnecessary fields and items."""

from collections.abc import Callable, Iterator
from typing import Any

from aggregator.admission.examples.paths import replace_at_path
from aggregator.core.data import FieldPath
from aggregator.validation.correlation import NO_OLD_VALUE

_MAX_ATTEMPTS = 200


def shrink_value(value: Any, is_acceptable: Callable[[Any], bool]) -> Any:
    """Return `value` without each field and item whose removal `is_acceptable` allows. Parents are tried first."""
    required_paths: set[FieldPath] = set()
    for _ in range(_MAX_ATTEMPTS):
        path = next((path for path in _iter_paths(value) if path not in required_paths), None)
        if path is None:
            break
        if is_acceptable(candidate := replace_at_path(value, path, NO_OLD_VALUE)):
            value = candidate
        else:
            required_paths.add(path)
    return value


def _iter_paths(value: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    """Yield the paths within `value`, each before its descendants."""
    if type(value) not in (dict, list):
        return
    segments = list(value) if type(value) is dict else list(range(len(value)))
    yield from ((*path, segment) for segment in reversed(segments))
    for segment in segments:
        yield from _iter_paths(value[segment], (*path, segment))
