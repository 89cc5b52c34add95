"""Expands the schema of a built-in kind into CRD form, with all references inlined."""

import re

from aggregator.core import limits
from aggregator.core.cache import bounded_cache
from aggregator.kube.builtins import BuiltinApi
from aggregator.kube.definitions import INT_OR_STRING_SUFFIX, QUANTITY_SUFFIX, X_GO_TYPE, drop_zero_default
from aggregator.schema.keywords import (
    ELEMENT_KEYWORDS,
    RESOURCE_FIELDS,
    SIZE_KEYWORDS,
    X_GVK,
    X_INT_OR_STRING,
    X_LIST_MAP_KEYS,
    X_LIST_TYPE,
    X_MAP_TYPE,
    X_PRESERVE_UNKNOWN_FIELDS,
    Schema,
)
from aggregator.schema.walker import get_reference_target

SAME_AS_EXTENSION = "x-same-as"
"""Replaces the fields of a type that is not expanded again. Its value is the path to a field that has them."""
PATCH_STRATEGY = "x-kubernetes-patch-strategy"
PATCH_MERGE_KEY = "x-kubernetes-patch-merge-key"
MAX_EXPANDED_NODES = 10_000
"""Above this node count, each further use of a type refers to its first use, to prevent exponential growth."""

_VALIDATED_KEYWORDS = SIZE_KEYWORDS.union(("format", "enum", "default", "required", "pattern", "minimum", "maximum"))
"""Keywords whose values were validated when the document was read."""
_KEYWORD_TYPES = {
    **dict.fromkeys(("type", X_LIST_TYPE, X_MAP_TYPE, PATCH_MERGE_KEY, PATCH_STRATEGY), str),
    **dict.fromkeys(("nullable", X_INT_OR_STRING, X_PRESERVE_UNKNOWN_FIELDS), bool),
    X_LIST_MAP_KEYS: list,
}
"""Keywords that are copied only if their values have these types."""
_LOST_LINE_BREAK = re.compile(r"(?:(?<=[.:]) | {2})\s*(?=[-*] \S)")
_TABLE_ROW = re.compile(r"\|(?: [^|\n]{1,20} \|){2,}")
_TABLE_ON_ONE_LINE = re.compile(rf" ?{_TABLE_ROW.pattern}(?: {_TABLE_ROW.pattern})+ ?")
_LOST_BLANK_LINE = re.compile(r"(?<=[.:]) {2}(?=[A-Z`])")

type PropertyPath = tuple[str, ...]


def expand_kind_schemas(api: BuiltinApi) -> dict[str, Schema]:
    """Return the expanded schema of each kind in `api`, by kind."""
    definitions: dict[str, Schema] = api.load_document().get("components", {}).get("schemas", {})
    schemas_by_kind = {}
    for name, definition in definitions.items():
        for gvk in definition.get(X_GVK, ()):
            if (gvk.get("group"), gvk.get("version")) == (api.group, api.version) and gvk.get("kind") in api.kinds:
                schemas_by_kind[gvk["kind"]] = _SchemaExpander(definitions).expand_root(name)
    return schemas_by_kind


class _SchemaExpander:
    """Expands the schema of one kind."""

    def __init__(self, definitions: dict[str, Schema]) -> None:
        self._definitions = definitions
        self._node_count = 0
        self._first_use_paths: dict[str, PropertyPath] = {}

    def expand_root(self, name: str) -> Schema:
        definition = self._definitions[name]
        # Every page uses the same fixed descriptions for apiVersion, kind and metadata.
        properties = {key: node for key, node in definition.get("properties", {}).items() if key not in RESOURCE_FIELDS}
        return self._expand(definition | {"properties": properties}, (), {name: ()}, level=1)

    def _expand(self, node: Schema, path: PropertyPath, enclosing: dict[str, PropertyPath], level: int) -> Schema:
        """Return `node` with its references inlined. `enclosing` maps each ancestor type to its path."""
        self._node_count += 1
        schema = _copy_keywords(node)
        if level >= limits.MAX_SCHEMA_DEPTH:
            return schema | {X_PRESERVE_UNKNOWN_FIELDS: True}
        if definition := get_reference_target(node):
            return self._expand_reference(definition, path, enclosing, level) | schema
        if "properties" in node:
            fields = sorted(node["properties"].items())
            schema["properties"] = {
                key: self._expand(child, (*path, key), enclosing, level + 1) for key, child in fields
            }
        for key in ELEMENT_KEYWORDS:
            if type(node.get(key)) is dict:
                schema[key] = self._expand(node[key], path, enclosing, level + 1)
        return schema

    def _expand_reference(
        self, name: str, path: PropertyPath, enclosing: dict[str, PropertyPath], level: int
    ) -> Schema:
        target = self._definitions.get(name, {})
        short_name = name.rpartition(".")[2]
        if name.endswith(INT_OR_STRING_SUFFIX):
            return {X_INT_OR_STRING: True}
        if name.endswith(QUANTITY_SUFFIX):
            return {X_INT_OR_STRING: True, X_GO_TYPE: short_name}
        first_use = self._first_use_paths.setdefault(name, path)
        if name in enclosing or (
            self._node_count > MAX_EXPANDED_NODES and first_use != path and "properties" in target
        ):
            return {"type": "object", X_GO_TYPE: short_name, SAME_AS_EXTENSION: enclosing.get(name, first_use)}
        schema = self._expand(target, path, enclosing | {name: path}, level + 1)
        return schema | {X_GO_TYPE: short_name} if "properties" in schema else schema


def _copy_keywords(node: Schema) -> Schema:
    schema = {
        key: value
        for key, value in node.items()
        if key in _VALIDATED_KEYWORDS or type(value) is _KEYWORD_TYPES.get(key)
    }
    drop_zero_default(schema)
    if description := node.get("description"):
        schema["description"] = _restore_line_breaks(description)
    return schema


@bounded_cache()
def _restore_line_breaks(description: str) -> str:
    """Restore the line breaks of `description`. The bundled descriptions have none.

    Kubernetes also joins the rows of a table (apimachinery pkg/runtime/swagger_doc_generator.go, fmtRawDoc).
    """
    if "\n" not in description:
        description = _LOST_BLANK_LINE.sub("\n\n", _LOST_LINE_BREAK.sub("\n", description))
    if " | | " in description:
        description = _TABLE_ON_ONE_LINE.sub(_split_table_rows, description)
    return description


def _split_table_rows(table: re.Match[str]) -> str:
    return "\n{}\n".format("\n".join(_TABLE_ROW.findall(table[0])))
