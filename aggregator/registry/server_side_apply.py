"""Server-side apply. Only Apply operations own fields, and every list is atomic."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from aggregator.core.data import JsonObject, decode_json, encode_json, encode_sorted_json, format_path, get_at_path
from aggregator.core.nesting import decode_bounded
from aggregator.kube.conventions import LAST_APPLIED_ANNOTATION
from aggregator.kube.crd.dialects import CRD_V1
from aggregator.kube.crd.parse import get_manifest_name
from aggregator.registry import errors
from aggregator.registry.patches import apply_merge_patch
from aggregator.validation.metadata import MAX_ANNOTATION_BYTES

type _OwnedPath = tuple[str, ...]

_LAST_APPLIED_FIELD = ("metadata", "annotations", LAST_APPLIED_ANNOTATION)
_KUBECTL_MANAGER = "kubectl"
_OWNABLE_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")
_MAX_FIELD_DEPTH = len(("spec", "conversion", "webhook", "clientConfig", "service", "name"))


class ApplyRequest(NamedTuple):
    """A server-side apply request: the field values that `manager` specifies."""

    manifest: JsonObject
    manager: str
    force: bool

    def merge_into(self, current: JsonObject) -> JsonObject:
        """Remove from `current` the fields that `manager` no longer applies, then merge `manifest` into it."""
        fields_by_manager = _parse_managed_fields(current)
        previous_fields = fields_by_manager.pop(self.manager, set())
        last_applied = get_at_path(current, _LAST_APPLIED_FIELD) if self.manager == _KUBECTL_MANAGER else None
        if last_applied:  # kubectl takes ownership of the fields from its client-side apply
            # (apimachinery pkg/util/managedfields/internal/lastappliedmanager.go, NewLastAppliedManager)
            with suppress(msgspec.DecodeError):
                previous_fields |= _collect_ownable_fields(decode_bounded(last_applied.encode()))
        for field in previous_fields.difference(_collect_ownable_fields(self.manifest), *fields_by_manager.values()):
            _remove_field(current, field)
        merged: JsonObject = apply_merge_patch(current, self.manifest)
        if last_applied:
            self._update_last_applied(merged)
        return merged

    def _update_last_applied(self, merged: JsonObject) -> None:
        """Update the last-applied annotation, so that a later client-side apply starts from `manifest`.

        Mirrors kube-apiserver (apimachinery pkg/util/managedfields/internal/lastappliedupdater.go,
        NewLastAppliedUpdater).
        """
        applied = decode_json(encode_json(self.manifest))
        _remove_field(applied, _LAST_APPLIED_FIELD)
        _remove_field(merged, _LAST_APPLIED_FIELD)
        annotation = {LAST_APPLIED_ANNOTATION: f"{encode_sorted_json(applied).decode()}\n"}
        if len(encode_json([annotation, get_at_path(merged, ("metadata", "annotations"))])) <= MAX_ANNOTATION_BYTES:
            apply_merge_patch(merged, {"metadata": {"annotations": annotation}})


def update_managed_fields(
    current: JsonObject | None, crd: JsonObject, apply_request: ApplyRequest | None
) -> JsonObject:
    """Return `crd` with updated managedFields. Raises StatusError for a conflict.

    A write that changes a field removes it from its owner. For an apply, that requires `force`.
    """
    fields_by_manager = _parse_managed_fields(current) if current else {}
    for manager, fields in fields_by_manager.items():
        if not apply_request or manager != apply_request.manager:
            changed_fields = {
                field for field in fields if _is_different(get_at_path(current, field), get_at_path(crd, field))
            }
            if apply_request and not apply_request.force and (conflicts := changed_fields - {_LAST_APPLIED_FIELD}):
                message = f'conflict with "{manager}", which applied {", ".join(sorted(map(format_path, conflicts)))}'
                raise errors.build_conflict_error(get_manifest_name(crd), message)
            fields -= changed_fields
    if apply_request:
        fields_by_manager[apply_request.manager] = {
            field for field in _collect_ownable_fields(apply_request.manifest) if _has_field(crd, field)
        }
    metadata = {key: value for key, value in crd["metadata"].items() if key != "managedFields"}
    entries = [_build_managed_fields_entry(manager, fields) for manager, fields in fields_by_manager.items() if fields]
    return crd | {"metadata": metadata | ({"managedFields": entries} if entries else {})}


def _has_field(crd: JsonObject, field: _OwnedPath) -> bool:
    return get_at_path(crd, field) is not None


def _is_different(old: Any, new: Any) -> bool:
    return encode_sorted_json(old) != encode_sorted_json(new)


def _parse_managed_fields(crd: JsonObject) -> dict[str, set[_OwnedPath]]:
    return {
        entry.get("manager", ""): {
            tuple(segment.removeprefix("f:") for segment in field)
            for field in _iter_leaf_paths(entry.get("fieldsV1", {}), ())
        }
        for entry in crd["metadata"].get("managedFields", ())
        if entry.get("operation") == "Apply"
    }


def _build_managed_fields_entry(manager: str, fields: set[_OwnedPath]) -> JsonObject:
    tree: JsonObject = {}
    for field in fields:
        node = tree
        for segment in field:
            node = node.setdefault(f"f:{segment}", {})
    return {"manager": manager, "operation": "Apply", "apiVersion": CRD_V1, "fieldsType": "FieldsV1", "fieldsV1": tree}


def _collect_ownable_fields(manifest: Any) -> set[_OwnedPath]:
    roots: list[_OwnedPath] = [("spec",), *(("metadata", key) for key in _OWNABLE_METADATA)]
    fields = (field for root in roots for field in _iter_leaf_paths(get_at_path(manifest, root), root))
    return {field for field in fields if get_at_path(manifest, field) not in (None, {})}


def _iter_leaf_paths(value: Any, path: _OwnedPath) -> Iterator[_OwnedPath]:
    if type(value) is dict and value and len(path) < _MAX_FIELD_DEPTH:
        for key, child in value.items():
            yield from _iter_leaf_paths(child, (*path, key))
    elif path:
        yield path


def _remove_field(value: Any, field: _OwnedPath) -> None:
    """Remove `field` from `value`, along with each parent object that becomes empty."""
    if type(value) is dict and field[0] in value:
        if field[1:]:
            _remove_field(value[field[0]], field[1:])
        if not field[1:] or value[field[0]] == {}:
            del value[field[0]]
