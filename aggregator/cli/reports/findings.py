"""The format-independent model of a command's report."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from aggregator.core.data import JsonObject
from aggregator.core.diagnostics import Severity


class Subject(NamedTuple):
    """A CRD or an object that a command examined."""

    source: str
    name: str
    is_skipped: bool = False


class Finding(NamedTuple):
    """One error or warning."""

    subject: Subject
    line: int | None
    severity: Severity
    code: str
    field: str
    message: str
    hint: str
    is_failure: bool
    """Whether the finding fails the command. A warning can too."""
    subject_suffix: str = ""
    """Appended to the subject's name in text reports."""

    @property
    def location(self) -> str:
        """The source, followed by the line if that is known."""
        return f"{self.subject.source}:{self.line}" if self.line else self.subject.source

    @property
    def description(self) -> str:
        """The subject, field, message and hint as one line."""
        text = ": ".join(filter(None, (self.subject.name, self.field, self.message)))
        return f"{text}. {self.hint}" if self.hint else text

    @property
    def located_description(self) -> str:
        """The location, if any, followed by `description`."""
        return f"{self.location}: {self.description}" if self.location else self.description

    @property
    def ci_level(self) -> Severity:
        """The level in CI reports: error if the finding fails the command."""
        return "error" if self.is_failure else "warning"


class CommandReport(NamedTuple):
    """The result of one command."""

    command: str
    subjects: Sequence[Subject]
    findings: Sequence[Finding]
    summary: str
    build_json: Callable[[], JsonObject]
