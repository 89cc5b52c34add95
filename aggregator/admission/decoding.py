"""Prunes and defaults a submitted object, as the API server does before validation."""

import math
from functools import cache, reduce
from itertools import chain

from aggregator.admission.admission_result import AdmissionResult
from aggregator.core import limits
from aggregator.core.data import FieldPath, JsonObject, MapKey, format_path
from aggregator.core.text import suggest_spelling
from aggregator.kube.types import load_bundled_types
from aggregator.schema.keywords import Schema
from aggregator.schema.walker import edit_schema_in_place, get_field_schema
from aggregator.validation.defaults import DefaultsLimitError, apply_defaults_in_place
from aggregator.validation.error_list import TRUNCATED_TYPE, TRUNCATION_MARKER, ErrorList
from aggregator.validation.errors import NIL_FIELD, UNKNOWN_FIELD_TYPE, FieldError
from aggregator.validation.metadata import METADATA_FIELDS
from aggregator.validation.prepared_schema import PreparedSchema
from aggregator.validation.prune import prune_unknown_fields
from aggregator.validation.validator import SchemaValidator

_MAX_HINTS = 20
_DEFERRED_METADATA_FIELDS = frozenset(("name", "generateName", "namespace", "labels", "annotations", "finalizers"))
"""The metadata fields without nested fields. Their types are checked later, together with their values."""


def decode_object(manifest: JsonObject, root: PreparedSchema) -> AdmissionResult:
    """Prune and default `manifest` in place, and report each unknown field. `root` must be marked as a resource."""
    result = AdmissionResult(manifest, errors=ErrorList(), warnings=ErrorList(), unchecked=ErrorList())
    schema, metadata_errors = root.schema, ErrorList()

    def decode_resource(resource: JsonObject, path: FieldPath) -> None:
        metadata = resource.get("metadata")
        if type(metadata) is dict and not metadata.keys() <= _DEFERRED_METADATA_FIELDS:
            errors = _decode_metadata(metadata, (*path, "metadata"))
            metadata_errors.extend(bracket_map_keys(error, schema, path) for error in errors)

    unknown_paths = prune_unknown_fields(manifest, root, in_place=True, visit_resource=decode_resource).unknown_paths
    for error in chain((FieldError(path, UNKNOWN_FIELD_TYPE) for path in unknown_paths), metadata_errors):
        is_unknown = error.type == UNKNOWN_FIELD_TYPE
        result.errors.append(error._replace(detail=f'unknown field "{error.field}"') if is_unknown else error)
        if is_unknown and len(result.hints) < _MAX_HINTS:
            result.hints[error.path] = suggest_spelling(error.path[-1], _list_sibling_fields(schema, error.path))
    result.errors += apply_object_defaults(manifest, root)
    return result


def apply_object_defaults(manifest: JsonObject, root: PreparedSchema) -> list[FieldError]:
    """Apply the defaults to `manifest` in place. Return an error if they exceed MAX_DEFAULTS_BYTES."""
    try:
        apply_defaults_in_place(manifest, root)
    except DefaultsLimitError:
        detail = f"defaults add more than the limit of {limits.MAX_DEFAULTS_BYTES / limits.MIB} MiB to the object"
        # The marker suppresses the errors that the missing defaults would cause.
        return [FieldError((), "TooLong", detail, formatted_path=NIL_FIELD), TRUNCATION_MARKER]
    return []


def bracket_map_keys(error: FieldError, schema: Schema, prefix: FieldPath) -> FieldError:
    """Format each map key in `prefix`, the start of `error.path`, as `[key]`.

    The API server does so for embedded resources and list types (apiextensions-apiserver
    pkg/apiserver/schema/objectmeta/validation.go, validate; pkg/apiserver/schema/listtype/validation.go,
    ValidateListSetsAndMaps).
    """
    node, segments = schema, []
    for segment in prefix:
        is_key = "properties" not in node and "additionalProperties" in node
        segments.append(MapKey(segment) if is_key else segment)
        node = _get_child_node(node, segment)
    return error._replace(formatted_path=format_path(segments) + error.field.removeprefix(format_path(prefix)))


def _decode_metadata(metadata: JsonObject, path: FieldPath) -> list[FieldError]:
    """Prune `metadata` in place and drop its nulls. Return the errors for unknown and mistyped fields."""
    unknown_paths = prune_unknown_fields(metadata, _get_object_meta_schema(), path, in_place=True).unknown_paths
    apply_defaults_in_place(metadata, _get_object_meta_schema())
    fields_to_check = {key: value for key, value in metadata.items() if key not in _DEFERRED_METADATA_FIELDS}
    errors = SchemaValidator(math.inf).validate(fields_to_check, _get_object_meta_schema(), path)
    mistyped = [error for error in errors if error.type in ("TypeInvalid", TRUNCATED_TYPE)]
    return [FieldError(unknown_path, UNKNOWN_FIELD_TYPE) for unknown_path in unknown_paths] + mistyped


@cache
def _get_object_meta_schema() -> PreparedSchema:
    schema = load_bundled_types().build_object_meta_schema()
    # Go's JSON decoder does not enforce required fields.
    edit_schema_in_place(schema, lambda node: node.pop("required", None))
    return PreparedSchema(schema)


def _list_sibling_fields(schema: Schema, path: FieldPath) -> list[str]:
    """List the declared siblings of the unknown field at `path`."""
    if path[-2:-1] == ("metadata",):
        return list(METADATA_FIELDS)
    return list(reduce(_get_child_node, path[:-1], schema).get("properties", ()))


def _get_child_node(node: Schema, segment: str | int) -> Schema:
    child = node.get("items") if isinstance(segment, int) else get_field_schema(node, segment)
    return child if type(child) is dict else {}
