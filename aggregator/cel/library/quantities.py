"""Kubernetes quantities, such as 500m and 1Gi (apimachinery pkg/api/resource/quantity.go, ParseQuantity)."""

import math
import re
from fractions import Fraction
from typing import NamedTuple

from aggregator.cel.ast import UnsupportedError
from aggregator.cel.library.values import EvaluationError, FunctionTable, OpaqueValue, build_parse_predicate
from aggregator.schema.go_numbers import INT64_RANGE

_QUANTITY_REGEX = re.compile(r"([-+]?)0*+([0-9]*)(?:\.([0-9]*))?([eEinumkKMGTP]*[-+]?[0-9]*)")
_FORMAT_ERROR = "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"
_DECIMAL_EXPONENTS = dict(zip(("n", "u", "m", "", "k", "M", "G", "T", "P", "E"), range(-9, 19, 3), strict=True))
_BINARY_EXPONENTS = dict(zip(("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"), range(10, 61, 10), strict=True))
_NANO_EXPONENT = -9
_MAX_DIGITS = 1000


class _QuantityAmount(NamedTuple):
    digits: int
    exponent: int
    is_big: int = 0
    """Whether upstream stores it as a big decimal, for which Quantity.AsInt64 always fails."""

    def to_opaque_value(self) -> OpaqueValue:
        return OpaqueValue("kubernetes.Quantity", " ".join(map(str, self)))


def to_fraction(quantity: OpaqueValue) -> Fraction:
    """Return the exact value of `quantity`."""
    amount = _to_amount(quantity)
    return amount.digits * Fraction(10) ** amount.exponent


def _to_amount(quantity: OpaqueValue | int) -> _QuantityAmount:
    return (
        _QuantityAmount(quantity, 0)
        if isinstance(quantity, int)
        else _QuantityAmount(*map(int, quantity.value.split()))
    )


def _parse_quantity(text: str) -> OpaqueValue:
    if not text or not (match := _QUANTITY_REGEX.fullmatch(text)):
        raise EvaluationError(_FORMAT_ERROR)
    sign, integer_digits, fraction, suffix = match[1], match[2] or "0", match[3] or "", match[4]
    if suffix not in _DECIMAL_EXPONENTS | _BINARY_EXPONENTS and not re.fullmatch("[eE][-+]?0*[0-9]{1,18}", suffix):
        raise EvaluationError("unable to parse quantity's suffix")
    if len(text) > _MAX_DIGITS or (suffix[-1:].isdigit() and abs(int(suffix[1:])) > _MAX_DIGITS):
        raise UnsupportedError(f"a quantity has more than {_MAX_DIGITS} digits")
    binary_exponent = _BINARY_EXPONENTS.get(suffix, 0)
    exponent = (int(suffix[1:]) if suffix[-1:].isdigit() else _DECIMAL_EXPONENTS.get(suffix, 0)) - len(fraction)
    digits = int(integer_digits + fraction) << binary_exponent
    is_small = (
        not fraction and len(integer_digits) + binary_exponent * 3 // 10 <= 14
        if binary_exponent
        else len(integer_digits + fraction) <= 18
    )
    if is_small and exponent >= _NANO_EXPONENT and digits in INT64_RANGE:
        return _QuantityAmount(-digits if sign == "-" else digits, exponent).to_opaque_value()
    if not re.search("[0-9]", text.removesuffix(suffix)):
        raise EvaluationError("unable to parse numeric part of quantity")
    digits, exponent = math.ceil(digits * Fraction(10) ** (exponent - _NANO_EXPONENT)), _NANO_EXPONENT
    if binary_exponent and digits > INT64_RANGE[-1] * 10**-_NANO_EXPONENT:
        digits, exponent = INT64_RANGE[-1], 0
    return _QuantityAmount(-digits if sign == "-" else digits, exponent, 1).to_opaque_value()


def _add_quantities(quantity: OpaqueValue, other: OpaqueValue | int, sign: int = 1) -> OpaqueValue:
    left, right = _to_amount(quantity), _to_amount(other)
    right = right._replace(digits=sign * right.digits)
    if not (left.is_big or right.is_big) and 0 in (left.digits, right.digits):
        return (right if right.digits else left).to_opaque_value()
    exponent = min(left.exponent, right.exponent)
    terms = [amount.digits * 10 ** (amount.exponent - exponent) for amount in (left, right)]
    is_big = left.is_big or right.is_big or any(number not in INT64_RANGE for number in (*terms, sum(terms)))
    return _QuantityAmount(sum(terms), exponent, int(is_big)).to_opaque_value()


def _to_integer(quantity: OpaqueValue) -> int:
    amount = _to_amount(quantity)
    if amount.is_big or amount.exponent < 0 or int(to_fraction(quantity)) not in INT64_RANGE:
        raise EvaluationError("cannot convert value to integer")
    return int(to_fraction(quantity))


def _to_float(quantity: OpaqueValue) -> float:
    amount = _to_amount(quantity)
    return float(str(amount.digits)) * float(f"1e{amount.exponent}")


def _get_sign(number: Fraction) -> int:
    return (number > 0) - (number < 0)


FUNCTIONS: FunctionTable = {
    "string.quantity": _parse_quantity,
    "string.isQuantity": build_parse_predicate(_parse_quantity),
    "kubernetes.Quantity.sign": lambda quantity: _get_sign(to_fraction(quantity)),
    "kubernetes.Quantity.isInteger": build_parse_predicate(_to_integer),
    "kubernetes.Quantity.asInteger": _to_integer,
    "kubernetes.Quantity.asApproximateFloat": _to_float,
    "kubernetes.Quantity.add": _add_quantities,
    "kubernetes.Quantity.sub": lambda left, right: _add_quantities(left, right, -1),
    "kubernetes.Quantity.isLessThan": lambda left, right: to_fraction(left) < to_fraction(right),
    "kubernetes.Quantity.isGreaterThan": lambda left, right: to_fraction(left) > to_fraction(right),
    "kubernetes.Quantity.compareTo": lambda left, right: _get_sign(to_fraction(left) - to_fraction(right)),
}
