"""`parallel_map`. Each scenario runs in a fork, which has one thread, whereas pytest's process may have several."""

import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from logging.handlers import BufferingHandler

import pytest

import aggregator
from aggregator.core import parallel
from aggregator.core.limits import MIB
from aggregator.core.parallel import get_worker_count, parallel_map
from aggregator.core.parallel.cpu_limit import count_usable_cpus
from aggregator.views.openapi import v2
from aggregator.views.view import RenderRequest
from tests.harness.product import run_cli

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")
parametrize_start_method = pytest.mark.parametrize("threaded", [False, True], ids=["fork", "spawn"])


def run_in_fork(scenario, *, threaded=False):
    """Return the result of `scenario`. With `threaded`, an idle thread prevents it from forking."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)

    def run_scenario():
        if threaded:
            threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
        writer.send(scenario())

    process = context.Process(target=run_scenario)
    process.start()
    writer.close()
    try:
        assert reader.poll(60)
        return reader.recv()
    finally:
        process.kill()
        process.join()


def capture_warnings():
    handler = BufferingHandler(capacity=100)
    logging.getLogger("aggregator").addHandler(handler)
    return lambda: [record.getMessage() for record in handler.buffer]


@parametrize_start_method
def test_results_preserve_item_order(threaded):
    assert run_in_fork(lambda: parallel_map(str, range(1000), 3), threaded=threaded) == list(map(str, range(1000)))


def test_every_forked_worker_processes_items():
    barrier = multiprocessing.get_context("fork").Barrier(3)

    def get_pid(_):
        barrier.wait(timeout=30)
        return os.getpid()

    assert len(set(run_in_fork(lambda: parallel_map(get_pid, range(3), 3)))) == 3


def test_every_spawned_worker_processes_items():
    assert len(set(run_in_fork(lambda: parallel_map(os.readlink, ["/proc/self"] * 9, 3), threaded=True))) == 3


def test_slow_item_does_not_delay_other_items():
    last_item_processed = multiprocessing.get_context("fork").Event()

    def wait_if_first(index):
        if index == 59:
            last_item_processed.set()
        return index > 0 or last_item_processed.wait(timeout=30)

    assert run_in_fork(lambda: parallel_map(wait_if_first, range(60), 2)) == [True] * 60


def test_progress_callback_receives_every_item():
    def collect_progress():
        reported_items = []
        parallel_map(str, range(200), 2, lambda items: (reported_items.append(item) or item for item in items))
        return reported_items

    assert run_in_fork(collect_progress) == list(range(200))


@pytest.mark.parametrize(
    ("trigger_failure", "expected"),
    [
        (lambda: signal.raise_signal(signal.SIGKILL), "was killed by signal 9"),
        (lambda: 1 / 0, "raised ZeroDivisionError"),
    ],
    ids=["signal", "exception"],
)
def test_failed_fork_is_logged_and_items_are_retried(trigger_failure, expected):
    worker_started = multiprocessing.get_context("fork").Event()

    def map_with_failing_worker():
        main_pid, get_warnings = os.getpid(), capture_warnings()

        def fail_in_worker(item):
            if os.getpid() != main_pid:
                worker_started.set()
                trigger_failure()
            worker_started.wait(timeout=30)
            return item

        return parallel_map(fail_in_worker, range(30), 2), get_warnings()

    results, warnings = run_in_fork(map_with_failing_worker)
    assert results == list(range(30))
    assert warnings == [f"a worker process {expected}; the main process repeated its work"]


@pytest.mark.parametrize(
    ("executable", "expected"),
    [("/no/such/python", "could not start: No such file or directory"), ("/bin/false", "exited with code 1")],
)
def test_failed_spawn_is_logged_and_items_are_retried(executable, expected):
    def map_with_failing_worker():
        sys.executable, get_warnings = executable, capture_warnings()
        return parallel_map(len, ["a", "b" * 1_000_000], 2), get_warnings()

    results, warnings = run_in_fork(map_with_failing_worker, threaded=True)
    assert results == [1, 1_000_000]
    assert warnings == [f"a worker process {expected}; the main process repeated its work"]


@pytest.mark.parametrize("noise", ["hello", "Loaded site"])
def test_corrupt_worker_output_is_logged_and_items_are_repeated(tmp_path, monkeypatch, noise):
    (tmp_path / "sitecustomize.py").write_text(f"print({noise!r}, flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    def map_with_noisy_worker():
        get_warnings = capture_warnings()
        return parallel_map(bytes, [1_000_000] * 2, 2), get_warnings()

    results, (warning,) = run_in_fork(map_with_noisy_worker, threaded=True)
    assert results == [bytes(1_000_000)] * 2
    assert "wrote an invalid result" in warning


@parametrize_start_method
def test_function_exception_propagates_without_warning(threaded):
    def map_invalid_item():
        get_warnings = capture_warnings()
        with pytest.raises(ValueError, match="invalid literal"):
            parallel_map(int, ["1", "x"], 2)
        return get_warnings()

    assert run_in_fork(map_invalid_item, threaded=threaded) == []


@parametrize_start_method
def test_main_process_exception_terminates_workers(threaded):
    def raise_interrupt(_items):
        raise KeyboardInterrupt

    def map_until_interrupted():
        with pytest.raises(KeyboardInterrupt):
            parallel_map(time.sleep, [600, 600], 2, raise_interrupt)
        with pytest.raises(ChildProcessError) as error:
            os.wait()
        return error.value.strerror

    assert run_in_fork(map_until_interrupted, threaded=threaded) == "No child processes"


def test_thread_can_spawn_workers_after_main_thread_exits():
    program = """
