"""Human-readable reports of `diff`: text for a terminal, and Markdown for a pull request or release notes."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import chain

import click

from aggregator.cli.reports.findings import Finding
from aggregator.cli.reports.text import format_list_item
from aggregator.core.markdown import escape_comment_text, format_code_block, format_inline_code
from aggregator.core.text import escape_unprintable, format_count
from aggregator.diffing.acceptances import Acceptance
from aggregator.diffing.example_format import format_affected_value, format_example_yaml
from aggregator.diffing.grouping import ChangeGroup, group_changes
from aggregator.diffing.model import Change
from aggregator.diffing.result import Diff

_SECTION_COLORS = {"Breaking": "red", "Risky": "yellow", "Accepted": None, "Safe": "green"}
_MAX_LINE_LENGTH = 110
_MAX_MARKDOWN_LENGTH = 60_000
"""GitHub limits a comment to 65,536 characters."""


def format_diff_summary(diff: Diff) -> str:
    """Return the change counts of `diff` as one line."""
    crd_count_text = format_count(len(diff.crds), "CRD")
    counts = ", ".join(f"{count:,} {name}" for name, count in diff.counts.items() if count or name != "accepted")
    line = (
        f"{format_count(len(diff.changes), 'change')} in {crd_count_text}: {counts}"
        if diff.changes
        else f"No changes in {crd_count_text}"
    )
    if unchecked_count := len(diff.unchecked) + len(diff.unchecked_objects):
        line += f"; {format_count(unchecked_count, 'item')} could not be checked"
    return line


def describe_stale_acceptance(acceptance: Acceptance) -> str:
    """Return the message for an `acceptance` that matches no change."""
    return f"this accepted change does not occur: {' '.join(acceptance.criteria.values())}"


def format_diff_text(diff: Diff, object_findings: list[Finding], unchecked: list[Finding], *, verbose: bool) -> str:
    """Return the summary, the changes and the affected objects as text. Safe changes are listed only if `verbose`."""
    blocks = [click.style(format_diff_summary(diff), bold=True)]
    for title, changes in _group_by_section(diff).items():
        if title == "Safe" and not verbose:
            lines = _wrap_at_commas(_format_code_counts(changes))
        else:
            lines = list(
                chain.from_iterable(_iter_group_lines(group, verbose=verbose) for group in group_changes(changes))
            )
        blocks.append(_format_section(click.style(title, fg=_SECTION_COLORS[title], bold=True), lines))
    if diff.objects is not None:
        lines = [escape_unprintable(f"{finding.location}: {finding.description}") for finding in object_findings]
        blocks.append(_format_section(click.style(_format_objects_heading(diff), bold=True), lines))
    if unchecked:
        lines = [escape_unprintable(finding.located_description) for finding in unchecked]
        blocks.append(_format_section(click.style("Unchecked", bold=True), lines))
    if diff.stale:
        lines = [
            escape_unprintable(f"{acceptance.source}:{acceptance.line}: {describe_stale_acceptance(acceptance)}")
            for acceptance in diff.stale
        ]
        blocks.append(_format_section(click.style("Stale", bold=True), lines))
    if diff.changes and not verbose:
        blocks.append(click.style("Add --verbose for full examples, every field and the safe changes.", dim=True))
    return "\n\n".join(blocks)


def format_diff_markdown(diff: Diff, object_findings: list[Finding], unchecked: list[Finding], *, verbose: bool) -> str:
    """Return the report as Markdown, with examples and safe changes in collapsible sections.

    Unless `verbose` is set, omit those sections if the report would exceed `_MAX_MARKDOWN_LENGTH`.
    """
    for include_safe, include_details in ((True, True), (False, True), (False, False)):
        blocks = [f"**{format_diff_summary(diff)}**"]
        for title, changes in _group_by_section(diff).items():
            if title != "Safe":
                items = (_format_group_item(group, include_details=include_details) for group in group_changes(changes))
                blocks += [f"### {title}", "\n".join(items)]
                continue
            blocks += [f"### {title}", _format_code_counts(changes)]
            if include_safe and (
                listed_changes := [change for change in changes if change.code != "description-changed"]
            ):
                items = (_format_group_item(group, include_details=False) for group in group_changes(listed_changes))
                blocks.append(_format_collapsible("All but the descriptions", "\n".join(items)))
        if diff.objects is not None:
            blocks += [f"### {_format_objects_heading(diff)}", "\n".join(map(format_list_item, object_findings))]
        if unchecked:
            blocks += [
                "### Unchecked",
                "\n".join(map(format_list_item, unchecked)) if include_details else format_list_item(unchecked[0]),
            ]
        if diff.stale:
            items = (
                f"- {_format_code(f'{acceptance.source}:{acceptance.line}')}: "
                f"{_escape_text(describe_stale_acceptance(acceptance))}"
                for acceptance in diff.stale
            )
            blocks += ["### Stale", "\n".join(items)]
        markdown = "\n\n".join(filter(None, blocks))
        if verbose or len(markdown) <= _MAX_MARKDOWN_LENGTH:
            break
    return markdown


def _group_by_section(diff: Diff) -> dict[str, list[Change]]:
    sections: dict[str, list[Change]] = {title: [] for title in _SECTION_COLORS}
    for change in diff.changes:
        sections["Accepted" if change.accepted else change.level.title()].append(change)
    return {title: changes for title, changes in sections.items() if changes}


def _format_code_counts(changes: list[Change]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in Counter(change.code for change in changes).most_common())


def _wrap_at_commas(text: str) -> list[str]:
    """Wrap the comma-separated `text` to `_MAX_LINE_LENGTH`, breaking only after commas."""
    first_item, *other_items = text.split(", ")
    lines = [first_item]
    for item in other_items:
        if len(f"{lines[-1]}, {item},") <= _MAX_LINE_LENGTH:
            lines[-1] += f", {item}"
        else:
            lines[-1] += ","
            lines.append(item)
    return lines


def _format_objects_heading(diff: Diff) -> str:
    return f"Your objects: {len(diff.affected):,} of {len(diff.objects or ()):,} affected"


def _format_section(heading: str, lines: list[str]) -> str:
    return "\n".join([heading, *(f"  {line}" for line in lines)])


def _list_notes(group: ChangeGroup) -> list[str]:
    other_path_count = len(group.paths) - 1
    return (
        [f"also in {format_count(other_path_count, 'other field')}", *group.qualifiers]
        if other_path_count
        else group.qualifiers
    )


def _iter_group_lines(group: ChangeGroup, *, verbose: bool) -> Iterator[str]:
    change = group.representative
    path_prefix = f"{click.style(escape_unprintable(change.path), bold=True)}: " if change.path else ""
    yield f"{path_prefix}{escape_unprintable(change.message)} {click.style(f'[{change.code}]', dim=True)}"
    details = ["; ".join([f"in {group.formatted_kinds}", *_list_notes(group)])]
    if verbose:
        details += (f"also {path}" for path in group.paths if path != change.path)
    if change.accepted:
        details.append(f"because {' '.join(change.accepted.split())}")
    elif verbose and (example := format_example_yaml(change)):
        details += ["example:", *(f"  {line}" for line in example.splitlines())]
    elif affected_value := format_affected_value(change):
        details.append(f"example: {affected_value}")
    yield from (f"    {escape_unprintable(line)}" for line in details)


def _format_group_item(group: ChangeGroup, *, include_details: bool) -> str:
    change = group.representative
    description = (
        f"{_format_code(change.path)}: {_escape_text(change.message)}" if change.path else _escape_text(change.message)
    )
    notes = "; ".join([format_inline_code(change.code), *_list_notes(group)])
    item = f"- **{_escape_text(group.formatted_kinds)}**: {description} ({notes})"
    if change.accepted:
        return f"{item}. Reason: {_escape_text(change.accepted)}"
    details = []
    if include_details and (other_paths := [path for path in group.paths if path != change.path]):
        details.append(
            _format_collapsible("Other fields", "\n".join(f"- {_format_code(path)}" for path in other_paths))
        )
    if include_details and (example := format_example_yaml(change)):
        details.append(_format_collapsible("Example", format_code_block(example, "yaml")))
    return "\n".join([item, *(textwrap.indent(section, "  ") for section in details)])


def _format_collapsible(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{content}\n\n</details>"


def _format_code(text: str) -> str:
    return format_inline_code(escape_unprintable(text))


def _escape_text(text: str) -> str:
    return escape_comment_text(escape_unprintable(" ".join(text.split())))
