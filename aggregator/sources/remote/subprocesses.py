"""Run git and Helm with a timeout, and report their failures as SourceError."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO, cast

from aggregator.core import limits
from aggregator.core.errors import SourceError


def has_terminal() -> bool:
    """Return whether stdin and stderr are terminals, so that the user can respond to a prompt."""
    return os.isatty(0) and os.isatty(2)


@contextmanager
def open_process_output(
    program: str,
    arguments: Sequence[str],
    stdin: bytes = b"",
    environment: Mapping[str, str] | None = None,
    redact_stderr: Callable[[str], str] = str,
) -> Iterator[IO[bytes]]:
    """Run `program` and yield its stdout. Raise SourceError if it is missing, fails or times out."""
    executable = shutil.which(program)
    if not executable:
        raise SourceError(f"{program} is required, but is not on the PATH")
    # Unlike pipes, files cannot fill up and block the program while its stdout is being read.
    with tempfile.TemporaryFile() as stdin_file, tempfile.TemporaryFile() as stderr_file:
        stdin_file.write(stdin)
        stdin_file.seek(0)
        # In a new session, neither the program nor its ssh child can open the terminal for a prompt.
        is_detached = not has_terminal()
        process = subprocess.Popen(
            [executable, *arguments],
            stdin=stdin_file,
            stdout=subprocess.PIPE,
            stderr=stderr_file,
            env=environment,
            start_new_session=is_detached,
        )
        with process, _enforce_timeout(program, process, is_detached):
            yield cast(IO[bytes], process.stdout)
            process.wait()
        if process.returncode:
            stderr_file.seek(0)
            stderr = redact_stderr(stderr_file.read(limits.MIB).decode(errors="replace").strip())
            raise SourceError(f"{program} failed: {stderr or f'exit status {process.returncode}'}")


@contextmanager
def _enforce_timeout(program: str, process: subprocess.Popen[bytes], is_detached: bool) -> Iterator[None]:
    """Kill `process` after FETCH_TIMEOUT_SECONDS, or when the block raises."""
    timed_out = threading.Event()

    def handle_timeout() -> None:
        timed_out.set()
        _kill_process(process, is_detached)

    timer = threading.Timer(limits.FETCH_TIMEOUT_SECONDS, handle_timeout)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()  # no thread may be running when the server forks
        _kill_process(process, is_detached)
        if timed_out.is_set():
            raise SourceError(f"{program} timed out after {limits.FETCH_TIMEOUT_SECONDS} s")


def _kill_process(process: subprocess.Popen[bytes], is_detached: bool) -> None:
    if process.returncode is not None:
        return
    with suppress(OSError):
        if sys.platform != "win32" and is_detached:
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
