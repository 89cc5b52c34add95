"""When `DriftDetector` reports a difference between the watch cache and the cluster."""

import json
from types import SimpleNamespace

import pytest

from aggregator.kubeclient.connection import ClusterResponse
from aggregator.sources.cluster import drift
from aggregator.sources.cluster.drift import CrdFingerprint, DriftDetector

FINGERPRINT = CrdFingerprint("uid", 1, "10")


@pytest.fixture
def detect_drift(monkeypatch):
    """Return a function that compares one CRD with a stub, since a real cluster cannot repeat a revision on demand."""
    current_time, response_body = [0], {}
    monkeypatch.setattr(drift, "time", SimpleNamespace(monotonic=lambda: current_time[0]))
    detector = DriftDetector(
        SimpleNamespace(request=lambda *_, **__: ClusterResponse(200, {}, json.dumps(response_body).encode()))
    )

    def compare_crd(cached, listed, cursor="50", revision="100"):
        current_time[0] += 20
        items = [dict(zip(("uid", "generation", "resourceVersion"), listed, strict=True), name="a")] if listed else []
        response_body.update(metadata={"resourceVersion": revision}, items=[{"metadata": item} for item in items])
        return detector.detect_drift({"a": cached} if cached else {}, cursor)

    return compare_crd


@pytest.mark.parametrize(
    ("cached", "listed"),
    [
        (FINGERPRINT, None),
        (None, FINGERPRINT),
        (FINGERPRINT, ("other", 1, "10")),
        (FINGERPRINT, ("uid", 2, "10")),
        (FINGERPRINT, ("uid", 1, "9")),
    ],
)
def test_difference_detected_twice_is_drift(detect_drift, cached, listed):
    assert [detect_drift(cached, listed) for _ in range(2)] == [None, "the watch missed a change to a"]


def test_transient_cache_lag_is_not_drift(detect_drift):
    assert [detect_drift(FINGERPRINT, listed) for listed in (None, FINGERPRINT, None, FINGERPRINT)] == [None] * 4


def test_drift_is_deferred_while_watch_cursor_advances(detect_drift):
    results = [detect_drift(None, FINGERPRINT, cursor) for cursor in ("50", "60", "70", "100")]
    assert results == [None, None, None, "the watch missed a change to a"]
