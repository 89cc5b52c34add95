"""Reports as text for a terminal, and as Markdown for a pull request."""

import click

from aggregator.cli.reports.findings import CommandReport, Finding
from aggregator.core.markdown import escape_comment_text, format_inline_code
from aggregator.core.text import escape_unprintable

_SEVERITY_COLORS = {"error": "red", "warning": "yellow"}


def format_text_report(report: CommandReport) -> str:
    """Return a paragraph for each finding, followed by the summary."""
    return "\n".join([*map(_format_paragraph, report.findings), report.summary])


def format_markdown_report(report: CommandReport) -> str:
    """Return the summary, followed by a list of the findings."""
    summary = escape_comment_text(escape_unprintable(report.summary))
    return "\n\n".join(filter(None, (f"**{summary}**", "\n".join(map(format_list_item, report.findings)))))


def format_list_item(finding: Finding) -> str:
    """Return `finding` as a Markdown list item."""
    location = " ".join(
        format_inline_code(escape_unprintable(value))
        for value in (finding.location, finding.subject.name, finding.field)
        if value
    )
    text = escape_comment_text(
        escape_unprintable(f"{finding.message}. {finding.hint}" if finding.hint else finding.message)
    )
    return f"- **{'Error' if finding.is_failure else 'Warning'}** {location}: {text}"


def _format_paragraph(finding: Finding) -> str:
    """Return `finding` as text. The first line is in compiler format, which editors and CI systems turn into a link."""
    location = finding.location and click.style(escape_unprintable(finding.location), bold=True)
    severity = click.style(f"{finding.severity}[{finding.code}]", fg=_SEVERITY_COLORS[finding.severity], bold=True)
    lines = [
        ": ".join(filter(None, (location, severity, escape_unprintable(finding.subject.name)))) + finding.subject_suffix
    ]
    for label, text in (("field:", finding.field), ("message:", finding.message), ("hint:", finding.hint)):
        if text:
            lines.append(f"  {click.style(label.ljust(8), dim=True)} {escape_unprintable(text)}")
    return "\n".join(lines) + "\n"
