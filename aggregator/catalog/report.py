"""The diagnostics report that `check` and /diagnostics share."""

from collections.abc import Iterable
from dataclasses import dataclass

from aggregator.catalog.snapshot import Document, Snapshot
from aggregator.core.data import JsonObject, encode_json
from aggregator.core.diagnostics import Code, Diagnostic, Severity
from aggregator.core.text import escape_surrogates
from aggregator.sources.files.no_crds import build_no_crds_diagnostic


@dataclass(frozen=True)
class Report:
    """The result of checking a set of CRDs."""

    crds: int
    """The number of CRDs with a published version."""
    diagnostics: tuple[Diagnostic, ...]
    allow_unchecked: bool = False
    """Whether the report passes even if `unchecked` is not empty."""

    def __bool__(self) -> bool:
        return self.passed()

    @property
    def errors(self) -> tuple[Diagnostic, ...]:
        """The diagnostics of unpublished input, plus `unchecked` unless `allow_unchecked` is true."""
        return tuple(diagnostic for diagnostic in self.diagnostics if self.get_severity(diagnostic) == "error")

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        """The diagnostics of CRDs that are published, but may not behave as intended."""
        return tuple(diagnostic for diagnostic in self.diagnostics if self.get_severity(diagnostic) == "warning")

    @property
    def unchecked(self) -> tuple[Diagnostic, ...]:
        """The diagnostics of rules and defaults that could not be checked."""
        return tuple(diagnostic for diagnostic in self.diagnostics if diagnostic.is_unchecked)

    @property
    def refused(self) -> int:
        """The number of CRDs that a cluster would reject."""
        return len({(diagnostic.source, diagnostic.crd) for diagnostic in self.diagnostics if diagnostic.refused})

    def get_severity(self, diagnostic: Diagnostic) -> Severity:
        """Return the severity of `diagnostic` in this report."""
        return "error" if diagnostic.is_unchecked and not self.allow_unchecked else diagnostic.code.severity

    def passed(self, *, strict: bool = False) -> bool:
        """Return whether everything was checked, with no error or rejected CRD, and with `strict` no warning."""
        return self.get_exit_code(strict=strict) == 0

    def get_exit_code(self, *, strict: bool = False) -> int:
        """Return 0 if it passed, 1 if there are findings, and 2 if there are none but a rule is unchecked."""
        if any(strict or diagnostic.is_error or diagnostic.refused for diagnostic in self.diagnostics):
            return 1
        return 2 if self.errors else 0

    def to_json(self) -> JsonObject:
        """Return the object that `check --json` prints."""
        counts = {"crds": self.crds, "errors": len(self.errors), "warnings": len(self.warnings)}
        entries = [_build_json_entry(diagnostic, self.get_severity(diagnostic)) for diagnostic in self.diagnostics]
        return counts | {"diagnostics": entries}


def collect_diagnostics(snapshot: Snapshot) -> tuple[Diagnostic, ...]:
    """Return the load diagnostics of `snapshot`, plus those that depend on the whole catalog."""
    diagnostics = [*snapshot.diagnostics, *snapshot.duplicate_operation_ids]
    if snapshot.is_empty and not any(diagnostic.crd or diagnostic.code is Code.NO_CRDS for diagnostic in diagnostics):
        diagnostics.append(build_no_crds_diagnostic(snapshot.skipped_kinds))
    return sort_diagnostics(diagnostics)


def sort_diagnostics(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """Sort diagnostics by file and line, with those that have no file last."""
    return tuple(
        sorted(
            diagnostics,
            key=lambda diagnostic: (not diagnostic.source, diagnostic.source, diagnostic.line or 0, str(diagnostic)),
        )
    )


def build_diagnostics_document(snapshot: Snapshot) -> Document:
    """Build /diagnostics. It is not cached, because a snapshot's digest does not cover diagnostics."""
    return Document.from_bytes(encode_json(Report(snapshot.crd_count, collect_diagnostics(snapshot)).to_json()))


def _build_json_entry(diagnostic: Diagnostic, severity: Severity) -> JsonObject:
    return {
        "severity": severity,
        "code": diagnostic.code.slug,
        "source": _to_json_string(diagnostic.source),
        "line": diagnostic.line,
        "crd": _to_json_string(diagnostic.crd),
        "path": _to_json_string(diagnostic.field),
        "cause": _to_json_string(diagnostic.message),
        "cure": _to_json_string(diagnostic.hint),
        "refused": diagnostic.refused,
    }


def _to_json_string(text: str) -> str | None:
    return escape_surrogates(text) or None
