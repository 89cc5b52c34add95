"""The type checker, which infers the type of each AST node (cel-go checker/checker.go, Check).

The engine's checker supports objects only as protobuf messages, which cannot represent every schema.
"""

import itertools
from dataclasses import replace

from aggregator.cel.ast import Call, Comprehension, Expr, Ident, ListLiteral, Literal, MapLiteral, Select, walk_ast
from aggregator.cel.signatures import get_signatures
from aggregator.cel.types import (
    BOOL,
    DURATION,
    DYN,
    ERROR,
    INT,
    NULL,
    TIMESTAMP,
    CelType,
    build_optional_type,
    get_field_type,
)

TYPES_BY_NAME = {
    **{name: CelType(name) for name in ("bool", "int", "uint", "double", "string", "bytes", "type")},
    "list": CelType("list", (DYN,)),
    "map": CelType("map", (DYN, DYN)),
    "null_type": NULL,
    "optional_type": build_optional_type(DYN),
    "google.protobuf.Duration": DURATION,
    "google.protobuf.Timestamp": TIMESTAMP,
    "net.IP": CelType("net.IP"),
    "net.CIDR": CelType("net.CIDR"),
}
_NON_NULLABLE_KINDS = ("bool", "int", "uint", "double", "string", "bytes", "list", "map", "type")


def check_types(tree: Expr, variables: dict[str, CelType], *, is_stored_rule: bool) -> list[tuple[int, str]]:
    """Set the type of every node in `tree`, and return the errors as (offset, message)."""
    checker = _TypeChecker(is_stored_rule)
    checker.visit(tree, variables)
    for node in walk_ast(tree):
        node.type = checker.resolve_type(node.type, final=True)
    return checker.errors


def get_qualified_name(node: Expr | None) -> str | None:
    """Return the dotted name that `node` spells, such as `google.protobuf.Duration`, or None."""
    if isinstance(node, Select) and not node.test_only:
        prefix = get_qualified_name(node.operand)
        return prefix and f"{prefix}.{node.field}"
    return node.name.removeprefix(".") if isinstance(node, Ident) else None


