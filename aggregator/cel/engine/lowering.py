"""Lowering of a type-checked AST to one for which the engine returns kube-apiserver's result."""

from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import Any

from aggregator.cel import library
from aggregator.cel.ast import (
    Call,
    Comprehension,
    Expr,
    Ident,
    ListLiteral,
    Literal,
    MapLiteral,
    Select,
    UnsupportedError,
)
from aggregator.cel.checker import TYPES_BY_NAME, get_qualified_name
from aggregator.cel.cost.actual import (
    COMPARISON_OPERATORS,
    ORDERING_OPERATORS,
    SHORT_CIRCUIT_OPERATORS,
    compute_call_cost,
)
from aggregator.cel.engine.binding import HOST_FUNCTION_NAME, UNTYPED_OLD_SELF
from aggregator.cel.engine.encoder import encode_ast
from aggregator.cel.engine.runtime import Evaluation, Program, get_engine
from aggregator.cel.engine.values import INVALID_VALUE_PREFIX, from_engine, to_engine
from aggregator.cel.library import equality, interpolation, lists
from aggregator.cel.library.values import EvaluationError, OpaqueValue, get_type_kind
from aggregator.cel.macros import build_binding, build_comprehension
from aggregator.cel.types import DYN, TIMESTAMP, UINT, CelType, escape_field_name, unescape_field_name

_ENGINE_FUNCTIONS = {
    *SHORT_CIRCUIT_OPERATORS,
    *COMPARISON_OPERATORS,
    "!_",
    "-_",
    "_*_",
    "_/_",
    "_%_",
    "_[_]",
    "_[?_]",
    "@in",
    "dyn",
    "contains",
    "startsWith",
    "endsWith",
    "optional.of",
    "optional.none",
    "optional.unwrap",
    "unwrapOpt",
    "value",
    "hasValue",
    "or",
    "orValue",
}
_ENGINE_FUNCTIONS_UNLESS_TAGGED = ("_+_", "_-_", "size", "type", "optional.ofNonZeroValue")
_ENGINE_KINDS = ("bool", "int", "uint", "double", "string", "null", "list", "map", "object", "optional_type", "dyn")
_TYPE_NAMES = {"duration": "google.protobuf.Duration", "timestamp": "google.protobuf.Timestamp"}
_MAX_STRING_LENGTH = 50_000_000
_ABSENT_KEY = "@none"
_GO_TYPES = {
    "kubernetes.Quantity": "*resource.Quantity",
    "kubernetes.Semver": "semver.Version",
    "kubernetes.URL": "*url.URL",
    "net.IP": "netip.Addr",
    "net.CIDR": "netip.Prefix",
}


class OldSelfMode(Enum):
    """How oldSelf is bound in an expression."""

    VALUE = auto()
    """The old value itself. The other modes are for a rule with optionalOldSelf."""
    OPTIONAL_NONE = auto()
    OPTIONAL_VALUE = auto()
    OPTIONAL_UNTYPED = auto()
    """An optional that holds the old value as untyped JSON."""


