"""Concurrency limits for requests that wait for renders."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from aggregator.catalog.body import Body
from aggregator.catalog.snapshot import Document
from aggregator.core.status import StatusError
from aggregator.server import render_queue
from aggregator.server.gunicorn.bridge import MAX_THREADS
from aggregator.server.render_queue import MAX_RENDERS_PER_QUEUE, MAX_WAITING_REQUESTS, RenderQueue
from tests.harness.http import wait_until


@pytest.fixture
def blocking_renders():
    """Yield a function that submits a blocking render, the started render names, and the event that unblocks them."""
    started_renders, release = [], threading.Event()
    with ThreadPoolExecutor(32) as pool:

        def submit_request(queue, name):
            def render():
                started_renders.append(name)
                release.wait(60)
                return Body.from_bytes(name.encode())

            return pool.submit(queue.get_body, Document(name, render), "slow")

        yield submit_request, started_renders, release
        release.set()


def test_queue_limits_concurrent_renders_without_blocking_other_queues(blocking_renders):
    (submit_request, started_renders, release), queue = blocking_renders, RenderQueue()
    futures = [submit_request(queue, str(number % 8)) for number in range(24)]
    wait_until(lambda: len(started_renders) == MAX_RENDERS_PER_QUEUE)
    assert queue.get_body(Document("other", lambda: Body.from_bytes(b"other")), "quick").read() == b"other"
    assert len(set(started_renders)) == len(started_renders) == MAX_RENDERS_PER_QUEUE
    release.set()
    assert [future.result().read() for future in futures] == [str(number % 8).encode() for number in range(24)]


def test_full_queue_rejects_uncached_documents_and_serves_cached_documents(blocking_renders, monkeypatch):
    monkeypatch.setattr(render_queue, "MAX_WAITING_REQUESTS", 2)
    (submit_request, started_renders, _), queue = blocking_renders, RenderQueue()
    submit_request(queue, "a")
    submit_request(queue, "b")
    wait_until(lambda: len(started_renders) == 2)
    with pytest.raises(StatusError, match="too many"):
        queue.get_body(Document("cold", lambda: Body.from_bytes(b"")), "quick")
    assert queue.get_body(Document.from_bytes(b"cached"), "slow").read() == b"cached"


def test_waiting_requests_cannot_exhaust_threads():
    assert MAX_THREADS - MAX_WAITING_REQUESTS >= 64
