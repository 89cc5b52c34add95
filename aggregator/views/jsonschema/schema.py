"""Convert a kind's schema to JSON Schema, modeling the API server's order: prune, drop nulls, default, validate.

For the first two, see apiextensions-apiserver pkg/apiserver/customresource_handler.go, unstructuredSchemaCoercer.apply.
"""

from functools import lru_cache

from aggregator.kube.crd.model import ServedVersion
from aggregator.kube.definitions import BuiltinDefinitions, BuiltinKind
from aggregator.kube.formats import add_format_constraints
from aggregator.kube.types import META_V1_PREFIX, KubeTypes
from aggregator.schema.keywords import (
    INT_OR_STRING_BRANCHES,
    JUNCTORS,
    X_EMBEDDED_RESOURCE,
    X_INT_OR_STRING,
    X_PRESERVE_UNKNOWN_FIELDS,
    Schema,
)
from aggregator.schema.walker import edit_schema_in_place
from aggregator.views.jsonschema import metadata
from aggregator.views.jsonschema.constraints import (
    NULL_SCHEMA,
    add_value_constraints,
    convert_junctors,
    merge_constraints,
)

DRAFT_7_URI = "http://json-schema.org/draft-07/schema#"
_NON_NULL_TYPES = ["array", "boolean", "number", "object", "string"]
_OBJECT_KEYWORDS = ("properties", "additionalProperties", "required")
_OBJECT_META_DEFINITION = "ObjectMeta"
_FIELDLESS_DEFINITION = "Fieldless"
_FIELDLESS_SCHEMA: Schema = {
    "description": "Any value but an object with fields, which the API server would prune.",
    "additionalProperties": False,
    "items": {"$ref": f"#/definitions/{_FIELDLESS_DEFINITION}"},
}


def build_json_schema(served_version: ServedVersion, types: KubeTypes) -> Schema:
    """Build the self-contained JSON Schema for one version of a CRD."""
    root = served_version.version.schema.to_dict() if served_version.version.schema.is_structural else None
    if root and types.kubernetes_version.enforces_name_formats:
        edit_schema_in_place(root, lambda node: add_format_constraints(node, types.kubernetes_version))
    converter = _JsonSchemaConverter(types, prune_unknown_fields=not served_version.crd.preserve_unknown_fields)
    schema = converter.convert_crd_root(served_version, root or {X_PRESERVE_UNKNOWN_FIELDS: True})
    if served_version.version.deprecated:
        # Editors flag deprecated fields, but not deprecated documents.
        schema["deprecated"] = True
        schema["properties"]["apiVersion"] |= {"description": served_version.deprecation_warning, "deprecated": True}
    return {
        "$schema": DRAFT_7_URI,
        "title": f"{served_version.kind} {served_version.api_version}",
        **schema,
        "definitions": converter.definitions,
    }


def build_builtin_json_schema(builtin: BuiltinKind, types: KubeTypes) -> Schema:
    """Build the self-contained JSON Schema for a built-in kind."""
    definitions = BuiltinDefinitions(builtin.api)
    converter = _JsonSchemaConverter(types, prune_unknown_fields=True)
    schema = converter.convert_resource(definitions.build_root_schema(builtin.kind), builtin.api_version, builtin.kind)
    while converter.pending_references:
        if (name := converter.pending_references.pop()) not in converter.definitions:
            converter.definitions[name] = converter.convert(definitions.build_definition(name), is_optional=True)
    sorted_definitions = dict(sorted(converter.definitions.items()))
    return {
        "$schema": DRAFT_7_URI,
        "title": f"{builtin.kind} {builtin.api_version}",
        **schema,
        "definitions": sorted_definitions,
    }


def combine_schemas(schemas: list[Schema]) -> Schema:
    """Combine the `schemas` of several kinds with anyOf. Each pins its kind, so a manifest matches at most one."""
    if len(schemas) == 1:
        return schemas[0]
    definitions = {name: definition for schema in schemas for name, definition in schema["definitions"].items()}
    branches = [{key: schema[key] for key in schema if key not in ("$schema", "definitions")} for schema in schemas]
    return {"$schema": DRAFT_7_URI, "anyOf": branches, "definitions": definitions}