class Lowering:
    """Builds the program for one expression."""

    def __init__(self, old_self_mode: OldSelfMode) -> None:
        self._old_self_mode = old_self_mode
        self._callbacks: list[Callable[..., Any]] = []
        self._format_arguments: list[Expr] = []
        """The arguments of format(). A type value among them must be in a form that Python can read."""

    def build_program(self, tree: Expr) -> Program:
        """Lower `tree` and load it into the engine. Raises UnsupportedError."""
        try:
            return Program(get_engine().load_program(encode_ast(self.lower_branch(tree, {}))), self._callbacks)
        except RecursionError:
            raise UnsupportedError("the expression is nested too deeply") from None

    def lower_branch(self, node: Expr, scope: dict[str, CelType]) -> Expr:
        """Lower a conditionally evaluated `node`. `scope` has the variables of the enclosing comprehensions."""
        return self.lower_node(node, scope)

    def lower_node(self, node: Expr, scope: dict[str, CelType]) -> Expr:
        """Lower `node` and its descendants."""
        match node:
            case Literal():
                return replace(node, value=to_engine(node.value)) if type(node.value) is not str else node
            case Ident() | Select() if (name := get_qualified_name(node)) in TYPES_BY_NAME and name not in scope:
                return (
                    Ident(name)
                    if _is_native_type(TYPES_BY_NAME[name])
                    else Literal(to_engine(OpaqueValue("type", name)))
                )
            case Ident():
                return self._lower_variable(node.name.removeprefix("."), scope)
            case Select():
                return self._lower_select(node, scope)
            case Call():
                return self._lower_call(node, scope)
            case ListLiteral():
                return ListLiteral([self.lower_node(item, scope) for item in node.items], node.optional_indexes)
            case MapLiteral():
                entries = [(self.lower_node(key, scope), self.lower_node(value, scope)) for key, value in node.entries]
                return MapLiteral(entries, node.optional_indexes)
        assert isinstance(node, Comprehension)
        if node.macro == "bind":
            result = self.lower_node(node.result, scope | {node.accumulator: node.accumulator_init.type})
            return build_binding(node.accumulator, self.lower_node(node.accumulator_init, scope), result, 0)
        return self._lower_comprehension(node, scope)

    def build_host_call(self, callback: Callable[..., Any], *arguments: Expr) -> Expr:
        """Build a call from the engine to the Python function `callback`."""
        self._callbacks.append(callback)
        return Call(HOST_FUNCTION_NAME, [ListLiteral([Literal(len(self._callbacks) - 1), *arguments])])

    def map_optional(self, optional: Expr, callback: Callable[..., Any]) -> Expr:
        """Build an expression that applies `callback` to the value of `optional`, if it has one."""
        variable = Ident("@optional")
        replaced = Call("optional.of", [self.build_host_call(callback, Call("value", [], variable))])
        return build_binding(
            variable.name, optional, Call("_?_:_", [Call("hasValue", [], variable), replaced, variable]), 0
        )

    def build_engine_call(self, node: Call, operands: list[Expr]) -> Expr:
        """Build a call that the engine implements natively."""
        if node.target:
            return Call(node.function, operands[1:], operands[0])
        return Call(node.function, operands)

    def build_loop(
        self, node: Comprehension, macro: str, items: Expr, arguments: list[Expr], scope: dict[str, CelType]
    ) -> Expr:
        """Build a comprehension from `items` and `arguments`, which are already lowered."""
        return build_comprehension(macro, node.variables, items, arguments, 0)

    def has_custom_equality(self, cel_type: CelType) -> bool:
        """Return whether values of `cel_type` must be compared in Python."""
        return equality.has_custom_equality(cel_type)

    def _lower_variable(self, name: str, scope: dict[str, CelType]) -> Expr:
        if name != "oldSelf" or name in scope or self._old_self_mode is OldSelfMode.VALUE:
            return Ident(name)
        if self._old_self_mode is OldSelfMode.OPTIONAL_NONE:
            return Call("optional.none", [])
        return Call(
            "optional.of", [Ident(UNTYPED_OLD_SELF if self._old_self_mode is OldSelfMode.OPTIONAL_UNTYPED else name)]
        )

    def _get_field_key(self, operand_type: CelType, identifier: str) -> str:
        """Return the key of the field `identifier` in the engine's input."""
        if operand_type.kind == "optional_type":
            return self._get_field_key(operand_type.parameters[0], identifier)
        if (
            operand_type == DYN
            and self._old_self_mode is OldSelfMode.OPTIONAL_UNTYPED
            and unescape_field_name(identifier) != identifier
        ):
            return _ABSENT_KEY  # kube-apiserver does not unescape field names in untyped JSON
        return escape_field_name(unescape_field_name(identifier)) if operand_type.kind == "object" else identifier

    def _is_optional(self, node: Expr) -> bool:
        """Return whether `node` is an optional at run time. In a messageExpression, oldSelf never is."""
        if self._old_self_mode is OldSelfMode.VALUE and (get_qualified_name(node) or "").partition(".")[0] == "oldSelf":
            return False
        return node.type.kind == "optional_type"

    def _lower_select(self, node: Select, scope: dict[str, CelType]) -> Expr:
        operand = _coerce_to_container(node.operand.type, self.lower_node(node.operand, scope))
        key = self._get_field_key(node.operand.type, node.field)
        selected = Call("_?._", [operand, Literal(key)])
        if self._is_optional(node.operand):
            return Call("hasValue", [], selected) if node.test_only else selected
        if key != node.field and not node.test_only:
            # The error for a missing `__namespace__` has the escaped name.
            return Call("orValue", [Select(MapLiteral([]), node.field)], selected)
        return Select(operand, key, node.test_only)

    def _lower_comprehension(self, node: Comprehension, scope: dict[str, CelType]) -> Expr:
        loop_scope = scope | dict.fromkeys(node.variables, node.iter_range.type)
        items = self.lower_node(node.iter_range, scope)
        arguments = [self.lower_branch(argument, loop_scope) for argument in node.arguments]
        if not node.macro.startswith("transformMap"):
            return self.build_loop(node, node.macro, items, arguments, scope)
        if node.macro == "transformMap":
            arguments[-1] = ListLiteral([Ident(node.variables[0]), arguments[-1]])
        _reject_optionals(node.type)
        return self.build_host_call(
            partial(_call_implementation, "", lists.build_map),
            self.build_loop(node, "transformList", items, arguments, scope),
        )

    def _lower_short_circuit(self, node: Call, scope: dict[str, CelType]) -> Expr:
        """Lower a call whose first operand determines which of the other operands are evaluated."""
        first_operand, *branches = node.operands
        operands = [self.lower_node(first_operand, scope), *(self.lower_branch(branch, scope) for branch in branches)]
        if (
            node.function in ("or", "orValue")
            and first_operand.type.kind == "optional_type"
            and not self._is_optional(first_operand)
        ):
            return operands[0]
        if node.function != "_?_:_":
            return self.build_engine_call(node, operands)
        for index, branch in enumerate(branches, 1):
            if isinstance(branch, Select) and branch.test_only and self._is_optional(branch.operand):
                operands[index] = self.build_host_call(_wrap_presence_in_optional, operands[index])
        conditional = self.build_engine_call(node, operands)
        if node.type.kind == "optional_type" and node.type.parameters[0].kind in _GO_TYPES:
            return self.map_optional(conditional, _build_conversion_error)
        return conditional

    def _lower_call(self, node: Call, scope: dict[str, CelType]) -> Expr:
        function = node.function
        if function in (*SHORT_CIRCUIT_OPERATORS, "or", "orValue"):
            return self._lower_short_circuit(node, scope)
        if function == "format" and isinstance(node.args[0], ListLiteral):
            self._format_arguments += node.args[0].items
        operands = [self.lower_node(operand, scope) for operand in node.operands]
        if function in ("_?._", "_[_]", "_[?_]"):
            operands[0] = _coerce_to_container(node.args[0].type, operands[0])
        if function == "_?._" and isinstance(node.args[1], Literal):
            return Call(function, [operands[0], Literal(self._get_field_key(node.args[0].type, node.args[1].value))])
        if function == "_[_]" and self._is_optional(node.args[0]):
            return Call("_[?_]", operands)
        if function in ("first", "last"):
            items = Ident("@list")
            index = Literal(0) if function == "first" else Call("_-_", [Call("size", [items]), Literal(1)])
            return build_binding(items.name, operands[0], Call("_[?_]", [items, index]), 0)
        if function == "optional.ofNonZeroValue" and _get_type_with_schema(node.args[0]).schema:
            # In kube-apiserver, an empty list, map or object from the validated value is not a zero value.
            variable = Ident("@value")
            is_null = Call("_==_", [variable, Literal(None)])
            wrapped = self.build_engine_call(replace(node, function="optional.of"), [variable])
            return build_binding(
                variable.name, operands[0], Call("_?_:_", [is_null, Call("optional.none", []), wrapped]), 0
            )
        if lowered := self._lower_list_operator(node, operands):
            return lowered
        has_tagged_operand = not all(_is_native_type(_unwrap_dyn(operand).type) for operand in node.operands)
        if function == "type" and (has_tagged_operand or node in self._format_arguments):
            return self.build_host_call(partial(_call_implementation, "type", _get_type_value), *operands)
        is_constant_match = function == "matches" and isinstance(node.operands[1], Literal)
        # A timestamp's tagged string includes its UTC offset, and a dyn may be an untagged string.
        types = {operand.type for operand in node.operands}
        is_host_ordering = (
            function in ORDERING_OPERATORS and has_tagged_operand and not types.isdisjoint((TIMESTAMP, DYN))
        )
        is_engine_function = function in _ENGINE_FUNCTIONS and not is_host_ordering
        if (
            is_engine_function
            or is_constant_match
            or (function in _ENGINE_FUNCTIONS_UNLESS_TAGGED and not has_tagged_operand)
        ):
            return self.build_engine_call(node, operands)
        implementation: Callable[..., Any] = partial(library.call_function, function)
        if function == "sum":
            implementation = partial(lists.sum_items, lists.ZERO_VALUES.get(node.type.kind, 0))
        if function == "format" and isinstance(node.args[0], ListLiteral):
            implementation = partial(
                interpolation.format_with_types, list(map(_get_type_with_schema, node.args[0].items))
            )
        for operand in node.operands:
            _reject_optionals(operand.type)
        result = self.build_host_call(partial(_call_implementation, function, implementation), *operands)
        if node.type.kind == "optional_type":
            return Call("_[?_]", [result, Literal(0)])
        return Call("uint", [result]) if node.type == UINT else result

    def _lower_list_operator(self, node: Call, operands: list[Expr]) -> Expr | None:
        """Lower `==`, `!=`, `in` or `+` for types on which the engine differs, such as sets. Otherwise return None."""
        if node.function not in ("_==_", "_!=_", "@in", "_+_"):
            return None
        left_type, right_type = map(_get_type_with_schema, node.args)
        if node.function == "_+_":
            if equality.get_list_type(left_type) == "atomic":
                return None
            return self.build_host_call(
                partial(_call_implementation, "_+_", partial(equality.merge_lists, left_type)), *operands
            )
        if node.function == "@in" and right_type.kind == "list" and right_type.schema:
            left_type = right_type.parameters[0]  # the items are the left operands of the comparison
            # (apiserver pkg/cel/common/valuesunstructured.go, unstructuredList.Contains)
        if not self.has_custom_equality(left_type) or right_type.kind == "null":
            return None
        if node.function == "@in":
            return self.build_host_call(
                partial(_call_implementation, "@in", partial(_is_in_list, left_type, bool(right_type.schema))),
                *operands,
            )
        if isinstance(node.args[1], Call) and node.args[1].function in ("add", "sub"):
            return self.build_host_call(
                partial(_call_implementation, "_==_", partial(_compare_with_sum, node.function)), *operands
            )
        if left_type.kind == "optional_type":
            operands = [ListLiteral([operand], [0]) for operand in operands]
        result = self.build_host_call(
            partial(_call_implementation, "_==_", partial(equality.are_equal, left_type)), *operands
        )
        return result if node.function == "_==_" else Call("!_", [result])


