import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from aggregator.server.ttl_cache import ExpiringCache


def test_entry_expires_after_ttl():
    current_time = 0
    cache = ExpiringCache(4, 10, lambda: current_time)
    assert cache.get("key", lambda: "old") == "old"
    current_time = 9
    assert cache.get("key", lambda: "new") == "old"
    current_time = 11
    assert cache.get("key", lambda: "new") == "new"


def test_negative_entries_are_bounded_and_do_not_evict_positive_entries():
    cache = ExpiringCache(4, 10, lambda: 0)
    cache.get("user", lambda: True)
    for rejected_key in range(100):
        cache.get(rejected_key, lambda: False)
    assert [cache.get(key, lambda: "asked again") for key in ("user", 99, 0)] == [True, False, "asked again"]


def test_exception_is_not_cached():
    cache = ExpiringCache(4, 10)
    with pytest.raises(ZeroDivisionError):
        cache.get("key", lambda: 1 / 0)
    assert cache.get("key", lambda: 1) == 1


def test_concurrent_callers_share_one_computation():
    cache, calls, release = ExpiringCache(4, 10, lambda: 0), [], threading.Event()

    def compute_value():
        calls.append(True)
        return release.wait(60)

    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(cache.get, "key", compute_value) for _ in range(8)]
        assert cache.get("other", lambda: "not held up") == "not held up"
        release.set()
    assert [future.result() for future in futures] == [True] * 8
    assert len(calls) == 1
