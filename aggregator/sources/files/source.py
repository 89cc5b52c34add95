"""Load CRDs from files and directories, and watch them for changes."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from aggregator.core.diagnostics import Code
from aggregator.core.errors import SourceError
from aggregator.kube.crd.model import LoadResult
from aggregator.sources.files.charts import add_helm_hint
from aggregator.sources.files.last_good import FileState
from aggregator.sources.files.no_crds import build_no_crds_diagnostic
from aggregator.sources.files.reading import build_unreadable_result, read_files, read_in_memory_files
from aggregator.sources.files.scanning import ScanResult, is_within, scan_paths
from aggregator.sources.source import Source, SourceUpdate

if TYPE_CHECKING:
    from aggregator.sources.remote.fetched import FetchedSource

_DEBOUNCE_MILLISECONDS = 30
"""Long enough to treat an editor's truncate-and-write, or rename-and-create, as one change."""
_DELETION_DEBOUNCE_SECONDS = 0.25
"""`rm -r` deletes the files before their directory, so deletions apply only after none has occurred for this long."""
_MISSING_PATH_HINT = "Restore the path. Until then, a running server keeps the CRDs that it last read there."
_HELM_VALUES_HINT = "If a value enables the chart's CRDs, pass it with `helm_set` or `helm_values`."


