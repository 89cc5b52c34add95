"""Traverse a value together with its schema, and evaluate the rules of each node."""

from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import msgspec

from aggregator.core.data import FieldPath
from aggregator.schema.keywords import X_VALIDATIONS, Schema
from aggregator.schema.walker import list_child_schemas
from aggregator.validation.correlation import NO_OLD_VALUE, correlate_old_items, get_old_field
from aggregator.validation.rules.node_rules import NodeRules
from aggregator.validation.rules.results import RuleErrorCollector, RuleErrors, StopRulesError, ValueLocation


class RuleEvaluator:
    """Evaluates the rules of a schema and its descendants. Rules are compiled lazily. Thread-safe."""

    def __init__(self, root: Schema, *, is_resource: bool = True) -> None:
        """`is_resource` is false if `root` is a node inside a version's schema, such as one with a default."""
        self._root = root
        self._is_resource = is_resource

    def evaluate(self, value: Any, old: Any = NO_OLD_VALUE, path: FieldPath = ()) -> RuleErrors:
        """Evaluate the rules on the pruned and defaulted `value` at `path`, as an update if `old` is passed."""
        if self._plan is None or value is None:
            return RuleErrors()
        # Cost upper bounds are cheap and nearly always sufficient. Meter the cost only if they exhaust the budget.
        for is_metered in (False, True):
            collector = RuleErrorCollector(path, is_metered=is_metered)
            with suppress(StopRulesError):
                self._plan.visit(ValueLocation(None, "", self._root, value, old), collector)
            if collector.remaining_budget >= 0:
                break
        return collector.rule_errors

    @cached_property
    def _plan(self) -> _EvaluationPlan | None:
        return _build_plan(self._root, self._is_resource)


class _EvaluationPlan:
    """A schema node that has rules, or has a descendant with rules."""

    def __init__(
        self, node: Schema, is_resource: bool, fields: dict[str, _EvaluationPlan], elements: _EvaluationPlan | None
    ) -> None:
        self._node = node
        self._is_resource = is_resource
        self._fields = fields
        self._elements = elements

    @cached_property
    def _rules(self) -> NodeRules | None:
        if not self._node.get(X_VALIDATIONS):
            return None
        return get_node_rules(msgspec.json.encode(self._node), self._is_resource)

    def visit(self, location: ValueLocation, collector: RuleErrorCollector) -> None:
        """Evaluate the rules of this node and then of its descendants at `location`. May raise StopRulesError."""
        value, old = location.value, location.old
        if rules := self._rules:
            node_results = rules.evaluate(value, None if old is NO_OLD_VALUE else old, is_metered=collector.is_metered)
            if node_results.all_passed and node_results.cost <= collector.remaining_budget:
                collector.remaining_budget -= node_results.cost
            else:
                for rule_result in node_results.results:
                    collector.add_result(rule_result, location)
        if not (self._fields or self._elements):
            return
        if type(value) is dict:
            for name, member in value.items():
                if (plan := self._fields.get(name, self._elements)) and member is not None:
                    old_member = old if old is NO_OLD_VALUE else get_old_field(old, name)
                    plan.visit(ValueLocation(location, name, plan._node, member, old_member), collector)
        elif type(value) is list and (plan := self._elements):
            for index, old_item in enumerate(correlate_old_items(value, old, self._node)):
                if value[index] is not None:
                    plan.visit(ValueLocation(location, index, plan._node, value[index], old_item), collector)


def _build_plan(node: Schema, is_resource: bool = False) -> _EvaluationPlan | None:
    fields, elements = {}, None
    for child, path in list_child_schemas(node):
        if plan := _build_plan(child):
            if path[0] == "properties":
                fields[str(path[1])] = plan
            else:
                elements = plan
    return (
        _EvaluationPlan(node, is_resource, fields, elements) if fields or elements or node.get(X_VALIDATIONS) else None
    )


@lru_cache(maxsize=512)
def get_node_rules(encoded_node: bytes, is_resource: bool) -> NodeRules:
    """Return the compiled rules of `encoded_node`. Equal nodes share one instance."""
    return NodeRules(msgspec.json.decode(encoded_node), is_resource=is_resource)
