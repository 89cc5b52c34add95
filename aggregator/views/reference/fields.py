"""The field tree of a kind. A list or a map is one field, whose children are the fields of its elements."""

from collections.abc import Iterator

import msgspec

from aggregator.core.cache import bounded_cache
from aggregator.core.data import decode_json, encode_json
from aggregator.core.text import escape_unprintable
from aggregator.kube.crd.model import ServedVersion
from aggregator.kube.definitions import X_GO_TYPE
from aggregator.schema.keywords import X_INT_OR_STRING, Schema
from aggregator.views.reference.builtin.schemas import SAME_AS_EXTENSION
from aggregator.views.reference.keywords import FormattedRule, PageDetail, describe_keywords, format_rules
from aggregator.views.reference.urls import MAX_FIELD_PATH_LENGTH, build_anchor, build_child_anchor


class SchemaNotes(msgspec.Struct, frozen=True, gc=False):
    """The documentation from one schema: that of a field or of its elements."""

    subject: str
    description: str
    """Unformatted, as in the schema."""
    details: tuple[PageDetail, ...]
    rules: tuple[FormattedRule, ...]


class FieldNode(msgspec.Struct, frozen=True, gc=False):
    """One field on a page, with its children."""

    name: str
    path: str
    anchor: str
    depth: int
    type: str
    required: bool
    notes: tuple[SchemaNotes, ...]
    children: list[FieldNode]
    same_as: str | None
    """For a type that is not expanded again: the anchor of the field that lists its children."""


def build_field_tree(served_version: ServedVersion, schema: Schema) -> FieldNode:
    """Return the root field of `served_version`, with apiVersion, kind and metadata as its first children."""
    declared = schema.get("properties", {})
    scope = "name, namespace" if served_version.crd.namespaced else "name"
    standard_fields = {
        "apiVersion": {"type": "string", "description": f"Always {served_version.api_version}"},
        "kind": {"type": "string", "description": f"Always {served_version.kind}"},
        "metadata": {"type": "object", "description": f"Its {scope}, labels and annotations"},
    }
    fields = {name: declared.get(name, {}) | node for name, node in standard_fields.items()}
    fields |= {name: node for name, node in declared.items() if name not in standard_fields}
    root = schema | {"properties": fields, "required": [*standard_fields, *schema.get("required", ())]}
    return _build_field("", root, path="", anchor="", depth=0, required=True)


def iter_descendants(root: FieldNode) -> Iterator[FieldNode]:
    """Yield all descendants of `root` in pre-order."""
    stack = root.children[::-1]
    while stack:
        yield (field := stack.pop())
        stack += reversed(field.children)


def get_element_schema(node: Schema) -> Schema | None:
    """Return the schema of a list's items or a map's values, or None if `node` is neither."""
    element = node.get("items", node.get("additionalProperties"))
    return element if type(element) is dict and "properties" not in node else None


def _build_field(name: str, node: Schema, *, path: str, anchor: str, depth: int, required: bool) -> FieldNode:
    is_large = "properties" in node or "properties" in node.get("items", ())
    type_name, notes, innermost_schema = _describe_field(node) if is_large else _describe_small_field(encode_json(node))
    children = []
    if "properties" in innermost_schema:
        required_names = set(innermost_schema.get("required", ()))
        for key, child in innermost_schema["properties"].items():
            label = escape_unprintable(key) or '""'
            child_path = f"{path}.{label}" if depth else label
            child_anchor = build_child_anchor(anchor, key)
            if len(child_path) > MAX_FIELD_PATH_LENGTH:
                child_path = f"…{child_path[-MAX_FIELD_PATH_LENGTH:]}"
            children.append(
                _build_field(
                    label, child, path=child_path, anchor=child_anchor, depth=depth + 1, required=key in required_names
                )
            )
    same_as = build_anchor(innermost_schema[SAME_AS_EXTENSION]) if SAME_AS_EXTENSION in innermost_schema else None
    return FieldNode(name, path, anchor, depth, type_name, required, notes, children, same_as)


@bounded_cache()
def _describe_small_field(encoded_node: bytes) -> tuple[str, tuple[SchemaNotes, ...], Schema]:
    """Return `_describe_field` for `encoded_node`, cached because most fields share a small schema with many others."""
    return _describe_field(decode_json(encoded_node))


def _describe_field(node: Schema) -> tuple[str, tuple[SchemaNotes, ...], Schema]:
    """Return the type name, the notes and the innermost element schema of `node`."""
    notes = []
    type_prefix = subject = parent_description = ""
    while True:
        description = node.get("description", "").strip()
        schema_notes = SchemaNotes(
            subject,
            "" if description == parent_description else description,
            describe_keywords(node),
            format_rules(node),
        )
        if schema_notes.description or schema_notes.details or schema_notes.rules:
            notes.append(schema_notes)
        if (element := get_element_schema(node)) is None:
            return type_prefix + _get_type_name(node), tuple(notes), node
        container, element_noun = ("[]", "item") if "items" in node else ("map[string]", "value")
        subject = f"Each {element_noun} of e{subject[1:]}" if subject else f"Each {element_noun}"
        node = element
        type_prefix += container
        parent_description = description


def _get_type_name(node: Schema) -> str:
    if X_GO_TYPE in node:
        return escape_unprintable(node[X_GO_TYPE])
    if node.get(X_INT_OR_STRING):
        return "integer or string"
    return escape_unprintable(node.get("type", "object" if "properties" in node else "any"))
