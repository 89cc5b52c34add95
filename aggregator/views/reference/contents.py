"""The kinds that have pages in a site, and the relations between their versions."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from aggregator.catalog.snapshot import Snapshot
from aggregator.core.filters import GvkFilter
from aggregator.kube.crd.model import ServedVersion, get_version_sort_key
from aggregator.views.reference.builtin.kinds import is_builtin, list_builtin_versions
from aggregator.views.reference.urls import build_page_path

_ALPHA_STAGE = get_version_sort_key("v1alpha1")[0]


class VersionTab(NamedTuple):
    """One entry in a kind's version selector."""

    name: str
    badges: tuple[str, ...]
    """For example, `storage`."""
    page_path: str
    """Empty if the version has no page."""


@dataclass(frozen=True)
class SiteContents:
    """The selected kinds of a snapshot."""

    snapshot: Snapshot
    gvk_filter: GvkFilter
    include_builtins: bool

    @cached_property
    def pages(self) -> dict[str, ServedVersion]:
        """Every version that has a page, by the page's path."""
        versions = self.snapshot.list_served_versions(self.gvk_filter)
        if self.include_builtins:
            versions += (
                served_version
                for served_version in list_builtin_versions(self.snapshot.builtins)
                if served_version.is_selected(self.gvk_filter)
            )
        return {build_page_path(served_version): served_version for served_version in versions}

    @cached_property
    def kinds(self) -> list[list[ServedVersion]]:
        """Each kind's versions, with the preferred version first. The kinds are in index order."""
        versions_by_kind = defaultdict(list)
        for served_version in self.pages.values():
            versions_by_kind[
                is_builtin(served_version), served_version.group, served_version.kind.lower(), served_version.kind
            ].append(served_version)
        return [
            sorted(versions_by_kind[key], key=lambda served_version: served_version.version.deprecated)
            for key in sorted(versions_by_kind)
        ]

    def get_cache_owner(self, served_version: ServedVersion) -> str:
        """Return the digest that owns the cache entries rendered from `served_version`."""
        return (
            self.snapshot.builtins.apis[served_version.api_path].digest
            if is_builtin(served_version)
            else served_version.digest
        )

    def find_previous_version(self, served_version: ServedVersion) -> ServedVersion | None:
        """Return the closest preceding version that has a page, in the order v1alpha1, v1beta1, v1, v2alpha1."""
        current_key = _get_chronological_key(served_version.version.name)
        if current_key is None:
            return None
        siblings = (
            self.pages.get(build_page_path(served_version, version.name)) for version in served_version.crd.versions
        )
        versions_by_key = {_get_chronological_key(sibling.version.name): sibling for sibling in siblings if sibling}
        previous_keys = [key for key in versions_by_key if key and key < current_key]
        return versions_by_key[max(previous_keys)] if previous_keys else None

    def list_version_tabs(self, served_version: ServedVersion) -> list[VersionTab]:
        """List the selected versions of the kind of `served_version`, including those that are not served."""
        tabs = []
        for version in sorted(served_version.crd.versions, key=lambda version: get_version_sort_key(version.name)):
            if self.gvk_filter.matches(served_version.group, version.name, served_version.kind):
                badge_conditions = {
                    "storage": version.storage and not is_builtin(served_version),
                    "deprecated": version.deprecated,
                    "not served": not version.served,
                }
                path = build_page_path(served_version, version.name)
                badges = tuple(badge for badge, applies in badge_conditions.items() if applies)
                tabs.append(VersionTab(version.name, badges, path if path in self.pages else ""))
        return tabs


def _get_chronological_key(version: str) -> tuple[int, ...] | None:
    """Return a key that sorts versions from oldest to newest, or None for a name such as `nightly`."""
    stage, major, minor, _ = get_version_sort_key(version)
    return (-major, -stage, -minor) if stage <= _ALPHA_STAGE else None
