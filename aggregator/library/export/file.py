"""Writes one document atomically: a reader sees either the old content or the new content."""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from aggregator.catalog.body import Body
from aggregator.core.errors import ExportError
from aggregator.library.export.staging import open_staging_directory

STANDARD_OUTPUT = "-"


def write_file(output: str, body: Body) -> bool:
    """Write `body` to a file, pipe, device or standard output. Return False if the file was already up to date."""
    path = Path(output)
    if output == STANDARD_OUTPUT or _is_standard_output(path):
        if not hasattr(sys.stdout, "buffer"):  # as in a notebook
            raise ExportError("standard output takes only text here: call render instead")
        sys.stdout.buffer.writelines(body.iter_chunks())
        sys.stdout.buffer.flush()
    elif path.exists() and not path.is_file():
        write_chunks(path, body.iter_chunks())  # a rename would destroy a device or a pipe
    elif has_content(path, body):
        return False  # preserve the mtime, so that make rebuilds nothing
    else:
        path = Path(os.path.realpath(path))
        with open_staging_directory(path.parent) as staging_directory:
            write_chunks(staging_directory / path.name, body.iter_chunks())
            move_staged_path(staging_directory / path.name, path)
    return True


def has_content(path: Path, body: Body) -> bool:
    """Return whether `path` is a regular file whose content equals `body`."""
    if not path.is_file() or path.stat().st_size != body.size:
        return False
    with path.open("rb") as file:
        return all(file.read(len(chunk)) == chunk for chunk in body.iter_chunks())


def write_chunks(path: Path, chunks: Iterable[bytes]) -> None:
    """Write `chunks` to `path` without staging, creating its parent directories."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as stream:
        stream.writelines(chunks)


def move_staged_path(staged_path: Path, path: Path) -> None:
    """Rename the file or directory `staged_path` to `path`, preserving the mode of a replaced file."""
    if path.is_file():
        shutil.copymode(path, staged_path)
    path.parent.mkdir(parents=True, exist_ok=True)
    staged_path.replace(path)


def _is_standard_output(path: Path) -> bool:
    """Return whether `path` is standard output. /dev/stdout may resolve to a regular file opened for appending."""
    try:
        return os.path.samestat(path.stat(), os.fstat(1))
    except OSError:
        return False
