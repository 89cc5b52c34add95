"""Evaluates a CEL expression symbolically in one proof case.

Logical operators, `has`, comparisons with constants and simple comprehensions are modeled. Any other expression is an
uninterpreted term: it can have any result, but has the same result at every occurrence.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from aggregator.cel import macros
from aggregator.cel.ast import (
    Call,
    Comprehension,
    Expr,
    Ident,
    ListLiteral,
    Literal,
    Select,
    list_child_nodes,
    walk_ast,
)
from aggregator.cel.references import references_old_self, try_parse
from aggregator.cel.types import INT, unescape_field_name
from aggregator.core.data import FieldPath, JsonObject
from aggregator.diffing.schemas.prover.canonical import VariableScope, canonicalize_expression, iter_chained_operands
from aggregator.diffing.schemas.prover.cases import SELF_PATH, IntegerRange, IntegerVariable, NotModeledError, ProofCase
from aggregator.schema.go_numbers import INT64_RANGE

type TruthValue = bool | None
"""None represents a CEL error, such as selecting a missing field."""

_BOOLEAN_OPERATORS = ("_&&_", "_||_", "!_", "_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "@in")
_SHORT_CIRCUIT_FUNCTIONS = ("_&&_", "_||_", "_?_:_", "or", "orValue")
_MAX_COUNTED_CONDITIONS = 9
"""The maximum number of conditions that are counted exactly. Each doubles the case count."""


class RuleClause(NamedTuple):
    """One operand of the top-level && chain of a rule."""

    expression: Expr
    scope: VariableScope
    is_transition_rule: bool
    """Whether the rule is evaluated only on updates."""


def split_rule_clauses(rule: JsonObject) -> list[RuleClause]:
    """Split `rule` at its top-level && operators. A rule that cannot be parsed has no clauses."""
    if (tree := try_parse(rule["rule"])) is None:
        return []
    scope: VariableScope = {"self": SELF_PATH}
    if is_transition_rule := references_old_self(tree) and not rule.get("optionalOldSelf"):
        scope["oldSelf"] = ("oldSelf",)
    return [RuleClause(operand, scope, is_transition_rule) for operand in iter_chained_operands(tree, "_&&_")]


class _MissingValueError(Exception):
    """Raised where CEL evaluation would fail on a missing field or item."""


class SymbolicEvaluator:
    """Evaluates expressions in `case`. `assumed_clauses` are true, and may constrain the items of a list."""

    def __init__(self, case: ProofCase, assumed_clauses: list[RuleClause]) -> None:
        self._case = case
        self._assumed_clauses = assumed_clauses

    def evaluate_condition(self, expr: Expr, scope: VariableScope) -> TruthValue:
        """Return the truth value of `expr`."""
        match expr:
            case Literal(value=bool(value)):
                return value
            case Call(function="!_", args=[operand]):
                return _negate_truth_value(self.evaluate_condition(operand, scope))
            case Call(function="_!=_"):
                return _negate_truth_value(self.evaluate_condition(Call("_==_", expr.args), scope))
            case Call(function="_==_", args=[left, right]) if _is_condition(left) or _is_condition(right):
                results = self.evaluate_condition(left, scope), self.evaluate_condition(right, scope)
                return None if None in results else results[0] == results[1]
            case Call(function="_&&_" | "_||_" as operator):
                return self._evaluate_logical_chain(
                    list(iter_chained_operands(expr, operator)), scope, short_circuit_value=operator == "_||_"
                )
            case Call(function="_?_:_", args=[condition, if_true, if_false]):
                condition_result = self.evaluate_condition(condition, scope)
                return (
                    None
                    if condition_result is None
                    else self.evaluate_condition(if_true if condition_result else if_false, scope)
                )
        try:
            with suppress(NotModeledError):
                return self._evaluate_modeled_condition(expr, scope)
            self._require_operands(expr, scope)
        except _MissingValueError:
            return None
        return self._case.get_assumption(canonicalize_expression(expr, scope), (False, True, None))

    def _evaluate_logical_chain(
        self, operands: list[Expr], scope: VariableScope, *, short_circuit_value: bool
    ) -> TruthValue:
        """Evaluate && or ||. An operand equal to `short_circuit_value` takes precedence over errors in the others."""
        has_error = False
        for operand in operands:
            if (result := self.evaluate_condition(operand, scope)) is short_circuit_value:
                return short_circuit_value
            has_error = has_error or result is None
        return None if has_error else not short_circuit_value

    def _evaluate_modeled_condition(self, expr: Expr, scope: VariableScope) -> bool:
        """Evaluate `expr` if it has a modeled form. Raises NotModeledError or _MissingValueError."""
        match expr:
            case Select(test_only=True):
                return self._case.has_value(self._resolve_selection(expr, scope))
            case Call(function="_==_", args=[operand, Literal(value=str() | bool() as constant)]):
                return self._case.is_equal(self._resolve_path(operand, scope), constant)
            case Call(function="_==_", args=[Literal(value=str() | bool()) as constant, operand]):
                return self._evaluate_modeled_condition(Call("_==_", [operand, constant]), scope)
            case Call(function="_==_", args=[left, right]):
                return not self._is_greater(left, right, scope) and not self._is_greater(right, left, scope)
            case Call(function="_>_" | "_<=_" as operator, args=[left, right]):
                return self._is_greater(left, right, scope) == (operator == "_>_")
            case Call(function="_<_" | "_>=_" as operator, args=[left, right]):
                return self._is_greater(right, left, scope) == (operator == "_<_")
            case Call(function="@in", args=[operand, ListLiteral(items=[_, *_] as members, optional_indexes=[])]):
                if all(isinstance(member, Literal) for member in members):
                    return any(
                        self._evaluate_modeled_condition(Call("_==_", [operand, member]), scope) for member in members
                    )
            case Call(function="@in", args=[Literal() as member, items]):
                return self._evaluate_modeled_condition(
                    macros.build_comprehension(
                        "exists", ("@item",), items, [Call("_==_", [Ident("@item"), member])], 0
                    ),
                    scope,
                )
            case Comprehension(macro="exists_one", iter_range=ListLiteral()):
                return self._count_true_conditions(expr, scope) == 1
            case Comprehension(macro="all" | "exists" | "exists_one" as macro):
                self._require_for_each_item(expr, scope, macro == "all")
                return macro == "all"
        return self._case.is_equal(self._resolve_path(expr, scope), True)

    def _resolve_path(self, expr: Expr, scope: VariableScope) -> FieldPath:
        """Return the path of an expression such as `self.a[0]`. Raises NotModeledError or _MissingValueError."""
        match expr:
            case Ident(name=name) if name in scope:
                return scope[name]
            case Select(test_only=False):
                path = self._resolve_selection(expr, scope)
            case Call(function="_[_]", args=[operand, Literal(value=key)]) if type(key) is str or _is_index(key):
                path = (*self._resolve_path(operand, scope), key)
            case _:
                raise NotModeledError
        if not self._case.has_value(path):
            raise _MissingValueError
        return path

    def _resolve_selection(self, expr: Select, scope: VariableScope) -> FieldPath:
        """Return the path of `a.b`, even if it is absent. Field names are escaped in CEL, but map keys are not."""
        parent_path = self._resolve_path(expr.operand, scope)
        is_map = "additionalProperties" in self._case.get_schema(parent_path)
        return (*parent_path, expr.field if is_map else unescape_field_name(expr.field))

    def _require_operands(self, expr: Expr, scope: VariableScope) -> None:
        """Raise _MissingValueError if the call `expr` needs a missing field."""
        for operand in (
            expr.operands if isinstance(expr, Call) and expr.function not in _SHORT_CIRCUIT_FUNCTIONS else ()
        ):
            with suppress(NotModeledError):
                self._resolve_path(operand, scope)
            self._require_operands(operand, scope)

    def _require_for_each_item(self, loop: Comprehension, scope: VariableScope, expected: bool) -> None:
        """Raise NotModeledError unless the predicate of `loop` evaluates to `expected` for every possible item."""
        path = self._resolve_path(loop.iter_range, scope)
        if self._case.get_schema(path)["type"] != "array" or len(loop.variables) > 1:
            raise NotModeledError
        # Each nesting level uses a distinct negative index for its arbitrary item.
        item_path = (
            *path,
            min([0, *(segment for bound_path in scope.values() for segment in bound_path if type(segment) is int)]) - 1,
        )
        old_evaluator = SymbolicEvaluator(self._case.copy_without_new_defaults(), [])
        item_clauses = [
            RuleClause(
                true_loop.arguments[0], clause.scope | {true_loop.variables[0]: item_path}, clause.is_transition_rule
            )
            for clause in self._assumed_clauses
            for true_loop in old_evaluator._iter_true_loops(
                clause.expression, clause.scope, canonicalize_expression(loop.iter_range, scope)
            )
        ]

        def has_expected_result(case: ProofCase) -> bool:
            if (
                SymbolicEvaluator(case, item_clauses).evaluate_condition(
                    loop.arguments[0], scope | {loop.variables[0]: item_path}
                )
                is expected
            ):
                return True
            old_subcase_evaluator = SymbolicEvaluator(case.copy_without_new_defaults(), [])
            return any(
                old_subcase_evaluator.evaluate_condition(clause.expression, clause.scope) is not True
                for clause in item_clauses
            )

        if not all(self._case.evaluate_subcases(has_expected_result)):
            raise NotModeledError

    def _iter_true_loops(self, true_expr: Expr, scope: VariableScope, canonical_range: str) -> Iterator[Comprehension]:
        """Yield the `all` comprehensions over `canonical_range` that are true in this case if `true_expr` is."""
        loops = (child for child in walk_ast(true_expr) if isinstance(child, Comprehension))
        if not any(canonicalize_expression(loop.iter_range, scope) == canonical_range for loop in loops):
            return  # evaluating the guards would split the case unnecessarily
        match true_expr:
            case Comprehension(macro="all", variables=[_]) if (
                canonicalize_expression(true_expr.iter_range, scope) == canonical_range
            ):
                yield true_expr
            case Call(function="_&&_", args=operands):
                for child in operands:
                    yield from self._iter_true_loops(child, scope, canonical_range)
            case Call(function="_||_", args=[guard, rest]) if self.evaluate_condition(guard, scope) is not True:
                yield from self._iter_true_loops(rest, scope, canonical_range)
            case Call(function="_?_:_", args=[guard, if_true, if_false]):
                if (condition_result := self.evaluate_condition(guard, scope)) is not None:
                    yield from self._iter_true_loops(if_true if condition_result else if_false, scope, canonical_range)

    def _is_greater(self, left: Expr, right: Expr, scope: VariableScope) -> bool:
        """Return whether the integer `left` is greater than `right`. Raises NotModeledError or _MissingValueError."""
        with suppress(NotModeledError):
            if isinstance(right, Literal) and right.type == INT:
                return self._case.is_greater(self._to_integer_variable(left, scope), right.value)
            if isinstance(left, Literal) and left.type == INT:
                return not self._case.is_greater(self._to_integer_variable(right, scope), left.value - 1)
        left_min, left_max = self._evaluate_range(left, scope)
        right_min, right_max = self._evaluate_range(right, scope)
        if left_min <= right_max and left_max > right_min:
            raise NotModeledError
        return left_min > right_max

    def _count_true_conditions(self, loop: Comprehension, scope: VariableScope) -> int:
        """Count the true conditions in `[has(self.a), has(self.b)].filter(x, x == true)`, a generated "one of"."""
        conditions = list(list_child_nodes(loop.iter_range))
        match loop.arguments:
            case [Ident(name=name) | Call(function="_==_", args=[Ident(name=name), Literal(value=True)])]:
                if (
                    loop.variables == (name,)
                    and len(conditions) <= _MAX_COUNTED_CONDITIONS
                    and all(map(_is_condition, conditions))
                ):
                    results = [self.evaluate_condition(condition, scope) for condition in conditions]
                    if None in results:
                        raise _MissingValueError
                    return results.count(True)
        raise NotModeledError

    def _to_integer_variable(self, expr: Expr, scope: VariableScope) -> IntegerVariable:
        if isinstance(expr, Call) and expr.function == "size":
            return IntegerVariable("size", self._resolve_path(expr.operands[0], scope))
        return IntegerVariable("value", self._resolve_path(expr, scope))

    def _evaluate_range(self, expr: Expr, scope: VariableScope) -> IntegerRange:
        """Return the range of the integer `expr`. Raises NotModeledError or _MissingValueError."""
        match expr:
            case Literal() if expr.type == INT:
                return expr.value, expr.value
            case Call(function="size", operands=[Comprehension(macro="filter", iter_range=ListLiteral()) as loop]):
                count = self._count_true_conditions(loop, scope)
                return count, count
            case Call(function="size", operands=[Comprehension(macro="filter") as loop]):
                self._require_for_each_item(loop, scope, False)
                return 0, 0
            case Call(function="_?_:_", args=[condition, if_true, if_false]):
                if (condition_result := self.evaluate_condition(condition, scope)) is None:
                    raise _MissingValueError
                return self._evaluate_range(if_true if condition_result else if_false, scope)
            case Call(function="_+_"):
                return self._evaluate_sum_range(list(iter_chained_operands(expr, "_+_")), scope)
        return self._case.get_range(self._to_integer_variable(expr, scope))

    def _evaluate_sum_range(self, terms: list[Expr], scope: VariableScope) -> IntegerRange:
        """Return the range of the sum of `terms`: exact if they count a few conditions, else by interval arithmetic."""
        if len(terms) <= _MAX_COUNTED_CONDITIONS and all(map(_is_one_or_zero, terms)):
            count = sum(self._evaluate_range(term, scope)[0] for term in terms)
            return count, count

        def get_term_range(term: Expr, case: ProofCase) -> IntegerRange:
            try:
                return SymbolicEvaluator(case, self._assumed_clauses)._evaluate_range(term, scope)
            except _MissingValueError:
                raise NotModeledError from None  # the value is missing in only some subcases

        ranges = [list(self._case.evaluate_subcases(partial(get_term_range, term))) for term in terms]
        lows = [min(low for low, _ in term_ranges) for term_ranges in ranges]
        highs = [max(high for _, high in term_ranges) for term_ranges in ranges]
        if sum(map(abs, lows)) + sum(map(abs, highs)) > INT64_RANGE[-1]:
            raise NotModeledError  # the sum may overflow
        return sum(lows), sum(highs)


def _negate_truth_value(result: TruthValue) -> TruthValue:
    return None if result is None else not result


def _is_condition(expr: Expr) -> bool:
    return (
        expr.test_only if isinstance(expr, Select) else isinstance(expr, Call) and expr.function in _BOOLEAN_OPERATORS
    )


def _is_one_or_zero(expr: Expr) -> bool:
    match expr:
        case Call(function="_?_:_", args=[_, Literal(value=1), Literal(value=0)]):
            return True
    return False


def _is_index(key: object) -> bool:
    return type(key) is int and key >= 0
