"""List and watch a cluster's CRDs, and relist whenever the watch cannot resume or has drifted."""

import logging
import random
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import msgspec

from aggregator.core.logs import RepeatedWarningFilter
from aggregator.kube.conventions import CRDS_PATH
from aggregator.kube.crd.model import LoadResult
from aggregator.kubeclient.connection import ClusterClient, ClusterError
from aggregator.sources.cluster.backoff import Backoff
from aggregator.sources.cluster.drift import DRIFT_CONFIRMATION_SECONDS, CrdFingerprint, DriftDetector
from aggregator.sources.cluster.objects import (
    CrdListPage,
    WatchEvent,
    decode_as,
    list_crds,
    load_cluster_crd,
    split_lines,
)
from aggregator.sources.source import Source, SourceUpdate

log = logging.getLogger(__name__)
log.addFilter(RepeatedWarningFilter())

_PAGE_SIZE = "100"
_RELIST_STATUS_CODES = (410, 504)
_WATCH_TIMEOUT_RANGE_SECONDS = (15, 20)
"""The range of the server-side `timeoutSeconds`. It is short, so that a read timeout detects a dead connection."""
_READ_TIMEOUT_MARGIN_SECONDS = 5


class CrdWatch(Source):
    """The CRDs of a cluster."""

    name = "cluster"

    def __init__(self, cluster: ClusterClient) -> None:
        self._cluster = cluster
        self._resource_version = ""
        self._backoff = Backoff()
        self._fingerprints: dict[str, CrdFingerprint] = {}
        self._drift_detector = DriftDetector(cluster)
        self.has_synced = threading.Event()
        self.is_connected = False
        self._last_contact_time = time.monotonic()

    @property
    def crd_names(self) -> Collection[str]:
        """The names of the cluster's CRDs, published or not."""
        return self._fingerprints.keys()

    def get_gauges(self) -> dict[str, tuple[str, Callable[[], float]]]:
        """Return gauges for the connection state and the time since the last data was received."""
        connected = "Whether the watch on the cluster's CRDs is open.", lambda: self.is_connected
        contact_age = "Time since the watch last received data.", lambda: time.monotonic() - self._last_contact_time
        return {"watch_connected": connected, "watch_last_contact_age_seconds": contact_age}

    def read(self) -> SourceUpdate:
        """List every CRD."""
        load_results: dict[str, LoadResult] = {}
        fingerprints: dict[str, CrdFingerprint] = {}
        with ThreadPoolExecutor(1) as executor:
            page = self._fetch_page("")
            while True:
                # Prefetch the next page while this one is parsed.
                next_page = (
                    executor.submit(self._fetch_page, continue_token)
                    if (continue_token := page.metadata.continue_token)
                    else None
                )
                for crd in page.items or ():
                    load_results[crd.metadata.name] = load_cluster_crd(crd)
                    fingerprints[crd.metadata.name] = CrdFingerprint.from_metadata(crd.metadata)
                if next_page is None:
                    break
                page = next_page.result()
        self._resource_version, self._fingerprints = page.metadata.resource_version, fingerprints
        self._drift_detector = DriftDetector(self._cluster)
        self.has_synced.set()
        return SourceUpdate(load_results, replace_all=True)  # also removes CRDs deleted while disconnected

    def _fetch_page(self, continue_token: str) -> CrdListPage:
        page = list_crds(
            self._cluster, {"limit": _PAGE_SIZE} | ({"continue": continue_token} if continue_token else {})
        )
        self._last_contact_time = time.monotonic()
        return page

    def watch(self) -> Iterator[SourceUpdate]:
        """Yield the initial list, then an update for each event. Retry after failures."""
        while True:
            try:
                if self._resource_version:
                    self._check_for_drift()
                if not self._resource_version:
                    yield self.read()
                yield from self._watch_once()
            except ClusterError as error:
                self.is_connected = False
                if error.status in _RELIST_STATUS_CODES:
                    self._resource_version = ""
                    log.info("Listing the CRDs again: %s", error)
                else:
                    log.warning("%s; retrying", error)
                time.sleep(self._backoff.compute_next_delay(error.retry_after))

    def _check_for_drift(self) -> None:
        """Discard the resourceVersion, which forces a relist, if the cached CRDs differ from the cluster's."""
        try:
            drift = self._drift_detector.detect_drift(self._fingerprints, self._resource_version)
        except ClusterError as error:
            # A list request can be throttled while a watch is not, so continue with the watch.
            log.warning("%s; retrying", error)
            return
        if drift:
            log.warning("Listing the CRDs again: %s", drift)
            self._resource_version = ""

    def _watch_once(self) -> Iterator[SourceUpdate]:
        start_time = time.monotonic()
        timeout = (
            DRIFT_CONFIRMATION_SECONDS
            if self._drift_detector.has_unconfirmed_drift
            else random.randint(*_WATCH_TIMEOUT_RANGE_SECONDS)
        )
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(timeout)}
        chunks = self._cluster.stream(
            CRDS_PATH, query | {"resourceVersion": self._resource_version}, timeout + _READ_TIMEOUT_MARGIN_SECONDS
        )
        for line in split_lines(self._track_contact(chunks)):
            try:
                event = decode_as(line, WatchEvent)
            except msgspec.MsgspecError as error:
                # The event is lost, and only a relist recovers its change.
                log.error("cluster: a watch event cannot be decoded: %s [unreadable] Listing the CRDs again.", error)
                self._resource_version = ""
                break
            if load_results := self._apply_event(event):
                yield SourceUpdate(load_results, is_frequent=True)
            self._backoff.reset()
        if self._resource_version and time.monotonic() - start_time > 1:
            self._backoff.reset()
        else:
            time.sleep(self._backoff.compute_next_delay())

    def _track_contact(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.is_connected, self._last_contact_time = True, time.monotonic()
            yield chunk

    def _apply_event(self, event: WatchEvent) -> dict[str, LoadResult | None]:
        """Advance the resourceVersion past `event`, and return the changed load results."""
        crd = event.object
        if event.type == "ERROR":
            raise ClusterError(f"the watch ended with {crd.code}: {crd.message}", crd.code)
        self._resource_version = crd.metadata.resource_version or self._resource_version
        if event.type == "DELETED":
            self._fingerprints.pop(crd.metadata.name, None)
            return {crd.metadata.name: None}
        if event.type in ("ADDED", "MODIFIED"):
            self._fingerprints[crd.metadata.name] = CrdFingerprint.from_metadata(crd.metadata)
            return {crd.metadata.name: load_cluster_crd(crd)}
        return {}
