"""`crd-openapi export`."""

import logging
import signal
import sys
from typing import Any

import click

from aggregator.cli.errors import log_input_error
from aggregator.cli.options import add_site_options, add_source_options, option, resolve_sources_and_baseline
from aggregator.cli.terminal import create_progress_bar, print_status
from aggregator.core import logs
from aggregator.core.errors import RenderError
from aggregator.core.filters import GvkFilter
from aggregator.core.text import escape_unprintable, format_count
from aggregator.library.api import CrdSet, load_filtered
from aggregator.library.export import Exported
from aggregator.sources.options import SourceOptions
from aggregator.views.table import VIEWS
from aggregator.views.view import FileView

_FORMATS_HELP = "\n".join(
    f"  {view.name:<12}{'file' if isinstance(view, FileView) else 'directory':<9}  {view.summary}" for view in VIEWS
)
_MAX_LISTED_FILES = 20


def _parse_renames(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for value in values:
        schema_path, _, name = value.rpartition("=")
        if not schema_path or not name:
            raise click.BadParameter(escape_unprintable(f"expected PLACE=NAME, got {value!r}"))
        if renames.setdefault(schema_path, name) != name:
            raise click.BadParameter(escape_unprintable(f"{schema_path} is given two names"))
    return renames


@click.command(epilog=f"\b\nFormats:\n{_FORMATS_HELP}")
@add_source_options
@option("--format", "format_name", required=True, type=click.Choice([view.name for view in VIEWS]), help="See below.")
@option("--output", "-o", required=True, metavar="PATH", help="The output file or directory; - is standard output.")
@option("--group", multiple=True, metavar="GROUP", help="Only this API group; core is the empty group. Repeatable.")
@option("--version", multiple=True, metavar="VERSION", help="Only this version. Repeatable.")
@option("--kind", multiple=True, metavar="KIND", help="Only this kind, or KIND/VERSION. Repeatable.")
@option("--preferred", is_flag=True, help="Only each kind's preferred version.")
@add_site_options
@option("--keep-names", metavar="FILE", help="In the client view, keep the names of this previous export.")
@option(
    "--rename",
    multiple=True,
    metavar="PLACE=NAME",
    callback=_parse_renames,
    help="In the client view, name one type or operation. Repeatable.",
)
@option("--check", is_flag=True, help="Write nothing, and exit with 1 if the output is out of date.")
@option("--verify", is_flag=True, help="Validate the document with openapi-spec-validator before writing it.")
def export(
    sources: SourceOptions, format_name: str, output: str, check: bool, since: str | None, **options: Any
) -> None:
    """Write a document or a directory of documents. If the input has an error, nothing is written."""
    if not output or (check and output == "-"):
        raise click.BadParameter("expected the path of a file or a directory", param_hint="--output")
    sources, baseline = resolve_sources_and_baseline(sources, since)
    logs.configure_logging(logging.WARNING)
    # Handle SIGTERM like SIGINT, so that staged files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print_status("Reading CRDs")
    gvk_filter = GvkFilter.from_terms(options["group"], options["version"], options["kind"])
    crds = load_filtered(sources, format_name, gvk_filter)
    for diagnostic in crds.input_diagnostics:
        if gvk_filter.may_match(diagnostic.declared):
            logs.log_diagnostic(diagnostic)
    options |= {
        "since": CrdSet(baseline) if baseline else None,
        "progress": create_progress_bar(f"Rendering {format_name}"),
    }
    try:
        result = crds.export(format_name, output, check=check, **options)
    except RenderError as error:
        for diagnostic in error.diagnostics:
            if diagnostic not in crds.input_diagnostics:
                log_input_error(diagnostic)
        raise RenderError(f"nothing was {'checked' if check else 'written'}, because {error}") from None
    if check and not result.up_to_date:
        _print_differences(output, result)
        sys.exit(1)
    if result.up_to_date:
        print_status(f"{output} is up to date")
    elif output != "-":
        removed = f", and removed {len(result.removed)}" if result.removed else ""
        print_status(f"Wrote {format_count(len(result.changed), 'file')} to {output}{removed}")


def _print_differences(output: str, result: Exported) -> None:
    lines = [f"would write {name}" for name in result.changed] + [f"would remove {name}" for name in result.removed]
    for line in lines[:_MAX_LISTED_FILES]:
        click.echo(escape_unprintable(line))
    if len(lines) > _MAX_LISTED_FILES:
        click.echo(f"and {len(lines) - _MAX_LISTED_FILES:,} more")
    click.echo(escape_unprintable(f"{output} is out of date. Run the export again without --check."))
