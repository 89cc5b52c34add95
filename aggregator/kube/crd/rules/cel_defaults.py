"""Evaluate CEL rules on the defaults of a schema, as kube-apiserver does before it admits a CRD."""

from collections.abc import Iterable, Iterator
from typing import cast

from aggregator.core.data import FieldPath
from aggregator.core.diagnostics import Code, Diagnostic, Reason, build_inadmissible
from aggregator.kube.crd.rules.rule_nodes import RuleNode
from aggregator.validation.rules.evaluator import RuleEvaluator
from aggregator.validation.validator import SchemaValidator, WorkBudgetError

_DEFAULT_HINT = (
    "Change the default, or the rule. A rule sees the default as written, without the defaults of its fields."
)


def check_defaults(
    rule_nodes: Iterable[RuleNode], uncompiled_nodes: Iterable[RuleNode], path: FieldPath
) -> Iterator[Diagnostic]:
    """Check each default at or above `rule_nodes`, except those at or above `uncompiled_nodes`.

    Like upstream, skip the defaults below a map (apiextensions-apiserver pkg/apiserver/schema/defaulting/validation.go,
    validate).
    """
    skipped = _find_nodes_with_defaults(uncompiled_nodes)
    validator = SchemaValidator()
    for schema_path, rule_node in _find_nodes_with_defaults(rule_nodes).items():
        if schema_path in skipped:
            continue
        default_path = (*path, *schema_path, "default")
        try:
            # A default that violates its schema is rejected elsewhere, and is not valid input for the rules.
            if not any(validator.validate(rule_node.schema["default"], rule_node.schema, default_path)):
                yield from _evaluate_rules(rule_node, default_path)
        except WorkBudgetError:
            yield Diagnostic(Code.UNCHECKED_RULE, "is unchecked: the defaults are too large", default_path)
            return


def _find_nodes_with_defaults(rule_nodes: Iterable[RuleNode]) -> dict[FieldPath, RuleNode]:
    nodes_by_path = {}
    for rule_node in rule_nodes:
        for node in (*rule_node.list_ancestors(), rule_node):
            if node.parent and node.schema is node.parent.schema.get("additionalProperties"):
                break  # upstream does not validate the defaults below a map
            if "default" in node.schema:
                nodes_by_path[node.schema_path] = node
    return nodes_by_path


def _evaluate_rules(rule_node: RuleNode, path: FieldPath) -> Iterator[Diagnostic]:
    """Evaluate the rules on the default, first as a no-op update and then as a create."""
    evaluator = RuleEvaluator(rule_node.schema, is_resource=rule_node.is_resource)
    default = rule_node.schema["default"]
    rule_errors = evaluator.evaluate(default, default, path)
    # Ratcheting turns the errors of an unchanged value into warnings, but does not apply to defaults.
    errors = rule_errors.errors + rule_errors.warnings
    if not errors:
        rule_errors = evaluator.evaluate(default, path=path)
        errors = rule_errors.errors
    for error in errors:
        message = f"the default breaks a rule: {error.detail}" if error.detail else "the default breaks a rule"
        yield build_inadmissible(error.path, message, cast(Reason, error.type), _DEFAULT_HINT)
    for error in rule_errors.unchecked:
        yield Diagnostic(Code.UNCHECKED_RULE, f"is unchecked against a rule: {error.detail}", error.path)
