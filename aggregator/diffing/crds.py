"""Compares the names, versions, storage and conversion of an old and a new CRD."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from aggregator.admission.custom import CustomKindValidator
from aggregator.admission.examples import build_minimal_manifest
from aggregator.core.data import JsonObject
from aggregator.diffing.model import Change, attach_counterexample, build_change
from aggregator.diffing.schemas.pairs import describe_change
from aggregator.diffing.storage import compare_storage
from aggregator.diffing.versions import compare_schemas, compare_settings
from aggregator.kube.crd.model import Crd, ServedVersion, get_version_sort_key
from aggregator.kube.crd.spec import Version
from aggregator.kube.version import KubernetesVersion

_NAME_LABELS = {"kind": "kind", "plural": "plural", "singular": "singular", "list_kind": "list's kind"}
_ALIAS_LABELS = {"short_names": "short name", "categories": "category"}


def compare_crds(old: Crd | None, new: Crd | None, kubernetes_version: KubernetesVersion) -> Iterator[Change]:
    """Yield the changes from `old` to `new`. Counterexamples are validated for `kubernetes_version`."""
    if old and new:
        yield from _compare_names(old, new, kubernetes_version)
        yield from _compare_versions(old, new, kubernetes_version)
        yield from compare_storage(old, new)
    elif old:
        removed = build_change(old, None, "breaking", "crd-removed", "the CRD was removed")
        yield attach_counterexample(removed, _find_valid_manifest(old, old.versions, kubernetes_version))
    elif new:
        yield build_change(new, None, "safe", "crd-added", "the CRD was added")


def _find_valid_manifest(
    crd: Crd, versions: Sequence[Version], kubernetes_version: KubernetesVersion
) -> JsonObject | None:
    """Return a manifest that `crd` accepts in one of `versions`, or None if none is found."""
    for version in sorted(versions, key=lambda version: get_version_sort_key(version.name)):
        served_version = ServedVersion(crd, version)
        if version.served and version.schema.is_usable:
            manifest = build_minimal_manifest(
                served_version.api_version, served_version.kind, version.schema.to_dict() or {}
            )
            if manifest and not CustomKindValidator(served_version, kubernetes_version).admit(manifest).errors:
                return manifest
    return None


def _compare_names(old: Crd, new: Crd, kubernetes_version: KubernetesVersion) -> Iterator[Change]:
    build_crd_change = partial(build_change, new, None)
    if old.scope != new.scope:
        change = build_crd_change(
            "breaking", "scope-changed", describe_change("the scope", old.scope, new.scope), "scope"
        )
        manifest = _find_valid_manifest(old, old.versions, kubernetes_version)
        if manifest and old.namespaced:
            manifest = manifest | {"metadata": manifest["metadata"] | {"namespace": "default"}}
        yield attach_counterexample(change, manifest)
    for field, label in _NAME_LABELS.items():
        old_name = getattr(old.names, field)
        new_name = getattr(new.names, field)
        follows_kind = field in ("singular", "list_kind") and old.names.kind != new.names.kind
        if old_name != new_name and not follows_kind:
            change = build_crd_change(
                "breaking", "name-changed", describe_change(f"the {label}", old_name, new_name), "names"
            )
            yield attach_counterexample(
                change, _find_valid_manifest(old, old.versions, kubernetes_version) if field == "kind" else None
            )
    for field, label in _ALIAS_LABELS.items():
        old_aliases = set(getattr(old.names, field))
        new_aliases = set(getattr(new.names, field))
        for alias in sorted(old_aliases - new_aliases):
            yield build_crd_change(
                "breaking", "alias-removed", f"kubectl no longer finds it by the {label} {alias}", "names"
            )
        for alias in sorted(new_aliases - old_aliases):
            yield build_crd_change("safe", "alias-added", f"the {label} {alias} was added", "names")


def _compare_versions(old: Crd, new: Crd, kubernetes_version: KubernetesVersion) -> Iterator[Change]:
    old_versions, new_versions = ({version.name: version for version in crd.versions} for crd in (old, new))
    for name in sorted(old_versions | new_versions, key=get_version_sort_key):
        old_version = old_versions.get(name)
        new_version = new_versions.get(name)
        if old_version and not new_version:
            yield attach_counterexample(
                _build_version_removal(old, old_version, new),
                _find_valid_manifest(old, [old_version], kubernetes_version),
            )
        elif new_version and not old_version:
            yield build_change(new, new_version, "safe", "version-added", "the version was added")
        elif old_version and new_version and old_version.served and new_version.served:
            pair = ServedVersion(old, old_version), ServedVersion(new, new_version)
            yield from compare_settings(*pair, kubernetes_version)
            yield from compare_schemas(*pair, kubernetes_version)
        elif old_version and new_version and old_version.served:
            change = build_change(
                new, new_version, "breaking", "version-unserved", "the version is no longer served", "served"
            )
            yield attach_counterexample(change, _find_valid_manifest(old, [old_version], kubernetes_version))
        elif old_version and new_version:
            if new_version.served:
                yield build_change(new, new_version, "safe", "version-served", "the version is now served", "served")
            if old_version.storage or new_version.storage or name in old.stored_versions:
                yield from _compare_unserved(ServedVersion(old, old_version), ServedVersion(new, new_version))


def _compare_unserved(old: ServedVersion, new: ServedVersion) -> Iterator[Change]:
    """Compare an unserved version with stored objects. Its schema prunes and defaults, but never validates, them."""
    for change in compare_schemas(old, new):
        changes_data = change.code in ("field-removed", "unknown-fields-dropped", "default-changed", "type-changed")
        yield change if changes_data else replace(change, level="safe")


def _build_version_removal(old: Crd, version: Version, new: Crd) -> Change:
    build_version_change = partial(build_change, new, version)
    if version.storage or version.name in old.stored_versions:
        message = "the version was removed, though objects are stored in it: a cluster refuses the new CRD"
        return build_version_change("breaking", "stored-version-removed", message, "versions")
    if version.served:
        return build_version_change("breaking", "version-removed", "the version was removed", "versions")
    if old.stored_versions:
        return build_version_change(
            "safe", "version-removed", "the version was removed, and is neither served nor stored", "versions"
        )
    message = "the unserved version was removed: a cluster that ever stored it refuses the new CRD"
    return build_version_change("risky", "version-removed", message, "versions")
