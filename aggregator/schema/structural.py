"""The structural schema rules. kube-apiserver publishes only a stub for a non-structural schema."""

from collections.abc import Iterable, Iterator

from aggregator.core.data import FieldPath
from aggregator.core.diagnostics import Code, Diagnostic, Reason
from aggregator.schema.keywords import (
    ANNOTATION_KEYWORDS,
    INT_OR_STRING_BRANCHES,
    JUNCTORS,
    SCHEMA_TYPES,
    X_EMBEDDED_RESOURCE,
    X_INT_OR_STRING,
    X_LIST_MAP_KEYS,
    X_LIST_TYPE,
    X_MAP_TYPE,
    X_PRESERVE_UNKNOWN_FIELDS,
    X_VALIDATIONS,
    Schema,
)
from aggregator.schema.regex import find_pattern_error
from aggregator.schema.walker import list_branches, list_child_schemas

_UNSUPPORTED_KEYWORDS = ("$ref", "$schema", "id", "definitions", "dependencies", "patternProperties", "additionalItems")
_FORBIDDEN_IN_JUNCTORS = (
    "type",
    "title",
    "description",
    "default",
    "nullable",
    "additionalProperties",
    X_PRESERVE_UNKNOWN_FIELDS,
    X_EMBEDDED_RESOURCE,
    X_INT_OR_STRING,
    X_LIST_TYPE,
    X_LIST_MAP_KEYS,
    X_MAP_TYPE,
    X_VALIDATIONS,
)
# A node is valid if it has none of these keywords, and has `items` exactly when its type is array.
_CHECKED_KEYWORDS = frozenset(
    (*_UNSUPPORTED_KEYWORDS, *JUNCTORS, X_PRESERVE_UNKNOWN_FIELDS, X_EMBEDDED_RESOURCE, "pattern")
)
_VALID_TYPE_AND_ITEMS = frozenset((name, dict if name == "array" else type(None)) for name in SCHEMA_TYPES)


def check_structural(root: Schema, path: FieldPath, nodes: Iterable[tuple[Schema, FieldPath]]) -> Iterator[Diagnostic]:
    """Yield the structural violations of `root`. `nodes` is `SchemaReader.nodes_to_check`.

    Mirrors upstream (apiextensions-apiserver pkg/apiserver/schema/validation.go, ValidateStructural).
    """
    yield from _check_root(root, path)
    for node, node_path in nodes:
        if (node.get("type"), type(node.get("items"))) not in _VALID_TYPE_AND_ITEMS or not _CHECKED_KEYWORDS.isdisjoint(
            node
        ):
            yield from _check_field(node, node_path)


def has_int_or_string_branches(node: Schema) -> bool:
    """Return whether `node` declares `anyOf: [integer, string]`, directly or in its first `allOf` branch."""
    return _has_int_or_string_any_of(node) or ("allOf" in node and _has_int_or_string_any_of(node["allOf"][0]))


def _has_int_or_string_any_of(node: Schema) -> bool:
    return [_omit_keys(branch, ANNOTATION_KEYWORDS) for branch in node.get("anyOf", ())] == INT_OR_STRING_BRANCHES


def _omit_keys(node: Schema, keys: tuple[str, ...]) -> Schema:
    return {key: value for key, value in node.items() if key not in keys}


def _build_structural_error(path: FieldPath, message: str, hint: str, reason: Reason = "Invalid") -> Diagnostic:
    return Diagnostic(Code.NOT_STRUCTURAL, message, path, specific_hint=hint, reason=reason)


def _build_forbidden_error(path: FieldPath, message: str, hint: str = "Remove it.") -> Diagnostic:
    return _build_structural_error(path, message, hint, "Forbidden")


def _check_root(root: Schema, path: FieldPath) -> Iterator[Diagnostic]:
    if root.get("type", "object") != "object":
        yield _build_structural_error((*path, "type"), "the root must be an object", "Write type: object.")
    if "additionalProperties" in root:
        yield _build_forbidden_error((*path, "additionalProperties"), "the root cannot be a map")
    if not root.get(X_EMBEDDED_RESOURCE):
        yield from _check_resource_fields(root, path)
    metadata = root.get("properties", {}).get("metadata", {})
    extra_keywords = _omit_keys(metadata, ("type", "default", "properties", *ANNOTATION_KEYWORDS))
    if extra_keywords or metadata.get("properties", {}).keys() - {"name", "generateName"}:
        message = "the root's metadata may only constrain name and generateName"
        yield _build_forbidden_error(
            (*path, "properties", "metadata"), message, "Remove the rest, descriptions included."
        )
    for branch, branch_path in list_branches(root, path):
        yield from _check_completeness(branch, root, branch_path)


def _check_resource_fields(node: Schema, path: FieldPath) -> Iterator[Diagnostic]:
    fields = node.get("properties", {})
    for name, expected_type in (("apiVersion", "string"), ("kind", "string"), ("metadata", "object")):
        if name in fields and fields[name].get("type") != expected_type:
            message = f"a resource's {name} must have type {expected_type}"
            yield _build_structural_error((*path, "properties", name, "type"), message, f"Write type: {expected_type}.")


