"""Reads the `--accept` file, and marks the changes that it accepts."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from io import BytesIO
from typing import NamedTuple, get_args

from aggregator.core.data import JsonObject
from aggregator.core.diagnostics import InvalidInputError
from aggregator.core.errors import SourceError
from aggregator.core.limits import MIB
from aggregator.core.manifests.documents import ParsedManifest, YamlDocument, read_documents
from aggregator.core.manifests.parsing import parse_documents
from aggregator.core.text import suggest_spelling
from aggregator.diffing.model import Change, ChangeCode

_CRITERIA = ("code", "crd", "kind", "version", "path", "message")
_MAX_FILE_BYTES = 4 * MIB


class Acceptance(NamedTuple):
    """One entry of an `--accept` file."""

    criteria: dict[str, str]
    """The required value of each Change attribute, by attribute name."""
    reason: str
    source: str
    line: int

    def matches(self, change: Change) -> bool:
        """Return whether `change` meets all `criteria`."""
        return all(getattr(change, name) == expected for name, expected in self.criteria.items())

    def to_json(self) -> JsonObject:
        """Return the entry for this acceptance in `diff --json`."""
        return {**self.criteria, "reason": self.reason, "source": self.source, "line": self.line}


def read_acceptances(path: str) -> list[Acceptance]:
    """Read a YAML or JSON list of entries from `path`, which may be a pipe or "-" for stdin. Raises SourceError."""
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream:
            content = stream.read(_MAX_FILE_BYTES + 1)
        if len(content) > _MAX_FILE_BYTES:
            raise SourceError(f"{path}: the accepted changes exceed the limit of {_MAX_FILE_BYTES // MIB} MiB")
        documents = list(read_documents(BytesIO(content)))
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}") from None
    except InvalidInputError as error:
        raise SourceError(f"{path}: {error.diagnostics[0].message}") from None
    acceptances: list[Acceptance] = []
    for document in documents:
        for problem in (*document.errors, *(warning for entry in document.manifests for warning in entry.warnings)):
            raise SourceError(f"{path}:{problem.line}: {problem.message}")
        _reject_non_mappings(document, path)
        lines = document.find_lines([(entry, ()) for entry in document.manifests])
        acceptances += (
            _parse_acceptance(manifest.value, path, line)
            for manifest, line in zip(document.manifests, lines, strict=True)
        )
    return acceptances


def apply_acceptances(changes: Iterable[Change], acceptances: Sequence[Acceptance]) -> list[Change]:
    """Return `changes` with `accepted` set to the reason of the first matching entry. Safe changes are skipped."""
    marked_changes = []
    for change in changes:
        reasons = (entry.reason for entry in acceptances if change.level != "safe" and entry.matches(change))
        marked_changes.append(replace(change, accepted=reason) if (reason := next(reasons, "")) else change)
    return marked_changes


def find_stale_acceptances(changes: Iterable[Change], acceptances: Sequence[Acceptance]) -> list[Acceptance]:
    """List the `acceptances` that match no breaking or risky change."""
    unsafe_changes = [change for change in changes if change.level != "safe"]
    return [entry for entry in acceptances if not any(map(entry.matches, unsafe_changes))]


def _reject_non_mappings(document: YamlDocument, source: str) -> None:
    """Raise SourceError for an entry that is not a mapping, which the manifest reader would skip."""
    for value in parse_documents(document.text)[0]:
        for index, entry in enumerate(value if type(value) is list else [value] if value else ()):
            if type(entry) is not dict:
                (line,) = document.find_lines([(ParsedManifest({}, (0, index), ()), ())])
                raise SourceError(f"{source}:{line}: an entry must be a mapping with 'code' and 'reason'")


def _parse_acceptance(entry: JsonObject, source: str, line: int) -> Acceptance:
    if problem := _find_entry_error(entry):
        raise SourceError(f"{source}:{line}: {problem}")
    return Acceptance({name: entry[name] for name in _CRITERIA if name in entry}, entry["reason"].strip(), source, line)


def _find_entry_error(entry: JsonObject) -> str:
    keys = (*_CRITERIA, "reason")
    for key, value in entry.items():
        if key not in keys:
            return f"unknown key {key!r}. {suggest_spelling(key, keys) or 'Valid keys: ' + ', '.join(keys)}"
        if type(value) is not str:
            return f"{key!r} must be a string"
    if missing := [key for key in ("code", "reason") if not entry.get(key, "").strip()]:
        return f"{missing[0]!r} is required"
    codes = get_args(ChangeCode.__value__)
    if entry["code"] not in codes:
        return f"unknown change code {entry['code']!r}. {suggest_spelling(entry['code'], codes)}".strip()
    return ""
