"""Concurrent calls with the same key share one execution."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from aggregator.core import single_flight
from aggregator.core.single_flight import SingleFlight

KEYS = st.sampled_from("abc")


@settings(max_examples=40)
@given(keys=st.lists(KEYS, min_size=1, max_size=8), failing_keys=st.sets(KEYS))
def test_each_key_runs_once_and_all_callers_share_result(keys, failing_keys):
    flight, executed_keys = SingleFlight(), []
    # No task returns until every caller is running or waiting, so different keys must run concurrently.
    barrier = threading.Barrier(len(keys), timeout=60)

    class BarrierFuture(Future):
        def result(self):
            barrier.wait()
            return super().result(60)

    def run_task(key):
        executed_keys.append(key)
        barrier.wait()
        if key in failing_keys:
            raise LookupError(key)
        return [key]

    with patch.object(single_flight, "Future", BarrierFuture), ThreadPoolExecutor(len(keys)) as pool:
        futures = [pool.submit(flight.run, key, lambda key=key: run_task(key)) for key in keys]
    results = [call.exception() or call.result() for call in futures]
    assert sorted(executed_keys) == sorted(set(keys))
    assert list(map(repr, results)) == [repr(LookupError(key) if key in failing_keys else [key]) for key in keys]
    assert len(set(map(id, results))) == len(executed_keys)
    assert [flight.run(key, lambda: "anew") for key in keys] == ["anew"] * len(keys)
