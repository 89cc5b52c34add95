"""The temporary directory of an export, locked against concurrent exports to the same destination."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_STAGING_PREFIX = ".crd-openapi-staging-"


@contextmanager
def open_staging_directory(parent: Path) -> Iterator[Path]:
    """Lock `parent` against other exports, and yield an empty temporary directory inside it.

    It is inside `parent` because a rename cannot cross file systems.
    """
    parent.mkdir(parents=True, exist_ok=True)
    with _lock_directory(parent):
        # No other export holds the lock, so these were left by a killed process.
        for stale_directory in parent.glob(f"{_STAGING_PREFIX}*"):
            shutil.rmtree(stale_directory, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=parent) as staging_directory:
            yield Path(staging_directory)


if sys.platform == "win32":
    import msvcrt

    @contextmanager
    def _lock_directory(directory: Path) -> Iterator[None]:
        """Lock a file that is deleted on last close, since Windows cannot lock `directory` itself."""
        descriptor = os.open(directory / ".crd-openapi-lock", os.O_CREAT | os.O_RDWR | os.O_TEMPORARY)
        try:
            while True:
                with suppress(OSError):  # each attempt blocks for ten seconds
                    msvcrt.locking(descriptor, msvcrt.LK_LOCK, 1)
                    break
            yield
        finally:
            os.close(descriptor)

else:
    import fcntl

    @contextmanager
    def _lock_directory(directory: Path) -> Iterator[None]:
        """Lock `directory` itself, which needs no lock file and is released when the process exits."""
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
