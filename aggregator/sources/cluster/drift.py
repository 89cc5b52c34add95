"""Detect that the cached CRDs differ from the cluster's although the watch reported no change.

This happens when etcd is restored from a backup: the API server accepts a watch from a revision that it has not
reached, and never reports the changes that the restore reverted.
"""

import time
from collections.abc import Mapping
from typing import NamedTuple, Self

from aggregator.kubeclient.connection import ClusterClient
from aggregator.sources.cluster.objects import ClusterMetadata, CrdListPage, list_crds

DRIFT_CONFIRMATION_SECONDS = 4
"""How long to wait for a watch event that resolves a difference."""
_CHECK_INTERVAL_SECONDS = 10
_REQUEST_TIMEOUT_SECONDS = 15
_METADATA_ONLY_ACCEPT = "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadataList,application/json"


class CrdFingerprint(NamedTuple):
    """The identity of one state of a CRD. A resourceVersion alone can be reused after a restore."""

    uid: str
    generation: int
    resource_version: str

    @classmethod
    def from_metadata(cls, metadata: ClusterMetadata) -> Self:
        """Build the fingerprint from the `metadata` of a CRD."""
        return cls(metadata.uid, metadata.generation, metadata.resource_version)


class DriftDetector:
    """Compare the cached fingerprints with the cluster's between watch requests.

    A single difference is inconclusive: its event may be in flight, or the API server's cache may lag. It is drift if
    the next comparison finds it again and the watch has delivered no event for that CRD.
    """

    def __init__(self, cluster: ClusterClient) -> None:
        self._cluster = cluster
        self._next_check_time = time.monotonic() + _CHECK_INTERVAL_SECONDS
        # From the last check: the cached fingerprint of each differing CRD, and the watch and cluster revisions.
        self._differences: dict[str, CrdFingerprint | None] = {}
        self._watch_revision = self._cluster_revision = ""

    @property
    def has_unconfirmed_drift(self) -> bool:
        """Whether a difference awaits confirmation."""
        return bool(self._differences)

    def detect_drift(self, cached: Mapping[str, CrdFingerprint], watch_revision: str) -> str | None:
        """Compare `cached` with the cluster if a check is due. Describe any drift, or raise ClusterError."""
        if time.monotonic() < self._next_check_time:
            return None
        # A consistent read of one item returns etcd's revision, which only a restore can decrease.
        revision = self._list_metadata({"limit": "1"}).metadata.resource_version
        if _is_before(revision, watch_revision):
            return f"the cluster's revision decreased from {watch_revision} to {revision}"

        # resourceVersion=0 is served from the watch cache, so etcd does not have to send every schema.
        actual = {
            crd.metadata.name: CrdFingerprint.from_metadata(crd.metadata)
            for crd in self._list_metadata({"resourceVersion": "0"}).items or ()
        }
        differences = {
            name: cached.get(name) for name in cached.keys() | actual.keys() if cached.get(name) != actual.get(name)
        }
        confirmed = differences.items() & self._differences.items()
        is_catching_up = watch_revision != self._watch_revision and _is_before(watch_revision, self._cluster_revision)
        self._differences, self._watch_revision, self._cluster_revision = differences, watch_revision, revision
        self._next_check_time = time.monotonic() + (
            DRIFT_CONFIRMATION_SECONDS - 1 if differences else _CHECK_INTERVAL_SECONDS
        )
        if confirmed and not is_catching_up:
            return f"the watch missed a change to {min(name for name, _ in confirmed)}"
        return None

    def _list_metadata(self, query: Mapping[str, str]) -> CrdListPage:
        return list_crds(self._cluster, query, accept=_METADATA_ONLY_ACCEPT, timeout=_REQUEST_TIMEOUT_SECONDS)


def _is_before(revision: str, other: str) -> bool:
    """Return whether `revision` precedes `other`. Only numeric revisions, as in etcd, can be ordered."""
    return revision.isdecimal() and other.isdecimal() and int(revision) < int(other)
