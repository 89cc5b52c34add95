"""Collect the type shapes of CRD kinds and built-in APIs, and build the fixed types shared by all documents."""

from collections.abc import Iterable
from functools import lru_cache, partial

from aggregator.core.data import decode_json
from aggregator.kube.crd.model import ServedVersion, build_api_version
from aggregator.kube.definitions import drop_zero_default
from aggregator.kube.types import META_V1_PREFIX, SCALE_DEFINITION_NAME, KubeTypes
from aggregator.schema.keywords import (
    INT_OR_STRING_BRANCHES,
    SCHEMA_TYPES,
    X_EMBEDDED_RESOURCE,
    X_GVK,
    X_INT_OR_STRING,
    X_PRESERVE_UNKNOWN_FIELDS,
    Schema,
)
from aggregator.schema.walker import edit_schema_in_place
from aggregator.views.client.derived_types import ANY_OBJECT, HELPER_TYPES, build_patch_schema
from aggregator.views.client.references import build_reference
from aggregator.views.client.shape_converter import ShapeConverter, TypeNode, build_definition_node
from aggregator.views.client.shape_table import ShapeTable

_INT_OR_STRING_SCHEMA: Schema = {"description": "An integer or a string.", "anyOf": INT_OR_STRING_BRANCHES}


@lru_cache(maxsize=4)
def build_fixed_types(types: KubeTypes) -> dict[str, Schema]:
    """Return the schemas of the types with fixed names, such as ObjectMeta and Status."""
    schemas = types.copy_referenced_schemas(include_scale=True)
    shape_table = _collect_definition_shapes(
        schemas, filter(partial(is_object_definition, schemas), schemas), types, is_fixed=True
    )
    fixed_types = {"IntOrString": _INT_OR_STRING_SCHEMA} | HELPER_TYPES
    for index, shape in shape_table.shapes.items():
        template = shape_table.templates[index]
        fixed_types[shape.suggested_name] = (
            {"description": template.description} if template.description else {}
        ) | decode_json(template.json_template)
    nested_patches = {"metadata": "ObjectMetaPatch", "spec": "ScaleSpecPatch", "status": ANY_OBJECT}
    return fixed_types | {
        f"{name}Patch": build_patch_schema(name, fixed_types[name], nested_patches)
        for name in ("ObjectMeta", "Scale", "ScaleSpec")
    }


def get_fixed_type_name(definition: str, types: KubeTypes) -> str | None:
    """Return the fixed type name of `definition`, or None if it is not a fixed type."""
    if definition.startswith((META_V1_PREFIX, SCALE_DEFINITION_NAME)) and is_object_definition(
        types.schemas, definition
    ):
        return definition.rpartition(".")[2]
    return None


def is_object_definition(schemas: dict[str, Schema], definition: str) -> bool:
    """Return whether `definition` becomes a named type. Scalars, such as Time and Quantity, are inlined."""
    schema = schemas.get(definition, {})
    return schema.get("type") == "object" and "properties" in schema


class KindConverters:
    """The shape converters of one document, whose kinds share a cache of converted fields. Not thread-safe."""

    def __init__(self, types: KubeTypes) -> None:
        self.types = types
        resource_fields: dict[str, Schema] = {
            "apiVersion": {"description": types.fields["apiVersion"], "type": "string"},
            "kind": {"description": types.fields["kind"], "type": "string"},
            "metadata": {"description": types.fields["metadata"], **build_reference("ObjectMeta")},
        }
        self.pruning_converter = ShapeConverter(build_reference, resource_fields)
        self.preserving_converter = ShapeConverter(build_reference, resource_fields, prune_unknown_fields=False)


def collect_kind_shapes(served_version: ServedVersion, converters: KindConverters) -> ShapeTable:
    """Collect the shapes of a CRD version. The shape at index 0 is the kind's root."""
    root = (served_version.version.schema.to_dict() if served_version.version.schema.is_structural else None) or {
        X_PRESERVE_UNKNOWN_FIELDS: True
    }
    # ObjectMeta is a shared type, so the CRD's constraints on the name can appear only in the description.
    if metadata_constraints := root.get("properties", {}).get("metadata", {}).get("properties"):
        root["allOf"] = [*root.get("allOf", ()), {"properties": {"metadata": {"properties": metadata_constraints}}}]

    def finalize_schema(schema: Schema) -> None:
        _set_gvk(schema, served_version.gvk, add_enum=True)
        if served_version.version.deprecated:
            schema["deprecated"] = True

    converter = (
        converters.preserving_converter if served_version.crd.preserve_unknown_fields else converters.pruning_converter
    )
    root |= {"type": "object", X_EMBEDDED_RESOURCE: True, X_INT_OR_STRING: False}
    shape_table = ShapeTable()
    shape_table.add(converter.convert_definition(served_version.definition_name, root, finalize_schema))
    return shape_table


