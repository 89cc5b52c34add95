"""Formats a command's findings for a terminal or a CI system."""

import functools
import json
from collections.abc import Callable
from typing import Any

import click
from click.core import ParameterSource

from aggregator.cli.options import CommandFunction, option
from aggregator.cli.reports import ci, text
from aggregator.cli.reports.findings import CommandReport
from aggregator.cli.reports.sarif import format_sarif

_FORMATTERS: dict[str, Callable[[CommandReport], str]] = {
    "text": text.format_text_report,
    "json": lambda report: json.dumps(report.build_json(), indent=2),
    "markdown": text.format_markdown_report,
    "github": ci.format_github_annotations,
    "junit": ci.format_junit,
    "sarif": format_sarif,
}


def add_report_options(command: CommandFunction) -> CommandFunction:
    """Add `--format` and `--json`, which `command` receives as the single argument `format_name`."""
    choice = click.Choice(list(_FORMATTERS))
    # CRD_OPENAPI_FORMAT belongs to `export`, which has different formats.
    envvar = "CRD_OPENAPI_REPORT_FORMAT"
    help_text = "The report format. The default is text."

    @click.option("--format", "format_name", type=choice, default="text", envvar=envvar, help=help_text)
    @option("--json", "as_json", is_flag=True, help="Short for --format json.")
    @functools.wraps(command)
    def wrapper(*, format_name: str, as_json: bool, **kwargs: Any) -> None:
        if _is_on_command_line("as_json") and _is_on_command_line("format_name") and format_name != "json":
            raise click.UsageError(f"--json and --format {format_name} are mutually exclusive")
        is_json_overridden = _is_on_command_line("format_name") and not _is_on_command_line("as_json")
        command(format_name="json" if as_json and not is_json_overridden else format_name, **kwargs)

    return wrapper


def _is_on_command_line(parameter_name: str) -> bool:
    return click.get_current_context().get_parameter_source(parameter_name) is ParameterSource.COMMANDLINE


def print_report(report: CommandReport, format_name: str) -> None:
    """Print `report` to standard output in the format `format_name`."""
    click.echo(_FORMATTERS[format_name](report))
