"""The published OpenAPI v2 and v3 definitions of a kind and its list.

Mirrors apiextensions-apiserver pkg/controller/openapi/builder/builder.go: buildKubeNative, addEmbeddedProperties and
buildListSchema.
"""

from aggregator.core.data import decode_json, decode_members
from aggregator.kube.crd.model import BUILTIN_STYLE_GROUPS, ServedVersion
from aggregator.kube.types import META_V1_PREFIX, KubeTypes
from aggregator.schema.keywords import (
    ANNOTATION_KEYWORDS,
    INT_OR_STRING_BRANCHES,
    JUNCTORS,
    V2_REF_PREFIX,
    V3_REF_PREFIX,
    X_EMBEDDED_RESOURCE,
    X_GVK,
    X_INT_OR_STRING,
    X_PRESERVE_UNKNOWN_FIELDS,
    Schema,
)
from aggregator.schema.structural import has_int_or_string_branches
from aggregator.schema.walker import SchemaEditor, edit_schema_in_place, walk_schema
from aggregator.views.openapi.patch_strategy import infer_patch_strategy

_KEYWORDS_DROPPED_IN_V2 = frozenset((*JUNCTORS, "default", "nullable"))
_KEYWORDS_AFFECTING_V2 = _KEYWORDS_DROPPED_IN_V2 | {X_PRESERVE_UNKNOWN_FIELDS, "required"}


def build_definitions(
    served_version: ServedVersion, types: KubeTypes, *, is_v2: bool, edit: SchemaEditor | None = None
) -> dict[str, Schema]:
    """Return the definitions of a kind and its list, keyed by name.

    The v3 definitions may contain raw JSON, so they can only be encoded. If `edit` is set, it is first applied to each
    node of the CRD's schema, and the root is never collapsed to a bare object.
    """
    builder = _DefinitionBuilder(types, is_v2=is_v2)
    names = served_version.crd.names
    resource_schema = builder.build_resource_schema(served_version, edit)
    resource_schema[X_GVK] = [served_version.gvk]
    list_schema = builder.build_list_schema(served_version)
    list_schema[X_GVK] = [served_version.gvk | {"kind": names.list_kind}]
    selectable_fields = [
        {"fieldPath": field.json_path.removeprefix(".")} for field in served_version.version.selectable_fields
    ]
    if selectable_fields or types.kubernetes_version.publishes_empty_selectable_fields:
        resource_schema["x-kubernetes-selectable-fields"] = list_schema["x-kubernetes-selectable-fields"] = (
            selectable_fields
        )
    return {served_version.definition_name: resource_schema, served_version.list_definition_name: list_schema}