def collect_builtin_shapes(schemas: dict[str, Schema], types: KubeTypes) -> ShapeTable:
    """Collect the shapes of built-in API definitions, which are already named and reference each other."""
    for schema in schemas.values():
        edit_schema_in_place(schema, _reduce_type_list)
    definitions = [
        name for name in sorted(schemas) if is_object_definition(schemas, name) and not get_fixed_type_name(name, types)
    ]
    for definition in definitions:
        edit_schema_in_place(schemas[definition], _allow_null_list)
    return _collect_definition_shapes(schemas, definitions, types, is_fixed=False)


def _collect_definition_shapes(
    schemas: dict[str, Schema], definitions: Iterable[str], types: KubeTypes, *, is_fixed: bool
) -> ShapeTable:
    def resolve_reference(definition: str) -> Schema | TypeNode:
        if name := get_fixed_type_name(definition, types):
            return build_reference(name)
        if is_object_definition(schemas, definition):
            return build_definition_node(definition)
        return _build_inline_schema(schemas.get(definition, {}))

    def finalize_schema(gvks: list[dict[str, str]], schema: Schema) -> None:
        if len(gvks) == 1:
            _set_gvk(schema, gvks[0], add_enum=not is_fixed and not gvks[0]["kind"].endswith("List"))

    shape_table = ShapeTable()
    converter = ShapeConverter(resolve_reference, {}, inline=is_fixed)
    for definition in definitions:
        schema = schemas[definition]
        edit_schema_in_place(schema, drop_zero_default)
        shape_table.add(
            converter.convert_definition(definition, schema, partial(finalize_schema, schema.get(X_GVK, [])))
        )
    return shape_table


def _build_inline_schema(schema: Schema) -> Schema:
    """Return the inline schema that replaces a reference to the non-object definition `schema`."""
    if schema.get("format") == "int-or-string":
        return {X_INT_OR_STRING: True}
    if {"type": "string"} in schema.get("oneOf", ()):
        return {"type": "string"}  # Quantity, which the API server always serializes as a string
    # Go serializes a zero Time as null (apimachinery pkg/apis/meta/v1/time.go, Time.MarshalJSON).
    nullable = {"nullable": True} if schema.get("format") == "date-time" else {}
    return {key: schema[key] for key in ("type", "format") if key in schema} | nullable


def _reduce_type_list(node: Schema) -> None:
    """Reduce a `type` array, which KubeVirt uses for timestamps, to the single type that OpenAPI 3.0 allows."""
    if isinstance(node.get("type"), list):
        type_names = node.pop("type")
        non_null_types = [name for name in type_names if name in SCHEMA_TYPES]
        if len(non_null_types) == 1:
            node["type"] = non_null_types[0]
        if "null" in type_names:
            node["nullable"] = True


def _allow_null_list(node: Schema) -> None:
    """Mark array fields nullable: Go serializes a nil slice as null unless omitempty, which schemas omit, is set."""
    if node.get("required") != ["items"]:  # `items` of a list kind is never null
        for field in node.get("properties", {}).values():
            if field.get("type") == "array":
                field["nullable"] = True


def _set_gvk(schema: Schema, gvk: dict[str, str], *, add_enum: bool) -> None:
    """Set the GVK extension on `schema`, with defaults that let a constructor fill in apiVersion and kind."""
    schema[X_GVK] = [gvk]
    values = {"apiVersion": build_api_version(gvk["group"], gvk["version"]), "kind": gvk["kind"]}
    for name, value in values.items():
        if (field := schema["properties"].get(name, {})).get("type") == "string":
            schema["properties"][name] = field | ({"enum": [value]} if add_enum else {}) | {"default": value}
