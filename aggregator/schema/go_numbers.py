"""Decode and format numbers as the API server does in Go."""

import math
from decimal import Decimal

INT64_RANGE = range(-(2**63), 2**63)
_MAX_MAGNITUDE = 10**308


def to_go_number(number: int) -> int | float:
    """Return `number` as the API server decodes it: as a float if it overflows int64.

    Mirrors the JSON decoder (apimachinery pkg/util/json/json.go, convertNumber).
    """
    return number if number in INT64_RANGE else float(max(-_MAX_MAGNITUDE, min(number, _MAX_MAGNITUDE)))


def format_go_float(number: float) -> str:
    """Format `number` as Go's %g does."""
    if not math.isfinite(number):
        return {"inf": "+Inf", "-inf": "-Inf", "nan": "NaN"}[str(number)]
    decimal = Decimal(repr(number)).normalize()
    exponent = decimal.adjusted()
    return f"{decimal:f}" if -4 <= exponent < 6 else f"{decimal.scaleb(-exponent):f}e{exponent:+03}"
