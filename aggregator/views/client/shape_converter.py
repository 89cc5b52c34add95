"""Decompose a nested schema into the objects, enums and maps that become named types."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from hashlib import sha256
from zlib import crc32

import msgspec
from msgspec.structs import replace

from aggregator.core.cache import bounded_cache
from aggregator.core.data import encode_json, encode_sorted_json
from aggregator.schema.keywords import (
    V3_REF_PREFIX,
    X_EMBEDDED_RESOURCE,
    X_INT_OR_STRING,
    X_PRESERVE_UNKNOWN_FIELDS,
    Schema,
)
from aggregator.schema.walker import get_reference_target
from aggregator.views.client.keywords import build_description, format_enum_note, simplify_keywords
from aggregator.views.client.kubernetes_types import detect_kubernetes_type, is_exact_copy
from aggregator.views.client.members import find_shadowed_types, list_declarable_fields
from aggregator.views.client.references import build_reference
from aggregator.views.client.type_shapes import (
    FREE_FORM_TYPE_NAME,
    MAP_VALUES_FIELD,
    NAME_PLACEHOLDER,
    NameSource,
    SchemaTemplate,
    TypeCategory,
    TypeShape,
)
from aggregator.views.client.words import fold_name, split_words, to_singular

_BASIC_KEYWORDS = frozenset(("type", "description"))
_PLACEHOLDER_REFERENCE = msgspec.Raw(b'"%s%s"' % (V3_REF_PREFIX.encode(), NAME_PLACEHOLDER))
_GO_DOC_COMMENT_PATTERN = re.compile(r"(?:An? )?([A-Z][A-Za-z0-9]{2,39}) (?:is|are|can|[a-z]+s)\b")


class TypeNode(msgspec.Struct, eq=False):
    """A named type that a field can reference. It has no index, so the shape tables of many CRDs can share it."""

    shape: TypeShape
    """The shape, with `links` unset."""
    template: SchemaTemplate | None = None
    """None if the node is only a reference to a definition."""
    children: Sequence[TypeEdge] = ()
    """One per link."""


class TypeEdge(msgspec.Struct):
    """A `FieldLink` whose target has no index yet."""

    field: str
    target: TypeNode
    list_depth: int


class _FieldContext(msgspec.Struct):
    field: str
    parent_type: str = ""
    """The Kubernetes type that the enclosing object copies, if any."""
    container_depth: int = 0
    """The number of lists and maps between the field and this node."""
    shadowed_types: frozenset[str] = frozenset()
    """The Python types shadowed by the fields of the enclosing object."""


class _ConvertedField(msgspec.Struct):
    schema: Schema
    key: bytes
    target: TypeNode | None = None
    list_depth: int = 0


class ShapeConverter:
    """Converts schemas for code generators. Most fields repeat a recent one, so converted fields are cached."""

    def __init__(
        self,
        resolve_reference: Callable[[str], Schema | TypeNode],
        resource_fields: Mapping[str, Schema],
        *,
        prune_unknown_fields: bool = True,
        inline: bool = False,
    ) -> None:
        """`resolve_reference` returns the replacement for a `$ref`. If `inline` is true, enums and maps are unnamed."""
        self._resolve_reference = resolve_reference
        self._resource_fields = resource_fields
        self._prune_unknown_fields = prune_unknown_fields
        self._inline = inline
        # Wrap the unbound method: a reference cycle would keep the cache alive until the next garbage collection.
        self._convert_cached = bounded_cache(key=ShapeConverter._get_cache_key)(ShapeConverter._convert_field)

    def convert_definition(self, definition: str, root: Schema, finalize_schema: Callable[[Schema], None]) -> TypeNode:
        """Convert the object `root`, named `definition`. `finalize_schema` may edit the result, except references."""
        keywords, notes = simplify_keywords(root)
        schema, shape, edges, object_notes = self._convert_object(root, "")
        schema = keywords | schema
        finalize_schema(schema)
        shape = replace(
            shape,
            structure_hash=_hash_definition(definition),
            field_docs_hash=0,
            suggested_name=definition.rpartition(".")[2],
            name_source=NameSource.DEFINITION,
            definition=definition,
        )
        return TypeNode(shape, _build_template(encode_json(schema), root, object_notes + notes), edges)

    def _get_cache_key(self, node: Schema, context: _FieldContext) -> Hashable:
        return encode_json(node), context.field, context.parent_type, context.container_depth, context.shadowed_types

    def _convert_field(self, node: Schema, context: _FieldContext) -> _ConvertedField:
        if definition := get_reference_target(node):
            resolved = self._resolve_reference(definition)
            node = {key: node[key] for key in ("description", "nullable") if key in node}
            if isinstance(resolved, TypeNode):
                return _build_reference_field(*simplify_keywords(node), node, resolved)
            node = resolved | node
        schema, notes = simplify_keywords(node, context.shadowed_types)
        if "$ref" in node:
            return _build_field(schema | {"$ref": node["$ref"]}, notes, node)
        if node.get(X_INT_OR_STRING):
            return _build_field(schema | build_reference("IntOrString"), notes, node)
        if node.get("type") == "array":
            element = node["items"] if type(node.get("items")) is dict else {}
            items = self._convert_field(element, replace(context, container_depth=context.container_depth + 1))
            converted = _build_field(schema, notes, node, items.key)
            return _ConvertedField(
                converted.schema | {"items": items.schema}, converted.key, items.target, items.list_depth + 1
            )
        if node.get("type") == "object" and ("properties" in node or node.get(X_EMBEDDED_RESOURCE)):
            return _build_reference_field(schema, notes, node, self._convert_nested_object(node, context))
        if node.get("type") == "object":
            return self._convert_map(node, context, schema, notes + _format_required_notes(node.get("required", [])))
        if "enum" in schema and context.container_depth > 1:
            # openapi-generator's Python would validate the inner list as an enum member.
            notes.append(format_enum_note(schema.pop("enum")))
        elif "enum" in schema and not self._inline:
            members = schema.pop("enum")
            shape = TypeShape(
                TypeCategory.ENUM, _compute_checksum(encode_json(sorted(members))), members="\n".join(members)
            )
            return _build_reference_field(
                schema, notes, node, TypeNode(shape, SchemaTemplate(encode_json({"type": "string", "enum": members})))
            )
        if "properties" in node:
            notes.append(f"If it is an object, it has these fields: `{encode_json(node['properties']).decode()}`.")
        return _build_field(schema, notes, node)

    def _convert_map(
        self, node: Schema, context: _FieldContext, field_schema: Schema, notes: list[str]
    ) -> _ConvertedField:
        """Convert a map to a named type, because openapi-python-client generates a class for each unnamed map."""
        value_schema: Schema | bool = True
        edges = []
        shape = TypeShape(TypeCategory.MAP, _compute_checksum(b"free-form"), suggested_name=FREE_FORM_TYPE_NAME)
        if type(element := node.get("additionalProperties")) is dict:
            converted = self._convert_field(element, replace(context, container_depth=context.container_depth + 1))
            value_schema = converted.schema
            if converted.target:
                edges.append(TypeEdge(MAP_VALUES_FIELD, converted.target, converted.list_depth))
            suffix = "List" * converted.list_depth + "Map"
            shape = TypeShape(
                TypeCategory.MAP,
                _compute_checksum(b"map" + converted.key),
                field_count=converted.target.shape.field_count + 1 if converted.target else 0,
                suggested_name=suffix if edges else _suggest_plain_map_name(value_schema, suffix),
            )
        if self._inline:
            return _build_field(field_schema | {"additionalProperties": value_schema}, notes, node)
        if not context.container_depth:
            template = SchemaTemplate(encode_json({"type": "object", "additionalProperties": value_schema}))
            return _build_reference_field(field_schema, notes, node, TypeNode(shape, template, edges))
        # Inside a list or a map, openapi-generator's Go resolves only a bare reference to a map. The sibling keywords
        # of the reference therefore move into the map type.
        if notes or field_schema != {"type": "object"}:
            shape = replace(
                shape, structure_hash=_compute_checksum(encode_sorted_json([shape.structure_hash, field_schema, notes]))
            )
        template = _build_template(encode_json(field_schema | {"additionalProperties": value_schema}), {}, notes)
        return _build_reference_field({}, [], {}, TypeNode(shape, template, edges))

    def _convert_nested_object(self, node: Schema, context: _FieldContext) -> TypeNode:
        description = node.get("description", "")
        kubernetes_type = detect_kubernetes_type(node, context.field, context.parent_type)
        schema, shape, edges, notes = self._convert_object(node, kubernetes_type)
        documented_name = _parse_go_type_name(description, context)
        # A project-specific type may have the same fields as a Kubernetes type, as most conditions do.
        if documented_name and documented_name != kubernetes_type and not (kubernetes_type and context.parent_type):
            suggested_name, name_source = documented_name, NameSource.DESCRIPTION
        elif kubernetes_type:
            suggested_name = kubernetes_type
            name_source = NameSource.EXACT_COPY if is_exact_copy(node, kubernetes_type) else NameSource.COPY
        else:
            suggested_name, name_source = "", NameSource.NONE
        shape = replace(
            shape,
            suggested_name=suggested_name,
            name_source=name_source,
            description_hash=_hash_description(shape.structure_hash, description),
        )
        return TypeNode(shape, _build_template(encode_json(schema), node, notes), edges)

    def _convert_object(
        self, node: Schema, kubernetes_type: str
    ) -> tuple[Schema, TypeShape, list[TypeEdge], list[str]]:
        declared_fields = node.get("properties", {})
        if node.get(X_EMBEDDED_RESOURCE):
            declared_fields = dict(sorted((declared_fields | dict(self._resource_fields)).items()))
        names = list_declarable_fields(declared_fields)
        shadowed_types = find_shadowed_types(names)
        properties = {}
        field_keys = []
        edges = []
        field_count = len(names)
        nested_names_hash = 0
        for name in names:
            field = declared_fields[name]
            if (
                field.get("type") in ("string", "boolean") and field.keys() <= _BASIC_KEYWORDS
            ):  # fast path: half of all nodes
                description = build_description(field, [])
                properties[name] = field | {"description": description} if description else field
                field_keys.append(field["type"].encode())
                continue
            converted = self._convert_cached(self, field, _FieldContext(name, kubernetes_type, 0, shadowed_types))
            properties[name] = converted.schema
            field_keys.append(converted.key)
            if target := converted.target:
                edges.append(TypeEdge(name, target, converted.list_depth))
                field_count += target.shape.field_count
                nested_names_hash += _hash_type_names(target.shape)
        required_names = [
            name for name in dict.fromkeys(node.get("required", ())) if "default" not in declared_fields.get(name, ())
        ]
        schema: Schema = {"type": "object"}
        if required := sorted(name for name in required_names if name in properties):
            schema["required"] = required
        if (
            len(names) < len(declared_fields)
            or node.get(X_PRESERVE_UNKNOWN_FIELDS)
            or node.get("additionalProperties")
            or not self._prune_unknown_fields
        ):
            schema["additionalProperties"] = True
        notes = [
            f"Give the field `{name}` as an additional property, since generated code has no name for it: "
            f"`{encode_json(declared_fields[name]).decode()}`."
            for name in declared_fields
            if name not in properties
        ] + _format_required_notes([name for name in required_names if name not in properties])
        members = "\n".join(names)
        structure_hash = _compute_checksum(b"\0".join((encode_json([schema, notes, members]), *field_keys)))
        shape = TypeShape(
            TypeCategory.OBJECT,
            structure_hash,
            members=members,
            field_count=field_count,
            field_docs_hash=_hash_description(
                structure_hash, "".join([declared_fields[name].get("description", "") for name in names])
            ),
            nested_names_hash=nested_names_hash & 0xFFFFFFFF,
        )
        return schema | {"properties": properties}, shape, edges, notes


def build_definition_node(definition: str) -> TypeNode:
    """Return a node that references the top-level object `definition`."""
    return TypeNode(TypeShape(TypeCategory.OBJECT, _hash_definition(definition), definition=definition))


def _hash_definition(definition: str) -> int:
    return _compute_checksum(definition.encode())


def _hash_type_names(shape: TypeShape) -> int:
    """Return the contribution of `shape` to the `nested_names_hash` of its parent."""
    return shape.nested_names_hash + (
        crc32(shape.suggested_name.encode()) if shape.name_source is NameSource.DESCRIPTION else 0
    )


def _compute_checksum(content: bytes) -> int:
    """Return the first 64 bits of the SHA-256 of `content`."""
    return int.from_bytes(sha256(content).digest()[:8])


def _hash_description(structure_hash: int, description: str) -> int:
    """Return a checksum of `description` combined with `structure_hash`, or 0 if `description` is empty."""
    return structure_hash ^ crc32(description.encode()) if description else 0


def _build_template(json_template: bytes, node: Schema, notes: list[str]) -> SchemaTemplate:
    return SchemaTemplate(json_template, build_description(node, notes), build_description({}, notes))


def _format_required_notes(names: list[str]) -> list[str]:
    return [f"Required keys: `{encode_json(names).decode()}`."] if names else []


def _build_reference_field(field_schema: Schema, notes: list[str], node: Schema, target: TypeNode) -> _ConvertedField:
    """Build a field that references `target`. `field_schema` and `notes` apply to the field, not to the type."""
    field_schema.pop("type", None)  # with a sibling `type`, openapi-python-client ignores `nullable`
    field = _build_field(field_schema, notes, node, b"%d" % target.shape.structure_hash)
    reference = {"$ref": _PLACEHOLDER_REFERENCE}
    return _ConvertedField(field.schema | {"allOf": [reference]} if field.schema else reference, field.key, target)


def _build_field(schema: Schema, notes: list[str], node: Schema, child_key: bytes = b"") -> _ConvertedField:
    key = encode_sorted_json([schema, sorted(notes)]) + child_key
    if description := build_description(node, notes):
        schema = {"description": description} | schema
    if "$ref" in schema and len(schema) > 1:  # OpenAPI 3.0 ignores the siblings of a $ref
        schema["allOf"] = [{"$ref": schema.pop("$ref")}]
    return _ConvertedField(schema, key)


def _suggest_plain_map_name(value_schema: Schema, suffix: str) -> str:
    """Return a name such as StringMap, or "" if `value_schema` has constraints that the name would not reflect."""
    while "items" in value_schema and value_schema.keys() <= {*_BASIC_KEYWORDS, "items"}:
        value_schema = value_schema["items"]
    if target := get_reference_target(value_schema):
        return target + suffix
    return (
        str(value_schema.get("type", "any")).title() + suffix
        if value_schema.keys() <= {*_BASIC_KEYWORDS, "format"}
        else ""
    )


def _parse_go_type_name(description: str, context: _FieldContext) -> str:
    """Return the Go type name that starts `description`, as in "HTTPRouteRule defines...", or "".

    List items carry the doc comment of their type. A field usually carries the field's doc comment, which names no
    type.
    """
    if not (match := _GO_DOC_COMMENT_PATTERN.match(description)):
        return ""
    folded_name = fold_name(match[1])
    field_words = split_words(context.field)
    if context.container_depth and (
        len(split_words(match[1])) > 1 or folded_name == "".join(to_singular(field_words)).lower()
    ):
        return match[1]
    return (
        match[1] if folded_name.endswith(fold_name(context.field)) and folded_name != fold_name(context.field) else ""
    )