def _check_field(node: Schema, path: FieldPath) -> Iterator[Diagnostic]:
    yield from _check_common_keywords(node, path)
    if node.get(X_EMBEDDED_RESOURCE):
        yield from _check_embedded_resource(node, path)
    elif "type" not in node and not node.get(X_INT_OR_STRING) and not node.get(X_PRESERVE_UNKNOWN_FIELDS):
        yield _build_structural_error(
            (*path, "type"),
            "every field needs a type",
            f"Add a type, or {X_PRESERVE_UNKNOWN_FIELDS}: true.",
            "Required",
        )
    if node.get("type") == "array" and "items" not in node:
        yield _build_structural_error(
            (*path, "items"), "an array needs a schema for its items", "Add items.", "Required"
        )
    for keyword in (X_PRESERVE_UNKNOWN_FIELDS, X_EMBEDDED_RESOURCE):
        if node.get(X_INT_OR_STRING) and node.get(keyword):
            yield _build_structural_error(
                (*path, keyword), f"cannot be combined with {X_INT_OR_STRING}", "Remove one of the two."
            )
    if not node.keys().isdisjoint(JUNCTORS):
        for branch, branch_path in list_branches(_omit_int_or_string_branches(node), path):
            yield from _check_branch(branch, branch_path)


def _omit_int_or_string_branches(node: Schema) -> Schema:
    node = _omit_keys(node, ("anyOf",) if _has_int_or_string_any_of(node) else ())
    if "allOf" in node and _has_int_or_string_any_of(node["allOf"][0]):
        node["allOf"] = [_omit_keys(node["allOf"][0], ("anyOf",)), *node["allOf"][1:]]
    return node


def _check_embedded_resource(node: Schema, path: FieldPath) -> Iterator[Diagnostic]:
    yield from _check_resource_fields(node, path)
    if node.get("type") != "object":
        yield _build_structural_error((*path, "type"), "an embedded resource must be an object", "Write type: object.")
    if "additionalProperties" in node:
        yield _build_forbidden_error((*path, "additionalProperties"), "an embedded resource cannot be a map")
    if "properties" not in node and not node.get(X_PRESERVE_UNKNOWN_FIELDS):
        hint = f"Add properties, or {X_PRESERVE_UNKNOWN_FIELDS}: true."
        yield _build_structural_error((*path, "properties"), "an embedded resource needs fields", hint, "Required")


def _check_common_keywords(node: Schema, path: FieldPath) -> Iterator[Diagnostic]:
    for key in _UNSUPPORTED_KEYWORDS:
        if key in node:
            yield _build_forbidden_error(
                (*path, key), f"CRD schemas do not support {key}", "Write the schema out in place."
            )
    if node.get("type", "object") not in SCHEMA_TYPES:
        hint = f"Use one of {', '.join(SCHEMA_TYPES)}; for null, add nullable: true."
        yield _build_structural_error((*path, "type"), f"{node['type']!r} is not a type", hint, "NotSupported")
    if type(node.get("items")) is list:
        yield _build_forbidden_error(
            (*path, "items"), "items must be one schema, not a list", "Use one schema for all items."
        )
    if node.get(X_PRESERVE_UNKNOWN_FIELDS) is False:
        yield _build_structural_error((*path, X_PRESERVE_UNKNOWN_FIELDS), "must be true or absent", "Remove it.")
    if "pattern" in node and (message := find_pattern_error(node["pattern"])):
        hint = "Use RE2 syntax, which has no lookaround and no backreferences."
        yield _build_structural_error((*path, "pattern"), f"Go cannot compile this pattern: {message}", hint)


def _check_branch(node: Schema, path: FieldPath) -> Iterator[Diagnostic]:
    yield from _check_common_keywords(node, path)
    message = "not allowed inside allOf, anyOf, oneOf or not"
    hint = "Move it to the field's own schema."
    for key in _FORBIDDEN_IN_JUNCTORS:
        if key in node and (key != "additionalProperties" or node[key] is not False):
            yield _build_forbidden_error((*path, key), message, hint)
    if "metadata" in node.get("properties", ()):
        yield _build_forbidden_error((*path, "properties", "metadata"), message, hint)
    for child, branch_path in list_child_schemas(_omit_keys(node, ("additionalProperties",)), path) + list_branches(
        node, path
    ):
        yield from _check_branch(child, branch_path)


def _check_completeness(branch: Schema, outer_schema: Schema, path: FieldPath) -> Iterator[Diagnostic]:
    """Check that every field that `branch` constrains is declared in `outer_schema`.

    kube-apiserver checks only the junctors of the root (apiextensions-apiserver pkg/apiserver/schema/complete.go,
    validateStructuralCompleteness).
    """
    for nested, branch_path in list_branches(branch, path):
        yield from _check_completeness(nested, outer_schema, branch_path)
    counterparts = {child_path: child for child, child_path in list_child_schemas(outer_schema)}
    for child, child_path in list_child_schemas(_omit_keys(branch, ("additionalProperties",))):
        if child_path in counterparts:
            yield from _check_completeness(child, counterparts[child_path], path + child_path)
        else:
            message = "is constrained here but not declared outside allOf, anyOf, oneOf and not"
            yield _build_structural_error(
                path + child_path, message, "Declare it, with its type, outside them too.", "Required"
            )
