"""Normalizes and validates the root metadata of an object, as a create or an update does."""

from collections.abc import Iterator

from aggregator.core.data import JsonObject
from aggregator.schema.go_strings import quote_go_string
from aggregator.schema.name_formats import NameValidator
from aggregator.validation.errors import FieldError
from aggregator.validation.metadata import check_metadata, check_name, check_namespace, parse_metadata

_SERVER_MANAGED_FIELDS = (
    "uid",
    "resourceVersion",
    "generation",
    "selfLink",
    "managedFields",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
)
_MAX_NAME_PREFIX_LENGTH = 58
_GENERATED_NAME_SUFFIX = "x7k2q"
"""A fixed substitute for the random suffix (apiserver pkg/storage/names/generate.go, GenerateName)."""


def get_metadata(manifest: JsonObject) -> JsonObject:
    """Return the metadata of `manifest`, or an empty dict if it is missing or not an object."""
    metadata = manifest.get("metadata")
    return metadata if type(metadata) is dict else {}


def normalize_metadata(resource: JsonObject, *, namespaced: bool) -> None:
    """Drop server-managed fields and, unless `namespaced`, the namespace. Derive a missing name from generateName.

    See apiserver pkg/registry/rest/meta.go, WipeObjectMetaSystemFields and
    EnsureObjectNamespaceMatchesRequestNamespace.
    """
    submitted = resource.get("metadata")
    if not isinstance(submitted, dict | None):
        return
    dropped_fields = _SERVER_MANAGED_FIELDS if namespaced else (*_SERVER_MANAGED_FIELDS, "namespace")
    metadata = {
        key: value for key, value in (submitted or {}).items() if key not in dropped_fields and value not in (None, "")
    }
    if not metadata.get("name") and type(prefix := metadata.get("generateName")) is str and prefix:
        metadata["name"] = prefix[:_MAX_NAME_PREFIX_LENGTH] + _GENERATED_NAME_SUFFIX
    resource["metadata"] = metadata


def check_deletion(manifest: JsonObject, old_manifest: JsonObject) -> Iterator[FieldError]:
    """Check that an update neither starts a deletion nor adds finalizers to an object that is being deleted.

    Mirrors apimachinery pkg/api/validation/objectmeta.go, ValidateObjectMetaAccessorUpdate.
    """
    new, old = get_metadata(manifest), get_metadata(old_manifest)
    for key in ("deletionTimestamp", "deletionGracePeriodSeconds"):
        if new.get(key) is not None and old.get(key) is None:
            yield FieldError(("metadata", key), "Invalid", "field is immutable", new[key])
    if old.get("deletionTimestamp") and (added := _get_finalizers(new) - _get_finalizers(old)):
        quoted_names = ", ".join(map(quote_go_string, sorted(added)))
        detail = "no new finalizers can be added if the object is being deleted"
        detail += f", found new finalizers []string{{{quoted_names}}}"
        yield FieldError(("metadata", "finalizers"), "Forbidden", detail)


def _get_finalizers(metadata: JsonObject) -> set[str]:
    finalizers = metadata.get("finalizers")
    return set(map(str, finalizers)) if type(finalizers) is list else set()


def check_root_metadata(resource: JsonObject, name_validator: NameValidator | None) -> Iterator[FieldError]:
    """Validate the normalized metadata of `resource`. If `name_validator` is None, no name is required."""
    path = ("metadata",)
    metadata = parse_metadata(resource["metadata"], path)
    if isinstance(metadata, FieldError):
        yield metadata
        return
    if name_validator:
        if not metadata.name:
            yield FieldError((*path, "name"), "Required", "name or generateName is required")
        yield from check_name(metadata, name_validator, path)
    yield from check_namespace(metadata, path)
    yield from check_metadata(metadata, path)
