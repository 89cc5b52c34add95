"""Apply a schema's defaults, as kube-apiserver does between pruning and validation.

Mirrors defaulting (apiextensions-apiserver pkg/apiserver/schema/defaulting/algorithm.go, Default) and the removal of
nulls (apiextensions-apiserver pkg/apiserver/schema/defaulting/prunenulls.go, PruneNonNullableNullsWithoutDefaults).
"""

import math
from typing import Any

from aggregator.core import limits
from aggregator.core.data import SCALAR_TYPES, decode_json
from aggregator.schema.keywords import Schema
from aggregator.validation.prepared_schema import PreparedSchema, prepare_schema


class DefaultsLimitError(Exception):
    """Raised when defaults add more than `limits.MAX_DEFAULTS_BYTES` to a value."""


def copy_with_defaults(value: Any, schema: Schema | PreparedSchema) -> Any:
    """Return a copy of `value` with defaults applied. A null counts as absent unless its schema is nullable."""
    return _Defaulter(math.inf).apply_defaults(value, prepare_schema(schema), in_place=False)


def apply_defaults_in_place(value: Any, node: PreparedSchema) -> None:
    """Add the defaults of `node` to the object `value`. Raise DefaultsLimitError if they exceed the limit."""
    _Defaulter(limits.MAX_DEFAULTS_BYTES).apply_defaults(value, node, in_place=True)


class _Defaulter:
    def __init__(self, max_added_bytes: float) -> None:
        self._remaining_bytes = max_added_bytes

    def apply_defaults(self, value: Any, node: PreparedSchema, *, in_place: bool) -> Any:
        if value is None and "nullable" not in node.schema and "default" in node.schema:
            return self._build_default(node, key_bytes=0)
        if type(value) is list and node.items:
            items = value if in_place else value.copy()
            for index, item in enumerate(items):
                items[index] = self.apply_defaults(item, node.items, in_place=in_place)
            return items
        if type(value) is not dict:
            return value
        defaulted = value if in_place else value.copy()
        for name, member in list(value.items()):
            if type(member) in SCALAR_TYPES or (field := node.fields[name]) is None:
                continue
            if member is None and "nullable" not in field.schema and "default" not in field.schema:
                del defaulted[name]
            else:
                defaulted[name] = self.apply_defaults(member, field, in_place=in_place)
        for name, field in node.defaulted_fields:
            if name not in defaulted:
                defaulted[name] = self._build_default(field, key_bytes=len(name) + len('"":'))
        return defaulted

    def _build_default(self, node: PreparedSchema, key_bytes: int) -> Any:
        self._remaining_bytes -= key_bytes + len(node.encoded_default)
        if self._remaining_bytes < 0:
            raise DefaultsLimitError
        default = node.schema["default"]
        if type(default) not in (dict, list):
            return default
        return self.apply_defaults(decode_json(node.encoded_default), node, in_place=True)
