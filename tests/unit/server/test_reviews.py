"""Token and access reviews against a stub cluster, for failures that a real cluster cannot produce on demand."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry

from aggregator.catalog.store import Catalog
from aggregator.catalog.updater import CatalogUpdater
from aggregator.core.status import StatusError
from aggregator.kubeclient.connection import ClusterError, ClusterResponse
from aggregator.server.context import ServerContext
from aggregator.server.flask_app import create_app
from aggregator.server.reviews import AccessReviewer
from tests.harness.http import wait_until


def build_token_review(username):
    return ClusterResponse(
        201, {}, json.dumps({"status": {"authenticated": True, "user": {"username": username}}}).encode()
    )


def build_reviewer(*responses):
    remaining = list(responses)

    def request(*_, **__):
        if isinstance(response := remaining.pop(0), Exception):
            raise response
        return response

    return AccessReviewer(SimpleNamespace(request=request), CollectorRegistry())


@pytest.mark.parametrize(
    "response",
    [
        ClusterError("answered 400: cannot parse s3cret", 400),
        ClusterError("answered 429", 429),
        ClusterResponse(200, {}, b"<html>s3cret"),
        ClusterResponse(200, {}, b"{}"),
        ClusterResponse(201, {}, b'{"status": {"authenticated": "true"}}'),
    ],
)
def test_failed_review_returns_503_and_is_not_cached(response, caplog):
    reviewer = build_reviewer(response, build_token_review("alice"))
    with pytest.raises(StatusError) as raised:
        reviewer.authenticate_token("s3cret")
    assert raised.value.status["code"] == 503
    assert "TokenReview failed" in caplog.text
    assert "s3cret" not in caplog.text
    assert reviewer.authenticate_token("s3cret").username == "alice"


@pytest.mark.parametrize("status", [0, 401], ids=["closed connection", "rotated token"])
def test_transient_failure_is_retried(status):
    reviewer = build_reviewer(ClusterError("once", status), build_token_review("alice"))
    assert reviewer.authenticate_token("token").username == "alice"


def test_anonymous_user_is_unauthenticated():
    assert build_reviewer(build_token_review("system:anonymous")).authenticate_token("token") is None


def test_slow_cluster_blocks_limited_number_of_threads():
    pending_reviews, release = [], threading.Event()

    def request(*_, body, **__):
        if body["spec"]["token"] != "known":
            pending_reviews.append(body)
            release.wait(60)
        return build_token_review("alice")

    reviewer = AccessReviewer(SimpleNamespace(request=request), CollectorRegistry())
    reviewer.authenticate_token("known")
    with ThreadPoolExecutor(32) as pool:
        try:
            for number in range(32):
                pool.submit(reviewer.authenticate_token, f"token-{number}")
            wait_until(lambda: len(pending_reviews) == 32)
            with pytest.raises(StatusError) as raised:
                reviewer.authenticate_token("one too many")
            assert raised.value.status["code"] == 429
            assert reviewer.authenticate_token("known").username == "alice"
        finally:
            release.set()


@pytest.mark.parametrize(
    "scrapes",
    [
        [("allows", 200), *[("is down", 200)] * 10],
        [("allows", 200), ("forbids", 403), ("is down", 503)],
        [("allows", 200), ("rejects the token", 401), ("is down", 503)],
        [("allows", 200), None, ("is down", 503)],
    ],
    ids=["long outage", "permission revoked", "token revoked", "idle token"],
)
def test_metrics_use_last_review_result_during_outage(scrapes):
    """Scrapes are 600 seconds apart, and `None` is a skipped scrape."""
    current_time, cluster_state = 0, ""

    def request(*_, **__):
        if cluster_state == "is down":
            raise ClusterError("cannot reach the cluster")
        status = {"authenticated": cluster_state != "rejects the token", "allowed": cluster_state == "allows"}
        return ClusterResponse(201, {}, json.dumps({"status": status}).encode())

    catalog, reviewer = (
        Catalog(),
        AccessReviewer(SimpleNamespace(request=request), CollectorRegistry(), lambda: current_time),
    )
    client = create_app(ServerContext(CatalogUpdater(catalog), reviewer=reviewer)).test_client()
    for scrape in scrapes:
        current_time += 600
        if scrape:
            cluster_state, expected_status = scrape
            assert client.get("/metrics", headers={"Authorization": "Bearer token"}).status_code == expected_status
