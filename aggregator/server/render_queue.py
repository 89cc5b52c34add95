"""Limits concurrent renders, and the number of requests that wait for them."""

import threading
from collections import defaultdict
from collections.abc import Hashable

from aggregator.catalog.body import Body
from aggregator.catalog.snapshot import Document
from aggregator.core.single_flight import SingleFlight
from aggregator.core.status import RETRY_AFTER_HEADERS, StatusError

MAX_RENDERS_PER_QUEUE = 2
"""Renders share one core, so more would only use more memory. With two, one slow render does not block the queue."""
MAX_WAITING_REQUESTS = 512
"""Less than the server's thread count, so that threads remain for cached documents."""


class RenderQueue:
    """Renders documents in separate queues, so that load on one type of document does not delay the others."""

    def __init__(self) -> None:
        self._waiting_slots = threading.BoundedSemaphore(MAX_WAITING_REQUESTS)
        self._single_flight = SingleFlight()
        self._lock = threading.Lock()
        self._render_slots: dict[Hashable, threading.Semaphore] = defaultdict(
            lambda: threading.Semaphore(MAX_RENDERS_PER_QUEUE)
        )

    def get_body(self, document: Document, queue_key: Hashable) -> Body:
        """Return the body of `document`, immediately if cached. Raises StatusError if too many requests are waiting."""
        if cached_body := document.get_cached_body():
            return cached_body
        if not self._waiting_slots.acquire(blocking=False):
            raise StatusError(429, "too many requests are waiting for a document", headers=RETRY_AFTER_HEADERS)
        try:
            return self._single_flight.run(document.etag, lambda: self._render(document, queue_key))
        finally:
            self._waiting_slots.release()

    def _render(self, document: Document, queue_key: Hashable) -> Body:
        with self._lock:
            slots = self._render_slots[queue_key]
        with slots:
            return document.get_body()