class FileSource(Source):
    """CRDs from files and directories. An invalid file or a missing path keeps its last good CRDs, with an error."""

    name = "files"

    def __init__(
        self,
        paths: Iterable[str],
        streams: Mapping[str, bytes] | None = None,
        exclude: Iterable[str] = (),
        fetched_sources: Iterable[FetchedSource] = (),
        skipped_files: frozenset[str] = frozenset(),
    ) -> None:
        """The parameters correspond to the fields of a resolved SourceOptions."""
        self._paths = [os.path.normpath(path) for path in paths]
        self._streams = dict(streams or {})
        self._fetched_sources = tuple(fetched_sources)
        self._exclude = tuple(exclude)
        self._skipped_files = skipped_files
        self._scan = ScanResult()
        self._states: dict[str, FileState] = {}

    def read(self) -> SourceUpdate:
        """Read all files, streams and fetched sources once."""
        in_memory_results = read_streams(self._streams)
        for source in self._fetched_sources:
            in_memory_results |= read_fetched_source(source)
        self._streams.clear()
        update = self.refresh()
        return replace(update, load_results={**in_memory_results, **update.load_results})

    def watch(self) -> Iterator[SourceUpdate]:
        """Yield the initial state, then an update for each change on disk."""
        yield self.read()
        for _ in self._iter_change_events():
            if (update := self.refresh()).load_results:
                yield update

    def refresh(self) -> SourceUpdate:
        """Read the files that have changed since the previous call."""
        previous_scan = self._scan
        self._scan = self._scan_until_stable()
        changes = self._apply_results(self._read_changed_files(previous_scan))
        self._mark_emptied_directories(previous_scan)
        changes |= self._remove_deleted_files()
        changes |= self._apply_results(self._collect_new_failures(previous_scan))
        # A worker that starts while a path is missing has no last good CRDs, and must not report ready.
        return SourceUpdate(changes, is_partial=not self._scan.failures.keys().isdisjoint(self._paths))

    def _apply_results(self, results: Mapping[str, LoadResult]) -> dict[str, LoadResult | None]:
        """Apply `results` to the file states, and return the result to publish for each path."""
        for path, result in results.items():
            self._states[path] = self._states.get(path, FileState()).apply_result(result)
        return {path: self._states[path].published for path in results}

    def _has_crds(self, path: str) -> bool:
        return path in self._states and bool(self._states[path].published.crds)

    def _scan_until_stable(self) -> ScanResult:
        """Scan the paths. If CRD files were deleted, rescan until the file count stops decreasing."""
        latest = scan_paths(self._paths, self._exclude)
        is_shrinking = any(map(self._has_crds, self._scan.files.keys() - latest.files.keys()))
        while is_shrinking:
            time.sleep(_DELETION_DEBOUNCE_SECONDS)
            previous, latest = latest, scan_paths(self._paths, self._exclude)
            is_shrinking = len(latest.files) < len(previous.files)
        return latest

    def _mark_emptied_directories(self, previous_scan: ScanResult) -> None:
        """Mark an explicit directory as failed if it lost all its CRD files at once, or reappeared without any."""
        for directory in self._scan.directories.intersection(self._paths):
            if any(is_within(path, directory) and self._has_crds(path) for path in self._scan.files):
                continue
            deleted_files = [path for path in self._states if is_within(path, directory) and self._has_crds(path)]
            if len(deleted_files) > 1 or (deleted_files and directory in previous_scan.failures):
                self._scan.failures[directory] = "has lost all its files with CRDs"

    def _remove_deleted_files(self) -> dict[str, LoadResult | None]:
        """Drop the state of deleted files, except for the CRD files of a directory that cannot be read."""
        failures = self._scan.failures
        changes: dict[str, LoadResult | None] = {}
        for path in self._states.keys() - self._scan.files.keys() - failures.keys():
            if not (self._has_crds(path) and any(is_within(path, directory) for directory in failures)):
                del self._states[path]
                changes[path] = None
        return changes

    def _read_changed_files(self, previous_scan: ScanResult) -> dict[str, LoadResult]:
        changed = {
            path: file_stat
            for path, file_stat in self._scan.files.items()
            if file_stat != previous_scan.files.get(path)
        }
        sizes = {path: file_stat.size for path, file_stat in changed.items() if path not in self._skipped_files}
        # A file that had CRDs is treated as explicit, so its errors are reported even if no CRD is detected now.
        results = read_files(sizes, self._scan.explicit_files | set(filter(self._has_crds, sizes)))
        for path, result in results.items():
            results[path] = add_helm_hint(result, path)
            if result == LoadResult() and self._has_crds(path):  # as during `generator > file`, or after it failed
                results[path] = build_unreadable_result(
                    path, "no longer contains a Kubernetes object", "Write it again, or remove it."
                )
        return results

    def _collect_new_failures(self, previous_scan: ScanResult) -> dict[str, LoadResult]:
        results = {}
        for path, message in self._scan.failures.items():
            if message != previous_scan.failures.get(path):
                results[path] = build_unreadable_result(
                    path, message, _MISSING_PATH_HINT if path in self._paths else ""
                )
        return results

    def _iter_change_events(self) -> Iterator[None]:
        """Yield whenever a file may have changed. The timeout covers changes that the kernel does not report."""
        import watchfiles  # a 7 ms import that only a server needs

        while True:
            directories = self._get_watched_directories()
            timeout_milliseconds = max(1000, len(self._scan.files) // 2)
            try:
                for _ in watchfiles.watch(
                    *directories,
                    watch_filter=None,
                    recursive=False,
                    step=_DEBOUNCE_MILLISECONDS,
                    rust_timeout=timeout_milliseconds,
                    yield_on_timeout=True,
                    raise_interrupt=False,
                ):
                    yield
                    if directories != self._get_watched_directories():
                        break
            except OSError, RuntimeError:  # a directory was deleted, or the kernel's watch limit is reached
                time.sleep(timeout_milliseconds / 1000)
            yield

    def _get_watched_directories(self) -> set[str]:
        parents = {os.path.dirname(path) or "." for path in self._paths if path not in self._scan.directories}
        # watchfiles accepts only existing directories with valid Unicode names. The timeout covers the others.
        directories = self._scan.directories | set(filter(os.path.isdir, parents))
        return {directory for directory in directories if directory.isprintable()}


def read_streams(streams: Mapping[str, bytes]) -> dict[str, LoadResult]:
    """Read standard input and pipes, by name. No shell glob matches one by accident, so each must contain a CRD."""
    results = read_in_memory_files(streams, explicit_paths=streams)
    for name, result in results.items():
        if not result.crds and not result.diagnostics:
            results[name] = replace(
                result, diagnostics=(replace(build_no_crds_diagnostic(result.skipped_kinds), source=name),)
            )
    return results


def read_fetched_source(source: FetchedSource) -> dict[str, LoadResult]:
    """Read the files of `source`, by name. Raise SourceError if it has no CRD, since it is never read again."""
    results = read_in_memory_files(source.get_files_by_name(), explicit_paths={source.name})
    for relative_path in source.files:
        name = source.format_file_name(relative_path)
        results[name] = add_helm_hint(results[name], relative_path, source)
    # For a chart directory, `source` contains only the subchart archives.
    if not os.path.isdir(source.name) and not any(map(_may_contain_crds, results.values())):
        kinds = (kind for result in results.values() for kind in result.skipped_kinds)
        diagnostic = next(
            (error for result in results.values() for error in result.diagnostics), build_no_crds_diagnostic(kinds)
        )
        hint = _HELM_VALUES_HINT if source.name.startswith("helm:") else diagnostic.hint
        raise SourceError(f"{source.name}: {diagnostic.message}. {hint}")
    return results


def _may_contain_crds(result: LoadResult) -> bool:
    return bool(result.crds) or any(diagnostic.code is not Code.NO_CRDS for diagnostic in result.diagnostics)
