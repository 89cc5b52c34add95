"""Validation of an expression's literals, which kube-apiserver runs after the type check.

Mirrors cel-go cel/validator.go, formatValidator.Validate and homogeneousAggregateLiteralValidator.Validate, and
ext/formatting.go, parseFormatString.
"""

from collections.abc import Iterator

from aggregator.cel import library
from aggregator.cel.ast import Call, CompileError, Expr, ListLiteral, Literal, MapLiteral, list_child_nodes
from aggregator.cel.library.interpolation import check_format_clauses
from aggregator.cel.library.strings import find_regex_error
from aggregator.cel.library.values import EvaluationError
from aggregator.cel.types import STRING

_CONVERSION_FUNCTIONS = ("int", "uint", "double", "bool", "string", "duration", "timestamp")


def check_literals(node: Expr, *, allow_mixed_types: bool = False) -> Iterator[tuple[int, str]]:
    """Yield (offset, message) for each list or map literal of mixed types and each invalid constant argument."""
    if isinstance(node, Call):
        allow_mixed_types = allow_mixed_types or node.function == "format"
        yield from _check_constant_arguments(node)
    elif isinstance(node, ListLiteral) and not allow_mixed_types:
        yield from _check_homogeneous_types(node.items, node.optional_indexes)
    elif isinstance(node, MapLiteral) and not allow_mixed_types:
        yield from _check_homogeneous_types([key for key, _ in node.entries], [])
        yield from _check_homogeneous_types([value for _, value in node.entries], node.optional_indexes)
    for child in list_child_nodes(node):
        yield from check_literals(child, allow_mixed_types=allow_mixed_types)


def _check_homogeneous_types(items: list[Expr], optional_indexes: list[int]) -> Iterator[tuple[int, str]]:
    types = [
        item.type.parameters[0] if index in optional_indexes and item.type.parameters else item.type
        for index, item in enumerate(items)
    ]
    for item, item_type in zip(items, types, strict=True):
        if item_type != types[0]:
            yield item.offset, f"expected type '{types[0]}' but found '{item_type}'"
            return


def _check_constant_arguments(call: Call) -> Iterator[tuple[int, str]]:
    first_argument = call.args[0] if call.args else None
    if call.function == "format" and isinstance(call.target, Literal) and isinstance(first_argument, ListLiteral):
        try:
            clause_count = check_format_clauses(call.target.value, [item.type.kind for item in first_argument.items])
            if clause_count < len(first_argument.items):
                counts = f"(expected {clause_count}, got {len(first_argument.items)})"
                yield call.offset, f"too many arguments supplied to string.format {counts}"
        except EvaluationError as error:
            yield call.offset, str(error)
    if call.function in _CONVERSION_FUNCTIONS and isinstance(first_argument, Literal):
        try:
            library.call_function(call.function, first_argument.value)
        except EvaluationError as error:
            if call.function not in ("duration", "timestamp"):
                raise CompileError(f"program instantiation failed: {error}") from None
            yield first_argument.offset, f"invalid {call.function} argument"
    if call.function in ("matches", "find", "findAll"):
        pattern = call.operands[1]
        if isinstance(pattern, Literal) and pattern.type == STRING and (regex_error := find_regex_error(pattern.value)):
            if call.function != "matches" or pattern is not first_argument:
                raise CompileError(f"program instantiation failed: {regex_error}")
            yield pattern.offset, "invalid matches argument"
