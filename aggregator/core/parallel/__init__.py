"""`parallel_map`, the only way in which this project uses several cores.

A single-threaded process on Linux forks, which takes milliseconds and works with any function. Any other process, such
as a server, must spawn interpreters, which requires a picklable function and pays only for a large input.
"""

import logging
import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import batched
from typing import Any

from aggregator.core.limits import MIB
from aggregator.core.parallel.cpu_limit import count_usable_cpus
from aggregator.core.parallel.workers import WorkerError, can_fork, fork_worker, spawn_worker

type ProgressCallback = Callable[[Sequence[Any]], Iterable[Any]]
"""Wraps the iteration over a long sequence, as a progress bar does."""

log = logging.getLogger(__name__)

_MAX_WORKERS = 4
_MIN_BYTES_PER_FORK = MIB // 2
_MIN_BYTES_PER_INTERPRETER = 12 * MIB
_MAX_BATCHES = 64
_spawn_lock = threading.Lock()
"""Serializes the calls that spawn interpreters, because each interpreter takes about 50 MiB."""


def get_worker_count(input_bytes: int, *, cost_factor: int = 1, picklable: bool = False) -> int:
    """Return the number of processes, this one included, that are worth using for `input_bytes` of input.

    `cost_factor` is the CPU time per byte, relative to parsing or rendering a CRD. `picklable` states that the function
    and the items for `parallel_map` can be pickled.
    """
    if not (can_fork() or picklable):
        return 1
    worker_count = input_bytes * cost_factor // (_MIN_BYTES_PER_FORK if can_fork() else _MIN_BYTES_PER_INTERPRETER)
    return min(worker_count, count_usable_cpus(), _MAX_WORKERS) if worker_count > 1 else 1


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], worker_count: int, progress: ProgressCallback = iter
) -> list[Result]:
    """Return `function(item)` for each of `items`, in order, computed by up to `worker_count` processes.

    Results must be picklable, and side effects on memory may be lost. The items of a failed worker are computed again
    in this process. An exception of `function` is therefore raised here, and any other failure is logged.
    """
    worker_count = min(worker_count, len(items))
    if worker_count < 2:
        return [function(item) for item in progress(items)]
    start_workers = _fork_workers if can_fork() else _spawn_workers
    errors = []
    with start_workers(function, items, worker_count, progress) as (results, workers):
        for wait_for_results in workers:
            try:
                results |= wait_for_results()
            except WorkerError as error:
                errors.append(error)
    ordered = [results[index] if index in results else function(item) for index, item in enumerate(items)]
    for failure in errors:
        log.warning("a worker process %s; the main process repeated its work", failure)
    return ordered


type _Started[Result] = tuple[dict[int, Result], list[Callable[[], dict[int, Result]]]]
"""This process's results by item index, and for each worker a function that waits for its results."""


@contextmanager
def _fork_workers[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], worker_count: int, progress: ProgressCallback
) -> Iterator[_Started[Result]]:
    """Let each process take the next batch when it is idle. Adjacent items are similar, so batches share caches."""
    batch_size = math.ceil(len(items) / _MAX_BATCHES)
    # The pipe is a queue of batch indexes: each byte is read by exactly one process.
    read_fd, write_fd = os.pipe()
    with open(write_fd, "wb") as pipe:
        pipe.write(bytes(range(_MAX_BATCHES)))

    def map_batches(progress: ProgressCallback = iter) -> dict[int, Result]:
        results: dict[int, Result] = {}
        claimed_index = -1
        for batch_index, batch in enumerate(batched(enumerate(progress(items)), batch_size, strict=False)):
            if batch_index > claimed_index:
                claimed_index = ord(queue.read(1) or bytes([_MAX_BATCHES]))
            if batch_index == claimed_index:
                results |= _map_indexed(function, batch)
        return results

    with open(read_fd, "rb", buffering=0) as queue, ExitStack() as stack:
        workers = [stack.enter_context(fork_worker(map_batches)) for _ in range(worker_count - 1)]
        yield map_batches(progress), workers


@contextmanager
def _spawn_workers[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], worker_count: int, progress: ProgressCallback
) -> Iterator[_Started[Result]]:
    """Divide the items in advance, so that each interpreter receives only its own. `progress` sees the first share."""
    indexed_items = list(enumerate(items))
    local_share, *shares = (indexed_items[start::worker_count] for start in range(worker_count))
    with _spawn_lock, ExitStack() as stack:
        workers = [stack.enter_context(spawn_worker(partial(_map_indexed, function, share))) for share in shares]
        yield _map_indexed(function, progress(local_share)), workers


def _map_indexed[Item, Result](
    function: Callable[[Item], Result], indexed_items: Iterable[tuple[int, Item]]
) -> dict[int, Result]:
    return {index: function(item) for index, item in indexed_items}
