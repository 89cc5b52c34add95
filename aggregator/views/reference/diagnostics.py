"""Selects and formats the diagnostics that a page displays."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from aggregator.catalog.report import collect_diagnostics
from aggregator.catalog.snapshot import Snapshot
from aggregator.core.diagnostics import Code, Diagnostic
from aggregator.core.text import escape_unprintable
from aggregator.kube.crd.model import Crd, ServedVersion
from aggregator.sources.files.scanning import is_within
from aggregator.views.reference.builtin.kinds import is_builtin

_CONFLICTING_FILE_DIRECTORY = re.compile(r"(?<= in ).*/", re.DOTALL)


class SiteDiagnostics:
    """A snapshot's diagnostics. Without `include_directories`, paths are reduced to file names, as exports require."""

    def __init__(self, snapshot: Snapshot, *, include_directories: bool) -> None:
        self._snapshot = snapshot
        self._include_directories = include_directories

    @cached_property
    def _diagnostics_by_crd(self) -> dict[str, list[Diagnostic]]:
        grouped = defaultdict(list)
        for diagnostic in collect_diagnostics(self._snapshot):
            grouped[diagnostic.crd].append(diagnostic)
        return grouped

    @cached_property
    def _errors_without_crd(self) -> list[Diagnostic]:
        return [
            diagnostic
            for diagnostic in self._diagnostics_by_crd.get("", ())
            if diagnostic.is_error and diagnostic.source
        ]

    def list_errors(self, crd_names: set[str] | None = None) -> tuple[Diagnostic, ...]:
        """Return the errors that prevented publication: all of them, or only those of `crd_names`."""
        # If there is a CRD, `collect_diagnostics` adds only warnings, and computing those would delay the index.
        diagnostics = collect_diagnostics(self._snapshot) if self._snapshot.is_empty else self._snapshot.diagnostics
        return self._prepare_for_display(
            diagnostic
            for diagnostic in diagnostics
            if diagnostic.is_error and (crd_names is None or diagnostic.crd in crd_names)
        )

    def list_for_page(self, served_version: ServedVersion) -> tuple[Diagnostic, ...]:
        """Return the diagnostics for the page of `served_version`."""
        if is_builtin(served_version):
            return ()
        relevant = [
            diagnostic
            for diagnostic in self._diagnostics_by_crd.get(served_version.crd.name, ())
            if _applies_to_version(diagnostic, served_version)
        ]
        if served_version.crd.is_last_good:
            relevant += (error for error in self._errors_without_crd if error.source == served_version.crd.origin.name)
        return self._prepare_for_display(relevant + self._find_directory_errors(served_version.crd))

    def is_last_good(self, crd: Crd) -> bool:
        """Return whether `crd` is a last good definition, because its file is invalid or its directory is gone."""
        return crd.is_last_good or bool(self._find_directory_errors(crd))

    def _find_directory_errors(self, crd: Crd) -> list[Diagnostic]:
        return [error for error in self._errors_without_crd if is_within(crd.origin.name, error.source)]

    def _prepare_for_display(self, diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
        displayed = map(
            _escape_strings, diagnostics if self._include_directories else map(_strip_directories, diagnostics)
        )
        return tuple(sorted(displayed, key=lambda item: (item.code.severity, item.crd, item.source.partition(":")[0])))


def _strip_directories(diagnostic: Diagnostic) -> Diagnostic:
    """Return a copy of `diagnostic` with file names instead of paths in `source` and `message`."""
    file_name = os.path.basename(diagnostic.source)
    if diagnostic.code is Code.NAME_CONFLICT:
        message = _CONFLICTING_FILE_DIRECTORY.sub("", diagnostic.message)
    else:
        message = diagnostic.message.replace(diagnostic.source, file_name)
    return replace(diagnostic, source=file_name, message=message)


def _escape_strings(diagnostic: Diagnostic) -> Diagnostic:
    """Return a copy of `diagnostic` with unprintable characters escaped in each string that a page displays."""
    return replace(
        diagnostic,
        message=escape_unprintable(diagnostic.message),
        specific_hint=escape_unprintable(diagnostic.hint),
        path=tuple(escape_unprintable(segment) if isinstance(segment, str) else segment for segment in diagnostic.path),
        crd=escape_unprintable(diagnostic.crd),
        source=escape_unprintable(diagnostic.source),
    )


def _applies_to_version(diagnostic: Diagnostic, served_version: ServedVersion) -> bool:
    """Return whether `diagnostic` applies to `served_version`. A warning about another version does not."""
    match diagnostic.path:
        case ("spec", "versions", int(index), *_) if not diagnostic.is_error:
            return served_version.crd.versions[index : index + 1] == (served_version.version,)
    return True
