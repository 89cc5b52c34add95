"""The result of `diff`: the changes, the affected objects and the exit code."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from aggregator.admission.results import Result
from aggregator.core.data import JsonObject
from aggregator.core.diagnostics import Diagnostic
from aggregator.core.text import escape_surrogates
from aggregator.diffing.acceptances import Acceptance
from aggregator.diffing.model import CHANGE_LEVELS, Change

type FailOn = Literal["breaking", "risky", "never"]
_FAILING_LEVELS = {"breaking": ("breaking",), "risky": ("breaking", "risky"), "never": ()}


@dataclass(frozen=True)
class Diff:
    """The differences between two sets of CRDs."""

    changes: tuple[Change, ...]
    """Sorted by level: breaking, risky, safe."""
    crds: tuple[str, ...]
    """The names of the CRDs that were compared."""
    objects: tuple[Result, ...] | None = None
    """The results for objects of the old CRDs' kinds, with only the errors that are new. None without manifests."""
    stale: tuple[Acceptance, ...] = ()
    """The `--accept` entries that match no breaking or risky change."""
    unchecked: tuple[Diagnostic, ...] = ()
    """The rules and schemas that could not be checked."""
    allow_unchecked: bool = False
    """Whether the diff passes even if `unchecked` or `unchecked_objects` is not empty."""

    def __bool__(self) -> bool:
        return self.passed()

    @property
    def counts(self) -> dict[str, int]:
        """The number of changes per level. Accepted changes are counted only under "accepted"."""
        counter = Counter("accepted" if change.accepted else change.level for change in self.changes)
        return {name: counter[name] for name in (*CHANGE_LEVELS, "accepted")}

    @property
    def affected(self) -> tuple[Result, ...]:
        """The objects that become invalid or lose fields."""
        return tuple(result for result in self.objects or () if result.errors)

    @property
    def unchecked_objects(self) -> tuple[Result, ...]:
        """The objects that could not be fully checked against the new CRDs."""
        return tuple(result for result in self.objects or () if result.check_failures)

    def passed(self, fail_on: FailOn = "breaking") -> bool:
        """Return whether `get_exit_code` is 0."""
        return self.get_exit_code(fail_on) == 0

    def get_exit_code(self, fail_on: FailOn = "breaking") -> int:
        """Return 1 for an affected object or an unaccepted change at the level `fail_on` or worse.

        Otherwise return 2 if something could not be checked, and else 0. Raises ValueError for an unknown `fail_on`.
        """
        if fail_on not in _FAILING_LEVELS:
            raise ValueError(f"fail_on must be 'breaking', 'risky' or 'never', not {fail_on!r}")
        if any(is_failing_change(change, fail_on) for change in self.changes) or (fail_on != "never" and self.affected):
            return 1
        return 2 if (self.unchecked or self.unchecked_objects) and not self.allow_unchecked else 0

    def to_json(self, fail_on: FailOn = "breaking") -> JsonObject:
        """Return the document that `diff --json` prints."""
        return {
            "passed": self.passed(fail_on),
            **self.counts,
            "changes": [change.to_json() for change in self.changes],
            "affected": [result.to_json() for result in self.affected],
            "stale": [entry.to_json() for entry in self.stale],
            "unchecked": [_serialize_unchecked(diagnostic) for diagnostic in self.unchecked],
            "uncheckedObjects": [result.to_json() for result in self.unchecked_objects],
        }


def is_failing_change(change: Change, fail_on: FailOn) -> bool:
    """Return whether `change` is unaccepted and has the level `fail_on` or worse."""
    return change.level in _FAILING_LEVELS[fail_on] and not change.accepted


def _serialize_unchecked(diagnostic: Diagnostic) -> JsonObject:
    location = {"source": escape_surrogates(diagnostic.source), "line": diagnostic.line, "crd": diagnostic.crd}
    return {"code": diagnostic.code.slug, **location, "field": diagnostic.field, "message": diagnostic.message}
