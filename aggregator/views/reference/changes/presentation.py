"""Selects and sorts the changes for a page, and links them to fields."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from aggregator.core.data import EACH_ITEM, EACH_VALUE, FieldPath
from aggregator.core.text import escape_unprintable, format_count
from aggregator.diffing import CHANGE_LEVELS, Change, compare_versions
from aggregator.kube.crd.model import Crd, ServedVersion
from aggregator.schema.keywords import RESOURCE_FIELDS, Schema
from aggregator.views.reference.fields import get_element_schema
from aggregator.views.reference.urls import build_anchor

_REWORDING_CODES = ("description-changed", "list-type-changed", "map-type-changed")
"""A safe change with one of these codes has no effect on behavior. Such changes often outnumber all others."""


class FormattedChange(NamedTuple):
    """A change as printable text."""

    message: str
    level: str = ""
    """Empty between two versions of a kind, where objects are converted and so nothing breaks."""
    code: str = ""
    version: str = ""
    path: str = ""
    anchor: str = ""
    """Empty unless the version's page has the field."""
    is_rewording: bool = False


class ChangeList(NamedTuple):
    """The changes that a page lists under one heading."""

    entries: list[FormattedChange]
    rewording_count: int
    """The number of rewordings, which are not listed in `entries`."""

    @classmethod
    def from_changes(cls, changes: Sequence[FormattedChange]) -> ChangeList:
        """Count the rewordings in `changes`, and sort the other changes by descending severity."""
        entries = [change for change in changes if not change.is_rewording]
        entries.sort(key=lambda change: (*CHANGE_LEVELS, "").index(change.level))
        return cls(entries, len(changes) - len(entries))

    @property
    def summary(self) -> str:
        """The change counts as text."""
        breaking_count = sum(change.level == "breaking" for change in self.entries)
        phrases = []
        if self.entries:
            phrases.append(
                format_count(len(self.entries), "change")
                + (f" ({breaking_count:,} breaking)" if breaking_count else "")
            )
        if self.rewording_count:
            phrases.append(format_count(self.rewording_count, "rewording"))
        return ", ".join(phrases) or "nothing"

    def build_field_badges(self) -> dict[str, str]:
        """Return the badge, `new` or `changed`, of each affected field, by anchor."""
        badges = {change.anchor: "changed" for change in self.entries if change.anchor}
        return badges | {
            change.anchor: "new" for change in self.entries if change.anchor and change.code == "field-added"
        }


def list_version_changes(old_version: ServedVersion, new_version: ServedVersion) -> ChangeList:
    """List the schema changes from `old_version` to `new_version`."""
    return ChangeList.from_changes(
        [
            change._replace(level="")
            for change in format_changes(compare_versions(old_version, new_version), new_version.crd)
        ]
    )


def format_changes(changes: Iterable[Change], crd: Crd | None) -> list[FormattedChange]:
    """Format the `changes` whose result is `crd`, which is None if the CRD was removed."""
    versions = {version.name: version for version in crd.versions} if crd else {}

    @cache
    def get_schema(version: str) -> Schema:
        return versions[version].schema.to_dict() or {}

    return [
        FormattedChange(
            level=change.level,
            code=change.code,
            version=change.version,
            path=escape_unprintable(change.path),
            anchor=_find_anchor(get_schema(change.version), change.path_segments) if change.path_segments else "",
            message=escape_unprintable(change.message),
            is_rewording=change.level == "safe" and change.code in _REWORDING_CODES,
        )
        for change in changes
    ]


def _find_anchor(node: Schema, path_segments: FieldPath) -> str:
    """Return the anchor of the field at `path_segments` in `node`, or an empty string if it does not exist."""
    if len(path_segments) == 1 and path_segments[0] in RESOURCE_FIELDS:
        return str(path_segments[0])  # on every page, declared or not
    names = []
    for segment in path_segments:
        if segment in node.get("properties", ()):
            node = node["properties"][segment]
            names.append(str(segment))
        elif segment in (EACH_ITEM, EACH_VALUE) and (element := get_element_schema(node)) is not None:
            node = element
        else:
            return ""
    return build_anchor(names)
