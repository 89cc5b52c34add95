"""Cost factors that the static estimate and the runtime cost share."""

import math

MAX_UINT64 = 2**64 - 1
"""Upstream's sums and products saturate at this value."""
PARSE_FUNCTIONS = (
    "ip",
    "isIP",
    "cidr",
    "isCIDR",
    "quantity",
    "isQuantity",
    "semver",
    "isSemver",
    "ip.isCanonical",
    "format",
)
"""The functions that scan a string, and whose result size does not follow from its length."""
STRING_TRANSFORM_FUNCTIONS = ("lowerAscii", "upperAscii", "substring", "trim", "url")
"""The functions that scan a string, and whose result is no larger than it."""
LIST_TRAVERSAL_FUNCTIONS = ("isSorted", "sum", "min", "max", "indexOf", "lastIndexOf")
SET_FUNCTIONS = ("sets.contains", "sets.intersects", "sets.equivalent")

_COST_PER_CHARACTER = 0.1
_COST_PER_PATTERN_CHARACTER = 0.25
_TWO_PASS_FUNCTIONS = ("replace", "split", "ip.isCanonical", "sets.equivalent")


def compute_scan_cost(length: int, function: str = "") -> int:
    """Return the cost of scanning a string of `length` characters, in as many passes as `function` makes."""
    return _multiply_by_factor(length, _get_pass_count(function) * _COST_PER_CHARACTER)


def compute_regex_cost(length: int, pattern_length: int) -> int:
    """Return the cost of matching a string of `length` characters against a pattern of `pattern_length`."""
    return compute_scan_cost(length) * _multiply_by_factor(pattern_length, _COST_PER_PATTERN_CHARACTER)


def compute_set_cost(pair_count: int, function: str) -> int:
    """Return the cost of one of the SET_FUNCTIONS. `pair_count` is the product of its operands' sizes."""
    return _multiply_by_factor(pair_count, float(_get_pass_count(function))) + 1


def _get_pass_count(function: str) -> int:
    return 2 if function in _TWO_PASS_FUNCTIONS else 1


def _multiply_by_factor(size: int, factor: float) -> int:
    # Upstream multiplies in floating point (cel-go checker/cost.go, multiplyByCostFactor).
    # The rounding matters for a rule whose cost is at the limit.
    return min(math.ceil(size * factor), MAX_UINT64)
