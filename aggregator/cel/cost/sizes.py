"""The maximum sizes of a schema's values, as kube-apiserver computes them for the cost estimate of a rule.

Mirrors apiserver pkg/cel/common/schemas.go, SchemaDeclType, and apiextensions-apiserver
pkg/apiserver/schema/cel/compilation.go, sizeEstimator.EstimateSize and maxCardinality.
"""

from collections.abc import Mapping, Sequence

from aggregator.cel.types import RESERVED_WORDS, get_schema_type, unescape_field_name
from aggregator.core.data import FieldPath
from aggregator.core.limits import MAX_REQUEST_BYTES
from aggregator.schema.keywords import X_EMBEDDED_RESOURCE, X_INT_OR_STRING, Schema

ELEMENT_SEGMENT, KEY_SEGMENT, INDEX_SEGMENT = "@element", "@key", "@index"
"""The path segments into a list or a map. Any other segment is a field name, as spelled in the rule."""

_MAX_CONTENT_BYTES = MAX_REQUEST_BYTES - len("[]")
_BYTES_PER_CHARACTER = 4
_MAX_SIZE_BY_FORMAT = {"date": 12, "date-time": 32, "duration": 32}
_MIN_SIZE_BY_FORMAT = {"date": 12, "date-time": 21, "duration": 3}
_MIN_SIZE_BY_TYPE = {"boolean": 4, "integer": 1, "number": 1}


class SchemaSizeEstimator:
    """Computes the maximum size of each value below the schema node that has a rule."""

    def __init__(
        self, node: Schema, *, is_resource: bool, bound_overrides: Mapping[FieldPath, int] | None = None
    ) -> None:
        """`bound_overrides` replaces bounds of the schema, keyed by the path from `node` to the keyword."""
        self._node = node
        self._is_resource = is_resource
        self._bound_overrides = bound_overrides or {}
        self.consulted_bounds: dict[FieldPath, int | None] = {}
        """The bounds that were looked up, each with its value in the schema."""
        self.has_read_standard_field = False
        """Whether a lookup reached a standard field such as metadata.name, whose bound in the schema is ignored."""

    def get_max_size(self, segments: Sequence[str]) -> int | None:
        """Return the maximum items, entries or bytes of the value at `segments`, or None if there is no such value."""
        node, is_resource, is_declared = self._node, self._is_resource, True
        path: FieldPath = ()
        for depth, segment in enumerate(segments, 1):
            if element_keyword := _get_element_keyword(node):
                if segment == KEY_SEGMENT and element_keyword != "items" and depth == len(segments):
                    return 0  # upstream estimates the length of a map key as 0
                if segment != ELEMENT_SEGMENT:
                    return None
                node, path = node[element_keyword], (*path, element_keyword)
            else:
                fields = get_visible_fields(node, is_resource=is_resource)
                name = _resolve_field_name(segment)
                if name is None or name not in fields:
                    return None
                is_declared &= fields[name] is node.get("properties", {}).get(name)
                node, path = fields[name], (*path, "properties", name)
            is_resource = X_EMBEDDED_RESOURCE in node
        keyword = _get_bound_keyword(node)
        if keyword is None or not is_declared:
            self.has_read_standard_field |= keyword is not None
            return _compute_max_size(node, None)
        self.consulted_bounds[*path, keyword] = node.get(keyword)
        return _compute_max_size(node, self._bound_overrides.get((*path, keyword), node.get(keyword)))


def _get_bound_keyword(node: Schema) -> str | None:
    """Return the keyword that limits the size of the values of `node`, or None."""
    if element_keyword := _get_element_keyword(node):
        return "maxItems" if element_keyword == "items" else "maxProperties"
    if X_INT_OR_STRING in node:
        return "maxLength"
    has_implicit_bound = node.get("format") in _MAX_SIZE_BY_FORMAT or ("enum" in node and "maxLength" not in node)
    return "maxLength" if node.get("type") == "string" and not has_implicit_bound else None


def get_max_cardinality(node: Schema, *, is_resource: bool) -> int:
    """Return how many values of `node` fit into one request."""
    return MAX_REQUEST_BYTES // (_compute_min_json_size(node, is_resource) + len(","))


def get_visible_fields(node: Schema, *, is_resource: bool) -> dict[str, Schema]:
    """Return the field schemas of `node` that rules can access. For a resource, they include the standard fields."""
    cel_type = get_schema_type(node, is_resource=is_resource)
    return cel_type.schema.get("properties", {}) if cel_type and cel_type.schema else {}


def _resolve_field_name(identifier: str) -> str | None:
    """Return the field name for `identifier`, or None for an unescaped reserved word: upstream finds no size for it."""
    return None if identifier in RESERVED_WORDS else unescape_field_name(identifier)


def _get_element_keyword(node: Schema) -> str | None:
    if node.get("type") == "array":
        return "items" if "items" in node else None
    return "additionalProperties" if type(node.get("additionalProperties")) is dict else None


def _compute_max_size(node: Schema, bound: int | None) -> int:
    if element_keyword := _get_element_keyword(node):
        if bound is not None:
            return max(bound, 0)
        element_overhead = len(",") if element_keyword == "items" else len('"ab":,')
        return _MAX_CONTENT_BYTES // (
            _compute_min_json_size(node[element_keyword], X_EMBEDDED_RESOURCE in node[element_keyword])
            + element_overhead
        )
    if X_INT_OR_STRING in node:
        return _MAX_CONTENT_BYTES if bound is None else max(bound, 0) * _BYTES_PER_CHARACTER
    if node.get("type") != "string":
        return 0
    string_format = node.get("format")
    if string_format in _MAX_SIZE_BY_FORMAT:
        return _MAX_SIZE_BY_FORMAT[string_format]
    if bound is not None:
        return max(bound, 0) * (1 if string_format == "byte" else _BYTES_PER_CHARACTER)
    if "enum" in node and string_format != "byte":
        return max((len(member.encode()) for member in node["enum"] if type(member) is str), default=0)
    return _MAX_CONTENT_BYTES


def _compute_min_json_size(node: Schema, is_resource: bool) -> int:
    if X_INT_OR_STRING in node:
        return 1
    if node.get("type") == "string":
        return _MIN_SIZE_BY_FORMAT.get(node.get("format", ""), len('""'))
    if node.get("type") != "object" or _get_element_keyword(node):
        return _MIN_SIZE_BY_TYPE.get(node.get("type", ""), len("[]"))
    fields = get_visible_fields(node, is_resource=is_resource)
    length = len("{}")
    for name in fields.keys() & node.get("required", ()):
        field = fields[name]
        if "default" not in field and get_schema_type(field):
            length += len(f'"{name}":,'.encode()) + _compute_min_json_size(field, X_EMBEDDED_RESOURCE in field)
    return length
