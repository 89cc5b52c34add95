"""The audit hook in conftest.py blocks sockets and subprocesses."""

import socket
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("operation", "event"),
    [(socket.socket, "socket.__new__"), (lambda: subprocess.Popen([sys.executable, "-c", ""]), "subprocess.Popen")],
)
def test_guard_blocks_sockets_and_subprocesses(guard, operation, event):
    with pytest.raises(pytest.fail.Exception, match="tests/integration"):
        operation()
    assert guard.blocked_events.pop() == event