class _DefinitionBuilder:
    def __init__(self, types: KubeTypes, *, is_v2: bool) -> None:
        self.types = types
        self.is_v2 = is_v2

    def build_resource_schema(self, served_version: ServedVersion, edit: SchemaEditor | None) -> Schema:
        if not served_version.version.schema.is_structural:
            return {"type": "object"}
        schema_json = served_version.version.schema.to_json_bytes()
        editors = self._select_editors(schema_json, served_version.group)
        drops_annotations = self.types.kubernetes_version.minor < 36 and _may_contain_keyword(
            schema_json, *ANNOTATION_KEYWORDS
        )
        root: Schema = (
            decode_json(schema_json)
            if edit or editors or drops_annotations
            else _decode_with_raw_properties(schema_json)
        )
        if edit:
            edit_schema_in_place(root, edit)
        elif self.is_v2 and (served_version.crd.preserve_unknown_fields or root.get(X_PRESERVE_UNKNOWN_FIELDS)):
            return {"type": "object"}
        if drops_annotations:
            for node, _ in walk_schema(root, include_branches=True):
                for keyword in ANNOTATION_KEYWORDS:
                    node.pop(keyword, None)
        for editor in editors:
            edit_schema_in_place(root, editor)
        self._add_standard_fields(root)
        return root

    def _select_editors(self, schema_json: bytes, group: str) -> list[SchemaEditor]:
        """Return the editors to apply to each node of `schema_json`, in order."""
        editors: list[SchemaEditor] = []
        if self.is_v2:
            editors.append(_reduce_to_v2)
        elif _may_contain_keyword(schema_json, X_INT_OR_STRING):
            editors.append(_unfold_int_or_string)
        if group in BUILTIN_STYLE_GROUPS:
            editors.append(infer_patch_strategy)
        if _may_contain_keyword(schema_json, X_EMBEDDED_RESOURCE):
            editors.append(self._complete_embedded_resource)
        return editors

    def build_list_schema(self, served_version: ServedVersion) -> Schema:
        names = served_version.crd.names
        items = {"description": f"The {names.plural} in this list.", "type": "array"}
        return {
            "description": f"{names.list_kind} is a list of {names.kind}",
            "type": "object",
            "required": ["items"],
            "properties": {
                "apiVersion": self._build_string_field("apiVersion"),
                "items": items | {"items": self._build_reference(served_version.definition_name)},
                "kind": self._build_string_field("kind"),
                "metadata": self._build_reference_field("listMetadata", META_V1_PREFIX + "ListMeta"),
            },
        }

    def _complete_embedded_resource(self, node: Schema) -> None:
        if node.get(X_EMBEDDED_RESOURCE) and not (self.is_v2 and node.get(X_PRESERVE_UNKNOWN_FIELDS)):
            self._add_standard_fields(node)
            required = node.get("required", [])
            node["required"] = required + [name for name in ("kind", "apiVersion") if name not in required]

    def _add_standard_fields(self, node: Schema) -> None:
        fields = node.get("properties", {}) | {
            "apiVersion": self._build_string_field("apiVersion"),
            "kind": self._build_string_field("kind"),
            "metadata": self._build_reference_field("metadata", META_V1_PREFIX + "ObjectMeta"),
        }
        node["properties"] = {name: fields[name] for name in sorted(fields)}

    def _build_string_field(self, name: str) -> Schema:
        return {"description": self.types.fields[name], "type": "string"}

    def _build_reference(self, definition: str) -> Schema:
        return {"$ref": (V2_REF_PREFIX if self.is_v2 else V3_REF_PREFIX) + definition}

    def _build_reference_field(self, name: str, definition: str) -> Schema:
        reference = self._build_reference(definition)
        # OpenAPI 3.0 ignores the siblings of a $ref (kube-openapi pkg/builder3/util/util.go, WrapRefs).
        return {"description": self.types.fields[name], **(reference if self.is_v2 else {"allOf": [reference]})}


def _may_contain_keyword(schema_json: bytes, *keywords: str) -> bool:
    """Return whether `schema_json` may contain one of `keywords`. This is much faster than a schema walk."""
    return any(f'"{keyword}":'.encode() in schema_json for keyword in keywords)


def _decode_with_raw_properties(schema_json: bytes) -> Schema:
    """Decode `schema_json`, but keep each property as raw JSON, which is later encoded verbatim."""
    root = decode_members(schema_json)
    return {key: decode_members(value) if key == "properties" else decode_json(value) for key, value in root.items()}


def _unfold_int_or_string(node: Schema) -> None:
    """Add the int-or-string anyOf (apiextensions-apiserver pkg/apiserver/schema/unfold.go, Structural.Unfold)."""
    if node.get(X_INT_OR_STRING) and not has_int_or_string_branches(node):
        if "anyOf" in node:
            node["allOf"] = [{"anyOf": INT_OR_STRING_BRANCHES}, *node.get("allOf", ())]
        else:
            node["anyOf"] = INT_OR_STRING_BRANCHES


def _reduce_to_v2(node: Schema) -> None:
    """Drop the keywords that v2 cannot express, and those that would then make kubectl reject a valid object.

    Mirrors apiextensions-apiserver pkg/controller/openapi/v2/conversion.go, ToStructuralOpenAPIV2.
    """
    if _KEYWORDS_AFFECTING_V2.isdisjoint(node):
        return
    nullable = node.get("nullable")
    for keyword in _KEYWORDS_DROPPED_IN_V2.intersection(node):
        del node[keyword]
    if nullable or node.get(X_PRESERVE_UNKNOWN_FIELDS):
        node.pop("items", None)
        node.pop("properties", None)
        if nullable or node.get("type") in ("array", "object"):
            node.pop("type", None)
    if "required" in node:
        fields = node.get("properties", {})
        value_schema = node.get("additionalProperties")
        node["required"] = [name for name in node["required"] if "nullable" not in fields.get(name, ())]
        if not node["required"] or (type(value_schema) is dict and "nullable" in value_schema):
            del node["required"]
