"""The runtime cost of a call, and a fast upper bound on the runtime cost of an expression.

Call costs mirror cel-go interpreter/runtimecost.go, CostTracker.costCall, and apiserver pkg/cel/library/cost.go,
CostEstimator.CallCost.
"""

from typing import Any, NamedTuple

from aggregator.cel.ast import (
    Call,
    Comprehension,
    Expr,
    Ident,
    ListLiteral,
    Literal,
    MapLiteral,
    Select,
    UnsupportedError,
    list_child_nodes,
)
from aggregator.cel.cost.factors import (
    LIST_TRAVERSAL_FUNCTIONS,
    PARSE_FUNCTIONS,
    SET_FUNCTIONS,
    STRING_TRANSFORM_FUNCTIONS,
    compute_regex_cost,
    compute_scan_cost,
    compute_set_cost,
)

MAX_EXPRESSION_COST = 1_000_000
MAX_OBJECT_COST = 10_000_000
MAX_BUILT_LIST_LENGTH = 128
"""The engine copies the accumulator list on each append, so one program run should build only a short list."""
ORDERING_OPERATORS = ("_<_", "_<=_", "_>_", "_>=_")
COMPARISON_OPERATORS = ("_==_", "_!=_", *ORDERING_OPERATORS)
SHORT_CIRCUIT_OPERATORS = ("_&&_", "_||_", "_?_:_")

_STRING_SCAN_FUNCTIONS = frozenset(
    (
        *PARSE_FUNCTIONS,
        *STRING_TRANSFORM_FUNCTIONS,
        "replace",
        "split",
        "startsWith",
        "endsWith",
        "strings.quote",
        "bytes",
    )
)
_FORMAT_PATTERN_SIZE = 60
_MAX_COPIES = 1000


def compute_cost_from_sizes(function: str, sizes: list[int]) -> int:
    """Return the cost of calling `function` on operands of `sizes`. An operand without a size counts as 1."""
    if function in COMPARISON_OPERATORS:
        return compute_scan_cost(min(sizes))
    if function in _STRING_SCAN_FUNCTIONS:
        return compute_scan_cost(sizes[0], function)
    if function in SET_FUNCTIONS:
        return compute_set_cost(sizes[0] * sizes[1], function)
    match function:
        case "_+_":
            return compute_scan_cost(sum(sizes))
        case "@in":
            return sizes[1]
        case "contains":
            return compute_scan_cost(sizes[0]) * compute_scan_cost(sizes[1])
        case "matches" | "find" | "findAll":
            return compute_regex_cost(sizes[0] + 1, sizes[1])
        case "validate":
            return compute_regex_cost(sizes[1] + 1, _FORMAT_PATTERN_SIZE)
        case "distinct" | "sort" | "@sortByAssociatedKeys":
            return 11 + 2 * sizes[0] ** 2
        case "slice" | "flatten" | "reverse":
            return 11 + sizes[0]
    return 1


def compute_call_cost(function: str, operands: list[Any]) -> int:
    """Return the cost of calling `function` on `operands`."""
    first_operand = operands[0] if operands else None
    if function in LIST_TRAVERSAL_FUNCTIONS:
        return _compute_traversal_cost(first_operand)
    if function == "lists.range" and type(first_operand) is int:
        return 11 + max(first_operand, 0)
    sizes = [len(operand) if type(operand) in (str, bytes, list, dict) else 1 for operand in operands]
    if function == "join" and type(first_operand) is list:
        return compute_scan_cost(
            2 * (sum(len(str(item)) for item in first_operand) + sum(sizes[1:]) * max(len(first_operand) - 1, 0))
        )
    return 1 if function == "_+_" and type(first_operand) is list else compute_cost_from_sizes(function, sizes)


def _compute_traversal_cost(value: Any) -> int:
    if type(value) in (str, bytes):
        return len(value) // 10
    if type(value) is dict:
        return sum(map(_compute_traversal_cost, [*value, *value.values()]))
    return sum(map(_compute_traversal_cost, value)) if type(value) is list else 1


class SizeBounds(NamedTuple):
    """Upper bounds on a value and on everything in it."""

    max_items: int = 1
    """The size of the largest list or map."""
    max_length: int = 1
    """The length of the longest string."""
    max_copies: int = 1
    """The maximum number of copies of the same data."""


def measure_size_bounds(value: Any) -> SizeBounds:
    """Return the size bounds of `value`, rounded up to powers of two."""
    queue, max_items, max_length = [value], 1, 1
    for member in queue:
        if type(member) is str:
            if len(member) > max_length:
                max_length = len(member)
        elif type(member) is list or type(member) is dict:
            if len(member) > max_items:
                max_items = len(member)
            queue += member
            if type(member) is dict:
                queue += member.values()
    return SizeBounds(1 << (max_items - 1).bit_length(), 1 << (max_length - 1).bit_length())


