"""Drop the fields that a schema does not declare, as kube-apiserver does before it stores a value.

Mirrors upstream (apiextensions-apiserver pkg/apiserver/schema/pruning/algorithm.go, PruneWithOptions).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from aggregator.core import limits
from aggregator.core.data import SCALAR_TYPES, FieldPath, JsonObject
from aggregator.schema.keywords import RESOURCE_FIELDS, Schema
from aggregator.validation.prepared_schema import PreparedSchema, prepare_schema

type ResourceVisitor = Callable[[JsonObject, FieldPath], None]

_NO_SCHEMA = PreparedSchema({})


class PruneResult(NamedTuple):
    """The result of pruning."""

    value: Any
    """The pruned value. It shares every unchanged subtree with the input."""
    unknown_paths: list[FieldPath]
    """The first dropped fields: at most one more than an ErrorList holds, so that it detects the overflow."""


def prune_unknown_fields(
    value: Any,
    schema: Schema | PreparedSchema,
    path: FieldPath = (),
    *,
    in_place: bool = False,
    visit_resource: ResourceVisitor | None = None,
) -> PruneResult:
    """Prune `value`, which is modified only if `in_place` is set.

    `visit_resource` is called with each resource and its path. A resource's apiVersion, kind and metadata have rules
    of their own, and are not pruned.
    """
    pruner = _Pruner(in_place, visit_resource)
    return PruneResult(
        pruner.prune_value(value, prepare_schema(schema), path, in_preserving_list=False), pruner.unknown_paths
    )


class _Pruner:
    def __init__(self, in_place: bool, visit_resource: ResourceVisitor | None) -> None:
        self._in_place = in_place
        self._visit_resource = visit_resource
        self.unknown_paths: list[FieldPath] = []

    def prune_value(self, value: Any, node: PreparedSchema, path: FieldPath, *, in_preserving_list: bool) -> Any:
        preserves_unknown = in_preserving_list or node.preserves_unknown_fields
        if type(value) is dict:
            return self._prune_object(value, node, path, preserves_unknown)
        result = value
        for index, item in enumerate(value if type(value) is list else ()):
            if type(item) not in SCALAR_TYPES:
                pruned = self.prune_value(
                    item, node.items or _NO_SCHEMA, (*path, index), in_preserving_list=preserves_unknown
                )
                if pruned is not item:
                    result = value.copy() if result is value else result
                    result[index] = pruned
        return result

    def _prune_object(
        self, value: JsonObject, node: PreparedSchema, path: FieldPath, preserves_unknown: bool
    ) -> JsonObject:
        if node.is_resource and self._visit_resource:
            self._visit_resource(value, path)
        unknown_names, replacements = [], {}
        for name, member in value.items():
            if node.is_resource and name in RESOURCE_FIELDS:
                continue
            if (field := node.fields[name]) is None:
                if not preserves_unknown:
                    unknown_names.append(name)
                    if len(self.unknown_paths) <= limits.MAX_ERRORS_PER_OBJECT:
                        self.unknown_paths.append((*path, name))
            elif type(member) not in SCALAR_TYPES:
                pruned = self.prune_value(member, field, (*path, name), in_preserving_list=False)
                if pruned is not member:
                    replacements[name] = pruned
        if not unknown_names and not replacements:
            return value
        result = value if self._in_place else value | replacements
        for name in unknown_names:
            del result[name]
        return result
