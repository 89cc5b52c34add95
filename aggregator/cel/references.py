"""Analysis of which values a CEL rule reads, and how. It needs no schema and no type check."""

from functools import lru_cache
from typing import Literal as LiteralType
from typing import NamedTuple

from aggregator.cel.ast import (
    Call,
    CompileError,
    Comprehension,
    Expr,
    Ident,
    ListLiteral,
    Literal,
    Select,
    UnsupportedError,
    list_child_nodes,
    walk_ast,
)
from aggregator.cel.engine.parser import parse_expression
from aggregator.cel.types import unescape_field_name
from aggregator.core.data import EACH_ITEM, EACH_VALUE, FieldPath

type ValueAccessKind = LiteralType["presence", "container", "comparison", "value"]
"""`container` reads only a size or keys, and `comparison` tests equality with a value of the same schema node.

`value` is any other use, which may depend on everything in the value.
"""
type _Scope = dict[str, FieldPath]


class ValueAccess(NamedTuple):
    """One access to a value by a rule."""

    path: FieldPath
    """Relative to `self` or `oldSelf`. EACH_ITEM is any list item, and EACH_VALUE is a computed key or index."""
    kind: ValueAccessKind

    def overlaps(self, path: FieldPath) -> bool:
        """Return whether the accessed value may contain the value at the schema `path`, or be contained in it."""
        return all(
            accessed_segment in (segment, EACH_VALUE) or (segment == EACH_VALUE and accessed_segment != EACH_ITEM)
            for accessed_segment, segment in zip(self.path, path, strict=False)
        )


_UNKNOWN_ACCESSES = frozenset((ValueAccess((), "value"),))


@lru_cache(maxsize=1024)
def try_parse(rule: str) -> Expr | None:
    """Return the shared, read-only AST of `rule`, or None if it cannot be parsed."""
    try:
        return parse_expression(rule)
    except CompileError, UnsupportedError, RecursionError:
        return None


def references_old_self(tree: Expr) -> bool:
    """Return whether `tree` contains the identifier `oldSelf`, which makes a rule a transition rule."""
    return any(isinstance(node, Ident) and node.name == "oldSelf" for node in walk_ast(tree))


@lru_cache(maxsize=1024)
def find_value_accesses(rule: str) -> frozenset[ValueAccess]:
    """Return the accesses in `rule`. A rule that cannot be parsed is assumed to read all of `self`."""
    collector = _AccessCollector()
    try:
        collector.add_access(parse_expression(rule), {"self": (), "oldSelf": ()}, "value")
    except CompileError, UnsupportedError, RecursionError:
        return _UNKNOWN_ACCESSES
    return frozenset(collector.accesses)


class _AccessCollector:
    def __init__(self) -> None:
        self.accesses: set[ValueAccess] = set()

    def add_access(self, expression: Expr, scope: _Scope, kind: ValueAccessKind) -> None:
        self._add_path(self._resolve_path(expression, scope), kind)

    def _add_path(self, path: FieldPath | None, kind: ValueAccessKind) -> None:
        if path is not None:
            self.accesses.add(ValueAccess(path, kind))

    def _resolve_path(self, expression: Expr, scope: _Scope) -> FieldPath | None:
        """Record the accesses inside `expression`. Return the path of its result, or None if that is computed."""
        match expression:
            case Ident(name=name):
                return scope.get(name.removeprefix("."))
            case Select(operand=operand, field=name, test_only=True):
                self._add_path(_join_path(self._resolve_path(operand, scope), unescape_field_name(name)), "presence")
            case Select(operand=operand, field=name) | Call(function="_?._", args=[operand, Literal(value=str(name))]):
                return _join_path(self._resolve_path(operand, scope), unescape_field_name(name))
            case Call(function="_[_]" | "_[?_]", args=[operand, Literal(value=key)]):
                return _join_path(self._resolve_path(operand, scope), key if type(key) is str else EACH_ITEM)
            case Call(function="_[_]" | "_[?_]", args=[operand, index]):
                self.add_access(index, scope, "value")
                return _join_path(self._resolve_path(operand, scope), EACH_VALUE)
            case Call(function="value" | "orValue", operands=[operand] | [operand, ListLiteral(items=[])]):
                return self._resolve_path(operand, scope)
            case Call(function="hasValue", operands=[operand]):
                self.add_access(operand, scope, "presence")
            case Call(function="size", operands=[operand]) | Call(function="@in", args=[Literal(), operand]):
                self.add_access(operand, scope, "container")
            case Call(function="_==_" | "_!=_" | "@in" as operator, args=[left, right]):
                left_path = self._resolve_path(left, scope)
                right_path = self._resolve_path(right, scope)
                compared_path = _join_path(right_path, EACH_ITEM) if operator == "@in" else right_path
                for path in (left_path, right_path):
                    self._add_path(path, "comparison" if left_path == compared_path else "value")
            case Comprehension() if expression.macro != "bind":
                return self._resolve_loop(expression, scope)
            case _:
                for child in list_child_nodes(expression):
                    self.add_access(child, scope, "value")
        return None

    def _resolve_loop(self, loop: Comprehension, scope: _Scope) -> FieldPath | None:
        range_path = self._resolve_path(loop.iter_range, scope)
        self._add_path(range_path, "container")
        loop_scope = {name: path for name, path in scope.items() if name not in loop.variables}
        if range_path is not None:
            # The only variable of a loop over a map is the key. EACH_ITEM overlaps no map value.
            loop_scope[loop.variables[-1]] = (*range_path, EACH_ITEM if len(loop.variables) == 1 else EACH_VALUE)
        for argument in loop.arguments:
            self.add_access(argument, loop_scope, "value")
        return range_path if loop.macro == "filter" else None


def _join_path(path: FieldPath | None, segment: str | int) -> FieldPath | None:
    return None if path is None else (*path, segment)
