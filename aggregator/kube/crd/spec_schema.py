"""Convert the structs in `spec` to structural schemas, so that a CRD can be pruned like any other object."""

from functools import cache

from msgspec import inspect

from aggregator.schema.keywords import X_PRESERVE_UNKNOWN_FIELDS, Schema

_SCALAR_TYPE_NAMES = {inspect.StrType: "string", inspect.BoolType: "boolean", inspect.IntType: "integer"}
_OPENAPI_V3_SCHEMA = {
    "description": "A structural schema for the whole object.",
    "type": "object",
    X_PRESERVE_UNKNOWN_FIELDS: True,
}


@cache
def build_struct_schema(struct_type: type) -> Schema:
    """Return the schema of `struct_type`, a struct in `spec`. The result is cached and must not be modified."""
    return _convert_type(inspect.type_info(struct_type))


def _convert_type(type_info: inspect.Type) -> Schema:
    match type_info:
        case inspect.Metadata():
            return _convert_type(type_info.type) | (type_info.extra_json_schema or {})
        case inspect.UnionType():  # T | None
            return _convert_type(type_info.types[0])
        case inspect.VarTupleType():
            return {"type": "array", "items": _convert_type(type_info.item_type)}
        case inspect.StructType():
            return {
                "description": type_info.cls.__doc__,
                "type": "object",
                "properties": {field.encode_name: _convert_type(field.type) for field in type_info.fields},
                "required": [field.encode_name for field in type_info.fields if field.required],
            }
        case inspect.CustomType():  # a StoredSchema
            return {"type": "object", "properties": {"openAPIV3Schema": _OPENAPI_V3_SCHEMA}}
        case inspect.AnyType():
            return {X_PRESERVE_UNKNOWN_FIELDS: True}
    return {"type": _SCALAR_TYPE_NAMES[type(type_info)]}
