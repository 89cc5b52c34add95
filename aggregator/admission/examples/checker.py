"""Validates a value against a schema node, including its CEL rules."""

from collections.abc import Iterator
from typing import Any

from aggregator.core.data import encode_json
from aggregator.schema.keywords import X_EMBEDDED_RESOURCE, X_VALIDATIONS, Schema
from aggregator.schema.walker import get_field_schema
from aggregator.validation.defaults import copy_with_defaults
from aggregator.validation.lists import check_list_types
from aggregator.validation.metadata import check_embedded_resource
from aggregator.validation.prepared_schema import PreparedSchema
from aggregator.validation.rules.evaluator import get_node_rules
from aggregator.validation.rules.node_rules import NodeRules
from aggregator.validation.validator import SchemaValidator, WorkBudgetError


class ValueChecker:
    """Validates values within a shared work budget, and raises WorkBudgetError once it is exhausted."""

    def __init__(self) -> None:
        self._validator = SchemaValidator()
        self._nodes_by_schema_id: dict[int, PreparedSchema] = {}
        self._rules: dict[PreparedSchema, NodeRules] = {}

    def reset_budget(self) -> None:
        """Reset the work budget."""
        self._validator = SchemaValidator()

    def is_valid(self, node: Schema, value: Any) -> bool:
        """Return whether `value` is valid for `node` after defaulting."""
        value = self.copy_with_defaults(node, value)
        return self.is_schema_valid(node, value) and self._passes_rules(node, value)

    def copy_with_defaults(self, node: Schema, value: Any) -> Any:
        """Return a copy of `value` with the defaults of `node` applied."""
        return copy_with_defaults(value, self.get_node(node))

    def is_schema_valid(self, node: Schema, value: Any) -> bool:
        """Return whether the defaulted `value` is valid for `node`, ignoring CEL rules."""
        return not self._validator.validate(value, self.get_node(node)) and not any(check_list_types(value, node))

    def list_failing_rules(self, node: Schema, value: Any, old: Any = None) -> list[str]:
        """List the rules on `node` itself that reject the defaulted `value`, as an update of `old` if that is set."""
        if X_VALIDATIONS not in node or value is None:
            return []
        if (prepared := self.get_node(node)) not in self._rules:
            # Only a resource has implicit apiVersion, kind and metadata. These schemas declare them explicitly.
            self._rules[prepared] = get_node_rules(encode_json(node), False)
        results = self._rules[prepared].evaluate(value, old, is_metered=False).results
        return [
            result.rule["rule"]
            for result in results
            if result.evaluation.value is not True and not result.evaluation.unsupported_reason
        ]

    def get_node(self, schema: Schema) -> PreparedSchema:
        """Return the cached PreparedSchema for this `schema` object. Unlike `schema`, it is hashable."""
        # The PreparedSchema references the schema, so the id cannot be reused.
        if (node := self._nodes_by_schema_id.get(id(schema))) is None:
            node = self._nodes_by_schema_id[id(schema)] = PreparedSchema(schema)
        return node

    def _passes_rules(self, node: Schema, value: Any) -> bool:
        """Return whether `value` and its descendants pass the CEL rules and the checks for embedded resources."""
        if X_EMBEDDED_RESOURCE in node and type(value) is dict and any(check_embedded_resource(value, ())):
            return False
        if self.list_failing_rules(node, value):
            return False
        return all(
            self._passes_rules(child_node, child_value)
            for child_node, child_value in _iter_children(node, value)
            if type(child_node) is dict
        )


def is_valid_value(node: Schema, value: Any) -> bool:
    """Return whether `value` is valid for `node`. Return False if the check exceeds the work budget."""
    try:
        return ValueChecker().is_valid(node, value)
    except WorkBudgetError:
        return False


def _iter_children(node: Schema, value: Any) -> Iterator[tuple[Any, Any]]:
    if type(value) is dict:
        yield from ((get_field_schema(node, name), member) for name, member in value.items())
    elif type(value) is list:
        yield from ((node.get("items"), item) for item in value)
