"""Thread-safe containers whose entries expire."""

import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress

from cachetools import TTLCache

from aggregator.core.single_flight import SingleFlight


class ExpiringCache[Value]:
    """Caches values for `ttl` seconds. Truthy and falsy values are separate, so a denial never evicts an approval."""

    def __init__(self, max_entries: int, ttl: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._lock = threading.Lock()
        self._caches = [TTLCache[Hashable, Value](max_entries, ttl, clock) for _ in (False, True)]
        self._single_flight = SingleFlight()

    def get(self, key: Hashable, load: Callable[[], Value]) -> Value:
        """Return the value cached for `key`, or call `load` once for all concurrent callers. Errors are not cached."""

        def get_or_load() -> Value:
            with self._lock:
                for cache in self._caches:
                    with suppress(KeyError):
                        return cache[key]
            value = load()
            with self._lock:
                self._caches[bool(value)][key] = value
            return value

        return self._single_flight.run(key, get_or_load)


class ExpiringSet:
    """A bounded, thread-safe set whose members expire `ttl` seconds after they were last added."""

    def __init__(self, max_entries: int, ttl: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._lock = threading.Lock()
        self._members = TTLCache[Hashable, None](max_entries, ttl, clock)

    def add(self, member: Hashable) -> None:
        """Add `member`, or reset its TTL."""
        with self._lock:
            self._members[member] = None

    def discard(self, member: Hashable) -> None:
        """Remove `member` if it is present."""
        with self._lock:
            self._members.pop(member, None)

    def renew(self, member: Hashable) -> bool:
        """Reset the TTL of `member`. Return False, without adding it, if it is absent."""
        with self._lock:
            if member not in self._members:
                return False
            self._members[member] = None
            return True
