"""Lowering to a slower, metered program, for inputs that may reach a cost limit.

The program tracks its cost as kube-apiserver does (cel-go interpreter/runtimecost.go, costTrackerFactory.Observe). It
also has no iteration limit, and fails when it reads a value that is invalid for its type.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from aggregator.cel.ast import Call, Comprehension, Expr, Ident, ListLiteral, Literal, MapLiteral, Select, walk_ast
from aggregator.cel.cost.actual import (
    COMPARISON_OPERATORS,
    MAX_BUILT_LIST_LENGTH,
    SHORT_CIRCUIT_OPERATORS,
    compute_cost_from_sizes,
)
from aggregator.cel.engine.binding import HOST_FUNCTION_NAME, MAX_ITERATIONS
from aggregator.cel.engine.encoder import encode_ast
from aggregator.cel.engine.lowering import Lowering, OldSelfMode
from aggregator.cel.engine.runtime import Evaluation, get_engine
from aggregator.cel.engine.values import INVALID_VALUE_PREFIX
from aggregator.cel.library.values import EvaluationError
from aggregator.cel.macros import build_binding, build_comprehension
from aggregator.cel.types import DYN, CelType, build_optional_type

_BATCH_SIZE = MAX_ITERATIONS // 10
_SIZED_KINDS = ("string", "list", "map", "object")
_SIZE_DEPENDENT_FUNCTIONS = (*COMPARISON_OPERATORS, "_+_", "@in", "contains", "startsWith", "endsWith", "matches")
_LOOP_COSTS = {
    "all": (1, 3, 0),
    "exists": (1, 4, 0),
    "exists_one": (2, 0, 2),
    "filter": (1, 0, 13),
    "transformMap": (1, 0, 3),
    "transformMapEntry": (1, 0, 2),
}
"""The costs per loop, per iteration, and per item that is counted or added to the result."""
_LIST_LOOP_COSTS = (1, 0, 12)


class MeteredLowering(Lowering):
    """Adds cost tracking to each branch of an expression, and runs each loop from Python in batches."""

    def __init__(self, old_self_mode: OldSelfMode, *, has_invalid_values: bool) -> None:
        super().__init__(old_self_mode)
        self._has_invalid_values = has_invalid_values
        self._branch_cost = 0
        """The fixed cost so far of the branch that is being lowered."""
        self._conditional_branches: set[Expr] = set()
        """The branches of each `?:`. kube-apiserver adds no cost for reading the variable that starts one."""

    def lower_branch(self, node: Expr, scope: dict[str, CelType]) -> Expr:
        """Lower `node` so that its fixed cost is added before it is evaluated."""
        outer_cost, self._branch_cost = self._branch_cost, 0
        lowered = self.lower_node(node, scope)
        cost, self._branch_cost = self._branch_cost, outer_cost
        return self._prepend_cost(cost, lowered)

    def lower_node(self, node: Expr, scope: dict[str, CelType]) -> Expr:
        """Lower `node`, and add its fixed cost to that of its branch."""
        if isinstance(node, Call) and node.function == "_?_:_":
            self._conditional_branches.update(node.args[1:])
        if isinstance(node, Ident) or (isinstance(node, Select) and not node.test_only):
            self._branch_cost += 0 if node in self._conditional_branches else 1
        elif isinstance(node, Call) and node.function == "_?._":
            self._branch_cost += 1
        elif isinstance(node, ListLiteral | MapLiteral) and not _is_constant(node):
            self._branch_cost += 10 if isinstance(node, ListLiteral) else 30
        if self._has_invalid_values and isinstance(node, Select) and node.test_only:
            selected = Call("_?._", [node.operand, Literal(node.field)], type=build_optional_type(DYN))
            self._branch_cost -= 1  # has() costs 0, but its replacement costs 1
            return Call("hasValue", [], self.lower_node(selected, scope))
        lowered = super().lower_node(node, scope)
        if self._has_invalid_values and isinstance(node, Call) and node.function in ("_?._", "_[?_]"):
            return self.map_optional(lowered, _check_valid_value)
        is_read = isinstance(node, Ident | Select) or (
            isinstance(node, Call) and node.function in ("_[_]", "value", "orValue")
        )
        return self._build_validity_check(lowered) if self._has_invalid_values and is_read else lowered

    def has_custom_equality(self, cel_type: CelType) -> bool:
        """Also return True for a list or an object that may contain an invalid value, which fails in `from_engine`."""
        return super().has_custom_equality(cel_type) or (self._has_invalid_values and cel_type.schema is not None)

    def build_engine_call(self, node: Call, operands: list[Expr]) -> Expr:
        """Build a call that adds its cost, computed from the operand sizes if it depends on them."""
        if node.function in (*SHORT_CIRCUIT_OPERATORS, "or", "orValue") or (
            node.function == "@in" and _is_constant(node.args[1])
        ):
            return super().build_engine_call(node, operands)
        kinds = [operand.type.kind for operand in node.operands]
        is_sized = kinds[1:] == ["list"] if node.function == "@in" else set(kinds) <= set(_SIZED_KINDS)
        if node.function not in _SIZE_DEPENDENT_FUNCTIONS or not is_sized or node.overload_ids == ("add_list",):
            self._branch_cost += 1
            return super().build_engine_call(node, operands)
        names = [f"@operand{index}_{id(node)}" for index in range(len(operands))]
        sizes = [
            _build_size_call(name) if kind in _SIZED_KINDS else Literal(1)
            for name, kind in zip(names, kinds, strict=True)
        ]
        cost_call = self.build_host_call(partial(_add_call_cost, node.function), *sizes)
        if node.function in COMPARISON_OPERATORS and kinds == ["string", "string"]:
            # Short strings cost 1, which their branch can add without a call into Python.
            self._branch_cost += 1
            remaining_cost_call = self.build_host_call(partial(_add_call_cost, node.function, prepaid_cost=1), *sizes)
            is_short = Call("_||_", [Call("_<=_", [size, Literal(10)]) for size in sizes])
            is_non_empty = Call("_&&_", [Call("_>_", [size, Literal(0)]) for size in sizes])
            cost_call = Call("_?_:_", [Call("_&&_", [is_short, is_non_empty]), Literal(True), remaining_cost_call])
        result = _build_sequence(cost_call, super().build_engine_call(node, [Ident(name) for name in names]))
        for name, operand in zip(names, operands, strict=True):
            result = build_binding(name, operand, result, 0)
        return result

    def build_loop(
        self, node: Comprehension, macro: str, items: Expr, arguments: list[Expr], scope: dict[str, CelType]
    ) -> Expr:
        """Build a metered comprehension, as a separate program if its values can pass through Python."""
        base_cost, iteration_cost, match_cost = _LOOP_COSTS.get(node.macro, _LIST_LOOP_COSTS)
        self._branch_cost += base_cost
        if macro in ("filter", "exists_one"):
            arguments = [Call("_?_:_", [arguments[0], self._prepend_cost(match_cost, Literal(True)), Literal(False)])]
        else:
            arguments = [*arguments[:-1], self._prepend_cost(match_cost, arguments[-1])]
        arguments[0] = self._prepend_cost(iteration_cost, arguments[0])
        referenced_names = {
            child.name for argument in arguments for child in walk_ast(argument) if isinstance(child, Ident)
        }
        captured = sorted(referenced_names & scope.keys() - set(node.variables))
        if not all(
            map(_can_pass_through_python, (node.iter_range.type, node.type, *(scope[name] for name in captured)))
        ):
            return super().build_loop(node, macro, items, arguments, scope)
        batch_tree = self._build_batch_program(node.variables, macro, arguments, captured)
        run_batch = partial(_run_batch, get_engine().load_program(encode_ast(batch_tree)))
        if not any(
            isinstance(descendant, Comprehension) for argument in node.arguments for descendant in walk_ast(argument)
        ):
            cost, unmetered_argument = self._split_fixed_cost(arguments[0])
            batch_tree = self._build_batch_program(
                node.variables, macro, [unmetered_argument, *arguments[1:]], captured
            )
            run_batch = partial(
                _run_batch_with_bulk_cost, get_engine().load_program(encode_ast(batch_tree)), cost, macro, run_batch
            )
        run_loop = partial(_run_loop, run_batch, macro, len(node.variables))
        return self.build_host_call(run_loop, items, *map(Ident, captured))

    def _build_validity_check(self, read: Expr) -> Expr:
        """Wrap `read` so that it fails on the placeholder for an invalid value. Only strings pass through Python."""
        variable = Ident("@read")
        is_string = Call("_==_", [Call("type", [variable]), Call("type", [Literal("")])])
        return build_binding(
            variable.name,
            read,
            Call("_?_:_", [is_string, self.build_host_call(_check_valid_value, variable), variable]),
            0,
        )

    def _build_batch_program(
        self, variables: tuple[str, ...], macro: str, arguments: list[Expr], captured: list[str]
    ) -> Expr:
        """Build the AST for one batch of a loop's items. With two `variables`, each item is a pair."""
        if len(variables) == 2:
            for index, name in enumerate(variables):
                arguments = [
                    build_binding(name, _build_index_call("@pair", index), argument, 0) for argument in arguments
                ]
            variables = ("@pair",)
        if macro == "exists_one":
            macro, arguments = "map", [arguments[0], Literal(True)]
        batch_tree: Expr = build_comprehension(macro, variables, _build_index_call("@arguments", 0), arguments, 0)
        for index, name in enumerate(captured, 1):
            batch_tree = build_binding(name, _build_index_call("@arguments", index), batch_tree, 0)
        return build_binding(
            "@arguments", self.build_host_call(lambda evaluation: evaluation.loop_arguments), batch_tree, 0
        )

    def _prepend_cost(self, cost: int, node: Expr) -> Expr:
        existing_cost, node = self._split_fixed_cost(node)
        return (
            _build_sequence(self.build_host_call(Evaluation.add_cost, Literal(cost + existing_cost)), node)
            if cost + existing_cost
            else node
        )

    def _split_fixed_cost(self, node: Expr) -> tuple[int, Expr]:
        """Split `node` into the fixed cost that it adds first, and the remaining expression."""
        match node:
            case Call("_?_:_", [Call(function, [ListLiteral([Literal(index), Literal(cost)])]), remainder, _]) if (
                function == HOST_FUNCTION_NAME and self._callbacks[index] is Evaluation.add_cost
            ):
                return cost, remainder
        return 0, node


