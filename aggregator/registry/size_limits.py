"""Rejects a write whose admission would take too much memory."""

from typing import Any

from aggregator.core import limits
from aggregator.core.nesting import NestingError, count_values_by_level
from aggregator.core.status import StatusError

MAX_VALUE_COUNT = 200_000
_MAX_TOTAL_DEPTH = 6_000_000
"""The sum of the depths of all values. Admission holds paths, each as long as the depth of its value."""


def check_write_size(value: Any) -> None:
    """Raise StatusError if the CRD or patch `value` exceeds the limit on depth, value count or total depth."""
    value_count = total_depth = 0
    for depth, level_count in enumerate(count_values_by_level(value)):
        value_count += level_count
        total_depth += depth * level_count
        if depth > limits.MAX_DOCUMENT_DEPTH:
            raise StatusError(400, f"the CRD's {NestingError()}")
        if value_count > MAX_VALUE_COUNT:
            raise StatusError(413, f"the CRD exceeds the limit of {MAX_VALUE_COUNT:,} JSON values")
        if total_depth > _MAX_TOTAL_DEPTH:
            raise StatusError(413, f"the depths of the CRD's JSON values add up to more than {_MAX_TOTAL_DEPTH:,}")
