"""Formats the counterexample of a change for text reports: in full, or only the affected value."""

import re
from typing import Any

from aggregator.admission.examples import format_yaml
from aggregator.core.data import FieldPath, JsonObject, encode_json, get_at_path
from aggregator.diffing.counterexamples import to_example_path
from aggregator.diffing.model import Change
from aggregator.diffing.schemas.pairs import truncate_line
from aggregator.schema.keywords import RESOURCE_FIELDS
from aggregator.validation.correlation import NO_OLD_VALUE

_REPEATED_CHARACTER_PATTERN = re.compile(r"(\w)\1{29,}")
_PRESENCE_ONLY_CODES = ("field-removed", "required-added", "default-changed")
"""The codes whose counterexample shows only that the field is present or absent."""


def format_example_yaml(change: Change) -> str:
    """Return `change.example`, or both manifests of `change.update`, as YAML. Return "" if it has neither."""
    if not change.update:
        return format_yaml(change.example) if change.example else ""
    before, after, subresource = change.update
    second_action = f"write this to /{subresource}" if subresource else "update it to this"
    first_action = "Create this and write its status" if subresource and "status" in before else "Create this"
    return f"# {first_action},\n{format_yaml(before)}---\n# then {second_action}.\n{format_yaml(after)}"


def format_affected_value(change: Change) -> str:
    """Return the value that `change` affects on one line, or "" if it adds nothing to the message."""
    manifest = change.update.after if change.update else change.example
    has_affected_value = change.path_segments or change.code.startswith(("rule", "junctor"))
    if not manifest or not has_affected_value or change.code in _PRESENCE_ONLY_CODES:
        return ""
    path = to_example_path(change.path_segments)
    if change.update and (before := _format_value_at_path(change.update.before, path)):
        return f"from {before} to {_format_value_at_path(manifest, path)}"
    return _format_value_at_path(manifest, path)


def _format_value_at_path(manifest: JsonObject, path: FieldPath) -> str:
    value: Any = get_at_path(manifest, path, NO_OLD_VALUE)
    if not path:
        value = {name: member for name, member in value.items() if name not in RESOURCE_FIELDS[:2]}
    if value is NO_OLD_VALUE:
        return ""
    serialized = format_yaml(value, flow_style=True) if type(value) in (dict, list) else encode_json(value).decode()
    return truncate_line(
        _REPEATED_CHARACTER_PATTERN.sub(lambda match: f"{match[1] * 3}...({len(match[0])} characters)", serialized)
    )
