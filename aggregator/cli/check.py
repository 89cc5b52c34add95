"""`crd-openapi check`."""

import logging
import sys

import click

from aggregator.catalog.report import Report
from aggregator.cli.errors import exit_2_on_error
from aggregator.cli.options import add_source_options, allow_unchecked_option, option, resolve_sources
from aggregator.cli.reports import add_report_options, print_report
from aggregator.cli.reports.findings import CommandReport, Finding, Subject
from aggregator.cli.terminal import create_progress_bar
from aggregator.core import logs
from aggregator.core.diagnostics import Diagnostic, Severity
from aggregator.core.text import format_count
from aggregator.library.api import CrdSet
from aggregator.sources.options import SourceOptions


@click.command()
@add_source_options
@add_report_options
@option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
@allow_unchecked_option
def check(sources: SourceOptions, format_name: str, strict: bool, allow_unchecked: bool) -> None:
    """Report CRDs that are not published, are partly published, or would be rejected by a cluster.

    Exits with 1 if there is an error or a cluster would reject a CRD, and with 2 if a rule could not be checked.
    """
    sources = resolve_sources(sources)
    logs.configure_logging(logging.WARNING)
    crds = CrdSet(sources)
    with exit_2_on_error("nothing was checked, because {}"):
        progress = create_progress_bar("Compiling CEL rules", min_item_count=50)
        report = crds.check(allow_unchecked=allow_unchecked, progress=progress)
    subjects = [Subject(crd.origin.name, crd.name) for crd in crds.crds]
    findings = [
        _build_finding(diagnostic, report.get_severity(diagnostic), strict=strict) for diagnostic in report.diagnostics
    ]
    print_report(CommandReport("check", subjects, findings, _format_summary(report), report.to_json), format_name)
    sys.exit(report.get_exit_code(strict=strict))


def _build_finding(diagnostic: Diagnostic, severity: Severity, *, strict: bool) -> Finding:
    subject = Subject(diagnostic.source, diagnostic.crd)
    is_failure = strict or severity == "error" or diagnostic.refused
    suffix = " (a cluster rejects it)" if diagnostic.refused and not diagnostic.is_error else ""
    return Finding(
        subject,
        diagnostic.line,
        severity,
        diagnostic.code.slug,
        diagnostic.field,
        diagnostic.message,
        diagnostic.hint,
        is_failure,
        suffix,
    )


def _format_summary(report: Report) -> str:
    counts = [format_count(len(report.errors), "error"), format_count(len(report.warnings), "warning")]
    summary = ", ".join([f"{format_count(report.crds, 'CRD')} published", *counts])
    if report.unchecked:
        summary += f"; {format_count(len(report.unchecked), 'rule')} could not be checked"
    return f"{summary}; a cluster would reject {format_count(report.refused, 'CRD')}" if report.refused else summary
