"""The rules that kube-apiserver adds when a CRD is updated."""

from collections.abc import Container, Iterable, Iterator

from aggregator.core.data import JsonObject
from aggregator.core.diagnostics import Diagnostic
from aggregator.kube.crd.model import Crd
from aggregator.kube.crd.rules.ca_bundle import CA_BUNDLE_PATH, has_invalid_ca_bundle
from aggregator.kube.crd.rules.identity import build_invalid_crd


def check_update(old: Crd, new: Crd) -> Iterator[Diagnostic]:
    """Check `new` as an update of `old`, which is assumed Established unless its caBundle is invalid.

    Mirrors kube-apiserver (apiextensions-apiserver pkg/apis/apiextensions/validation/validation.go,
    ValidateCustomResourceDefinitionUpdate and allowInvalidCABundle).
    """
    is_established = not has_invalid_ca_bundle(old.conversion)
    yield from check_immutable_fields(
        _get_identity_fields(old), _get_identity_fields(new), is_established=is_established
    )
    if is_established and has_invalid_ca_bundle(new.conversion):
        yield build_invalid_crd("holds no PEM certificate, which an Established CRD does not allow", *CA_BUNDLE_PATH)
    stored_versions = dict.fromkeys((*old.stored_versions, old.storage_version.name))
    yield from check_stored_versions(stored_versions, {version.name for version in new.versions})


def check_immutable_fields(old_spec: JsonObject, new_spec: JsonObject, *, is_established: bool) -> Iterator[Diagnostic]:
    """Reject a changed group or plural and, if the CRD `is_established`, a changed scope or kind."""
    paths = [("group",), ("names", "plural")]
    if is_established:
        paths += [("scope",), ("names", "kind")]
    for *parents, key in paths:
        old, new = (spec["names"] if parents else spec for spec in (old_spec, new_spec))
        if old.get(key) != new.get(key):
            yield build_invalid_crd("field is immutable", "spec", *parents, key)


def check_stored_versions(stored_versions: Iterable[str], version_names: Container[str]) -> Iterator[Diagnostic]:
    """Reject each of `stored_versions` that is not in `version_names`."""
    for index, name in enumerate(stored_versions):
        if name not in version_names:
            message = f"{name} must be in spec.versions; to drop a version, first remove it here through /status"
            yield build_invalid_crd(message, "status", "storedVersions", index)


def _get_identity_fields(crd: Crd) -> JsonObject:
    return {"group": crd.group, "scope": crd.scope, "names": {"kind": crd.names.kind, "plural": crd.names.plural}}
