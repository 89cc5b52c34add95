"""Validate object metadata, and the apiVersion and kind of an embedded resource."""

from collections.abc import Iterator
from typing import Any

import msgspec

from aggregator.core.data import FieldPath, JsonObject, format_path
from aggregator.core.diagnostics import convert_msgspec_error
from aggregator.schema import name_formats
from aggregator.schema.name_formats import NameValidator
from aggregator.validation.errors import FieldError

MAX_ANNOTATION_BYTES = 256 * 1024
_MAX_REPORTED_CONTROLLERS = 10
"""Each controller error quotes all owner references, so without a limit the report size is quadratic."""
METADATA_FIELDS = (
    "name",
    "generateName",
    "namespace",
    "uid",
    "resourceVersion",
    "generation",
    "selfLink",
    "labels",
    "annotations",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "finalizers",
    "ownerReferences",
    "managedFields",
)


class _OwnerReference(msgspec.Struct, rename="camel", omit_defaults=True):
    api_version: str | None = None
    kind: str | None = None
    name: str | None = None
    uid: str | None = None
    controller: bool | None = None
    block_owner_deletion: bool | None = None


class _ManagedFieldsEntry(msgspec.Struct):
    operation: str | None = None


class ValidatedObjectMeta(msgspec.Struct, rename="camel"):
    """The ObjectMeta fields that have validation rules."""

    name: str | None = None
    generate_name: str | None = None
    namespace: str | None = None
    labels: JsonObject | None = None
    annotations: JsonObject | None = None
    finalizers: list[str] | None = None
    owner_references: list[_OwnerReference] | None = None
    generation: int | None = None
    managed_fields: list[_ManagedFieldsEntry] | None = None


def parse_metadata(value: Any, path: FieldPath) -> ValidatedObjectMeta | FieldError:
    """Decode `value` as object metadata, or return an error for the field that has the wrong type."""
    try:
        return msgspec.convert(value, ValidatedObjectMeta)
    except msgspec.ValidationError as error:
        diagnostic = convert_msgspec_error(error, path)
        return FieldError(diagnostic.path, "Invalid", diagnostic.message, "")


def prune_metadata(metadata: Any) -> JsonObject:
    """Return `metadata` as the API server stores it: without unknown and empty fields."""
    members = metadata.items() if isinstance(metadata, dict) else ()
    return {name: value for name, value in members if name in METADATA_FIELDS and value}


def check_embedded_resource(resource: JsonObject, path: FieldPath) -> Iterator[FieldError]:
    """Check the apiVersion, kind and metadata of the embedded `resource`.

    Mirrors upstream (apiextensions-apiserver pkg/apiserver/schema/objectmeta/validation.go, validateEmbeddedResource).
    """
    for key in ("apiVersion", "kind"):
        if key not in resource:
            yield FieldError((*path, key), "Required")
        elif detail := _check_type_meta_field(key, resource[key]):
            yield FieldError((*path, key), "Invalid", detail, resource[key])
    if resource.get("metadata") is None:
        return
    path = (*path, "metadata")
    metadata = parse_metadata(resource["metadata"], path)
    if isinstance(metadata, FieldError):
        yield metadata
        return
    yield from check_metadata(metadata, path)
    yield from check_name(metadata, name_formats.check_path_segment, path)
    yield from check_namespace(metadata, path)
    # Only embedded resources need these two checks: at the root, the API server overwrites both fields.
    if (metadata.generation or 0) < 0:
        yield FieldError((*path, "generation"), "Invalid", "must be greater than or equal to 0", metadata.generation)
    for index, entry in enumerate(metadata.managed_fields or ()):
        if entry.operation not in ("Apply", "Update"):
            operation_path = (*path, "managedFields", index, "operation")
            yield FieldError(operation_path, "Invalid", "must be `Apply` or `Update`", entry.operation or "")


def _check_type_meta_field(key: str, value: Any) -> str | None:
    if type(value) is not str:
        return "must be a string"
    if not value:
        return "must not be empty"
    if key == "apiVersion":
        return f"unexpected GroupVersion string: {value}" if value.count("/") > 1 else None
    errors = name_formats.check_dns_1035_label(value.lower())
    return f"may have mixed case, but should otherwise match: {','.join(errors)}" if errors else None


