"""Validation results, as the library returns them and `validate --json` prints them."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from aggregator.core.data import JsonObject
from aggregator.core.text import escape_surrogates

SKIPPED_KIND = "SkippedKind"
UNCHECKED_RULE = "UncheckedRule"
UNREADABLE = "Unreadable"


class Problem(NamedTuple):
    """One error or warning about an object."""

    field: str
    """The field path, in the API server's format."""
    reason: str
    """The API server's reason, such as FieldValueRequired, or a reason specific to this package."""
    message: str
    line: int | None = None
    hint: str = ""


class Result(NamedTuple):
    """The validation result for one object."""

    api_version: str = ""
    kind: str = ""
    name: str = ""
    namespace: str = ""
    source: str = ""
    line: int | None = None
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    unchecked: tuple[Problem, ...] = ()
    """The checks that did not run: a CEL rule, or the whole object if its kind was skipped."""
    allow_unchecked: bool = False
    """Whether the result passes even if `check_failures` is not empty."""

    def __bool__(self) -> bool:
        return self.passed()

    def passed(self, *, strict: bool = False) -> bool:
        """Return whether the object was fully checked and has no errors. With `strict`, warnings also fail."""
        return not (
            self.errors or (self.check_failures and not self.allow_unchecked) or (strict and self.strict_failures)
        )

    @property
    def check_failures(self) -> tuple[Problem, ...]:
        """The entries of `unchecked` other than skipped kinds."""
        return tuple(problem for problem in self.unchecked if problem.reason != SKIPPED_KIND)

    @property
    def is_unreadable(self) -> bool:
        """Whether the result represents unreadable input instead of an object."""
        return any(error.reason == UNREADABLE for error in self.errors)

    @property
    def verdict(self) -> Literal["valid", "invalid", "skipped"]:
        """The overall status. An object without errors is "valid" only if it was fully checked."""
        if self.errors:
            return "invalid"
        return "skipped" if self.unchecked else "valid"

    @property
    def strict_failures(self) -> tuple[Problem, ...]:
        """The problems that fail in strict mode: `warnings` and `check_failures`."""
        return (*self.warnings, *self.check_failures)

    def to_json(self) -> JsonObject:
        """Return the entry for this result in `validate --json`."""
        identity = {"apiVersion": self.api_version, "kind": self.kind, "name": self.name, "namespace": self.namespace}
        problems = {"errors": self.errors, "warnings": self.warnings, "unchecked": self.unchecked}
        serialized_problems = {key: [problem._asdict() for problem in entries] for key, entries in problems.items()}
        return {
            "source": escape_surrogates(self.source),
            "line": self.line,
            **identity,
            "verdict": self.verdict,
            **serialized_problems,
        }


@dataclass(frozen=True)
class Validation:
    """The results for all validated objects, in input order."""

    results: tuple[Result, ...]

    def __bool__(self) -> bool:
        return self.passed()

    @property
    def counts(self) -> dict[str, int]:
        """The number of objects per verdict."""
        counter = Counter[str](result.verdict for result in self.results)
        return {verdict: counter[verdict] for verdict in ("valid", "invalid", "skipped")}

    def passed(self, *, strict: bool = False) -> bool:
        """Return whether every result passed."""
        return all(result.passed(strict=strict) for result in self.results)

    def get_exit_code(self, *, strict: bool = False) -> int:
        """Return 0 on success, 1 for findings, and 2 if the only failures are unreadable or unchecked input."""
        if any(
            (result.errors and not result.is_unreadable) or (strict and result.strict_failures)
            for result in self.results
        ):
            return 1
        return 0 if self.passed() else 2

    def to_json(self, *, strict: bool = False) -> JsonObject:
        """Return the document that `validate --json` prints."""
        results = [result.to_json() for result in self.results]
        return {"passed": self.passed(strict=strict), **self.counts, "results": results}
