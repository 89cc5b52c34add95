"""A size-bounded cache of rendered bytes. Each entry is owned by a content digest and is evicted with it."""

import threading
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Protocol

from cachetools import LRUCache

from aggregator.core.limits import MIB
from aggregator.core.single_flight import SingleFlight

DEFAULT_CAPACITY = 1024 * MIB
_TRANSIENT_CAPACITY = 16 * MIB
_ENTRY_OVERHEAD_BYTES = 500


class Cacheable(Protocol):
    """A value that reports its size, so that it can be cached."""

    @property
    def memory_size(self) -> int:
        """The bytes of memory that the value uses."""


CacheKey = tuple[str, Hashable]


class _SizedLru(LRUCache[CacheKey, Any]):
    def __init__(self, capacity: int, on_evict: Callable[[CacheKey], None]) -> None:
        super().__init__(capacity, getsizeof=lambda value: value.memory_size + _ENTRY_OVERHEAD_BYTES)
        self._on_evict = on_evict

    def popitem(self) -> tuple[CacheKey, Any]:
        cache_key, value = super().popitem()
        self._on_evict(cache_key)
        return cache_key, value


class RenderCache:
    """An LRU cache of rendered documents and fragments."""

    def __init__(self, capacity: int = DEFAULT_CAPACITY) -> None:
        self.on_hits: Callable[[int], None] = lambda count: None
        self.on_render: Callable[[str, float], None] = lambda format_name, duration: None
        self._lock = threading.Lock()
        self._keys_by_owner: dict[str, set[Hashable]] = {}
        self._single_flight = SingleFlight()
        self._long_lived = _SizedLru(capacity, self._on_evict)
        # Filters allow unboundedly many documents, which must not evict the long-lived entries.
        self._transient = _SizedLru(min(capacity, _TRANSIENT_CAPACITY), self._on_evict)

    @property
    def memory_size(self) -> int:
        """The bytes of memory that the entries use."""
        return int(self._long_lived.currsize + self._transient.currsize)

    def update_owners(self, added: Iterable[str], removed: Iterable[str]) -> None:
        """Evict the entries of the `removed` digests, and allow entries for the `added` ones.

        A render that finishes after its owner was removed is not cached.
        """
        with self._lock:
            for owner in removed:
                for key in self._keys_by_owner.pop(owner, ()):
                    self._long_lived.pop((owner, key), None)
                    self._transient.pop((owner, key), None)
            for owner in added:
                self._keys_by_owner.setdefault(owner, set())

    def peek(self, owner: str, format_name: str, key: Hashable) -> Any:
        """Return the value cached for `owner`, `format_name` and `key`, or None."""
        cache_key = owner, (format_name, key)
        with self._lock:
            value = self._long_lived.get(cache_key, None) or self._transient.get(cache_key, None)
        if value is not None:
            self.on_hits(1)
        return value

    def get[Value: Cacheable](
        self, owner: str, format_name: str, key: Hashable, render: Callable[[], Value], *, transient: bool = False
    ) -> Value:
        """Return the cached value, or call `render` once for all concurrent callers and cache its result.

        `owner` is the digest of the value's input: a served version, a group-version, a built-in API, the built-ins or
        a snapshot. `key` identifies every other input. Set `transient` if a client controls `key`.
        """
        cache_key = owner, (format_name, key)

        def render_and_store() -> Value:
            # Another thread may have finished rendering since the first lookup.
            value: Value | None = self.peek(owner, format_name, key)
            if value is None:
                start_time = time.perf_counter()
                value = render()
                self.on_render(format_name, time.perf_counter() - start_time)
                self._store_value(self._transient if transient else self._long_lived, cache_key, value)
            return value

        return self.peek(owner, format_name, key) or self._single_flight.run(cache_key, render_and_store)

    def get_many[Value: Cacheable](
        self, owners: Sequence[str], format_name: str, key: Hashable, render: Callable[[list[str]], list[Value]]
    ) -> list[Value]:
        """Return the value for `key` of each of `owners`. `render` receives the owners that have no cached value.

        Concurrent calls with the same key run serially and share results, because snapshots have most owners in common.
        """
        entry_key = format_name, key
        values = self._get_cached_values(owners, entry_key)

        def render_and_store() -> dict[str, Value]:
            # Another thread may have finished rendering since the first lookup.
            new_values = self._get_cached_values([owner for owner in owners if owner not in values], entry_key)
            missing_owners = [owner for owner in owners if owner not in values and owner not in new_values]
            start_time = time.perf_counter()
            rendered = render(missing_owners)
            duration = time.perf_counter() - start_time
            for owner, value in zip(missing_owners, rendered, strict=True):
                new_values[owner] = value
                self.on_render(format_name, duration / len(missing_owners))
                self._store_value(self._long_lived, (owner, entry_key), value)
            return new_values

        while not all(owner in values for owner in owners):
            values |= self._single_flight.run(entry_key, render_and_store)
        return [values[owner] for owner in owners]

    def _get_cached_values(self, owners: Sequence[str], entry_key: Hashable) -> dict[str, Any]:
        with self._lock:
            values = {
                owner: self._long_lived[owner, entry_key] for owner in owners if (owner, entry_key) in self._long_lived
            }
        self.on_hits(len(values))
        return values

    def _store_value(self, lru: _SizedLru, cache_key: CacheKey, value: Cacheable) -> None:
        owner, key = cache_key
        with self._lock:
            if owner in self._keys_by_owner and lru.getsizeof(value) <= lru.maxsize:
                lru[cache_key] = value
                self._keys_by_owner[owner].add(key)

    def _on_evict(self, cache_key: CacheKey) -> None:
        self._keys_by_owner[cache_key[0]].discard(cache_key[1])
