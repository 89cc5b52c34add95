"""Handles standard streams that are closed or cannot be written, for every command."""

import io
import os
import select
import sys
from collections.abc import Buffer
from typing import TextIO

import click


class StandardOutputError(click.ClickException):
    """A write to standard output failed. Not an OSError, because click exits silently with 1 on EPIPE."""

    exit_code = 2  # 1 means that there are findings


class _BlockingWriter(io.FileIO):
    def write(self, data: Buffer, /) -> int:
        """Write `data`, and wait while a pipe that was inherited with O_NONBLOCK is full."""
        while True:
            byte_count: int | None = super().write(data)
            if byte_count is not None:
                return byte_count
            select.select([], [self], [])


class _StandardOutput(_BlockingWriter):
    """Raises StandardOutputError once, and then discards writes so that the flush at exit does not fail again."""

    _has_failed = False

    def write(self, data: Buffer, /) -> int:
        try:
            return memoryview(data).nbytes if self._has_failed else super().write(data)
        except OSError as error:
            self._has_failed = True
            raise StandardOutputError(f"cannot write to standard output: {error.strerror}") from None


class _StandardError(_BlockingWriter):
    """Ignores write errors, so that a lost log line does not change the exit code."""

    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes


def configure_standard_streams() -> None:
    """Replace `sys.stdin`, `sys.stdout` and `sys.stderr` where needed. Call it before any file is opened."""
    for descriptor, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:
            # Reserve the descriptor, or the next open() would reuse it. The opposite access mode keeps I/O failing.
            os.open(os.devnull, os.O_RDONLY if descriptor else os.O_WRONLY)
            os.set_inheritable(descriptor, True)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BufferedReader(io.FileIO(0, closefd=False)), "utf-8")
    sys.stdout = _wrap_output(sys.stdout, _StandardOutput(1, "w", closefd=False))
    sys.stderr = _wrap_output(sys.stderr, _StandardError(2, "w", closefd=False))


def _wrap_output(stream: TextIO | None, raw: io.FileIO) -> TextIO:
    if isinstance(stream, io.TextIOWrapper) and stream.isatty():  # a Windows console needs its own raw stream
        stream.reconfigure(errors="backslashreplace")
        return stream
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True)