def _run_batch(program: Any, evaluation: Evaluation) -> Any:
    return get_engine().run_program(program, evaluation.activation)


def _run_batch_with_bulk_cost(
    program: Any, cost: int, macro: str, run_metered_batch: Callable[[Evaluation], Any], evaluation: Evaluation
) -> Any:
    """Run a batch of an innermost loop and add the cost of all items at once. If it exits early, rerun it metered."""
    initial_cost = evaluation.cost
    item_count = len(evaluation.loop_arguments[0])
    with suppress(EvaluationError):
        result = _run_batch(program, evaluation)
        if result is not (macro == "exists"):
            evaluation.add_cost(cost * item_count)
            return result
    if not evaluation.fatal_error:
        evaluation.cost = initial_cost
    return run_metered_batch(evaluation)


def _run_loop(
    run_batch: Callable[[Evaluation], Any],
    macro: str,
    variable_count: int,
    evaluation: Evaluation,
    items: Any,
    *captured: Any,
) -> Any:
    if type(items) not in (list, dict):
        raise EvaluationError("no such overload")
    if variable_count == 2:
        items = map(list, items.items() if type(items) is dict else enumerate(items))
    items = list(items)
    results: list[Any] = []
    first_error = None
    batch_size = _BATCH_SIZE if macro in ("all", "exists") else MAX_BUILT_LIST_LENGTH
    for start in range(0, len(items), batch_size):
        evaluation.loop_arguments = [items[start : start + batch_size], *captured]
        try:
            result = run_batch(evaluation)
        except EvaluationError as error:
            if evaluation.fatal_error or macro not in ("all", "exists"):
                raise
            first_error = first_error or error  # a later item may still determine the result
            continue
        if macro not in ("all", "exists"):
            results += result
        elif result is (macro == "exists"):
            return result
    if first_error:
        raise first_error
    return {"all": True, "exists": False, "exists_one": len(results) == 1}.get(macro, results)


