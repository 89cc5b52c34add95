"""kube-apiserver's static estimate of the cost and the result size of one function call.

Mirrors cel-go checker/cost.go, coster.functionCost, and apiserver pkg/cel/library/cost.go,
CostEstimator.EstimateCallCost.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from aggregator.cel.cost.factors import (
    LIST_TRAVERSAL_FUNCTIONS,
    MAX_UINT64,
    PARSE_FUNCTIONS,
    SET_FUNCTIONS,
    STRING_TRANSFORM_FUNCTIONS,
    compute_regex_cost,
    compute_scan_cost,
    compute_set_cost,
)

_ADDRESS_BYTES = 16
_FORMAT_PATTERN_LENGTH = 128
_FORMAT_NAME_LENGTH = 64


class SizeEstimate(NamedTuple):
    """The range of a value's size, in characters, bytes, items or entries."""

    minimum: int
    maximum: int

    def add(self, other: SizeEstimate) -> SizeEstimate:
        """Return the sum of both ranges, saturating at MAX_UINT64."""
        return SizeEstimate(
            min(self.minimum + other.minimum, MAX_UINT64), min(self.maximum + other.maximum, MAX_UINT64)
        )

    def multiply(self, other: SizeEstimate) -> SizeEstimate:
        """Return the product of both ranges, saturating at MAX_UINT64."""
        return SizeEstimate(
            min(self.minimum * other.minimum, MAX_UINT64), min(self.maximum * other.maximum, MAX_UINT64)
        )

    def union(self, other: SizeEstimate) -> SizeEstimate:
        """Return the smallest range that contains both ranges."""
        return SizeEstimate(min(self.minimum, other.minimum), max(self.maximum, other.maximum))


UNKNOWN_SIZE = SizeEstimate(0, MAX_UINT64)


class Operand(NamedTuple):
    """The receiver of a call, or one of its arguments."""

    type: str
    size: SizeEstimate
    constant: Any = None
    element_type: str | None = None
    """None unless the operand is known to be a list."""
    element_size: SizeEstimate = UNKNOWN_SIZE

    def can_have_type(self, *types: str) -> bool:
        """Return whether the operand can have one of `types` at run time."""
        return self.type == "dyn" or self.type in types


class CallEstimate(NamedTuple):
    """The maximum cost of a call, excluding its operands, and the size of its result if known."""

    cost: int
    size: SizeEstimate | None = None


def estimate_call_cost(function: str, operands: list[Operand], *, is_method: bool) -> CallEstimate:
    """Estimate a call of `function`. If `is_method` is set, the first operand is the receiver."""
    if function == "matches" and not is_method:
        return CallEstimate(1)  # upstream has a size-based cost only for the method overload
    if function == "ip" and is_method:
        return CallEstimate(1)
    return _ESTIMATORS[function](*operands) if function in _ESTIMATORS else CallEstimate(1)


def _estimate_parse(function: str, text: Operand, *_: Operand) -> CallEstimate:
    return CallEstimate(compute_scan_cost(text.size.maximum, function))


def _estimate_transform(text: Operand, *_: Operand) -> CallEstimate:
    return CallEstimate(compute_scan_cost(text.size.maximum), text.size)


def _estimate_comparison(left: Operand, right: Operand) -> CallEstimate:
    return CallEstimate(compute_scan_cost(min(left.size.maximum, right.size.maximum)))


def _estimate_equality(left: Operand, right: Operand) -> CallEstimate:
    if left.type == right.type:
        if left.type in ("net.IP", "net.CIDR", "kubernetes.Quantity", "kubernetes.Semver"):
            return CallEstimate(1)
        if left.type == "kubernetes.NamedFormat":
            return CallEstimate(compute_scan_cost(_FORMAT_NAME_LENGTH))
        if left.type == "kubernetes.URL":
            return CallEstimate(1 if right.size is UNKNOWN_SIZE else compute_scan_cost(right.size.maximum))
    return _estimate_comparison(left, right)


def _estimate_ordering(left: Operand, right: Operand) -> CallEstimate:
    if not (left.can_have_type("string", "bytes") and right.can_have_type("string", "bytes")):
        return CallEstimate(1)
    cost = _estimate_comparison(left, right).cost
    return CallEstimate(max(cost, 1) if left.type == right.type == "dyn" else cost)


def _estimate_add(left: Operand, right: Operand) -> CallEstimate:
    size = left.size.add(right.size)
    if left.type == right.type == "dyn":
        return CallEstimate(max(compute_scan_cost(size.maximum), 1), size)
    if left.can_have_type("string", "bytes") and right.can_have_type("string", "bytes"):
        return CallEstimate(compute_scan_cost(size.maximum), size)
    return CallEstimate(1, size if left.can_have_type("list") and right.can_have_type("list") else None)


def _estimate_in(_member: Operand, container: Operand) -> CallEstimate:
    if container.type == "dyn":
        return CallEstimate(max(container.size.maximum, 1))
    return CallEstimate(container.size.maximum if container.type == "list" else 1)


