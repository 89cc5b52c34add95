"""Compilation of an expression against a schema.

Mirrors apiextensions-apiserver pkg/apiserver/schema/cel/compilation.go, compileRule.
"""

from typing import NamedTuple

from aggregator.cel.ast import CompileError, Expr, UnsupportedError, format_compile_error
from aggregator.cel.checker import check_types
from aggregator.cel.engine.parser import parse_expression
from aggregator.cel.literals import check_literals
from aggregator.cel.references import references_old_self
from aggregator.cel.types import CelType, build_optional_type, erase_schema, get_schema_type
from aggregator.schema.keywords import Schema


class CompiledExpression(NamedTuple):
    """A type-checked expression."""

    tree: Expr
    result_type: CelType
    uses_old_self: bool
    untyped_old_self_tree: Expr | None = None
    """The AST for an update, if oldSelf is an optional object, map or list.

    kube-apiserver drops the schema of such a value, so the rule reads it as untyped JSON
    (apiextensions-apiserver pkg/apiserver/schema/cel/validation.go, validationActivationWithOldSelf).
    """


def compile_expression(
    node: Schema, text: str, *, is_resource: bool = False, optional_old_self: bool = False, is_stored_rule: bool = False
) -> CompiledExpression:
    """Parse and type-check the expression `text`, in which `self` has the type of the schema `node`.

    `is_stored_rule` allows all functions of Kubernetes 1.34; a new CRD has those of 1.33. Raises CompileError with
    kube-apiserver's message, or UnsupportedError if the result is unknown, as when the engine is not installed.
    """
    self_type = get_schema_type(node, is_resource=is_resource)
    if self_type is None:
        raise CompileError("rule declared on schema that does not support validation rules type")
    try:
        tree = parse_expression(text)
        errors = check_types(
            tree,
            {"self": self_type, "oldSelf": build_optional_type(self_type) if optional_old_self else self_type},
            is_stored_rule=is_stored_rule,
        )
        errors = errors or list(check_literals(tree))
    except RecursionError:
        raise UnsupportedError("the expression is nested too deeply") from None
    if errors:
        raise CompileError("\n".join(format_compile_error(text, *error) for error in sorted(set(errors))))
    uses_old_self = references_old_self(tree)
    if not (optional_old_self and uses_old_self and self_type.schema):
        return CompiledExpression(tree, tree.type, uses_old_self)
    untyped_old_self_tree = parse_expression(text)
    check_types(
        untyped_old_self_tree,
        {"self": self_type, "oldSelf": build_optional_type(erase_schema(self_type))},
        is_stored_rule=is_stored_rule,
    )
    return CompiledExpression(tree, tree.type, uses_old_self, untyped_old_self_tree)
