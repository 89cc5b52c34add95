"""Prepares and validates a CRD for create, update and delete.

Mirrors kube-apiserver (apiextensions-apiserver pkg/registry/customresourcedefinition/strategy.go, PrepareForCreate and
PrepareForUpdate).
"""

import uuid
from collections.abc import Iterator

from aggregator.core.data import JsonObject, encode_sorted_json
from aggregator.core.diagnostics import Diagnostic
from aggregator.core.status import StatusError
from aggregator.kube.conventions import format_timestamp
from aggregator.kube.crd.rules.identity import build_invalid_crd
from aggregator.kube.crd.rules.updates import check_immutable_fields, check_stored_versions
from aggregator.registry import errors
from aggregator.registry.canonical import Submission
from aggregator.registry.names import apply_condition, is_condition_true

_CLIENT_METADATA_FIELDS = ("name", "generateName", "labels", "annotations", "finalizers", "ownerReferences")


def prepare_for_create(submission: Submission) -> JsonObject:
    """Return the submitted CRD with the server-set fields. Raises StatusError if it is invalid."""
    requested = _extract_client_fields(submission.manifest)
    if "resourceVersion" in submission.manifest["metadata"]:
        raise StatusError(400, "a new object cannot have a metadata.resourceVersion")
    _raise_if_invalid(requested, submission.status_causes)
    metadata = requested["metadata"] | {
        "uid": str(uuid.uuid4()),
        "generation": 1,
        "creationTimestamp": format_timestamp(),
    }
    return add_stored_version(requested | {"metadata": metadata, "status": {"acceptedNames": {}}})


def prepare_for_update(current: JsonObject, submission: Submission) -> JsonObject:
    """Return `current` with the submitted spec and metadata. Raises StatusError if the update is invalid."""
    _check_update_preconditions(current, submission.manifest)
    requested = _extract_client_fields(submission.manifest)
    # Compare bytes, because `default: 1` equals `default: true` in Python.
    is_spec_changed = encode_sorted_json(requested["spec"]) != encode_sorted_json(current["spec"])
    is_changed = is_spec_changed or requested["metadata"] != _extract_client_fields(current)["metadata"]
    metadata = {key: value for key, value in current["metadata"].items() if key not in _CLIENT_METADATA_FIELDS}
    metadata["generation"] += 1 if is_spec_changed else 0
    crd = add_stored_version(requested | {"metadata": metadata | requested["metadata"], "status": current["status"]})
    diagnostics = [*_check_update(current, crd), *submission.status_causes] if is_changed else []
    version_names = {version.get("name") for version in crd["spec"]["versions"]}
    _raise_if_invalid(crd, [*diagnostics, *check_stored_versions(crd["status"]["storedVersions"], version_names)])
    return crd


def prepare_for_status_update(current: JsonObject, submission: Submission) -> JsonObject:
    """Return `current` with the submitted storedVersions. The other status fields are computed, not writable."""
    _check_update_preconditions(current, submission.manifest)
    stored_versions = submission.manifest.get("status", {}).get("storedVersions", [])
    crd = current | {"status": current["status"] | {"storedVersions": stored_versions}}
    return crd if stored_versions else add_stored_version(crd)


def mark_terminating(current: JsonObject) -> JsonObject:
    """Return `current` with a deletionTimestamp and the Terminating condition.

    Mirrors kube-apiserver (apiextensions-apiserver pkg/registry/customresourcedefinition/etcd.go, Delete).
    """
    crd = current | {"metadata": {"deletionTimestamp": format_timestamp()} | current["metadata"]}
    return apply_condition(
        crd, "Terminating", True, "InstanceDeletionPending", "waiting for the finalizers to be removed"
    )


def is_finalized(crd: JsonObject) -> bool:
    """Return whether `crd` is marked for deletion and has no finalizers left."""
    return "deletionTimestamp" in crd["metadata"] and "finalizers" not in crd["metadata"]


def check_preconditions(current: JsonObject, expected: JsonObject) -> None:
    """Raise StatusError if the uid or resourceVersion of `current` differs from that in `expected`."""
    metadata = current["metadata"]
    if expected.get("uid") not in (None, metadata["uid"]):
        raise errors.build_conflict_error(metadata["name"], "its UID differs, so it was deleted and created again")
    if expected.get("resourceVersion") not in (None, metadata["resourceVersion"]):
        # Clients match on the first clause
        # (apiserver pkg/registry/generic/registry/store.go, OptimisticLockErrorMsg).
        raise errors.build_conflict_error(
            metadata["name"], "the object has been modified; read it again and repeat the change"
        )


def add_stored_version(crd: JsonObject) -> JsonObject:
    """Return `crd` with its storage version added to status.storedVersions."""
    storage_versions = [
        version["name"] for version in crd["spec"]["versions"] if version["storage"] and "name" in version
    ]
    stored_versions = list(dict.fromkeys((*crd["status"].get("storedVersions", ()), *storage_versions[:1])))
    return crd | {"status": crd["status"] | {"storedVersions": stored_versions}}


def _check_update_preconditions(current: JsonObject, manifest: JsonObject) -> None:
    check_preconditions(current, manifest["metadata"])
    if "resourceVersion" not in manifest["metadata"]:
        _raise_if_invalid(
            current, [build_invalid_crd("must be specified for an update", "metadata", "resourceVersion")]
        )


def _extract_client_fields(manifest: JsonObject) -> JsonObject:
    metadata = {key: value for key, value in manifest["metadata"].items() if key in _CLIENT_METADATA_FIELDS}
    return {key: manifest[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata}


def _check_update(current: JsonObject, crd: JsonObject) -> Iterator[Diagnostic]:
    is_established = is_condition_true(current, "Established")
    yield from check_immutable_fields(current["spec"], crd["spec"], is_established=is_established)
    old_finalizers, new_finalizers = (set(manifest["metadata"].get("finalizers", ())) for manifest in (current, crd))
    if "deletionTimestamp" in current["metadata"] and not new_finalizers <= old_finalizers:
        yield build_invalid_crd(
            "cannot be added while the CRD is being deleted", "metadata", "finalizers", reason="Forbidden"
        )


def _raise_if_invalid(crd: JsonObject, diagnostics: list[Diagnostic]) -> None:
    if diagnostics:
        raise errors.build_invalid_crd_error(crd["metadata"].get("name", ""), diagnostics)