def _estimate_to_string(value: Operand) -> CallEstimate:
    if not value.can_have_type("bytes"):
        return CallEstimate(1)
    size = SizeEstimate(value.size.minimum // 4, value.size.maximum)
    return CallEstimate(
        max(compute_scan_cost(value.size.maximum), 1) if value.type == "dyn" else compute_scan_cost(value.size.maximum),
        size,
    )


def _estimate_to_bytes(value: Operand) -> CallEstimate:
    if not value.can_have_type("string"):
        return CallEstimate(1)
    size = SizeEstimate(value.size.minimum, value.size.maximum * 4 % 2**64)
    return CallEstimate(
        max(compute_scan_cost(value.size.maximum), 1) if value.type == "dyn" else compute_scan_cost(value.size.maximum),
        size,
    )


def _estimate_quote(text: Operand) -> CallEstimate:
    # An unknown size wraps around to 0 here, as it does upstream.
    return CallEstimate(
        compute_scan_cost(text.size.maximum), SizeEstimate(text.size.minimum + 2, (text.size.maximum * 2 + 2) % 2**64)
    )


def _estimate_matches(text: Operand, pattern: Operand) -> CallEstimate:
    return CallEstimate(compute_regex_cost(text.size.add(SizeEstimate(1, 1)).maximum, pattern.size.maximum))


def _estimate_find(text: Operand, pattern: Operand, *_: Operand) -> CallEstimate:
    return CallEstimate(_estimate_matches(text, pattern).cost, SizeEstimate(0, text.size.maximum))


def _estimate_traversal(receiver: Operand, *_: Operand) -> CallEstimate:
    if receiver.element_type is None:
        return CallEstimate(compute_scan_cost(receiver.size.maximum))
    element_cost = 1 + (
        compute_scan_cost(receiver.element_size.maximum) if receiver.element_type in ("string", "bytes") else 0
    )
    return CallEstimate(receiver.size.maximum * element_cost)


def _estimate_replace(text: Operand, old: Operand, new: Operand, *_: Operand) -> CallEstimate:
    if old.size.minimum == 0:
        max_size = (text.size.maximum + 1) * new.size.maximum + text.size.maximum
    elif new.size.maximum <= old.size.minimum:
        max_size = text.size.maximum
    else:
        max_size = math.ceil(text.size.maximum / old.size.minimum) * new.size.maximum
    if old.size.maximum == 0:
        min_size = (text.size.minimum + 1) * new.size.minimum + text.size.minimum
    elif old.size.maximum <= new.size.minimum:
        min_size = text.size.minimum
    else:
        min_size = math.ceil(text.size.minimum / old.size.maximum) * new.size.minimum
    return CallEstimate(
        compute_scan_cost(text.size.maximum, "replace"),
        SizeEstimate(min(min_size, MAX_UINT64), min(max_size, MAX_UINT64)),
    )


def _estimate_split(text: Operand, _separator: Operand, limit: Operand | None = None) -> CallEstimate:
    max_items = limit.constant % 2**64 if limit and type(limit.constant) is int else text.size.maximum
    return CallEstimate(compute_scan_cost(text.size.maximum, "split"), SizeEstimate(0, max_items))


def _estimate_join(items: Operand, separator: Operand | None = None) -> CallEstimate:
    size = SizeEstimate(0, 0) if items.element_type is None else items.size.multiply(items.element_size)
    if separator:
        separator_count = SizeEstimate(max(items.size.minimum - 1, 0), max(items.size.maximum - 1, 0))
        size = size.add(separator.size.multiply(separator_count))
    return CallEstimate(compute_scan_cost(size.maximum), size)


def _estimate_contains_ip(_network: Operand, address: Operand) -> CallEstimate:
    parse_cost = compute_scan_cost(address.size.maximum) if address.can_have_type("string") else 0
    return CallEstimate(compute_scan_cost(2 * _ADDRESS_BYTES) + parse_cost)


def _estimate_contains_cidr(network: Operand, other: Operand) -> CallEstimate:
    mask_cost = compute_scan_cost(_ADDRESS_BYTES) + 1
    return CallEstimate(_estimate_contains_ip(network, other).cost + mask_cost)


def _estimate_validate(_format: Operand, text: Operand) -> CallEstimate:
    return CallEstimate(min(compute_regex_cost(text.size.maximum, _FORMAT_PATTERN_LENGTH), MAX_UINT64))


def _estimate_set_function(function: str, left: Operand, right: Operand) -> CallEstimate:
    return CallEstimate(compute_set_cost(left.size.multiply(right.size).maximum, function))


_ESTIMATORS: dict[str, Callable[..., CallEstimate]] = {
    **dict.fromkeys(("_&&_", "_||_"), lambda *_: CallEstimate(0)),
    **dict.fromkeys(("_<_", "_<=_", "_>_", "_>=_"), _estimate_ordering),
    **dict.fromkeys(
        ("startsWith", "endsWith"), lambda _text, substring: CallEstimate(compute_scan_cost(substring.size.maximum))
    ),
    **dict.fromkeys(LIST_TRAVERSAL_FUNCTIONS, _estimate_traversal),
    **dict.fromkeys(STRING_TRANSFORM_FUNCTIONS, _estimate_transform),
    **{function: partial(_estimate_parse, function) for function in PARSE_FUNCTIONS},
    **dict.fromkeys(("find", "findAll"), _estimate_find),
    **{function: partial(_estimate_set_function, function) for function in SET_FUNCTIONS},
    "_==_": _estimate_equality,
    "_!=_": _estimate_comparison,
    "_+_": _estimate_add,
    "@in": _estimate_in,
    "string": _estimate_to_string,
    "bytes": _estimate_to_bytes,
    "strings.quote": _estimate_quote,
    "contains": lambda text, substring: CallEstimate(
        compute_scan_cost(text.size.maximum) * compute_scan_cost(substring.size.maximum)
    ),
    "matches": _estimate_matches,
    "replace": _estimate_replace,
    "split": _estimate_split,
    "join": _estimate_join,
    "containsIP": _estimate_contains_ip,
    "containsCIDR": _estimate_contains_cidr,
    "validate": _estimate_validate,
}