def compute_cost_bound(node: Expr, scope: dict[str, SizeBounds]) -> tuple[int, SizeBounds]:
    """Return upper bounds on the cost and the result size of `node`. `scope` has the size bounds of its variables."""
    if isinstance(node, Literal):
        return 0, SizeBounds(max_length=len(node.value)) if type(node.value) in (str, bytes) else SizeBounds()
    if isinstance(node, Ident):
        return 1, scope.get(node.name, SizeBounds())
    if isinstance(node, Comprehension):
        return _compute_loop_bound(node, scope)
    child_results = [compute_cost_bound(child, scope) for child in list_child_nodes(node)]
    cost, operand_bounds = sum(cost for cost, _ in child_results), [bounds for _, bounds in child_results]
    max_bounds = SizeBounds(*map(max, zip(SizeBounds(), *operand_bounds, strict=True)))
    if max_bounds.max_copies > _MAX_COPIES:
        # kube-apiserver shares values that the engine copies, so the cost limit does not bound memory use.
        raise UnsupportedError(f"the expression builds a value with more than {_MAX_COPIES} copies of its input")
    if isinstance(node, ListLiteral | MapLiteral):
        copy_count = sum(
            bounds.max_copies
            for bounds, child in zip(operand_bounds, list_child_nodes(node), strict=True)
            if type(child) is not Literal
        )
        return cost + 30, SizeBounds(
            max(max_bounds.max_items, len(operand_bounds)), max_bounds.max_length, max(copy_count, 1)
        )
    if isinstance(node, Call):
        call_cost, max_bounds = _compute_call_bound(node, operand_bounds, max_bounds)
        cost += call_cost
    is_scalar = node.type.kind in ("bool", "int", "uint", "double")
    return cost + isinstance(node, Select), SizeBounds() if is_scalar else max_bounds


def _compute_call_bound(call: Call, operand_bounds: list[SizeBounds], max_bounds: SizeBounds) -> tuple[int, SizeBounds]:
    max_items, max_length, max_copies = max_bounds
    sizes = [
        {"list": bounds.max_items, "map": bounds.max_items, "object": bounds.max_items}.get(
            operand.type.kind, max(bounds[:2])
        )
        for operand, bounds in zip(call.operands, operand_bounds, strict=True)
    ]
    cost = 1 + compute_cost_from_sizes(call.function, sizes)
    match call.function:
        case "_+_":
            return cost, SizeBounds(*map(sum, zip(*operand_bounds, strict=True)))
        case "split" | "findAll" | "getQuery":
            return cost, SizeBounds(max(max_items, max_length + 1), max_length, max_copies)
        case "replace":
            return cost, SizeBounds(
                max_items, (operand_bounds[0].max_length + 1) * (operand_bounds[2].max_length + 1), max_copies
            )
        case "join" | "format":
            return cost + max_items * max_length, SizeBounds(max_items, 8 * max_items * (max_length + 100), max_copies)
        case "flatten" | "lists.range":
            return MAX_EXPRESSION_COST + 1, max_bounds
        case "string" | "validate":
            return cost, SizeBounds(max_items + 4, max_length + 400, max_copies)
    if call.function in LIST_TRAVERSAL_FUNCTIONS:
        cost += max_items * compute_scan_cost(max_length)
    return cost, max_bounds


def _compute_loop_bound(loop: Comprehension, scope: dict[str, SizeBounds]) -> tuple[int, SizeBounds]:
    if loop.macro == "bind":
        cost, value_bounds = compute_cost_bound(loop.accumulator_init, scope)
        result_cost, result_bounds = compute_cost_bound(loop.result, scope | {loop.accumulator: value_bounds})
        return cost + result_cost, result_bounds
    cost, range_bounds = compute_cost_bound(loop.iter_range, scope)
    argument_results = [
        compute_cost_bound(argument, scope | dict.fromkeys(loop.variables, range_bounds)) for argument in loop.arguments
    ]
    cost += 31 + range_bounds.max_items * (15 + sum(cost for cost, _ in argument_results))
    if loop.type.kind == "bool":
        return cost, SizeBounds()
    if range_bounds.max_items > MAX_BUILT_LIST_LENGTH:
        cost += MAX_EXPRESSION_COST  # selects the metered program, which runs the loop in batches
    result_bounds = SizeBounds(*map(max, range_bounds, argument_results[-1][1], strict=False))
    return cost, result_bounds._replace(
        max_items=result_bounds.max_items**2
    ) if loop.macro == "transformMapEntry" else result_bounds
