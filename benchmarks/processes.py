"""Measures the time and memory that processes use."""

import re
import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil


def _list_process_tree(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def get_peak_mib(process):
    """Return the sum of the peak RSS of `process` and its descendants. Shared pages count once per process."""
    statuses = (Path(f"/proc/{member.pid}/status").read_text() for member in _list_process_tree(process))
    return sum(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) for status in statuses) / 1024


def get_peak_mib_or_zero(process):
    """Like `get_peak_mib`, but return 0 if one of the processes has just exited."""
    with suppress(OSError, TypeError, psutil.Error):
        return get_peak_mib(process)
    return 0


def get_resident_mib(process):
    return sum(member.memory_info().rss for member in _list_process_tree(process)) / 2**20


def get_cpu_seconds(process):
    return sum(sum(member.cpu_times()[:4]) for member in _list_process_tree(process))


def wait_until_idle():
    """Wait up to 60 s for low CPU usage, so that leftover background work does not skew the next measurement."""
    deadline = time.monotonic() + 60
    while psutil.cpu_percent(0.25) > 15 and time.monotonic() < deadline:
        pass


class Timing(NamedTuple):
    result: Any
    wall_seconds: float
    cpu_seconds: float
    """CPU time of the subprocesses that the call ran, including their descendants."""


def time_call(function, *arguments, **options):
    wait_until_idle()
    start_cpu_seconds, start_time = _get_exited_children_cpu_seconds(), time.perf_counter()
    result = function(*arguments, **options)
    return Timing(result, time.perf_counter() - start_time, _get_exited_children_cpu_seconds() - start_cpu_seconds)


def _get_exited_children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextmanager
def repeat_in_background(action, interval):
    """Call `action` every `interval` seconds in a thread, and yield the list that collects its results."""
    results, stop_event = [], threading.Event()

    def repeat_action():
        while not stop_event.wait(interval):
            results.append(action())

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(repeat_action)
        try:
            yield results
        finally:
            stop_event.set()
        future.result()
