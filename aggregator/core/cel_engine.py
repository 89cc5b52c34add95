"""Import of the CEL engine, which is not installed on Python versions and platforms that it has no wheel for."""

from typing import Any

from aggregator.core.errors import MissingEngineError


def require_cel_engine() -> Any:
    """Import and return the engine's module. Raises MissingEngineError, whose message has the install command."""
    try:
        from cel_expr_python import cel
    except ImportError:
        raise MissingEngineError(
            "CEL rules cannot be checked without cel-expr-python, which needs Python 3.14: "
            "run `uv tool install --python 3.14 .` in a clone of crd-openapi-aggregator"
        ) from None
    return cel
