"""The admission rules for a schema, other than the structural ones."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from aggregator.core.data import FieldPath
from aggregator.core.diagnostics import Code, Diagnostic, build_inadmissible
from aggregator.kube.crd.rules.cel import check_cel_rules
from aggregator.kube.crd.rules.lists import check_merge_types
from aggregator.schema.keywords import (
    JUNCTORS,
    RESOURCE_FIELDS,
    X_EMBEDDED_RESOURCE,
    X_INT_OR_STRING,
    X_LIST_MAP_KEYS,
    X_LIST_TYPE,
    X_MAP_TYPE,
    X_VALIDATIONS,
    Schema,
)
from aggregator.schema.reader import SchemaReader
from aggregator.schema.walker import list_branches, walk_schema
from aggregator.validation.error_list import ErrorList
from aggregator.validation.metadata import check_embedded_resource
from aggregator.validation.prune import prune_unknown_fields
from aggregator.validation.validator import SchemaValidator, WorkBudgetError

_MERGE_KEYWORDS = frozenset((X_LIST_TYPE, X_LIST_MAP_KEYS, X_MAP_TYPE))
_FORBIDDEN_WITH_STATUS = (
    "default",
    "enum",
    "minProperties",
    "maxProperties",
    *JUNCTORS,
    X_EMBEDDED_RESOURCE,
    X_INT_OR_STRING,
    *sorted(_MERGE_KEYWORDS),
)
_DEFAULTED_ENUM_KEYWORDS = frozenset(("type", "description", "enum", "default"))
_RESOURCE_FIELDS = frozenset(RESOURCE_FIELDS)
_PLACEHOLDER_RESOURCE = {"apiVersion": "v1", "kind": "Any"}


class _NodeContext(NamedTuple):
    """The properties of a node's position that the rules depend on."""

    is_root: bool
    in_map: bool
    has_old_value: bool
    resource_field: FieldPath
    """The path from the nearest resource, if it starts at that resource's apiVersion, kind or metadata.

    The segments are ".NAME" for a field, 0 for list items, and "*" for map values.
    """
    in_root_field: bool


class CrdSchemaChecker:
    """Checks the schemas of one CRD. All versions share one work budget for validating defaults."""

    def __init__(self) -> None:
        self._validator = SchemaValidator()

    def check(
        self, root: Schema, path: FieldPath, reader: SchemaReader, *, is_structural: bool, has_status: bool
    ) -> Iterator[Diagnostic]:
        """Check one version's schema. `reader` is the SchemaReader that returned `root`.

        Mirrors kube-apiserver (apiextensions-apiserver pkg/apis/apiextensions/validation/validation.go,
        validateCustomResourceDefinitionValidation) and its validation of defaults (apiextensions-apiserver
        pkg/apiserver/schema/defaulting/validation.go, ValidateDefaults).
        """
        yield from _check_root(root, path, has_status)
        for keyword_path in reader.empty_keyword_paths:
            if _is_empty_value_rejected(keyword_path[len(path) :], has_status):
                yield build_inadmissible(keyword_path, "cannot be empty", hint="Remove it.")
        for node, node_path in reader.nodes_to_check:
            if _is_default_from_enum(node) and _RESOURCE_FIELDS.isdisjoint(node_path):
                continue
            if "uniqueItems" in node or "additionalProperties" in node:
                yield from _check_common_keywords(node, node_path)
            if not _MERGE_KEYWORDS.isdisjoint(node):
                yield from check_merge_types(node, node_path)
            if "default" in node or X_VALIDATIONS in node or X_EMBEDDED_RESOURCE in node:
                yield from self._check_in_context(
                    node, node_path, _get_node_context(root, node_path[len(path) :]), is_structural
                )
            if not node.keys().isdisjoint(JUNCTORS):
                for branch in list_branches(node, node_path):
                    for nested in walk_schema(*branch, include_branches=True):
                        yield from _check_common_keywords(*nested)

    def _check_in_context(
        self, node: Schema, path: FieldPath, context: _NodeContext, is_structural: bool
    ) -> Iterator[Diagnostic]:
        if X_EMBEDDED_RESOURCE in node and context.resource_field:
            yield build_inadmissible(
                (*path, X_EMBEDDED_RESOURCE), "a resource cannot be embedded in metadata", "Forbidden"
            )
        if X_VALIDATIONS in node and is_structural:
            yield from check_cel_rules(node, path, has_old_value=context.has_old_value)
        if "default" not in node:
            return
        path = (*path, "default")
        if context.in_root_field:
            yield build_inadmissible(path, "the root's apiVersion, kind and metadata cannot have defaults", "Forbidden")
        elif "*" in context.resource_field:
            yield build_inadmissible(path, "the values of a map in metadata cannot have a default", "Forbidden")
        elif is_structural and not context.in_map:  # upstream does not validate the defaults below a map
            try:
                yield from self._check_default(node, path, context)
            except WorkBudgetError:
                yield Diagnostic(Code.UNCHECKED_RULE, "is unchecked: the defaults are too large", path)

    def _check_default(self, node: Schema, path: FieldPath, context: _NodeContext) -> Iterator[Diagnostic]:
        value = node["default"]
        if context.is_root:
            node = node | {X_EMBEDDED_RESOURCE: True}
        if context.resource_field:
            for error in check_embedded_resource(
                _PLACEHOLDER_RESOURCE | _nest_value(value, context.resource_field), ()
            ):
                yield build_inadmissible(path, error.to_diagnostic().message)
        elif type(value) in (dict, list):
            errors = ErrorList()
            pruned = prune_unknown_fields(
                value, node, path, visit_resource=lambda *args: errors.extend(check_embedded_resource(*args))
            )
            yield from (error.to_diagnostic() for error in errors)
            for unknown_path in pruned.unknown_paths:
                yield build_inadmissible(
                    unknown_path, "the schema does not declare this field", hint="Declare it or remove it."
                )
        yield from (error.to_diagnostic(path) for error in self._validator.validate(value, node))


