"""Collect the distinct types from a converter, so that they can reference each other by index."""

from collections.abc import Hashable

from msgspec.structs import replace

from aggregator.views.client.shape_converter import TypeNode
from aggregator.views.client.type_shapes import FieldLink, SchemaTemplate, TypeShape


class ShapeTable:
    """The shapes and schema templates of one unit, keyed by index. The first definition has index 0."""

    def __init__(self) -> None:
        self.shapes: dict[int, TypeShape] = {}
        self.templates: dict[int, SchemaTemplate] = {}
        self._indexes: dict[Hashable, int] = {}
        self._indexes_by_node: dict[TypeNode, int] = {}

    def add(self, node: TypeNode) -> int:
        """Add `node` and its descendants, and return its index."""
        if node in self._indexes_by_node:
            return self._indexes_by_node[node]
        shape, template = node.shape, node.template
        index = self._allocate_index(shape.definition) if shape.definition else None
        if node.children:
            links = [FieldLink(edge.field, self.add(edge.target), edge.list_depth) for edge in node.children]
            shape = replace(shape, links=tuple(links))
        if index is None:
            index = self._allocate_index((shape, template))
        if template:
            self.shapes[index], self.templates[index] = shape, template
        self._indexes_by_node[node] = index
        return index

    def _allocate_index(self, key: Hashable) -> int:
        return self._indexes.setdefault(key, len(self._indexes))
