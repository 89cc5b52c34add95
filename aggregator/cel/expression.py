"""Evaluation of one compiled expression within kube-apiserver's cost limit."""

from functools import cache, lru_cache
from typing import Any

import msgspec

from aggregator.cel.ast import Expr, UnsupportedError
from aggregator.cel.cost.actual import MAX_EXPRESSION_COST, SizeBounds, compute_cost_bound
from aggregator.cel.engine.binding import IterationLimitError
from aggregator.cel.engine.lowering import Lowering, OldSelfMode
from aggregator.cel.engine.metering import MeteredLowering
from aggregator.cel.engine.runtime import CostLimitError, Evaluation, InternalError, Program
from aggregator.cel.library.values import EvaluationError


class EvaluationInput(msgspec.Struct):
    """The variables of an evaluation."""

    activation: Any
    size_bounds: SizeBounds
    has_old: bool
    has_invalid_values: bool
    is_metered: bool
    """Whether the cost must be measured exactly, instead of bounded."""


class EvaluationResult(msgspec.Struct, frozen=True):
    """The result of an evaluation."""

    value: Any = None
    cost: int = 0
    """The actual cost, or an upper bound if the evaluation was not metered."""
    error: str | None = None
    unsupported_reason: str | None = None
    """Why kube-apiserver's result is unknown. An internal error also sets `error`, so that it always fails."""
    exceeds_cost_limit: bool = False


class Expression:
    """A type-checked AST, with a cache of the programs lowered from it."""

    def __init__(
        self, tree: Expr, *, optional_old_self: bool = False, untyped_old_self_tree: Expr | None = None
    ) -> None:
        self.tree = tree
        self._optional_old_self = optional_old_self
        self.untyped_old_self_tree = untyped_old_self_tree
        self._get_program = cache(self._build_program)
        self._get_cost_bound = lru_cache(maxsize=64)(self._compute_cost_bound)

    def evaluate(self, evaluation_input: EvaluationInput) -> EvaluationResult:
        """Run the unmetered program if the cost bound is within the limit, and otherwise the metered program."""
        old_self_mode = self._get_old_self_mode(evaluation_input)
        try:
            cost_bound = self._get_cost_bound(evaluation_input.size_bounds)
            needs_metering = evaluation_input.is_metered or evaluation_input.has_invalid_values
            if cost_bound <= MAX_EXPRESSION_COST and not needs_metering:
                program = self._get_program(old_self_mode, is_metered=False, has_invalid_values=False)
                try:
                    return _run_evaluation(Evaluation(program, evaluation_input.activation), cost_bound)
                except IterationLimitError:
                    pass  # The metered program splits long loops into batches.
            has_invalid_values = evaluation_input.has_invalid_values
            program = self._get_program(old_self_mode, is_metered=True, has_invalid_values=has_invalid_values)
            return _run_evaluation(Evaluation(program, evaluation_input.activation), cost_bound=0)
        except InternalError as error:
            return EvaluationResult(error=str(error), unsupported_reason=str(error))
        except UnsupportedError as error:
            return EvaluationResult(unsupported_reason=str(error))

    def _get_old_self_mode(self, evaluation_input: EvaluationInput) -> OldSelfMode:
        if not self._optional_old_self:
            return OldSelfMode.VALUE
        if not evaluation_input.has_old:
            return OldSelfMode.OPTIONAL_NONE
        return OldSelfMode.OPTIONAL_UNTYPED if self.untyped_old_self_tree else OldSelfMode.OPTIONAL_VALUE

    def _build_program(self, old_self_mode: OldSelfMode, *, is_metered: bool, has_invalid_values: bool) -> Program:
        lowering = (
            MeteredLowering(old_self_mode, has_invalid_values=has_invalid_values)
            if is_metered
            else Lowering(old_self_mode)
        )
        if old_self_mode is OldSelfMode.OPTIONAL_UNTYPED and self.untyped_old_self_tree:
            return lowering.build_program(self.untyped_old_self_tree)
        return lowering.build_program(self.tree)

    def _compute_cost_bound(self, size_bounds: SizeBounds) -> int:
        try:
            return compute_cost_bound(self.tree, {"self": size_bounds, "oldSelf": size_bounds})[0]
        except OverflowError:
            return MAX_EXPRESSION_COST + 1


def _run_evaluation(evaluation: Evaluation, cost_bound: int) -> EvaluationResult:
    try:
        return EvaluationResult(evaluation.run(), cost_bound or evaluation.cost)
    except EvaluationError as error:
        return EvaluationResult(cost=cost_bound or evaluation.cost, error=str(error))
    except CostLimitError:
        return EvaluationResult(cost=evaluation.cost, exceeds_cost_limit=True)
