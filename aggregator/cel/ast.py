"""The abstract syntax tree (AST) of an expression, with the same node types as in cel-go."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from aggregator.cel.types import DYN, CelType


class CompileError(Exception):
    """Raised for an expression that kube-apiserver fails to compile."""


class UnsupportedError(Exception):
    """Raised for an expression that kube-apiserver can compile or evaluate, but this implementation cannot."""


@dataclass(eq=False, kw_only=True)
class Expr:
    """An AST node."""

    offset: int = 0
    """The character offset in the expression's source."""
    type: CelType = DYN
    """Set by the type checker."""


@dataclass(eq=False)
class Literal(Expr):
    """A constant."""

    value: Any


@dataclass(eq=False)
class Ident(Expr):
    """A variable, or the name of a type."""

    name: str


@dataclass(eq=False)
class Select(Expr):
    """`operand.field`, or `has(operand.field)` if `test_only` is set."""

    operand: Expr
    field: str
    test_only: bool = False


@dataclass(eq=False)
class Call(Expr):
    """A function, a method or an operator, such as `_==_`, `_[_]`, `_?._` or `@in`."""

    function: str
    args: list[Expr]
    target: Expr | None = None
    overload_ids: tuple[str, ...] = ()
    """The IDs of the overloads that match the argument types."""

    @property
    def operands(self) -> list[Expr]:
        """The target, if there is one, and the arguments."""
        return [self.target, *self.args] if self.target else self.args


@dataclass(eq=False)
class ListLiteral(Expr):
    """`[a, ?b]`."""

    items: list[Expr]
    optional_indexes: list[int] = field(default_factory=list)
    """The indexes of the items that are marked with `?`."""


@dataclass(eq=False)
class MapLiteral(Expr):
    """`{a: b, ?c: d}`."""

    entries: list[tuple[Expr, Expr]]
    optional_indexes: list[int] = field(default_factory=list)
    """The indexes of the entries that are marked with `?`."""


@dataclass(eq=False)
class Comprehension(Expr):
    """The loop that a macro expands to."""

    macro: str
    """The macro name, such as all or map. `bind` only binds `accumulator` to `accumulator_init` in `result`."""
    variables: tuple[str, ...]
    iter_range: Expr
    accumulator: str
    accumulator_init: Expr
    loop_condition: Expr
    loop_step: Expr
    result: Expr
    arguments: list[Expr] = field(default_factory=list)
    """The macro's arguments after its variables. These nodes are shared with `loop_step`."""


def list_child_nodes(node: Expr) -> list[Expr]:
    """Return the direct children of `node`."""
    match node:
        case Select():
            return [node.operand]
        case Call():
            return node.operands
        case ListLiteral():
            return node.items
        case MapLiteral():
            return [child for entry in node.entries for child in entry]
        case Comprehension():
            return [node.iter_range, node.accumulator_init, node.loop_condition, node.loop_step, node.result]
    return []


def walk_ast(root: Expr) -> Iterator[Expr]:
    """Iterate over `root` and its descendants, breadth first."""
    nodes = [root]
    for node in nodes:
        nodes += list_child_nodes(node)
    return iter(nodes)


def format_compile_error(text: str, offset: int, message: str) -> str:
    """Format `message` with the source line and a caret at `offset` (cel-go common/error.go, ToDisplayString)."""
    preceding_lines = text[:offset].split("\n")
    line_number, column = len(preceding_lines), len(preceding_lines[-1])
    line = text.split("\n")[line_number - 1].replace("\t", " ")
    return f"ERROR: <input>:{line_number}:{column + 1}: {message}\n | {line}\n | {'.' * column}^"
