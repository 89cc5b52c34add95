"""Run one task in a child process.

`fork_worker` and `spawn_worker` are context managers. Each yields a function that waits for the task's result or raises
WorkerError, and kills the child on exit.

`ProcessPoolExecutor` is not used: its spawned workers import the caller's `__main__`, which would run a library user's
script again, and it rejects work once the main thread has ended.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import IO, Any, NoReturn, cast

_THREAD_DIRECTORY = "/proc/self/task"


class WorkerError(Exception):
    """A worker did not return a result. The message completes the phrase "a worker process"."""


def can_fork() -> bool:
    """Return whether this is the only thread. Another one, even in a C library, may hold a lock that a child needs."""
    return os.path.isdir(_THREAD_DIRECTORY) and len(os.listdir(_THREAD_DIRECTORY)) == 1


@contextmanager
def fork_worker[Result](task: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Run `task` in a fork of this process."""
    read_fd, write_fd = os.pipe()
    with open(read_fd, "rb") as reader, open(write_fd, "wb") as writer:
        try:
            pid = os.fork()
        except OSError as error:
            yield partial(_raise_start_error, error)
            return
        if pid == 0:
            reader.close()
            gc.freeze()  # The parent's garbage may own files, which the child must not finalize.
            run_task_and_exit(task, writer)
        writer.close()
        try:
            yield partial(_read_result, reader, partial(_wait_for_exit_code, pid))
        finally:
            with suppress(ProcessLookupError, ChildProcessError):
                if os.waitpid(pid, os.WNOHANG)[0] != pid:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)


@contextmanager
def spawn_worker[Result](task: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Run `task`, which must be picklable, in a new interpreter."""
    command = [sys.executable, "-P", "-m", __package__]  # -P keeps the working directory off the import path.
    try:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    except OSError as error:
        yield partial(_raise_start_error, error)
        return
    writer, reader = cast("tuple[IO[bytes], IO[bytes]]", (process.stdin, process.stdout))
    with writer, reader, ExitStack() as stack:
        try:
            # Writing blocks until the interpreter has started, so a thread does it.
            thread = threading.Thread(target=_write_and_close, args=(writer, pickle.dumps(task)))
            thread.start()
            stack.callback(thread.join)
            yield partial(_read_result, reader, process.wait)
        finally:
            process.kill()
            process.wait()


def run_task_and_exit(task: Callable[[], Any], writer: IO[bytes]) -> NoReturn:
    """In a child, write the pickled result of `task` or a WorkerError, and exit without running any exit handler."""
    exit_code = 1
    try:
        try:
            result = task()
        except Exception as error:
            result = WorkerError(f"raised {type(error).__name__}")  # The message could quote input.
        pickle.dump(result, writer)
        writer.flush()
        exit_code = 0
    finally:
        os._exit(exit_code)


def _read_result(reader: IO[bytes], wait_for_exit_code: Callable[[], int]) -> Any:
    try:
        result = pickle.load(reader)
    except Exception as error:  # Unpickling corrupt data can raise any type.
        if reader.read(1):  # The child may still be writing, so waiting for it could block forever.
            raise WorkerError(f"wrote an invalid result ({type(error).__name__})") from None
        code = wait_for_exit_code()
        raise WorkerError(f"was killed by signal {-code}" if code < 0 else f"exited with code {code}") from None
    if isinstance(result, WorkerError):
        raise result
    return result


def _wait_for_exit_code(pid: int) -> int:
    try:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    except ChildProcessError:  # The caller ignores SIGCHLD, so the status is lost.
        return 1


def _raise_start_error(error: OSError) -> NoReturn:
    raise WorkerError(f"could not start: {error.strerror}")


def _write_and_close(writer: IO[bytes], content: bytes) -> None:
    with suppress(OSError), writer:
        writer.write(content)