def _add_call_cost(function: str, evaluation: Evaluation, *sizes: int, prepaid_cost: int = 0) -> bool:
    return evaluation.add_cost(compute_cost_from_sizes(function, list(sizes)) - prepaid_cost)


def _check_valid_value(_: Evaluation, value: Any) -> Any:
    if type(value) is str and value.startswith(INVALID_VALUE_PREFIX):
        raise EvaluationError(value.removeprefix(INVALID_VALUE_PREFIX))
    return value


def _build_sequence(cost_call: Expr, node: Expr) -> Expr:
    return Call("_?_:_", [cost_call, node, Literal(None)])


def _build_size_call(name: str) -> Expr:
    return Call("_?_:_", [Call("_==_", [Ident(name), Literal(None)]), Literal(1), Call("size", [Ident(name)])])


def _build_index_call(name: str, index: int) -> Expr:
    return Call("_[_]", [Ident(name), Literal(index)])


def _is_constant(node: Expr) -> bool:
    return all(isinstance(descendant, Literal | ListLiteral | MapLiteral) for descendant in walk_ast(node))


def _can_pass_through_python(cel_type: CelType) -> bool:
    return cel_type.kind not in ("uint", "optional_type", "type") and all(
        map(_can_pass_through_python, cel_type.parameters)
    )