class _TypeChecker:
    def __init__(self, is_stored_rule: bool) -> None:
        self.errors: list[tuple[int, str]] = []
        self._functions = get_signatures(is_stored_rule=is_stored_rule)
        self._substitutions: dict[str, CelType] = {}
        self._undo_log: dict[str, CelType] = {}
        self._variable_ids = itertools.count()

    def visit(self, node: Expr, scope: dict[str, CelType]) -> CelType:
        name = get_qualified_name(node)
        match node:
            case Ident() if name in scope:
                node.type = scope[name]
            case Ident() | Select() if name in TYPES_BY_NAME:
                node.type = CelType("type", (TYPES_BY_NAME[name],))
            case Ident():
                node.type = self._report_error(node, f"undeclared reference to '{name}' (in container '')")
            case Select():
                field_type = self._check_field(node, self.visit(node.operand, scope), node.field)
                node.type = BOOL if node.test_only else field_type
            case Call():
                node.type = self._check_call(node, scope)
            case ListLiteral():
                node.type = CelType("list", (self._join_item_types(node.items, node.optional_indexes, scope),))
            case MapLiteral():
                key_type = self._join_item_types([key for key, _ in node.entries], [], scope)
                value_type = self._join_item_types([value for _, value in node.entries], node.optional_indexes, scope)
                node.type = CelType("map", (key_type, value_type))
            case Comprehension():
                node.type = self._check_comprehension(node, scope)
        return node.type

    def resolve_type(self, cel_type: CelType, *, final: bool = False) -> CelType:
        """Apply the substitutions to `cel_type`. If `final` is set, replace unbound type variables with dyn."""
        if cel_type.kind == "variable" and cel_type.name in self._substitutions:
            return self.resolve_type(self._substitutions[cel_type.name], final=final)
        if cel_type.kind == "variable":
            return DYN if final else cel_type
        if not cel_type.parameters or cel_type.schema:
            return cel_type
        return CelType(
            cel_type.kind, tuple(self.resolve_type(parameter, final=final) for parameter in cel_type.parameters)
        )

    def _report_error(self, node: Expr, message: str) -> CelType:
        self.errors.append((node.offset, message))
        return ERROR

    def _check_field(self, node: Expr, operand_type: CelType, name: str) -> CelType:
        operand_type = self.resolve_type(operand_type)
        if operand_type.kind == "optional_type":
            return build_optional_type(self._check_field(node, operand_type.parameters[0], name))
        if operand_type.kind == "map":
            return operand_type.parameters[1]
        if operand_type.kind == "object":
            return get_field_type(operand_type, name) or self._report_error(node, f"undefined field '{name}'")
        if operand_type.kind == "variable":
            self._unify(DYN, operand_type)
        elif operand_type not in (DYN, ERROR):
            self._report_error(node, f"type '{operand_type}' does not support field selection")
        return DYN

    def _check_call(self, node: Call, scope: dict[str, CelType]) -> CelType:
        if (qualified_name := f"{get_qualified_name(node.target)}.{node.function}") in self._functions:
            node.function, node.target = qualified_name, None
        operand_types = [self.visit(operand, scope) for operand in node.operands]
        if node.function == "_?._" and isinstance(node.args[1], Literal):
            node.overload_ids = ("select_optional_field",)
            field_type = self._check_field(node, operand_types[0], node.args[1].value)
            return field_type if field_type.kind == "optional_type" else build_optional_type(field_type)
        if node.function not in self._functions:
            return self._report_error(node, f"undeclared reference to '{node.function}' (in container '')")
        if node.function in ("_&&_", "_||_"):
            for operand in node.args:
                if not self._try_unify([operand.type], [BOOL]):
                    self._report_error(operand, f"expected type 'bool' but found '{operand.type}'")
            node.overload_ids = (self._functions[node.function][0].overload_id,)
            return BOOL
        result_types = []
        for signature in self._functions[node.function]:
            if signature.is_method == bool(node.target) and len(signature.parameter_types) == len(operand_types):
                suffix = str(next(self._variable_ids))
                if self._try_unify(
                    operand_types, [_instantiate_type(parameter, suffix) for parameter in signature.parameter_types]
                ):
                    node.overload_ids += (signature.overload_id,)
                    result_types.append(self.resolve_type(_instantiate_type(signature.result_type, suffix)))
        if not result_types:
            type_names = [str(self.resolve_type(operand_type, final=True)) for operand_type in operand_types]
            target = f"{type_names.pop(0)}." if node.target else ""
            call_signature = f"{target}({', '.join(type_names)})"
            return self._report_error(
                node, f"found no matching overload for '{node.function}' applied to '{call_signature}'"
            )
        if node.overload_ids == ("add_list",) and result_types[0] == operand_types[0]:
            return operand_types[0]  # keeps the left operand's schema, and thus its list type
        return result_types[0] if len(set(result_types)) == 1 else DYN

    def _join_item_types(self, items: list[Expr], optional_indexes: list[int], scope: dict[str, CelType]) -> CelType:
        joined_type = None
        for index, item in enumerate(items):
            item_type = self.visit(item, scope)
            if index in optional_indexes and item_type.kind == "optional_type":
                item_type = item_type.parameters[0]
            elif index in optional_indexes and item_type != DYN:
                self._report_error(item, f"expected type '{build_optional_type(item_type)}' but found '{item_type}'")
            if joined_type is None:
                joined_type = item_type
            elif self._try_unify([joined_type], [item_type]):
                joined_type = _get_most_general(joined_type, item_type)
            else:
                joined_type = DYN
        return joined_type or CelType("variable", name=f"_var{next(self._variable_ids)}")

    def _check_comprehension(self, node: Comprehension, scope: dict[str, CelType]) -> CelType:
        range_type = self.resolve_type(self.visit(node.iter_range, scope))
        scope = scope | {node.accumulator: self.visit(node.accumulator_init, scope)}
        if range_type.kind == "list":
            variable_types = (INT, *range_type.parameters)[-len(node.variables) :]
        elif range_type.kind == "map":
            variable_types = range_type.parameters
        elif self._try_unify([DYN], [range_type]) and range_type.kind in ("dyn", "variable", ERROR.kind):
            variable_types = (DYN, DYN)
        else:
            message = (
                f"expression of type '{range_type}' cannot be range of a comprehension (must be list, map, or dynamic)"
            )
            variable_types = (self._report_error(node.iter_range, message), ERROR)
        loop_scope = scope | dict(zip(node.variables, variable_types, strict=False))
        self.visit(node.loop_condition, loop_scope)
        self._try_unify([scope[node.accumulator]], [self.visit(node.loop_step, loop_scope)])
        return self.resolve_type(self.visit(node.result, scope))

    def _try_unify(self, actual: list[CelType], expected: list[CelType]) -> bool:
        """Return whether the types unify pairwise. If they do not, roll back the substitutions."""
        substitution_count = len(self._substitutions)
        self._undo_log = {}
        if all(map(self._unify, actual, expected, strict=False)):
            return True
        self._substitutions.update(self._undo_log)
        while len(self._substitutions) > substitution_count:
            self._substitutions.popitem()
        return False

    def _unify(self, actual: CelType, expected: CelType) -> bool:
        if expected.kind == "variable":
            return self._bind_variable(expected, actual)
        if actual.kind == "variable":
            return self._bind_variable(actual, expected)
        if actual in (DYN, ERROR) or expected in (DYN, ERROR):
            return True
        if NULL in (actual, expected):
            return actual.kind not in _NON_NULLABLE_KINDS and expected.kind not in _NON_NULLABLE_KINDS
        if (actual.kind, actual.name) != (expected.kind, expected.name):
            return False
        return actual.kind == "type" or all(map(self._unify, actual.parameters, expected.parameters, strict=False))

    def _bind_variable(self, variable: CelType, value: CelType) -> bool:
        bound_type = self._substitutions.get(variable.name)
        if value in (variable, bound_type):
            return True
        if bound_type is None:
            resolved = self.resolve_type(value)
            if not _contains_variable(resolved, variable):
                self._substitutions[variable.name] = value
            return resolved == variable or variable.name in self._substitutions
        if not self._unify(value, bound_type):
            return False
        general_type = _get_most_general(bound_type, value)
        if not _contains_variable(self.resolve_type(general_type), variable):
            self._undo_log.setdefault(variable.name, bound_type)
            self._substitutions[variable.name] = general_type
        return True


def _instantiate_type(generic_type: CelType, suffix: str) -> CelType:
    if generic_type.kind == "variable":
        return CelType("variable", name=generic_type.name + suffix)
    if generic_type.parameters:
        return replace(
            generic_type,
            parameters=tuple(_instantiate_type(parameter, suffix) for parameter in generic_type.parameters),
        )
    return generic_type


def _contains_variable(cel_type: CelType, variable: CelType) -> bool:
    return cel_type == variable or any(_contains_variable(parameter, variable) for parameter in cel_type.parameters)


def _get_most_general(first: CelType, second: CelType) -> CelType:
    return first if _is_at_least_as_general(first, second) else second


def _is_at_least_as_general(first: CelType, second: CelType) -> bool:
    if first.kind in ("dyn", "variable"):
        return True
    return first.kind == second.kind and (
        first.kind == "type" or all(map(_is_at_least_as_general, first.parameters, second.parameters, strict=False))
    )
