"""A schema that is preprocessed once for pruning, defaulting and validating many values."""

from functools import cached_property
from typing import cast

from aggregator.core.data import encode_json
from aggregator.schema.keywords import JUNCTORS, X_EMBEDDED_RESOURCE, X_PRESERVE_UNKNOWN_FIELDS, Schema
from aggregator.schema.walker import list_branches
from aggregator.validation.keywords import KeywordCheck, select_keyword_checks

_ANY_VALUE: Schema = {"nullable": True}
"""The schema for an `additionalProperties` of true or false."""


class PreparedSchema:
    """One schema node. Its fields are prepared lazily, so the schema may be large or cyclic."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.fields = _PreparedFields(schema)
        self.items = PreparedSchema(schema["items"]) if "items" in schema else None
        self.checks = _ChecksByType(schema)
        self.is_resource = X_EMBEDDED_RESOURCE in schema
        self.preserves_unknown_fields = X_PRESERVE_UNKNOWN_FIELDS in schema
        self.branches: dict[str, list[PreparedSchema]] = {}
        """The branches by junctor: allOf, anyOf, oneOf and not."""
        for branch, path in () if schema.keys().isdisjoint(JUNCTORS) else list_branches(schema):
            self.branches.setdefault(str(path[0]), []).append(PreparedSchema(branch))

    @cached_property
    def encoded_default(self) -> bytes:
        """The JSON of this node's default, or of null if it has none."""
        return encode_json(self.schema.get("default"))

    @cached_property
    def defaulted_fields(self) -> list[tuple[str, PreparedSchema]]:
        """The name and node of each field that has a default."""
        fields = self.schema.get("properties", {}).items()
        return [(name, cast("PreparedSchema", self.fields[name])) for name, field in fields if "default" in field]


def prepare_schema(schema: Schema | PreparedSchema) -> PreparedSchema:
    """Return `schema` as a PreparedSchema. It must not be modified afterwards."""
    return schema if isinstance(schema, PreparedSchema) else PreparedSchema(schema)


class _PreparedFields(dict[str, PreparedSchema | None]):
    """Maps a field name to its node from `properties` or `additionalProperties`, or to None if it is unknown."""

    def __init__(self, schema: Schema) -> None:
        self._properties = schema.get("properties", {})
        additional_properties = schema.get("additionalProperties")
        self._additional_properties = (
            None
            if additional_properties is None
            else PreparedSchema(additional_properties if type(additional_properties) is dict else _ANY_VALUE)
        )

    def __missing__(self, name: str) -> PreparedSchema | None:
        if name not in self._properties:
            return self._additional_properties
        return self.setdefault(name, PreparedSchema(self._properties[name]))


class _ChecksByType(dict[type, list[KeywordCheck]]):
    """Maps a value type to the node's keyword checks, computed on first access."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    def __missing__(self, value_type: type) -> list[KeywordCheck]:
        return self.setdefault(value_type, select_keyword_checks(self._schema, value_type))
