"""The static estimate of an expression's worst-case cost, identical to that of kube-apiserver 1.34.

kube-apiserver rejects a CRD based on this number, so the quirks of its estimator are reproduced (cel-go
checker/cost.go, coster.cost). Each is noted where it applies.
"""

from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from aggregator.cel.ast import Call, Comprehension, Expr, Ident, ListLiteral, Literal, MapLiteral, Select
from aggregator.cel.cost.calls import UNKNOWN_SIZE, Operand, SizeEstimate, estimate_call_cost
from aggregator.cel.cost.factors import MAX_UINT64
from aggregator.cel.cost.sizes import ELEMENT_SEGMENT, INDEX_SEGMENT, KEY_SEGMENT, SchemaSizeEstimator
from aggregator.cel.types import CelType

_LIST_CREATION_COST = 10
_MAP_CREATION_COST = 30
_RECEIVER_VARIABLE = "@target"
"""The engine's parser binds the receiver of optMap and optFlatMap to this name. Upstream repeats it at each use."""
_UNIT_SIZE = SizeEstimate(1, 1)
_SCALAR_KINDS = ("bool", "int", "uint", "double", "duration", "timestamp")


class _CachedEstimate(NamedTuple):
    cost: int
    sizes: dict[tuple[str, ...], int | None]
    """The size lookups, in order. A new estimate would make the same lookups up to the first changed result."""


class CostEstimator:
    """Estimates one expression against any number of schemas.

    Generated CRDs repeat a rule, and its cost depends on a schema only through the sizes that the estimate looks up.
    The last result is reused while those sizes are equal.
    """

    def __init__(self, tree: Expr) -> None:
        self.tree = tree
        self._cached_estimate: _CachedEstimate | None = None

    def estimate_cost(self, sizes: SchemaSizeEstimator) -> int:
        """Return the worst-case cost of one evaluation."""
        cached = self._cached_estimate
        if not cached or any(sizes.get_max_size(path) != size for path, size in cached.sizes.items()):
            visitor = _CostVisitor(sizes)
            cached = self._cached_estimate = _CachedEstimate(
                min(visitor.visit(self.tree).cost, MAX_UINT64), visitor.size_lookups
            )
        return cached.cost


@dataclass(frozen=True, slots=True)
class _VariablePath:
    """The path from a variable to a value, used to look up the value's size in the schema.

    Upstream stores it in a Go slice, whose capacity doubles as it grows (cel-go checker/cost.go, coster.costSelect).
    Paths that branch from a slice with spare capacity overwrite each other's last segment: in `self.a.all(x, x.b.all(y,
    y == x.c))`, the inner loop gets the size of `x.c`.
    """

    backing_array: list[str] = field(default_factory=list)
    length: int = 0

    def append_segment(self, segment: str) -> _VariablePath:
        backing_array = self.backing_array
        if self.length == len(backing_array):
            backing_array = backing_array + [""] * max(self.length, 1)
        backing_array[self.length] = segment
        return _VariablePath(backing_array, self.length + 1)


class _EntrySizes(NamedTuple):
    """The key and value sizes of a list or a map, if they follow from the expression itself."""

    is_list: bool
    key: SizeEstimate
    value: SizeEstimate


@dataclass(slots=True)
class _NodeEstimate:
    """The estimated cost and size of one AST node."""

    type: CelType
    cost: int = 0
    path: _VariablePath = field(default_factory=_VariablePath)
    size: SizeEstimate | None = None
    entries: _EntrySizes | None = None
    fallback_size: SizeEstimate | None = None
    """The size of the value that a variable is bound to. The schema and the type take precedence."""


