"""`crd-openapi validate`."""

import logging
import sys
from functools import partial

import click

from aggregator.admission.results import Validation
from aggregator.cli.errors import exit_2_on_error
from aggregator.cli.options import SOURCE_TYPE, add_source_flags, allow_unchecked_option, option, resolve_sources
from aggregator.cli.reports import add_report_options, print_report
from aggregator.cli.reports.findings import CommandReport
from aggregator.cli.reports.objects import build_subject, iter_findings, iter_skipped_kind_findings
from aggregator.core import logs
from aggregator.core.text import format_count
from aggregator.library.api import CrdSet, validate_sources
from aggregator.sources.options import SourceOptions, distribute_helm_options


@click.command()
@click.argument("manifests", nargs=-1, required=True, type=SOURCE_TYPE)
@option(
    "--crds", "paths", multiple=True, metavar="SOURCE", type=SOURCE_TYPE, help="Read CRDs from this source. Repeatable."
)
@add_source_flags
@option(
    "--old",
    multiple=True,
    metavar="SOURCE",
    type=SOURCE_TYPE,
    help="Existing objects, for validating updates. Repeatable.",
)
@option("--skip-unknown", is_flag=True, help="Skip the objects of unknown kinds, which are otherwise errors.")
@option("--skip-kind", multiple=True, metavar="KIND", help="Skip the objects of this kind. Repeatable.")
@option("--allow-empty", is_flag=True, help="Ignore input without a manifest, which otherwise exits with 2.")
@allow_unchecked_option
@option("--strict", is_flag=True, help="Exit with 1 on warnings and unchecked rules too.")
@add_report_options
def validate(
    *,
    manifests: tuple[str, ...],
    sources: SourceOptions,
    old: tuple[str, ...],
    skip_unknown: bool,
    skip_kind: tuple[str, ...],
    allow_empty: bool,
    allow_unchecked: bool,
    strict: bool,
    format_name: str,
) -> None:
    """Validate manifests as `kubectl create --dry-run=server` does, without a cluster.

    MANIFESTS are files, directories or URLs, or - for standard input. Exits with 1 if an object is invalid, and with 2
    if none is, but some input could not be read or checked.
    """
    logs.configure_logging(logging.WARNING)
    source_options = [sources, *(SourceOptions(paths, exclude=sources.exclude) for paths in (manifests, old))]
    with exit_2_on_error("nothing was validated, because {} among its CRDs"):
        crd_sources, new_sources, old_sources = (
            resolve_sources(options, required=False) for options in distribute_helm_options(source_options)
        )
        validation = validate_sources(
            CrdSet(crd_sources),
            new_sources,
            old_sources,
            skip_unknown=skip_unknown,
            skip_kind=skip_kind,
            allow_empty=allow_empty,
            allow_unchecked=allow_unchecked,
            require_crd_per_source=True,
        )
    subjects = [build_subject(result) for result in validation.results]
    findings = [finding for result in validation.results for finding in iter_findings(result, strict=strict)]
    findings += iter_skipped_kind_findings(validation.results)
    report = CommandReport(
        "validate", subjects, findings, _format_summary(validation), partial(validation.to_json, strict=strict)
    )
    print_report(report, format_name)
    sys.exit(validation.get_exit_code(strict=strict))


def _format_summary(validation: Validation) -> str:
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in validation.counts.items())
    summary = f"{format_count(len(validation.results), 'object')}: {counts}"
    if unreadable_count := sum(result.is_unreadable for result in validation.results):
        summary += f"; {unreadable_count:,} could not be read"
    if unchecked_count := sum(bool(result.check_failures) for result in validation.results):
        summary += f"; {unchecked_count:,} could not be fully checked"
    return summary
