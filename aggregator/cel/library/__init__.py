"""The CEL functions that the engine lacks, or implements differently from kube-apiserver.

A function whose CEL result is an optional returns a list of at most one item.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from aggregator.cel.cost.actual import SHORT_CIRCUIT_OPERATORS
from aggregator.cel.library import (
    conversions,
    formats,
    interpolation,
    lists,
    network,
    quantities,
    semver,
    strings,
    times,
    urls,
)
from aggregator.cel.library.values import EvaluationError, FunctionTable, get_type_kind
from aggregator.cel.signatures import get_signatures

_MODULES = (conversions, formats, interpolation, lists, network, quantities, strings, times, urls, semver)
_FUNCTIONS: FunctionTable = {name: function for module in _MODULES for name, function in module.FUNCTIONS.items()}


def call_function(function: str, *operands: Any) -> Any:
    """Call the CEL function named `function` on `operands`. Raises EvaluationError."""
    return _resolve_overload(function, tuple(map(get_type_kind, operands)))(*operands)


@lru_cache(maxsize=1024)
def _resolve_overload(function: str, kinds: tuple[str, ...]) -> Callable[..., Any]:
    # The type checker accepts dyn for any operand, so the runtime types are checked here.
    name = ".".join([*kinds[:1], function])
    for signature in get_signatures(is_stored_rule=True)[function]:
        expected_kinds = [parameter.kind.replace("uint", "int") for parameter in signature.parameter_types]
        is_match = all(expected in (kind, "variable") for expected, kind in zip(expected_kinds, kinds, strict=False))
        if is_match and len(expected_kinds) == len(kinds) and name in _FUNCTIONS:
            return _FUNCTIONS[name]
    raise build_overload_error(function, kinds)


def build_overload_error(function: str, kinds: Sequence[str]) -> EvaluationError:
    """Build kube-apiserver's error for a call of `function` with operand `kinds` that match no overload."""
    if function == "size" or (
        function.startswith("_") and function not in SHORT_CIRCUIT_OPERATORS and kinds[0] == "null_type"
    ):
        return EvaluationError(f"no such overload: {function}")
    if function == "duration" and kinds[0] == "int":
        return EvaluationError("type conversion error from 'int' to 'google.protobuf.Duration'")
    if function in ("matches", "contains", "startsWith", "endsWith") or not function[0].isalpha():
        return EvaluationError("no such overload")
    return EvaluationError(f"no such overload: {function}({', '.join(kinds)})")
