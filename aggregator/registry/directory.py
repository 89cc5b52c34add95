"""The registry's directory: one file per CRD, replaced atomically. docs/guides/registry.md specifies the layout."""

import fcntl
import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from aggregator.core.data import compute_digest
from aggregator.core.errors import SourceError

log = logging.getLogger(__name__)

_LOCK_FILE = ".lock"
_TEMPORARY_FILE = ".writing"
_MAX_STEM_LENGTH = 200
"""A CRD name may have 253 characters, but a file name is limited to 255, including its extension."""
_LOCK_TIMEOUT_SECONDS = 2
"""A server that was just stopped may still hold the lock briefly."""


def build_file_name(crd_name: str) -> str:
    """Return the name of the file that stores the CRD `crd_name`."""
    if len(crd_name) > _MAX_STEM_LENGTH:
        crd_name = f"{crd_name[: _MAX_STEM_LENGTH - 33]}_{compute_digest(crd_name).lower()}"
    return f"{crd_name}.json"


class RegistryDirectory:
    """The locked directory of a registry. Its methods raise OSError, and must not be called concurrently."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._fingerprints: dict[str, tuple[int, ...]] = {}
        try:
            missing_directories = [directory for directory in (path, *path.parents) if not directory.exists()]
            path.mkdir(parents=True, exist_ok=True)
            for directory in missing_directories:
                _sync_directory(directory.parent)
            # With this descriptor, writes go to the locked directory even if `path` is later replaced.
            self._descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            self._acquire_lock()
            self._remove_temporary_file()
        except BlockingIOError:
            raise SourceError(f"{path} is the registry of another running server; stop it, or choose another") from None
        except OSError as error:
            raise SourceError(f"{path} cannot be used as a registry: {error.strerror}") from None

    def iter_manifest_files(self) -> Iterator[Path]:
        """Yield the files with a manifest extension, including those that the registry did not write."""
        for name in sorted(os.listdir(self._descriptor)):
            if name[0] != "." and name.lower().endswith((".json", ".yaml", ".yml")):
                yield self.path / name

    def mark_as_managed(self, name: str, file_stat: os.stat_result) -> None:
        """Record that the registry has the content of the file `name`, so it may replace it without a backup."""
        self._fingerprints[name] = _get_fingerprint(file_stat)

    def write(self, name: str, content: bytes) -> None:
        """Atomically replace the file `name` with `content`, and sync it to disk."""
        try:
            with open(self._open_file(_TEMPORARY_FILE, os.O_WRONLY | os.O_EXCL), "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
                file_stat = os.fstat(file.fileno())
            self._back_up_if_unmanaged(name)
            self._rename_file(_TEMPORARY_FILE, name)
        except OSError:
            self._remove_temporary_file()
            raise
        self.mark_as_managed(name, file_stat)
        os.fsync(self._descriptor)

    def remove(self, name: str) -> None:
        """Remove the file `name`, and sync the directory to disk."""
        self._back_up_if_unmanaged(name)
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=self._descriptor)
        self._fingerprints.pop(name, None)
        os.fsync(self._descriptor)

    def _back_up_if_unmanaged(self, name: str) -> None:
        """Rename a file that the registry did not write, so that a write does not destroy it."""
        with suppress(FileNotFoundError):
            if _get_fingerprint(os.stat(name, dir_fd=self._descriptor)) != self._fingerprints.get(name):
                backup_name = f".{name}.{time.time_ns()}.kept"
                self._rename_file(name, backup_name)
                log.warning("%s was not written by the registry, and is now %s", self.path / name, backup_name)

    def _acquire_lock(self) -> None:
        """Lock the directory until this process exits. Raises BlockingIOError if another process holds the lock."""
        lock_descriptor = self._open_file(_LOCK_FILE, os.O_RDWR)
        deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                return fcntl.flock(lock_descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.05)
        return fcntl.flock(lock_descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _open_file(self, name: str, flags: int) -> int:
        return os.open(name, flags | os.O_CREAT, 0o666, dir_fd=self._descriptor)

    def _rename_file(self, old_name: str, new_name: str) -> None:
        os.replace(old_name, new_name, src_dir_fd=self._descriptor, dst_dir_fd=self._descriptor)

    def _remove_temporary_file(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(_TEMPORARY_FILE, dir_fd=self._descriptor)


def _get_fingerprint(file_stat: os.stat_result) -> tuple[int, ...]:
    return file_stat.st_ino, file_stat.st_size, file_stat.st_mtime_ns


def _sync_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
