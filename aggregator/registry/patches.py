"""Merge patch, strategic merge patch and JSON patch. Each may modify `target`, and raises StatusError."""

from typing import Any

from jsonpatch import InvalidJsonPatch, JsonPatchException, JsonPatchTestFailed, apply_patch
from jsonpointer import JsonPointerException, resolve_pointer

from aggregator.core import limits
from aggregator.core.data import FieldPath, JsonObject
from aggregator.core.nesting import NestingError, count_values_by_level, encode_bounded
from aggregator.core.status import StatusError
from aggregator.registry.size_limits import MAX_VALUE_COUNT

_MERGED_LISTS: dict[FieldPath, str | None] = {("metadata", "finalizers"): None, ("metadata", "ownerReferences"): "uid"}
"""The lists of a CRD that a strategic merge patch merges, each with its merge key, or None for a list of strings."""
_MAX_OPERATION_COUNT = 10_000
"""The limit of kube-apiserver (apiserver pkg/endpoints/handlers/patch.go, maxJSONPatchOperations)."""
_ERROR_MESSAGES: dict[type, str] = {
    JsonPatchTestFailed: "the value differs",
    InvalidJsonPatch: "the operation is malformed",
}


def apply_merge_patch(target: Any, patch: Any) -> Any:
    """Apply a JSON merge patch (RFC 7386)."""
    if type(patch) is not dict:
        return patch
    merged = target if type(target) is dict else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = apply_merge_patch(merged.get(key), value)
    return merged


def apply_strategic_merge_patch(target: Any, patch: Any, path: FieldPath = ()) -> Any:
    """Apply a strategic merge patch, which merges finalizers and ownerReferences instead of replacing them.

    Mirrors kube-apiserver (apimachinery pkg/util/strategicpatch/patch.go, mergeMap).
    """
    if type(patch) is list and path in _MERGED_LISTS:
        return _merge_lists(target or [], patch, _MERGED_LISTS[path])
    if type(patch) is not dict:
        return patch
    if (action := patch.get("$patch", "merge")) not in ("merge", "replace", "delete"):
        raise StatusError(400, "$patch must be merge, replace or delete")
    if action == "delete":
        return None
    merged = target if type(target) is dict and action == "merge" else {}
    for key, value in patch.items():
        if not key.startswith("$"):
            merged[key] = apply_strategic_merge_patch(merged.get(key), value, (*path, key))
            if merged[key] is None:
                del merged[key]
    for key, value in patch.items():
        if key.startswith("$") and key != "$patch":
            _apply_directive(merged, key, value, path)
    return merged


def _merge_lists(items: list[Any], patch: list[Any], merge_key: str | None) -> list[Any]:
    merged = {_get_merge_value(item, merge_key): item for item in items}
    for item in patch:
        merge_value = _get_merge_value(item, merge_key)
        merged[merge_value] = apply_strategic_merge_patch(merged.get(merge_value), item)
    return [item for item in merged.values() if item is not None]


def _apply_directive(merged: JsonObject, directive: str, directive_items: Any, path: FieldPath) -> None:
    action, _, field = directive.partition("/")
    is_supported = action in ("$setElementOrder", "$deleteFromPrimitiveList") and (*path, field) in _MERGED_LISTS
    if not is_supported or type(directive_items) is not list:
        raise StatusError(400, f"the directive {directive} is not supported here")
    merge_key = _MERGED_LISTS[*path, field]
    indexes = {_get_merge_value(item, merge_key): index for index, item in enumerate(directive_items)}
    if type(items := merged.get(field)) is list:
        if action == "$setElementOrder":
            items.sort(key=lambda item: indexes.get(_get_merge_value(item, merge_key), len(directive_items)))
        else:
            merged[field] = [item for item in items if _get_merge_value(item, merge_key) not in indexes]


def _get_merge_value(item: Any, merge_key: str | None) -> str:
    merge_value = item.get(merge_key) if merge_key and type(item) is dict else item
    if type(merge_value) is not str:
        raise StatusError(
            400, f"each item of a merged list must {f'have a {merge_key}' if merge_key else 'be a string'}"
        )
    return merge_value


def apply_json_patch(target: Any, patch: Any) -> Any:
    """Apply a JSON patch (RFC 6902), with limits on the operation count and the size of copied values."""
    if type(patch) is not list or not all(type(operation) is dict for operation in patch):
        raise StatusError(400, "a JSON patch is a list of operations")
    if len(patch) > _MAX_OPERATION_COUNT:
        raise StatusError(413, f"the JSON patch exceeds the limit of {_MAX_OPERATION_COUNT:,} operations")
    copied_bytes = copied_value_count = 0
    for index, operation in enumerate(patch):
        try:
            # Each copy could double the target, and each test could compare all of it.
            if operation.get("op") in ("copy", "test"):
                pointer = operation["from" if operation["op"] == "copy" else "path"]
                operand = resolve_pointer(target, pointer)
                copied_bytes += len(encode_bounded(operand))
                copied_value_count += sum(count_values_by_level(operand)) if operation["op"] == "copy" else 0
            if copied_value_count > MAX_VALUE_COUNT:
                raise StatusError(422, f"the patch copies more than {MAX_VALUE_COUNT:,} JSON values")
            if copied_bytes <= limits.MAX_CRD_BYTES:
                target = apply_patch(target, [operation], in_place=True)
        except NestingError, RecursionError:  # jsonpatch recurses into the target, which earlier operations can deepen
            raise StatusError(400, f"operation {index} failed: {NestingError()}") from None
        except (JsonPatchException, JsonPointerException, KeyError, TypeError) as error:
            # The library's messages include the whole object.
            message = _ERROR_MESSAGES.get(type(error), "the path does not exist")
            raise StatusError(
                422, f"operation {index} failed at {str(operation.get('path'))[:200]}: {message}"
            ) from None
        if copied_bytes > limits.MAX_CRD_BYTES:
            raise StatusError(422, f"the patch copies or tests more than {limits.MAX_CRD_BYTES // limits.MIB} MiB")
    return target
