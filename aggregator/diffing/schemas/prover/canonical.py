"""Converts a CEL expression to a canonical form that is equal for trivially equivalent expressions."""

from collections.abc import Iterator

from aggregator.cel.ast import (
    Call,
    Comprehension,
    Expr,
    Ident,
    ListLiteral,
    Literal,
    MapLiteral,
    Select,
    list_child_nodes,
)
from aggregator.cel.references import try_parse
from aggregator.core.data import FieldPath, JsonObject

type VariableScope = dict[str, FieldPath]
"""The path that each CEL variable is bound to."""

_MIRRORED_OPERATORS = {"_<_": "_>_", "_<=_": "_>=_"}


def canonicalize_rule(rule: JsonObject) -> tuple[str, bool]:
    """Return what determines the result of `rule`: its canonical expression and `optionalOldSelf`."""
    tree = try_parse(rule["rule"])
    return canonicalize_expression(tree, {}) if tree else rule["rule"], bool(rule.get("optionalOldSelf"))


def canonicalize_expression(expr: Expr, scope: VariableScope, depth: int = 0) -> str:
    """Serialize `expr` independently of formatting, variable names and the order of commutative operands."""
    match expr:
        case Literal():
            return f"{expr.type}:{expr.value!r}"
        case Ident():
            return repr(scope.get(expr.name, expr.name))
        case Select():
            return f"{canonicalize_expression(expr.operand, scope, depth)}.{expr.field}{'?' if expr.test_only else ''}"
        case Comprehension():
            is_binding = expr.macro == "bind"
            names = [expr.accumulator] if is_binding else expr.variables
            body_scope = scope | {name: ("variable", depth, index) for index, name in enumerate(names)}
            source = canonicalize_expression(expr.accumulator_init if is_binding else expr.iter_range, scope, depth)
            body = (
                canonicalize_expression(operand, body_scope, depth + 1)
                for operand in ([expr.result] if is_binding else expr.arguments)
            )
            return f"{source}.{expr.macro}/{len(names)}({','.join(body)})"
        case Call():
            return _canonicalize_call(expr, scope, depth)
    optional_indexes = expr.optional_indexes if isinstance(expr, ListLiteral | MapLiteral) else []
    children = (canonicalize_expression(operand, scope, depth) for operand in list_child_nodes(expr))
    return f"{type(expr).__name__}{optional_indexes}({','.join(children)})"


def iter_chained_operands(expr: Expr, operator: str) -> Iterator[Expr]:
    """Yield the operands of a chain of `operator`, such as `a && b && c`. Any other `expr` is yielded itself."""
    pending = [expr]
    while pending:
        operand = pending.pop()
        if isinstance(operand, Call) and operand.function == operator:
            pending += reversed(operand.args)
        else:
            yield operand


def _canonicalize_call(call: Call, scope: VariableScope, depth: int) -> str:
    function = call.function
    is_logical = function in ("_&&_", "_||_")
    operands = [
        canonicalize_expression(operand, scope, depth)
        for operand in (iter_chained_operands(call, function) if is_logical else call.operands)
    ]
    if is_logical or function in ("_==_", "_!=_"):
        operands.sort()
    elif function in _MIRRORED_OPERATORS:
        function, operands = _MIRRORED_OPERATORS[function], operands[::-1]
    return f"{function}({','.join(operands)})"
