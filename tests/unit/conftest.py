"""Fail a unit test that starts a subprocess or uses a socket, even in a fixture, a thread or a `try` block."""

import sys
from unittest.mock import patch

import pytest
import urllib3  # noqa: F401 - importing it opens a socket, which must happen before the guard is enabled

_PROCESS_EVENTS = {"subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn"}


class Guard:
    """An audit hook. Python cannot remove hooks, so it is enabled only during the tests in this directory."""

    def __init__(self):
        self.is_enabled = False
        self.blocked_events = []

    def __call__(self, event, _arguments):
        if self.is_enabled and (event in _PROCESS_EVENTS or event.startswith("socket.")):
            self.blocked_events.append(event)
            pytest.fail(f"a unit test may not use {event}: move it to tests/integration")


_guard = Guard()
sys.addaudithook(_guard)


@pytest.fixture
def guard():
    return _guard


def _run_with_guard():
    _guard.is_enabled = True
    _guard.blocked_events = []
    try:
        # With more than one CPU, large inputs would start worker processes.
        with patch("aggregator.core.parallel.count_usable_cpus", lambda: 1):
            result = yield
    finally:
        _guard.is_enabled = False
    assert not _guard.blocked_events, "this test belongs in tests/integration"
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _run_with_guard())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _run_with_guard())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown():
    return (yield from _run_with_guard())