def check_name(metadata: ValidatedObjectMeta, validator: NameValidator, path: FieldPath) -> Iterator[FieldError]:
    """Check the name and generateName of `metadata` with `validator`."""
    if name := metadata.name:
        for detail in validator(name):
            yield FieldError((*path, "name"), "Invalid", detail, name)
    if prefix := metadata.generate_name:
        for detail in name_formats.check_name_prefix(validator, prefix):
            yield FieldError((*path, "generateName"), "Invalid", detail, prefix)


def check_namespace(metadata: ValidatedObjectMeta, path: FieldPath) -> Iterator[FieldError]:
    """Check the namespace of `metadata`, if it is set."""
    if metadata.namespace:
        for detail in name_formats.check_dns_label(metadata.namespace):
            yield FieldError((*path, "namespace"), "Invalid", detail, metadata.namespace)


def check_metadata(metadata: ValidatedObjectMeta, path: FieldPath) -> Iterator[FieldError]:
    """Check the labels, annotations, finalizers and owner references, whose rules are the same for every kind.

    Mirrors upstream (apimachinery pkg/api/validation/objectmeta.go, ValidateObjectMetaAccessor and
    ValidateOwnerReferences).
    """

    def build_error(field_name: str, segment: str | int, detail: str, value: Any) -> FieldError:
        # The API server's field path omits the key or index.
        return FieldError((*path, field_name, segment), "Invalid", detail, value, format_path((*path, field_name)))

    labels, annotations = metadata.labels or {}, metadata.annotations or {}
    for field_name, members in (("labels", labels), ("annotations", annotations)):
        for key, value in members.items():
            for detail in name_formats.check_qualified_name(key if field_name == "labels" else key.lower()):
                yield build_error(field_name, key, detail, key)
            if not isinstance(value, str | None):
                yield build_error(field_name, key, "must be a string, so put it in quotes", value)
            elif field_name == "labels":
                for detail in name_formats.check_label_value(value or ""):
                    yield build_error(field_name, key, detail, value)
    if annotations and _count_annotation_bytes(annotations) > MAX_ANNOTATION_BYTES:
        yield FieldError((*path, "annotations"), "TooLong", f"may not be more than {MAX_ANNOTATION_BYTES} bytes")
    finalizers = metadata.finalizers or []
    for index, finalizer in enumerate(finalizers):
        for detail in name_formats.check_qualified_name(finalizer):
            yield build_error("finalizers", index, detail, finalizer)
    if "orphan" in finalizers and "foregroundDeletion" in finalizers:
        detail = "finalizer orphan and foregroundDeletion cannot be both set"
        yield FieldError((*path, "finalizers"), "Invalid", detail, finalizers)
    if metadata.owner_references:
        yield from _check_owner_references(metadata.owner_references, (*path, "ownerReferences"))


def _count_annotation_bytes(annotations: JsonObject) -> int:
    return sum(len(f"{key}{value or ''}".encode(errors="replace")) for key, value in annotations.items())


def _check_owner_references(owners: list[_OwnerReference], path: FieldPath) -> Iterator[FieldError]:
    formatted_path = format_path(path)
    for index, owner in enumerate(owners):
        owner_path = (*path, index)
        api_version = owner.api_version or ""
        version = api_version.split("/", 1)[-1]
        if not version or "/" in version:
            yield FieldError(
                owner_path, "Invalid", "version must not be empty", api_version, f"{formatted_path}.apiVersion"
            )
        for key, value in (("kind", owner.kind), ("name", owner.name), ("uid", owner.uid)):
            if not value:
                yield FieldError(owner_path, "Invalid", "must not be empty", "", f"{formatted_path}.{key}")
        if (api_version, owner.kind) == ("v1", "Event"):
            detail = "/v1, Kind=Event is disallowed from being an owner"
            yield FieldError(owner_path, "Invalid", detail, _encode_in_field_order(owner), formatted_path)
    controllers = [f"{owner.kind or ''}/{owner.name or ''}" for owner in owners if owner.controller]
    for controller in controllers[1:_MAX_REPORTED_CONTROLLERS]:
        conflict = f'Found "true" in references for {controllers[0]} and {controller}'
        detail = f"Only one reference can have Controller set to true. {conflict}"
        yield FieldError(path, "Invalid", detail, _encode_in_field_order(owners))


def _encode_in_field_order(value: _OwnerReference | list[_OwnerReference]) -> msgspec.Raw:
    """Encode `value` in Go's field order. `FieldError.message` would otherwise sort the keys."""
    return msgspec.Raw(msgspec.json.encode(value))
