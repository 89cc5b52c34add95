"""Groups equal changes across kinds, versions and fields, so that a report prints each once."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from aggregator.core.data import EACH_ITEM, EACH_VALUE
from aggregator.diffing.model import Change


class ChangeGroup(NamedTuple):
    """The occurrences of one change."""

    changes: list[Change]

    @property
    def representative(self) -> Change:
        """The change to display: one with a counterexample if possible, and with the shortest path."""
        return min(self.changes, key=lambda change: (not (change.example or change.update), len(change.path)))

    @property
    def paths(self) -> list[str]:
        """The distinct paths of the changes."""
        return list(dict.fromkeys(change.path for change in self.changes))

    @property
    def formatted_kinds(self) -> str:
        """The kinds and versions in which it occurs, such as `Gateway, HTTPRoute (v1, v1beta1); TCPRoute (v1)`."""
        versions: dict[str, dict[str, None]] = defaultdict(dict)
        for change in self.changes:
            versions[change.kind][change.version] = None
        kinds: dict[str, list[str]] = defaultdict(list)
        for kind, names in versions.items():
            kinds[", ".join(filter(None, names))].append(kind)
        return "; ".join(
            ", ".join(names) + (f" ({version_list})" if version_list else "") for version_list, names in kinds.items()
        )

    @property
    def qualifiers(self) -> list[str]:
        """The labels for conditions that reduce the impact of the change."""
        is_alpha = all(change.alpha for change in self.changes)
        return [
            *(["only in status"] if self.representative.status_only else ()),
            *(["only in alpha"] if is_alpha else ()),
        ]


def group_changes(changes: Iterable[Change]) -> list[ChangeGroup]:
    """Group the `changes` that have the same message and field name. The groups with the most impact come first."""
    groups: dict[tuple[object, ...], list[Change]] = defaultdict(list)
    for change in changes:
        names = [segment for segment in change.path_segments if segment not in (EACH_ITEM, EACH_VALUE)]
        # A message that quotes a pattern is specific enough without the field name.
        name = names[-1] if names and change.code != "pattern-changed" else None
        groups[change.level, change.code, change.message, change.accepted, change.status_only, name].append(change)
    return sorted(
        map(ChangeGroup, groups.values()),
        key=lambda group: (bool(group.representative.path_segments), len(group.qualifiers)),
    )
