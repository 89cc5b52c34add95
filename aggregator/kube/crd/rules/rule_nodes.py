"""Find the schema nodes that have CEL rules, with the context that the rules depend on."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from aggregator.cel.cost.sizes import get_visible_fields
from aggregator.core.data import FieldPath
from aggregator.schema.keywords import X_EMBEDDED_RESOURCE, X_VALIDATIONS, Schema
from aggregator.schema.walker import list_child_schemas


class RuleNode(NamedTuple):
    """A schema node with its path and its parent."""

    schema: Schema
    schema_path: FieldPath
    """The path from the schema root."""
    self_schema: Schema
    """The schema of CEL's `self`. It differs from `schema` in the metadata of a resource at or below a rule."""
    parent: RuleNode | None = None

    @property
    def is_resource(self) -> bool:
        """Whether its values have an apiVersion, a kind and metadata."""
        return self.parent is None or X_EMBEDDED_RESOURCE in self.schema

    def list_ancestors(self) -> list[RuleNode]:
        """Return the ancestors of this node, root first."""
        return [*self.parent.list_ancestors(), self.parent] if self.parent else []

    def get_enclosing_bounds(self) -> dict[FieldPath, int | None]:
        """Return the maxItems or maxProperties of each enclosing list and map, by the path of the keyword."""
        bounds = {}
        for ancestor in self.list_ancestors():
            if "items" in ancestor.schema or "additionalProperties" in ancestor.schema:
                keyword = "maxItems" if ancestor.schema.get("type") == "array" else "maxProperties"
                bounds[*ancestor.schema_path, keyword] = ancestor.schema.get(keyword)
        return bounds


def iter_rule_nodes(root: Schema) -> Iterator[RuleNode]:
    """Yield the nodes of `root` that have rules, breadth-first."""
    pending = deque([(RuleNode(root, (), root), False)])
    while pending:
        rule_node, is_under_rule = pending.popleft()
        if X_VALIDATIONS in rule_node.schema:
            is_under_rule = True
            yield rule_node
        fields = get_visible_fields(rule_node.self_schema, is_resource=rule_node.is_resource) if is_under_rule else {}
        for child, child_path in list_child_schemas(rule_node.schema, rule_node.schema_path):
            self_schema = (
                fields.get(str(child_path[-1]), child)
                if child_path[len(rule_node.schema_path)] == "properties"
                else child
            )
            pending.append((RuleNode(child, child_path, self_schema, rule_node), is_under_rule))
