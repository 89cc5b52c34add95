"""Deduplication of concurrent calls: one thread runs a function, and the others wait for its result."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any


class SingleFlight:
    """Coalesces in-flight calls by key. Results are not cached, so any cache belongs inside the called function."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._in_flight: dict[Hashable, Future[Any]] = {}

    def run[Result](self, key: Hashable, function: Callable[[], Result]) -> Result:
        """Call `function`, or wait for another thread's in-flight call for `key`. All callers get its exception."""
        future: Future[Result] = Future()
        with self._lock:
            leader_future: Future[Result] = self._in_flight.setdefault(key, future)
        if leader_future is not future:
            return leader_future.result()
        try:
            result = function()
        except BaseException as error:
            future.set_exception(error)
            raise
        else:
            future.set_result(result)
            return result
        finally:
            with self._lock:
                del self._in_flight[key]