def _call_implementation(
    function: str, implementation: Callable[..., Any], evaluation: Evaluation, *arguments: Any
) -> Any:
    operands = list(map(from_engine, arguments))
    evaluation.add_cost(compute_call_cost(function, operands))
    if function == "replace" and all(type(operand) is str for operand in operands[:3]):
        text, old, new = operands[:3]
        if text.count(old) * len(new) > _MAX_STRING_LENGTH:
            raise UnsupportedError(f"the result of replace() exceeds the limit of {_MAX_STRING_LENGTH} characters")
    return to_engine(implementation(*operands))


def _coerce_to_container(cel_type: CelType, operand: Expr) -> Expr:
    """Replace a null or a scalar `operand` with an empty map, because kube-apiserver reports "no such key" for it."""
    variable = Ident("@container")
    if cel_type.kind == "optional_type" and _may_be_null_or_scalar(cel_type.parameters[0]):
        is_null = Call("_==_", [variable, Call("optional.of", [Literal(None)])])
        return build_binding(variable.name, operand, Call("_?_:_", [is_null, Call("optional.none", []), variable]), 0)
    if not _may_be_null_or_scalar(cel_type):
        return operand
    containers = ListLiteral([Ident("map"), Ident("list"), Ident("optional_type")])
    is_container = Call("@in", [Call("type", [variable]), containers])
    return build_binding(variable.name, operand, Call("_?_:_", [is_container, variable, MapLiteral([])]), 0)


