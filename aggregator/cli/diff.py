"""`crd-openapi diff`."""

import logging
import sys
from collections.abc import Iterator
from functools import partial
from typing import get_args

import click
from click.core import ParameterSource

from aggregator.cli.errors import exit_2_on_error
from aggregator.cli.options import (
    SOURCE_OR_CLUSTER_TYPE,
    SOURCE_TYPE,
    add_file_options,
    allow_unchecked_option,
    option,
    resolve_sources,
)
from aggregator.cli.reports import add_report_options, print_report
from aggregator.cli.reports import diff as diff_report
from aggregator.cli.reports.findings import CommandReport, Finding, Subject
from aggregator.cli.reports.objects import build_subject, iter_findings
from aggregator.core import logs
from aggregator.core.diagnostics import Severity
from aggregator.diffing.result import Diff, FailOn, is_failing_change
from aggregator.library.api import CrdSet, diff_sources
from aggregator.sources.files.field_lines import CrdFieldReference, find_field_lines
from aggregator.sources.options import SourceOptions, distribute_helm_options
from aggregator.sources.remote.references import is_cluster_source


@click.command()
@click.argument("old", type=SOURCE_OR_CLUSTER_TYPE)
@click.argument("new", type=SOURCE_OR_CLUSTER_TYPE)
@option(
    "--fail-on",
    type=click.Choice(get_args(FailOn.__value__)),
    default="breaking",
    help="The minimum change level that exits with 1. The default is breaking.",
)
@option(
    "--manifests",
    multiple=True,
    metavar="SOURCE",
    type=SOURCE_TYPE,
    help="Report which of these objects are affected. Repeatable.",
)
@option(
    "--accept", metavar="FILE", type=SOURCE_TYPE, help="A file that lists the reviewed changes, each with a reason."
)
@allow_unchecked_option
@option("--verbose", is_flag=True, help="Show full examples, every field and the safe changes.")
@add_file_options
@option("--kubeconfig", metavar="FILE", help="Use this kubeconfig for a cluster: source.")
@add_report_options
def diff(
    *,
    old: str,
    new: str,
    fail_on: FailOn,
    manifests: tuple[str, ...],
    accept: str | None,
    allow_unchecked: bool,
    verbose: bool,
    exclude: tuple[str, ...],
    helm_values: tuple[str, ...],
    helm_set: tuple[str, ...],
    kubeconfig: str | None,
    format_name: str,
) -> None:
    """Report what an upgrade from the OLD CRDs to the NEW CRDs breaks, with an example of each change.

    OLD and NEW are each a file, a directory, an archive, a URL, - for standard input, or cluster:[CONTEXT]. Exits with
    1 if a change is breaking, and with 2 if none is, but some input could not be read or checked.
    """
    is_kubeconfig_explicit = (
        click.get_current_context().get_parameter_source("kubeconfig") is ParameterSource.COMMANDLINE
    )
    if is_kubeconfig_explicit and not (is_cluster_source(old) or is_cluster_source(new)):
        raise click.UsageError("--kubeconfig has no effect unless OLD or NEW is cluster:[CONTEXT]")
    logs.configure_logging(logging.WARNING)
    manifest_sources = SourceOptions(manifests, exclude=exclude, helm_values=helm_values, helm_set=helm_set)
    crd_sources = (SourceOptions.from_diff_argument(source, exclude, kubeconfig) for source in (old, new))
    with exit_2_on_error("nothing was compared, because {}"):
        manifest_sources, old_sources, new_sources = (
            resolve_sources(options, required=False)
            for options in distribute_helm_options([manifest_sources, *crd_sources])
        )
        result = diff_sources(
            CrdSet(old_sources), CrdSet(new_sources), manifest_sources, accept, allow_unchecked=allow_unchecked
        )
    object_findings = [
        finding._replace(is_failure=fail_on != "never")
        for affected_object in result.affected
        for finding in iter_findings(affected_object._replace(warnings=(), unchecked=()), strict=False)
    ]
    unchecked = list(_iter_unchecked_findings(result))
    if format_name in ("text", "markdown"):
        format_report = diff_report.format_diff_text if format_name == "text" else diff_report.format_diff_markdown
        click.echo(format_report(result, object_findings, unchecked, verbose=verbose))
    else:
        findings = (
            []
            if format_name == "json"
            else [*_iter_change_findings(result, fail_on, new_sources), *object_findings, *unchecked]
        )
        sources = {diagnostic.crd: diagnostic.source for diagnostic in result.unchecked}
        sources |= {change.crd: change.origin.name for change in result.changes}
        subjects = [
            *(Subject(sources.get(crd, ""), crd) for crd in result.crds),
            *map(build_subject, result.objects or ()),
        ]
        report = CommandReport(
            "diff", subjects, findings, diff_report.format_diff_summary(result), partial(result.to_json, fail_on)
        )
        print_report(report, format_name)
    sys.exit(result.get_exit_code(fail_on))


def _iter_unchecked_findings(result: Diff) -> Iterator[Finding]:
    """Yield a finding for each rule, schema and object that could not be checked."""
    is_failure = not result.allow_unchecked
    severity: Severity = "error" if is_failure else "warning"
    for diagnostic in result.unchecked:
        subject = Subject(diagnostic.source, diagnostic.crd)
        code = diagnostic.code.slug
        yield Finding(subject, diagnostic.line, severity, code, diagnostic.field, diagnostic.message, "", is_failure)
    for unchecked_object in result.unchecked_objects:
        yield from iter_findings(unchecked_object._replace(errors=(), warnings=()), strict=False)


def _iter_change_findings(result: Diff, fail_on: FailOn, new: SourceOptions) -> Iterator[Finding]:
    """Yield a finding for each change that needs review, at its line in the new CRD, then for each stale acceptance."""
    changes = [change for change in result.changes if change.level != "safe" and not change.accepted]
    references = [
        CrdFieldReference(change.origin.name, change.origin.line, change.crd, change.path_in_crd) for change in changes
    ]
    lines = find_field_lines(references, new)
    for change, reference in zip(changes, references, strict=True):
        field = " ".join(filter(None, (change.version, change.path)))
        message = f"{change.message} ({change.level})"
        severity: Severity = "error" if change.level == "breaking" else "warning"
        subject = Subject(reference.source, change.crd)
        is_failure = is_failing_change(change, fail_on)
        yield Finding(subject, lines[reference], severity, change.code, field, message, "", is_failure)
    for acceptance in result.stale:
        message = diff_report.describe_stale_acceptance(acceptance)
        yield Finding(
            Subject(acceptance.source, ""), acceptance.line, "warning", "stale-acceptance", "", message, "", False
        )
