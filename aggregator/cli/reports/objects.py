"""Converts the validation results of objects to findings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from aggregator.admission.results import SKIPPED_KIND, Problem, Result
from aggregator.cli.reports.findings import Finding, Subject
from aggregator.core.diagnostics import Severity
from aggregator.core.text import format_count
from aggregator.validation.errors import NIL_FIELD


def build_subject(result: Result) -> Subject:
    """Return the subject for `result`, named by kind, namespace and name."""
    name = "/".join(filter(None, (result.namespace, result.name)))
    return Subject(result.source, f"{result.kind} {name}".strip(), result.verdict == "skipped")


def iter_findings(result: Result, *, strict: bool) -> Iterator[Finding]:
    """Yield the errors, check failures and warnings of `result`. If `strict` is set, all of them are failures."""
    for problem in result.errors:
        yield _build_finding(result, problem, "error", is_failure=True)
    for problem in result.check_failures:
        severity: Severity = "warning" if result.allow_unchecked else "error"
        yield _build_finding(result, problem, severity, is_failure=strict or not result.allow_unchecked)
    for problem in result.warnings:
        yield _build_finding(result, problem, "warning", is_failure=strict)


def iter_skipped_kind_findings(results: Iterable[Result]) -> Iterator[Finding]:
    """Yield one warning for each skipped kind, located at its first object. These are never failures."""
    skipped: dict[tuple[str, str], list[tuple[Result, Problem]]] = defaultdict(list)
    for result in results:
        for problem in result.unchecked:
            if problem.reason == SKIPPED_KIND:
                skipped[result.api_version, result.kind].append((result, problem))
    for (api_version, kind), objects in skipped.items():
        result, problem = objects[0]
        message = f"{format_count(len(objects), 'object')} of {api_version} {kind} skipped: {problem.message}"
        yield _build_finding(result, problem._replace(message=message), "warning", is_failure=False)


def _build_finding(result: Result, problem: Problem, severity: Severity, *, is_failure: bool) -> Finding:
    code = re.sub("(?<=[a-z])(?=[A-Z])", "-", problem.reason.removeprefix("FieldValue")).lower()
    field = "" if problem.field == NIL_FIELD else problem.field
    return Finding(
        build_subject(result), problem.line, severity, code, field, problem.message, problem.hint, is_failure
    )