def _may_be_null_or_scalar(cel_type: CelType) -> bool:
    return cel_type == DYN or "nullable" in (cel_type.schema or {})


def _compare_with_sum(function: str, *_: Any) -> bool:
    """Compare a quantity with the result of add() or sub(), which upstream rejects as the right operand.

    The result is a pointer (apiserver pkg/cel/library/quantity.go, quantityAdd), which fails the type assertion in
    apiserver pkg/cel/quantity.go, Quantity.Equal.
    """
    if function == "_==_":
        raise EvaluationError("no such overload")
    return True


def _is_in_list(cel_type: CelType, is_field: bool, value: Any, items: list[Any]) -> bool:
    return any(
        equality.are_equal(cel_type, item, value) if is_field else equality.are_equal(cel_type, value, item)
        for item in items
    )


def _build_conversion_error(_: Evaluation, tagged_value: str) -> str:
    """Build kube-apiserver's error for reading a library value from an optional that `?:` or optMap() returned."""
    value = from_engine(tagged_value)
    formatted = "" if value.kind == "kubernetes.Quantity" else value.value
    return f"{INVALID_VALUE_PREFIX}unsupported conversion to ref.Val: ({_GO_TYPES[value.kind]}){formatted}"


def _wrap_presence_in_optional(_: Evaluation, is_present: bool) -> Any:
    """Wrap `is_present`. Upstream, has() on an optional in a branch of `?:` returns an optional, not a bool."""
    return to_engine(OpaqueValue("optional_type", str(is_present)))


def _unwrap_dyn(node: Expr) -> Expr:
    return _unwrap_dyn(node.args[0]) if isinstance(node, Call) and node.function == "dyn" else node


def _get_type_with_schema(node: Expr) -> CelType:
    """Return the type of `node` with its schema. `orValue([])` generalizes the type, but a set remains a set."""
    node = _unwrap_dyn(node)
    if isinstance(node, Call) and node.function == "orValue" and node.operands[0].type.kind == "optional_type":
        return node.operands[0].type.parameters[0]
    return node.type


def _is_native_type(cel_type: CelType) -> bool:
    """Return whether the engine represents `cel_type` natively, and not as a tagged string."""
    return cel_type.kind in (*_ENGINE_KINDS, "type")


def _get_type_value(value: Any) -> OpaqueValue:
    return OpaqueValue("type", _TYPE_NAMES.get(get_type_kind(value), get_type_kind(value)))


def _reject_optionals(cel_type: CelType) -> None:
    if cel_type.kind == "optional_type":
        raise UnsupportedError("the engine cannot pass an optional value to this function")
    for parameter in cel_type.parameters:
        _reject_optionals(parameter)
