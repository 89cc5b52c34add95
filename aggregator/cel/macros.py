"""Macro expansion to the comprehensions that kube-apiserver type-checks and estimates the cost of.

Mirrors cel-go parser/macro.go, makeQuantifier, MakeMap, MakeFilter and MakeHas.
"""

from aggregator.cel.ast import (
    Call,
    CompileError,
    Comprehension,
    Expr,
    Ident,
    ListLiteral,
    Literal,
    MapLiteral,
    Select,
    format_compile_error,
)
from aggregator.cel.types import BOOL, INT

_ACCUMULATOR = "@result"
_VARIABLE_COUNTS = {
    **{(name, 2): 1 for name in ("all", "exists", "exists_one", "map", "filter", "sortBy")},
    **{(name, 3): 2 for name in ("all", "exists", "exists_one", "existsOne")},
    **{(name, count): 2 for name in ("transformList", "transformMap", "transformMapEntry") for count in (3, 4)},
    ("map", 3): 1,
}
"""The number of iteration variables, by macro name and argument count."""


def expand_macro(call: Call, text: str) -> Expr:
    """Return the expansion of `call` if it is a macro, and otherwise `call`."""
    if call.function == "has" and call.target is None and len(call.args) == 1:
        argument = call.args[0]
        if not isinstance(argument, Select) or argument.test_only:
            raise CompileError(format_compile_error(text, argument.offset, "invalid argument to has() macro"))
        return Select(argument.operand, argument.field, test_only=True, offset=call.offset)
    variable_count = _VARIABLE_COUNTS.get((call.function, len(call.args)))
    if call.target is None or variable_count is None:
        return call
    names: list[str] = []
    for variable in call.args[:variable_count]:
        if not isinstance(variable, Ident):
            raise CompileError(format_compile_error(text, variable.offset, "argument must be a simple name"))
        if variable.name in names:
            raise CompileError(format_compile_error(text, variable.offset, f"duplicate variable name: {variable.name}"))
        if variable.name == "__result__":
            raise CompileError(
                format_compile_error(text, variable.offset, "iteration variable overwrites accumulator variable")
            )
        names.append(variable.name)
    if call.function == "sortBy":
        return _expand_sort_by(call.target, names[0], call.args[1], call.offset)
    macro = call.function.replace("existsOne", "exists_one")
    return build_comprehension(macro, tuple(names), call.target, call.args[variable_count:], call.offset)


def build_binding(name: str, value: Expr, result: Expr, offset: int) -> Comprehension:
    """Build an expression that evaluates `result` with `name` bound to `value`."""
    condition = Literal(False, type=BOOL)
    # With the usual variable, #unused, the engine binds lazily, and reads a stale value from a previous `exists`.
    return Comprehension(
        "bind", ("@unused",), ListLiteral([]), name, value, condition, Ident(name), result, offset=offset
    )


def _expand_sort_by(iter_range: Expr, variable: str, key: Expr, offset: int) -> Expr:
    name = "@sorted"
    keys = build_comprehension("map", (variable,), Ident(name), [key], offset)
    return build_binding(name, iter_range, Call("@sortByAssociatedKeys", [keys], Ident(name), offset=offset), offset)


def build_comprehension(
    macro: str, variables: tuple[str, ...], iter_range: Expr, arguments: list[Expr], offset: int
) -> Comprehension:
    """Build the comprehension for `macro`. `arguments` are the macro's arguments after `variables`."""

    def build_call(function: str, *args: Expr) -> Call:
        return Call(function, list(args), offset=offset)

    body = arguments[-1]
    initial_value: Expr
    condition: Expr = Literal(True, type=BOOL)
    result: Expr = Ident(_ACCUMULATOR)
    guard = arguments[0] if len(arguments) == 2 or macro in ("filter", "exists_one") else None
    if macro == "all":
        initial_value = Literal(True, type=BOOL)
        loop_step = build_call("_&&_", Ident(_ACCUMULATOR), body)
        condition = build_call("@not_strictly_false", Ident(_ACCUMULATOR))
    elif macro == "exists":
        initial_value = Literal(False, type=BOOL)
        loop_step = build_call("_||_", Ident(_ACCUMULATOR), body)
        condition = build_call("@not_strictly_false", build_call("!_", Ident(_ACCUMULATOR)))
    elif macro == "exists_one":
        initial_value = Literal(0, type=INT)
        loop_step = build_call("_+_", Ident(_ACCUMULATOR), Literal(1, type=INT))
        result = build_call("_==_", result, Literal(1, type=INT))
    elif macro == "transformMap":
        initial_value = MapLiteral([])
        loop_step = build_call("cel.@mapInsert", Ident(_ACCUMULATOR), Ident(variables[0]), body)
    elif macro == "transformMapEntry":
        initial_value = MapLiteral([])
        loop_step = build_call("cel.@mapInsert", Ident(_ACCUMULATOR), body)
    else:
        element = Ident(variables[0]) if macro == "filter" else body
        initial_value = ListLiteral([])
        loop_step = build_call("_+_", Ident(_ACCUMULATOR), ListLiteral([element]))
    if guard:
        loop_step = build_call("_?_:_", guard, loop_step, Ident(_ACCUMULATOR))
    return Comprehension(
        macro,
        variables,
        iter_range,
        _ACCUMULATOR,
        initial_value,
        condition,
        loop_step,
        result,
        arguments,
        offset=offset,
    )
