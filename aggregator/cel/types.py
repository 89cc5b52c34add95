"""CEL types, and the mapping from schemas to them (apiserver pkg/cel/common/schemas.go, SchemaDeclType)."""

import re
from dataclasses import dataclass, field

from aggregator.schema.keywords import X_EMBEDDED_RESOURCE, X_INT_OR_STRING, X_PRESERVE_UNKNOWN_FIELDS, Schema

RESERVED_WORDS = frozenset(
    [
        "true",
        "false",
        "null",
        "in",
        "as",
        "break",
        "const",
        "continue",
        "else",
        "for",
        "function",
        "if",
        "import",
        "let",
        "loop",
        "package",
        "namespace",
        "return",
        "var",
        "void",
        "while",
    ]
)
_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}
_UNESCAPES = {escaped: unescaped for unescaped, escaped in _ESCAPES.items()}
_STRING_SCHEMA: Schema = {"type": "string"}


@dataclass(frozen=True, slots=True)
class CelType:
    """A CEL type."""

    kind: str
    """Such as int, list, map, optional_type or net.IP. A schema with properties is an object."""
    parameters: tuple[CelType, ...] = ()
    name: str = ""
    """The name of an object type or a type variable. Objects at different paths have different types."""
    schema: Schema | None = field(default=None, compare=False, repr=False)
    """The schema of a list, a map or an object that is part of the validated value."""

    def __str__(self) -> str:
        if self.parameters:
            return f"{self.kind}({', '.join(map(str, self.parameters))})"
        return self.name or self.kind


BOOL, INT, UINT, DOUBLE, STRING, BYTES = map(CelType, ("bool", "int", "uint", "double", "string", "bytes"))
DURATION, TIMESTAMP, NULL, DYN, ERROR = map(CelType, ("duration", "timestamp", "null", "dyn", "!error!"))
_SCALAR_TYPES = {"boolean": BOOL, "integer": INT, "number": DOUBLE}
_TYPES_BY_STRING_FORMAT = {"byte": BYTES, "duration": DURATION, "date": TIMESTAMP, "date-time": TIMESTAMP}


def build_optional_type(value_type: CelType) -> CelType:
    """Return the type of an optional that contains a `value_type`."""
    return CelType("optional_type", (value_type,))


def get_schema_type(node: Schema, name: str = "selfType", *, is_resource: bool = False) -> CelType | None:
    """Return the CEL type of the schema `node`, or None if its values are not accessible in CEL."""
    if node.get(X_INT_OR_STRING):
        return DYN
    if is_resource or node.get(X_EMBEDDED_RESOURCE):
        node = _add_resource_fields(node)
    kind = node.get("type", "")
    if kind == "array":
        item_type = get_schema_type(node["items"], f"{name}.@idx") if "items" in node else None
        return item_type and CelType("list", (item_type,), schema=node)
    if kind == "object" and type(node.get("additionalProperties")) is dict:
        value_type = get_schema_type(node["additionalProperties"], f"{name}.@elem")
        return value_type and CelType("map", (STRING, value_type), schema=node)
    if kind == "object":
        return CelType("object", name=name, schema=node)
    if kind == "string":
        return _TYPES_BY_STRING_FORMAT.get(node.get("format", ""), STRING)
    return _SCALAR_TYPES.get(kind)


def get_field_type(object_type: CelType, identifier: str) -> CelType | None:
    """Return the type of the field that a rule selects as `identifier`, or None if it is not accessible."""
    name = unescape_field_name(identifier)
    node = (object_type.schema or {}).get("properties", {}).get(name)
    if node is None or (escape_field_name(name) != identifier and name not in RESERVED_WORDS):
        return None
    return get_schema_type(node, f"{object_type.name}.{escape_field_name(name)}")


def erase_schema(cel_type: CelType) -> CelType:
    """Return the type of a `cel_type` value as untyped JSON, where a duration is a string and a whole double an int."""
    if cel_type.kind in ("list", "map"):
        return CelType(cel_type.kind, tuple(map(erase_schema, cel_type.parameters)))
    return cel_type if cel_type in (BOOL, INT, STRING) else DYN


def escape_field_name(name: str) -> str:
    """Escape the property `name` for a rule, except for reserved words (apiserver pkg/cel/escaping.go, Escape)."""
    return re.sub(r"__|[-./]", lambda match: _ESCAPES[match[0]], name)


def unescape_field_name(identifier: str) -> str:
    """Return the property name that `identifier` refers to (apiserver pkg/cel/escaping.go, Unescape)."""
    if "__" not in identifier:
        return identifier
    if identifier == f"__{identifier[2:-2]}__" and identifier[2:-2] in RESERVED_WORDS:
        return identifier[2:-2]
    return re.sub(r"__[^_]+__", lambda match: _UNESCAPES.get(match[0], match[0]), identifier)


def _add_resource_fields(node: Schema) -> Schema:
    """Add the fields that rules can read in every resource, unless the schema declares them all.

    Mirrors apiserver pkg/cel/common/schemas.go, WithTypeAndObjectMeta.
    """
    fields = node.get("properties", {})
    metadata = fields.get("metadata", {}).get("properties", {})
    declared = (fields.get("apiVersion"), fields.get("kind"), metadata.get("name"), metadata.get("generateName"))
    if all(field_schema and field_schema.get("type") == "string" for field_schema in declared):
        return node
    metadata_schema = {
        "type": "object",
        "properties": {"name": _STRING_SCHEMA, "generateName": _STRING_SCHEMA},
        X_PRESERVE_UNKNOWN_FIELDS: True,
    }
    return node | {
        "properties": fields | {"apiVersion": _STRING_SCHEMA, "kind": _STRING_SCHEMA, "metadata": metadata_schema}
    }
