"""Evaluation of programs on the engine, with dispatch of their Python callbacks and cost tracking."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from aggregator.cel.ast import UnsupportedError
from aggregator.cel.cost.actual import MAX_EXPRESSION_COST
from aggregator.cel.engine.binding import CelEngine
from aggregator.cel.library.values import EvaluationError

_thread_state = threading.local()


class CostLimitError(Exception):
    """Raised when the cost of one expression exceeds MAX_EXPRESSION_COST."""


class InternalError(UnsupportedError):
    """Raised when a CEL function implemented in Python raises an unexpected exception."""


class Program(NamedTuple):
    """An expression that is ready to run."""

    engine_program: Any
    callbacks: list[Callable[..., Any]]
    """The expression calls these by index. Each takes the Evaluation, followed by the call's arguments."""


class Evaluation:
    """One evaluation of a program."""

    def __init__(self, program: Program, activation: Any) -> None:
        self.program, self.activation = program, activation
        self.cost = 0
        self.loop_arguments: list[Any] = []
        """The items and captured variables of the loop batch that is about to run."""
        self.fatal_error: BaseException | None = None
        """The error that invalidates the result. It is stored here because `||` and `&&` can absorb an error."""

    def add_cost(self, cost: int) -> bool:
        """Add `cost`, and raise CostLimitError if the total exceeds MAX_EXPRESSION_COST."""
        self.cost += cost
        if self.cost > MAX_EXPRESSION_COST:
            raise CostLimitError
        return True

    def run(self) -> Any:
        """Evaluate the program. Raises EvaluationError, CostLimitError or UnsupportedError."""
        _thread_state.evaluation = self
        try:
            return get_engine().run_program(self.program.engine_program, self.activation)
        finally:
            _thread_state.evaluation = None
            if self.fatal_error:
                raise self.fatal_error


@cache
def get_engine() -> CelEngine:
    """Return the engine, which is loaded on first use."""
    return CelEngine(_dispatch_callback)


def _dispatch_callback(arguments: list[Any]) -> Any:
    evaluation: Evaluation = _thread_state.evaluation
    if not evaluation.fatal_error:
        try:
            return evaluation.program.callbacks[arguments[0]](evaluation, *arguments[1:])
        except EvaluationError as error:
            raise ValueError(str(error)) from None
        except (CostLimitError, UnsupportedError) as error:
            evaluation.fatal_error = error
        except Exception as error:  # the engine would turn it into an error value, which `||` can absorb
            evaluation.fatal_error = InternalError(f"internal error: {error!r}")
        except BaseException as error:
            evaluation.fatal_error = error
    raise ValueError("stopped")
