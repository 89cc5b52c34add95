"""Detect the version of a Kubernetes checkout, whose OpenAPI documents all have the version "unversioned"."""

import re
from pathlib import Path

from aggregator.kube.types import META_V1_PREFIX
from aggregator.kube.version import KubernetesVersion
from aggregator.schema.keywords import Schema

OPENAPI_DIRECTORY = Path("api/openapi-spec/v3")
"""The directory of the v3 documents in a checkout."""

_CORE_V1_PREFIX = "io.k8s.api.core.v1."
_MIN_VERSION = KubernetesVersion(27)
_ADDED_FIELDS = {
    28: (_CORE_V1_PREFIX + "Container", "restartPolicy"),
    29: (_CORE_V1_PREFIX + "LifecycleHandler", "sleep"),
    30: (_CORE_V1_PREFIX + "SecurityContext", "appArmorProfile"),
    31: (_CORE_V1_PREFIX + "Volume", "image"),
    32: (_CORE_V1_PREFIX + "PodSpec", "resources"),
    33: (_CORE_V1_PREFIX + "Lifecycle", "stopSignal"),
    34: (_CORE_V1_PREFIX + "PodSpec", "hostnameOverride"),
    35: (_CORE_V1_PREFIX + "PodSpec", "workloadRef"),
    36: (META_V1_PREFIX + "ListMeta", "shardInfo"),
}
"""For each minor version, a definition in apps/v1 and a field that the version added to it."""
_CHANGELOG_HEADING_REGEX = re.compile(rb"^# v1\.(\d+)\.(\d+)(-\S+)?\s*$", re.MULTILINE)


def detect_kubernetes_version(directory: Path, schemas: dict[str, Schema]) -> KubernetesVersion | None:
    """Return the Kubernetes version of the documents in `directory`, or None. `schemas` are those of apps/v1."""
    # The changelog has the patch version, but a copied directory lacks it, and it lags early in a release cycle.
    candidates = [_detect_from_changelog(directory.resolve()), _detect_from_fields(schemas)]
    return max((version for version in candidates if version), default=None)


def _detect_from_changelog(directory: Path) -> KubernetesVersion | None:
    if not directory.match(str(OPENAPI_DIRECTORY)):
        return None
    versions = []
    for file in (directory.parents[2] / "CHANGELOG").glob("CHANGELOG-1.*.md"):
        try:
            latest_heading = _CHANGELOG_HEADING_REGEX.search(file.read_bytes())
        except OSError:
            continue
        if latest_heading:
            minor, patch, prerelease = latest_heading.groups()
            # Release notes are committed after the tag, so the checkout is one version past the latest heading.
            versions.append(KubernetesVersion(int(minor), int(patch) if prerelease else int(patch) + 1))
    return max(versions, default=None)


def _detect_from_fields(schemas: dict[str, Schema]) -> KubernetesVersion | None:
    if _CORE_V1_PREFIX + "PodSpec" not in schemas:
        return None
    versions = [
        KubernetesVersion(minor)
        for minor, (definition, field) in _ADDED_FIELDS.items()
        if field in schemas.get(definition, {}).get("properties", {})
    ]
    return max(versions, default=_MIN_VERSION)