def _check_root(root: Schema, path: FieldPath, has_status: bool) -> Iterator[Diagnostic]:
    if "nullable" in root:
        yield build_inadmissible((*path, "nullable"), "the root cannot be null", "Forbidden", "Remove it.")
    for keyword in _FORBIDDEN_WITH_STATUS if has_status else ():
        if keyword in root:
            message = "is not allowed at the root of a version with the status subresource"
            yield build_inadmissible((*path, keyword), message, hint="Move it below spec, or write a CEL rule instead.")


def _is_default_from_enum(node: Schema) -> bool:
    """Return whether `node` is a string enum whose default is a member. This common case needs no other check."""
    return (
        type(node.get("default")) is str
        and node.keys() == _DEFAULTED_ENUM_KEYWORDS
        and node["type"] == "string"
        and node["default"] in node["enum"]
    )


def _is_empty_value_rejected(relative_path: FieldPath, has_status: bool) -> bool:
    """Return whether kube-apiserver rejects, rather than ignores, an empty keyword at `relative_path`."""
    *node_path, keyword = relative_path
    if not node_path and has_status and keyword in (*_FORBIDDEN_WITH_STATUS, "definitions", "patternProperties"):
        return True
    if node_path == ["properties", "metadata"] and keyword in ("required", X_LIST_MAP_KEYS, X_VALIDATIONS):
        return True
    return keyword in ("$ref", "dependencies", X_LIST_TYPE, X_MAP_TYPE)


def _check_common_keywords(node: Schema, path: FieldPath) -> Iterator[Diagnostic]:
    if "uniqueItems" in node:
        yield build_inadmissible(
            (*path, "uniqueItems"), "cannot be true", "Forbidden", f"Write {X_LIST_TYPE}: set instead."
        )
    if "properties" in node and node.get("additionalProperties", True) is not True:
        hint = "Remove it: fields that are not declared are pruned anyway."
        yield build_inadmissible(
            (*path, "additionalProperties"), "cannot be combined with properties", "Forbidden", hint
        )


def _get_node_context(root: Schema, relative_path: FieldPath) -> _NodeContext:
    node = root
    in_map = False
    has_old_value = True
    in_root_field = False
    field: FieldPath = ()
    remaining = iter(relative_path)
    for keyword in map(str, remaining):
        if keyword == "properties":
            name = next(remaining)
            if field or (name in RESOURCE_FIELDS and (node is root or X_EMBEDDED_RESOURCE in node)):
                field = (*field, f".{name}")
                in_root_field = in_root_field or node is root
            node = node[keyword][name]
        else:
            in_map |= keyword != "items"
            has_old_value &= keyword != "items" or node.get(X_LIST_TYPE) == "map"
            field = field and (*field, 0 if keyword == "items" else "*")
            node = node[keyword]
    return _NodeContext(not relative_path, in_map, has_old_value, field, in_root_field)


def _nest_value(value: Any, relative_path: FieldPath) -> Any:
    for segment in reversed(relative_path):
        value = {segment[1:]: value} if isinstance(segment, str) else [value]
    return value