import os, threading
from aggregator.core.parallel import parallel_map
def count_processes():
    threading.main_thread().join()
    print(len(set(parallel_map(os.readlink, ["/proc/self"] * 2, 2))))
threading.Thread(target=count_processes).start()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60) == "2\n"


@pytest.mark.parametrize(
    ("threaded", "input_bytes", "picklable", "expected"),
    [
        (False, 1000, False, 1),
        (False, MIB, False, 2),
        (False, 100 * MIB, False, 3),
        (True, 100 * MIB, False, 1),
        (True, MIB, True, 1),
        (True, 100 * MIB, True, 3),
    ],
)
def test_worker_count_depends_on_input_size_and_startup_cost(monkeypatch, threaded, input_bytes, picklable, expected):
    monkeypatch.setattr(parallel, "count_usable_cpus", lambda: 3)
    assert run_in_fork(lambda: get_worker_count(input_bytes, picklable=picklable), threaded=threaded) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_container_cpu_limit_caps_cpu_count(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert count_usable_cpus(tmp_path) == expected


@pytest.mark.parametrize("format_name", ["v2", "client", "jsonschema"])
def test_multi_core_export_equals_single_core_export(corpus, tmp_path, format_name):
    arguments = ("export", corpus("operators"), "--format", format_name, "--output", tmp_path / "out")
    single_cpu_mask = {min(os.sched_getaffinity(0))}
    assert run_cli(*arguments).returncode == 0
    process = run_cli(*arguments, "--check", preexec_fn=lambda: os.sched_setaffinity(0, single_cpu_mask))
    assert process.returncode == 0, process.stdout


@pytest.mark.parametrize("media_type", sorted(set(v2.VIEW.media_types.values())))
def test_spawned_worker_renders_identical_v2(corpus, monkeypatch, caplog, media_type):
    def render_v2(worker_count):
        monkeypatch.setattr("aggregator.views.view.get_worker_count", lambda *_, **__: worker_count)
        snapshot = aggregator.load(corpus("operators"))._snapshot
        return v2.render_document(RenderRequest(snapshot, media_type=media_type)).get_body().read()

    monkeypatch.setattr(parallel, "can_fork", lambda: False)
    assert render_v2(worker_count=2) == render_v2(worker_count=1)
    assert "worker process" not in caplog.text
