"""The changes since the `--since` baseline. Each CRD is compared once, when a page first needs it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import msgspec

from aggregator.catalog.snapshot import Snapshot
from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import compute_digest, encode_json
from aggregator.core.diagnostics import DeclaredGvk
from aggregator.core.filters import get_group_label
from aggregator.diffing.crds import compare_crds
from aggregator.diffing.pairing import ComparedCrds
from aggregator.kube.crd.model import Crd, ServedVersion
from aggregator.kube.crd.spec import CrdSpec
from aggregator.views.reference.builtin.kinds import is_builtin
from aggregator.views.reference.changes.presentation import ChangeList, FormattedChange, format_changes
from aggregator.views.reference.contents import SiteContents
from aggregator.views.reference.urls import build_page_path


class KindChanges(NamedTuple):
    """One kind on the changes page."""

    kind: str
    pages: dict[str, str]
    """The page paths by version, with the preferred version first."""
    changes: ChangeList


class ChangesPage(NamedTuple):
    """The content of the changes page: the changed kinds, by group."""

    title: str
    groups: dict[str, list[KindChanges]]


@dataclass(frozen=True)
class _CrdPair:
    """The old and new definition of a CRD. One of them may be None."""

    old: Crd | None
    new: Crd | None
    latest: Crd
    """`new`, or `old` if `new` is None."""
    missing_reason: str
    """Why the CRD may still exist although `new` is None. Empty if it is present or certainly removed."""

    @cached_property
    def digest(self) -> str:
        specs = ([getattr(crd, name) for name in CrdSpec.__struct_fields__] for crd in (self.old, self.new) if crd)
        stored_versions = self.old and self.old.stored_versions
        return compute_digest(repr((bool(self.new), self.missing_reason, stored_versions, *specs)))


def _get_missing_reason(crd: Crd, invalid_crd_names: set[str]) -> str:
    """Return why `crd` may be missing but not removed. An empty name in `invalid_crd_names` is an unreadable file."""
    if crd.name in invalid_crd_names:
        return "the CRD could not be published; the index says why"
    if "" in invalid_crd_names:
        return "the CRD is missing, but may be in a file that could not be read; the index names it"
    return ""


class RecentChanges:
    """Compares the kinds of a site with the CRDs of a baseline snapshot."""

    def __init__(self, contents: SiteContents, baseline: Snapshot) -> None:
        self._contents = contents
        invalid_crd_names = {diagnostic.crd for diagnostic in contents.snapshot.diagnostics if diagnostic.is_error}
        pairs = [
            _CrdPair(old, new, latest, missing_reason="" if new else _get_missing_reason(latest, invalid_crd_names))
            for old, new in ComparedCrds.from_snapshots(baseline, contents.snapshot).list_pairs()
            if (latest := new or old)
        ]
        self._pairs = {pair.latest.name: pair for pair in pairs}

    def get_digest(self, served_version: ServedVersion | None = None) -> str:
        """Return a digest of the comparison's inputs for `served_version`, or for all kinds if it is None."""
        if served_version is None:
            return compute_digest(*(pair.digest for pair in self._pairs.values()))
        return pair.digest if (pair := self._find_pair(served_version)) else ""

    def list_changes(self, served_version: ServedVersion) -> ChangeList:
        """List the changes to `served_version`, and to its CRD as a whole."""
        changes = self._compare_pair(pair) if (pair := self._find_pair(served_version)) else []
        return ChangeList.from_changes(
            [change for change in changes if change.version in ("", served_version.version.name)]
        )

    def build_page(self, title: str) -> ChangesPage:
        """Collect the changes of all selected kinds, including removed ones."""
        gvk_filter = self._contents.gvk_filter
        groups = defaultdict(list)
        for pair in sorted(self._pairs.values(), key=lambda pair: (pair.latest.group, pair.latest.names.kind.lower())):
            group, kind = pair.latest.group, pair.latest.names.kind
            if not gvk_filter.may_match(
                DeclaredGvk(group, kind, tuple(version.name for version in pair.latest.versions))
            ):
                continue
            changes = [
                change
                for change in self._compare_pair(pair)
                if not change.version or gvk_filter.matches(group, change.version, kind)
            ]
            if changes:
                pages = {
                    served_version.version.name: build_page_path(served_version)
                    for served_version in self._get_versions(pair)
                }
                groups[get_group_label(group)].append(KindChanges(kind, pages, ChangeList.from_changes(changes)))
        return ChangesPage(title, dict(groups))

    @cached_property
    def _versions_by_crd(self) -> dict[str, list[ServedVersion]]:
        return {versions[0].crd.name: versions for versions in self._contents.kinds if not is_builtin(versions[0])}

    def _get_versions(self, pair: _CrdPair) -> list[ServedVersion]:
        return self._versions_by_crd.get(pair.latest.name, [])

    def _find_pair(self, served_version: ServedVersion) -> _CrdPair | None:
        return None if is_builtin(served_version) else self._pairs.get(served_version.crd.name)

    def _compare_pair(self, pair: _CrdPair) -> list[FormattedChange]:
        if pair.missing_reason:
            return [FormattedChange(pair.missing_reason)]
        builtins = self._contents.snapshot.builtins
        versions = self._get_versions(pair)

        def render() -> CompressedChunk:
            return CompressedChunk.from_bytes(
                encode_json(
                    format_changes(compare_crds(pair.old, pair.new, builtins.types.kubernetes_version), pair.new)
                )
            )

        # A CRD without a page has no cache owner, so use the digest of the built-ins.
        owner = versions[0].digest if versions else builtins.digest
        compressed = self._contents.snapshot.cache.get(owner, "reference-changes", pair.digest, render)
        return msgspec.json.decode(compressed.decompress(), type=list[FormattedChange])