class _CostVisitor:
    def __init__(self, sizes: SchemaSizeEstimator) -> None:
        self._sizes = sizes
        self._variables: dict[str, _NodeEstimate] = {}
        self.size_lookups: dict[tuple[str, ...], int | None] = {}

    def visit(self, node: Expr) -> _NodeEstimate:
        match node:
            case Literal(value=str(text) | bytes(text)):
                return _NodeEstimate(node.type, size=SizeEstimate(len(text), len(text)))
            case Literal():
                return _NodeEstimate(node.type, size=_UNIT_SIZE)
            case Ident():
                return self._visit_ident(node)
            case Select():
                return self._visit_select(node)
            case Call():
                return self._visit_call(node)
            case ListLiteral():
                items = [self._visit_with_size(item) for item in node.items]
                return self._estimate_aggregate(node.type, [], items)
            case MapLiteral():
                pairs = [(self._visit_with_size(key), self._visit_with_size(value)) for key, value in node.entries]
                return self._estimate_aggregate(node.type, [key for key, _ in pairs], [value for _, value in pairs])
            case Comprehension():
                return self._visit_comprehension(node)
        raise TypeError(f"no estimate for {type(node).__name__}")

    def _visit_ident(self, node: Ident) -> _NodeEstimate:
        variable = self._variables.get(node.name)
        if variable is None:
            return _NodeEstimate(node.type, 1, _VariablePath().append_segment(node.name))
        cost = variable.cost if node.name == _RECEIVER_VARIABLE else 1
        return _NodeEstimate(node.type, cost, variable.path, entries=variable.entries, fallback_size=variable.size)

    def _visit_select(self, node: Select) -> _NodeEstimate:
        operand = self.visit(node.operand)
        if node.test_only:
            return _NodeEstimate(node.type, operand.cost)
        lookup_cost = 1 if operand.type.kind in ("object", "map") else 0
        return _NodeEstimate(node.type, operand.cost + lookup_cost, operand.path.append_segment(node.field))

    def _estimate_aggregate(
        self, cel_type: CelType, keys: list[_NodeEstimate], values: list[_NodeEstimate]
    ) -> _NodeEstimate:
        is_list = cel_type.kind == "list"
        cost = (_LIST_CREATION_COST if is_list else _MAP_CREATION_COST) + sum(
            estimate.cost for estimate in keys + values
        )
        entries = _EntrySizes(
            is_list, _UNIT_SIZE if is_list else self._compute_size_union(keys), self._compute_size_union(values)
        )
        return _NodeEstimate(cel_type, cost, size=SizeEstimate(len(values), len(values)), entries=entries)

    def _visit_call(self, node: Call) -> _NodeEstimate:
        estimates = [self._visit_with_size(argument) for argument in node.args]
        if node.target:  # visited after the arguments, as upstream does, because paths can overwrite each other
            estimates.insert(0, self._visit_with_size(node.target))
        result = _NodeEstimate(node.type, sum(estimate.cost for estimate in estimates))
        if node.function == "_?_:_":
            condition, *branches = estimates
            result.cost = condition.cost + max(branch.cost for branch in branches)
            result.size, result.entries = self._compute_size_union(branches), _merge_entry_sizes(*branches)
            return result
        operands = [
            self._build_operand(estimate, operand_node)
            for estimate, operand_node in zip(estimates, node.operands, strict=True)
        ]
        cost, result.size = estimate_call_cost(node.function, operands, is_method=node.target is not None)
        result.cost += cost
        if node.function == "dyn":
            result.size, result.entries = self._compute_size(estimates[0]), estimates[0].entries
        elif node.function == "_+_":
            result.entries = _merge_entry_sizes(*estimates)
        elif node.function == "_[_]" and operands[0].can_have_type("list", "map"):
            result.path = estimates[0].path.append_segment(ELEMENT_SEGMENT)
            result.size = estimates[0].entries.value if estimates[0].entries else None
        result.size = self._compute_size(result)
        return result

    def _build_operand(self, estimate: _NodeEstimate, node: Expr) -> Operand:
        operand = Operand(
            estimate.type.kind, estimate.size or UNKNOWN_SIZE, node.value if isinstance(node, Literal) else None
        )
        if estimate.type.kind != "list" or not estimate.path.length:
            return operand._replace(element_type=estimate.type.parameters[0].kind if estimate.type.parameters else None)
        max_size = self._get_max_size(*estimate.path.backing_array[1 : estimate.path.length], ELEMENT_SEGMENT)
        element_size = UNKNOWN_SIZE if max_size is None else SizeEstimate(0, max_size)
        return operand._replace(element_type=estimate.type.parameters[0].kind, element_size=element_size)

    def _visit_comprehension(self, node: Comprehension) -> _NodeEstimate:
        iter_range = self.visit(node.iter_range)
        initial_value = self._visit_with_size(node.accumulator_init)
        outer_variables = self._variables
        accumulator_scope = self._variables = outer_variables | {node.accumulator: initial_value}
        if node.macro == "bind":
            result = self._visit_with_size(node.result)
            self._variables = outer_variables
            cost = (
                result.cost
                if node.accumulator == _RECEIVER_VARIABLE
                else iter_range.cost + initial_value.cost + result.cost
            )
            return _NodeEstimate(node.type, cost, size=result.size, entries=result.entries)
        self._variables = accumulator_scope | _bind_loop_variables(node.variables, iter_range)
        condition = self.visit(node.loop_condition)
        loop_step = self.visit(node.loop_step)
        self._variables = accumulator_scope
        result = self.visit(node.result)
        self._variables = outer_variables
        iteration_count = self._compute_size(iter_range) or UNKNOWN_SIZE
        cost = (
            iter_range.cost
            + initial_value.cost
            + iteration_count.maximum * (condition.cost + loop_step.cost)
            + result.cost
        )
        if isinstance(node.accumulator_init, Literal):
            return _NodeEstimate(node.type, cost, size=initial_value.size)
        return _NodeEstimate(node.type, cost, size=iteration_count, entries=loop_step.entries)

    def _visit_with_size(self, node: Expr) -> _NodeEstimate:
        """Visit `node`, and compute its size before a later path can overwrite its path."""
        estimate = self.visit(node)
        estimate.size = self._compute_size(estimate)
        return estimate

    def _compute_size(self, estimate: _NodeEstimate) -> SizeEstimate | None:
        if estimate.size:
            return estimate.size
        # Upstream assumes that the first segment is `self`, even if the path starts at a computed value
        # (apiextensions-apiserver pkg/apiserver/schema/cel/compilation.go, sizeEstimator.EstimateSize).
        path = estimate.path
        if path.length and (max_size := self._get_max_size(*path.backing_array[1 : path.length])) is not None:
            return SizeEstimate(0, max_size)
        cel_type = estimate.type
        while cel_type.kind == "optional_type":
            cel_type = cel_type.parameters[0]
        return _UNIT_SIZE if cel_type.kind in _SCALAR_KINDS else estimate.fallback_size

    def _get_max_size(self, *segments: str) -> int | None:
        if segments not in self.size_lookups:
            self.size_lookups[segments] = self._sizes.get_max_size(segments)
        return self.size_lookups[segments]

    def _compute_size_union(self, estimates: list[_NodeEstimate]) -> SizeEstimate:
        return reduce(
            SizeEstimate.union,
            [self._compute_size(estimate) or UNKNOWN_SIZE for estimate in estimates] or [SizeEstimate(0, 0)],
        )


def _bind_loop_variables(names: tuple[str, ...], iter_range: _NodeEstimate) -> dict[str, _NodeEstimate]:
    entries = iter_range.entries
    is_list = entries.is_list if entries else iter_range.type.kind == "list"
    key = (INDEX_SEGMENT if is_list else KEY_SEGMENT, entries.key if entries else None)
    value = (ELEMENT_SEGMENT, entries.value if entries else None)
    bindings = [key, value] if len(names) == 2 else [value if is_list else key]
    return {
        name: _NodeEstimate(iter_range.type, path=iter_range.path.append_segment(segment), size=size)
        for name, (segment, size) in zip(names, bindings, strict=True)
    }


def _merge_entry_sizes(first: _NodeEstimate, second: _NodeEstimate) -> _EntrySizes | None:
    if not (first.entries and second.entries):
        return None
    is_list, key, value = first.entries
    return _EntrySizes(is_list, key.union(second.entries.key), value.union(second.entries.value))
