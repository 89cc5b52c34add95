"""Synchronizes a directory with the export of one format, without modifying unrelated files."""

import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import compress
from pathlib import Path

from aggregator.catalog.snapshot import Document
from aggregator.core.errors import ExportError
from aggregator.core.parallel import ProgressCallback, get_worker_count, parallel_map
from aggregator.library.export.file import has_content, move_staged_path, write_chunks
from aggregator.library.export.staging import open_staging_directory

_TYPICAL_FILE_BYTES = 32 * 1024
EXPORT_RECORD_FILE = ".crd-openapi-export"
"""The file in an output directory that lists the format and path of each exported file, one per line."""


class DirectoryExport:
    """One export to a directory. `compare` and `write` return the changed files and the stale files."""

    def __init__(
        self, directory: Path, format_name: str, files: Mapping[str, Document], progress: ProgressCallback = iter
    ) -> None:
        self._directory = Path(os.path.realpath(directory))
        self._format_name = format_name
        self._files = files
        self._progress = progress

    def compare(self) -> tuple[list[str], list[str]]:
        """Return what `write` would change, without writing."""
        record = read_export_record(self._directory)
        changed = self._find_changed_files()
        recorded_names = {name for _, name in record}
        stale_files = self._find_stale_files(record)
        for name in changed:
            self._require_replaceable(name, is_recorded=name in recorded_names)
        if not changed and not stale_files and record != self._build_record(record):
            changed.append(EXPORT_RECORD_FILE)
        return changed, stale_files

    def write(self) -> tuple[list[str], list[str]]:
        """Render all files into a staging directory, then move them to their destinations."""
        with open_staging_directory(self._directory) as staging_directory:
            record = read_export_record(self._directory)
            changed = self._find_changed_files(staging_directory)
            recorded_names = {name for _, name in record}
            # A new top-level entry cannot conflict with existing files, so one rename moves all of it.
            top_level_names = {name.partition("/")[0] for name in self._files}
            new_top_level_names = {name for name in top_level_names if not os.path.lexists(self._directory / name)}
            names_to_move = set(new_top_level_names)
            for name in changed:
                if name.partition("/")[0] not in new_top_level_names:
                    self._require_replaceable(name, is_recorded=name in recorded_names)
                    names_to_move.add(name)
            # Record old and new files first, so that the next export recognizes both if this one is killed.
            self._write_record(staging_directory, record | self._build_record(record))
            for name in names_to_move:
                move_staged_path(staging_directory / name, self._directory / name)
            stale_files = self._find_stale_files(record)
            for name in stale_files:
                self._remove(name)
            self._write_record(staging_directory, self._build_record(record))
            return changed, stale_files

    def _find_changed_files(self, staging_directory: Path | None = None) -> list[str]:
        """Render all files and return the names of the changed ones. Write those to `staging_directory`, if given."""

        def is_changed(name: str) -> bool:
            if has_content(self._directory / name, body := self._files[name].get_body()):
                return False
            if staging_directory:
                write_chunks(staging_directory / name, body.iter_chunks())
            return True

        names = list(self._files)
        worker_count = get_worker_count(len(names) * _TYPICAL_FILE_BYTES)
        return list(compress(names, parallel_map(is_changed, names, worker_count, self._progress)))

    def _build_record(self, record: set[tuple[str, str]]) -> set[tuple[str, str]]:
        other_entries = {(format_name, name) for format_name, name in record if format_name != self._format_name}
        return {entry for entry in other_entries if entry[1] not in self._files} | {
            (self._format_name, name) for name in self._files
        }

    def _find_stale_files(self, record: set[tuple[str, str]]) -> list[str]:
        names = sorted(
            name for format_name, name in record if format_name == self._format_name and name not in self._files
        )
        # The record is untrusted: it may have been edited, or be part of a third-party repository.
        return [name for name in names if self._is_inside_directory(name) and _is_regular_file(self._directory / name)]

    def _require_replaceable(self, name: str, *, is_recorded: bool) -> None:
        path = self._directory / name
        if not self._is_inside_directory(name):
            raise ExportError(f"{path} is behind a symbolic link; remove the link, or export to another directory")
        if os.path.lexists(path) and not (is_recorded and _is_regular_file(path)):
            raise ExportError(
                f"{path} exists and was not written by an export; move it, or export to another directory"
            )

    def _is_inside_directory(self, name: str) -> bool:
        parent = (self._directory / name).parent
        return parent.is_relative_to(self._directory) and os.path.realpath(parent) == str(parent)

    def _remove(self, name: str) -> None:
        path = self._directory / name
        path.unlink()
        with suppress(OSError):  # stop at the first non-empty directory
            for parent in path.relative_to(self._directory).parents[:-1]:
                (self._directory / parent).rmdir()

    def _write_record(self, staging_directory: Path, entries: set[tuple[str, str]]) -> None:
        if entries != read_export_record(self._directory):
            write_chunks(
                staging_directory / EXPORT_RECORD_FILE,
                (f"{format_name} {name}\n".encode() for format_name, name in sorted(entries)),
            )
            move_staged_path(staging_directory / EXPORT_RECORD_FILE, self._directory / EXPORT_RECORD_FILE)


def read_export_record(directory: Path) -> set[tuple[str, str]]:
    """Return the format and relative path of each file that previous exports wrote to `directory`."""
    try:
        lines = (directory / EXPORT_RECORD_FILE).read_text("utf-8", "replace").splitlines()
    except FileNotFoundError:
        return set()
    return {(format_name, name) for format_name, _, name in (line.partition(" ") for line in lines) if name}


def _is_regular_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