@lru_cache(maxsize=4)
def _convert_object_meta(types: KubeTypes) -> Schema:
    schema = _JsonSchemaConverter(types, prune_unknown_fields=True).convert(
        metadata.build_object_meta_schema(types), is_optional=True
    )
    metadata.add_key_constraints(schema)
    return schema


class _JsonSchemaConverter:
    def __init__(self, types: KubeTypes, *, prune_unknown_fields: bool) -> None:
        self.types = types
        self.prune_unknown_fields = prune_unknown_fields
        self.definitions: dict[str, Schema] = {}
        self.pending_references: set[str] = set()
        """The built-in definitions that the caller must add to `definitions`."""

    def convert_resource(self, node: Schema, api_version: str, kind: str) -> Schema:
        """Convert the root of a manifest, pinning its apiVersion and kind."""
        schema = self.convert(
            node | {"type": "object", "nullable": False, X_EMBEDDED_RESOURCE: True, X_INT_OR_STRING: False}
        )
        for name, value in (("apiVersion", api_version), ("kind", kind)):
            schema["properties"][name] = {"description": self.types.fields[name], "type": "string", "enum": [value]}
        schema["required"] = list(dict.fromkeys(("apiVersion", "kind", *schema["required"])))
        return schema

    def convert_crd_root(self, served_version: ServedVersion, node: Schema) -> Schema:
        # With the status subresource, the status of a manifest is decoded and then discarded (apiextensions-apiserver
        # pkg/registry/customresource/strategy.go, PrepareForCreate).
        status = node.get("properties", {}).pop("status", None) if served_version.version.has_status else None
        schema = self.convert_resource(node, served_version.api_version, served_version.kind)
        fields = schema["properties"]
        if status is not None:
            fields["status"] = self._convert_structure(status)
        constraints = metadata.NAME_CONSTRAINTS | (
            {"namespace": metadata.NAMESPACE_CONSTRAINT} if served_version.crd.namespaced else {}
        )
        name_branches = [
            {"required": [name], "properties": {name: {"minLength": 1}}} for name in metadata.NAME_CONSTRAINTS
        ]
        properties = {name: {"type": "string"} | constraint for name, constraint in constraints.items()}
        metadata_schema = {
            "type": "object",
            X_PRESERVE_UNKNOWN_FIELDS: True,
            "properties": properties,
            "anyOf": name_branches,
        }
        fields["metadata"]["allOf"].append(self.convert(metadata_schema))
        schema["required"] = list(dict.fromkeys(("apiVersion", "kind", "metadata", *schema["required"])))
        return schema

    def convert(self, node: Schema, *, is_optional: bool = False, preserve_unknown: bool = False) -> Schema:
        """Convert `node`. `is_optional` means that null is treated as absent, and that the value may be absent."""
        schema: Schema = {key: node[key] for key in ("title", "description", "default") if key in node}
        nullable = node.get("nullable", False)
        accepts_null = nullable or is_optional
        if "$ref" in node:
            return (
                schema
                | {"allOf": [self._convert_reference(node["$ref"])]}
                | ({} if accepts_null else {"not": NULL_SCHEMA})
            )
        allowed_types = node.get("type", _NON_NULL_TYPES)
        if isinstance(allowed_types, str):
            allowed_types = [allowed_types]
        if node.get(X_INT_OR_STRING):
            allowed_types = ["integer", "string"]
        if accepts_null and allowed_types is not _NON_NULL_TYPES:
            schema["type"] = list(dict.fromkeys((*allowed_types, "null")))
        elif not accepts_null:
            schema["type"] = allowed_types[0] if len(allowed_types) == 1 else allowed_types
        add_value_constraints(schema, node)
        if "enum" in schema:
            # The API server checks null against the enum even in a nullable field, and it matches no member
            # (kube-openapi pkg/validation/validate/validator.go, basicCommonValidator.Validate).
            members = [member for member in schema["enum"] if member is not None]
            schema["enum"] = [*members, None] if not members or (is_optional and not nullable) else members
        preserve_unknown = preserve_unknown or X_PRESERVE_UNKNOWN_FIELDS in node
        if "items" in node:
            items = node["items"]
            schema["items"] = self.convert(items, is_optional="default" in items, preserve_unknown=preserve_unknown)
        if node.get("type") == "object" or not node.keys().isdisjoint(_OBJECT_KEYWORDS):
            self._add_fields(schema, node, preserve_unknown=preserve_unknown)
        if node.get("anyOf") == INT_OR_STRING_BRANCHES:
            del node["anyOf"]
        if not node.keys().isdisjoint(JUNCTORS):
            branches = convert_junctors(node, node)
            merge_constraints(schema, {"if": NULL_SCHEMA, "else": branches} if accepts_null else branches)
        return schema

    def _add_fields(self, schema: Schema, node: Schema, *, preserve_unknown: bool) -> None:
        declared_fields = node.get("properties", {})
        required = [name for name in node.get("required", ()) if "default" not in declared_fields.get(name, ())]
        required_names = set(required)
        metadata_constraints = declared_fields.get("metadata", {}).get("properties")
        fields = {
            name: self.convert(field, is_optional=name not in required_names) for name, field in declared_fields.items()
        }
        if node.get(X_EMBEDDED_RESOURCE):
            for name in ("apiVersion", "kind"):
                string_field = {"description": self.types.fields[name]} | fields.get(name, {})
                fields[name] = string_field | {"type": "string", "minLength": 1}
                if "default" not in string_field:
                    required.append(name)
            metadata_schemas = [self._add_definition(_OBJECT_META_DEFINITION, _convert_object_meta(self.types))]
            if metadata_constraints:
                metadata_schemas.append(
                    self.convert(declared_fields["metadata"], is_optional=True, preserve_unknown=True)
                )
            fields["metadata"] = {"description": self.types.fields["metadata"], "allOf": metadata_schemas}
        value_schema = node.get("additionalProperties")
        if fields:
            schema["properties"] = fields
        if required:
            schema["required"] = list(dict.fromkeys(required))
        if "minProperties" in schema:  # the API server counts properties after defaulting
            default_count = sum("default" in field for field in declared_fields.values())
            schema["minProperties"] = max(schema["minProperties"] - default_count, 0)
        if type(value_schema) is dict:
            schema["additionalProperties"] = self.convert(value_schema, is_optional=True)
            if required and not fields and "default" not in value_schema and not value_schema.get("nullable"):
                merge_constraints(
                    schema, {"allOf": [{"properties": {name: {"not": NULL_SCHEMA} for name in required}}]}
                )
        elif value_schema is True and self.prune_unknown_fields:
            schema["additionalProperties"] = self._add_definition(_FIELDLESS_DEFINITION, _FIELDLESS_SCHEMA)
        elif value_schema is False or (self.prune_unknown_fields and not preserve_unknown):
            schema["additionalProperties"] = False

    def _convert_structure(self, node: Schema, *, preserve_unknown: bool = False) -> Schema:
        """Convert `node` to a schema that rejects only unknown fields."""
        schema: Schema = {key: node[key] for key in ("title", "description") if key in node}
        preserve_unknown = preserve_unknown or X_PRESERVE_UNKNOWN_FIELDS in node
        if "items" in node:
            schema["items"] = self._convert_structure(node["items"], preserve_unknown=preserve_unknown)
        if "properties" in node:
            schema["properties"] = {name: self._convert_structure(field) for name, field in node["properties"].items()}
        value_schema = node.get("additionalProperties")
        if type(value_schema) is dict:
            schema["additionalProperties"] = self._convert_structure(value_schema)
        elif (
            node.get("type") == "object"
            and self.prune_unknown_fields
            and not (preserve_unknown or value_schema or node.get(X_EMBEDDED_RESOURCE))
        ):
            schema["additionalProperties"] = False
        return schema

    def _convert_reference(self, definition: str) -> Schema:
        if definition == f"{META_V1_PREFIX}ObjectMeta":
            return self._add_definition(_OBJECT_META_DEFINITION, _convert_object_meta(self.types))
        self.pending_references.add(definition)
        return {"$ref": f"#/definitions/{definition}"}

    def _add_definition(self, name: str, schema: Schema) -> Schema:
        self.definitions[name] = schema
        return {"$ref": f"#/definitions/{name}"}
