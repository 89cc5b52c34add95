"""The only module that calls cel-expr-python, the CEL project's Python binding of its C++ engine."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from aggregator.cel import library
from aggregator.cel.ast import CompileError, UnsupportedError
from aggregator.cel.engine.protobuf import encode_field
from aggregator.cel.library.values import EvaluationError
from aggregator.core.cel_engine import require_cel_engine
from aggregator.core.errors import MissingEngineError

HOST_FUNCTION_NAME = "host"
"""The name of the CEL function that calls back into Python. It takes one list."""
UNTYPED_OLD_SELF = "plainOldSelf"
"""The variable that holds the old value as untyped JSON."""
MAX_ITERATIONS = 10_000
"""The engine's fixed limit on the total iterations of one evaluation."""

_ENVIRONMENT_CONFIG = "{stdlib: {disable_macros: true}, extensions: [{name: optional}]}"
_ERROR_TRANSLATIONS = (
    (r"Key not found in map : ([\"']?)(.*)\1", r"no such key: \2"),
    (r"Index error: index=(-?\d+) .*", r"index out of bounds: \1"),
    (r"Index error: expected integer type, got (.*)", r"unsupported index type '\1' in list"),
    (r"divide by zero", "division by zero"),
    (r"Applying SELECT to non-message type|Invalid container type: .*", "no such key"),
)


class IterationLimitError(UnsupportedError):
    """Raised when the loops of one evaluation exceed MAX_ITERATIONS."""


def parse_to_protobuf(text: str) -> bytes:
    """Parse `text` and return its AST as protobuf, with most macros left unexpanded."""
    if text.encode(errors="ignore").decode() != text:
        raise UnsupportedError("the expression has a lone surrogate")
    try:
        parsed: bytes = _get_parser_environment().compile(text, disable_check=True).serialize()
    except RuntimeError as error:
        message = str(error).removeprefix("INVALID_ARGUMENT: ").removesuffix(" [INVALID_ARGUMENT]")
        if "recursion" in message.partition("\n")[0].lower():
            raise UnsupportedError("the expression exceeds the nesting depth limit of 32") from None
        raise CompileError(message) from None
    return parsed


class CelEngine:
    """Evaluates ASTs, which can read `self` and the old value, and call `host_function`."""

    def __init__(self, host_function: Callable[[list[Any]], Any]) -> None:
        cel = _import_engine()
        any_type = cel.Type.DYN
        self._error_type = cel.Type.ERROR
        self._environment = cel.NewEnv(
            config=cel.NewEnvConfigFromYaml(_ENVIRONMENT_CONFIG),
            variables=dict.fromkeys(("self", "oldSelf", UNTYPED_OLD_SELF), any_type),
            functions=[
                cel.FunctionDecl(
                    HOST_FUNCTION_NAME, [cel.Overload("host", any_type, [cel.Type.LIST], impl=host_function)]
                )
            ],
        )

    def load_program(self, tree: bytes) -> Any:
        """Load a program from `tree`, a serialized `cel.expr.Expr` message."""
        try:
            return self._environment.deserialize(
                encode_field(1, "type.googleapis.com/cel.expr.ParsedExpr") + encode_field(2, encode_field(2, tree))
            )
        except RuntimeError:
            raise UnsupportedError("the expression is nested too deeply for the engine") from None

    def create_activation(self, variables: dict[str, Any]) -> Any:
        """Copy `variables` into an activation, which any number of evaluations can use."""
        return self._environment.Activation(variables)

    def run_program(self, program: Any, activation: Any) -> Any:
        """Evaluate `program`. Raises EvaluationError with kube-apiserver's message, or UnsupportedError."""
        try:
            result = program.eval(activation)
            if result.type() != self._error_type:
                return result.plain_value()
        except RuntimeError as error:
            if "Iteration budget" in str(error):
                raise IterationLimitError(f"the engine runs at most {MAX_ITERATIONS} iterations") from None
            raise UnsupportedError(f"the engine failed: {error}") from None
        raise _translate_error(result.value())


def _translate_error(status: str) -> Exception:
    code, _, text = status.partition(": ")
    if code == "INTERNAL" or text.startswith(("Non-CEL", "Integer value", "invalid regular", "regular exp")):
        return UnsupportedError(f"the engine failed: {text}")
    if match := re.fullmatch(r"No matching overloads found : (?:\(.*?\)\.)?([^(]+)\(?(.*?)\)?", text):
        return library.build_overload_error(match[1], match[2].replace("64", "").split(", "))
    for engine_pattern, replacement in _ERROR_TRANSLATIONS:
        if match := re.fullmatch(engine_pattern, text, re.DOTALL):
            return EvaluationError(match.expand(replacement))
    return EvaluationError(text)


@cache
def _import_engine() -> Any:
    try:
        return require_cel_engine()
    except MissingEngineError as error:  # pages are still rendered, with their rules unchecked
        raise UnsupportedError(str(error)) from None


@cache
def _get_parser_environment() -> Any:
    cel = _import_engine()
    return cel.NewEnv(config=cel.NewEnvConfigFromYaml(_ENVIRONMENT_CONFIG))
