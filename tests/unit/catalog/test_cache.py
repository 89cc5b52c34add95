"""`RenderCache.get_many` looks up fragments in one batch and never renders a fragment twice concurrently."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from aggregator.catalog.cache import DEFAULT_CAPACITY, RenderCache
from aggregator.core.compressed import CompressedChunk


def build_chunks(owners):
    return [CompressedChunk.from_bytes(owner.encode()) for owner in owners]


def build_cache(owners, capacity=DEFAULT_CAPACITY):
    cache = RenderCache(capacity)
    cache.update_owners(owners, ())
    return cache


def test_get_many_renders_only_missing_fragments():
    cache, render_calls = build_cache("abc"), []
    for owners in ("b", "abc", "ca"):
        chunks = cache.get_many(
            owners, "fragment", 1, lambda missing: render_calls.append(missing) or build_chunks(missing)
        )
        assert chunks == build_chunks(owners)
    assert render_calls == [["b"], ["a", "c"]]


@pytest.mark.parametrize("capacity", [DEFAULT_CAPACITY, 1])
def test_get_many_shares_in_flight_render_of_overlapping_owners(capacity):
    cache, render_calls, render_started = build_cache("abcd", capacity), [], threading.Event()

    def render(owners):
        render_calls.append(owners)
        if not render_started.is_set():
            render_started.set()
            time.sleep(0.5)
        return build_chunks(owners)

    with ThreadPoolExecutor() as pool:
        first_request = pool.submit(cache.get_many, "abc", "fragment", 1, render)
        render_started.wait()
        assert cache.get_many("abd", "fragment", 1, render) == build_chunks("abd")
    assert first_request.result() == build_chunks("abc")
    assert render_calls == [["a", "b", "c"], ["d"]]
