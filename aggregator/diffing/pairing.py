"""Selects the CRDs of two snapshots to compare, and pairs them."""

from typing import NamedTuple

from aggregator.catalog.snapshot import Snapshot
from aggregator.kube.crd.model import Crd


class ComparedCrds(NamedTuple):
    """The old and the new CRDs, each sorted by name."""

    old: list[Crd]
    new: list[Crd]

    @classmethod
    def from_snapshots(cls, old: Snapshot, new: Snapshot) -> ComparedCrds:
        """Select the CRDs of `old` and `new`, including those that serve no version.

        A cluster has the CRDs of many projects. If only one snapshot is of a cluster, its unrelated CRDs are excluded.
        """
        old_crds, new_crds = list_all_crds(old), list_all_crds(new)
        if _is_cluster(old_crds) == _is_cluster(new_crds):
            return cls(old_crds, new_crds)
        if _is_cluster(old_crds):
            return cls(_select_related_crds(old_crds, new_crds), new_crds)
        return cls(old_crds, _select_related_crds(new_crds, old_crds))

    def list_pairs(self) -> list[tuple[Crd | None, Crd | None]]:
        """Pair the CRDs by name, or else by group and kind, since a new plural changes the name of a CRD."""
        new_by_name = {crd.name: crd for crd in self.new}
        same_name_crds = {crd.name: new_by_name.pop(crd.name, None) for crd in self.old}
        unmatched_crds = {(crd.group, crd.names.kind): crd for crd in new_by_name.values()}
        pairs = [
            (crd, same_name_crds[crd.name] or unmatched_crds.pop((crd.group, crd.names.kind), None)) for crd in self.old
        ]
        return [*pairs, *((None, crd) for crd in unmatched_crds.values())]


def list_all_crds(snapshot: Snapshot) -> list[Crd]:
    """List the CRDs of `snapshot` sorted by name, including those that serve no version."""
    accepted = (crd for group in snapshot.groups.values() for crd in group.accepted_crds)
    return sorted((crd for crd in accepted if crd.origin.type != "own API"), key=lambda crd: crd.name)


def _select_related_crds(cluster_crds: list[Crd], other_crds: list[Crd]) -> list[Crd]:
    """Return the `cluster_crds` that share a group or an owner with `other_crds`.

    The owners come from the installed copies of `other_crds`, since only a cluster records the release. If no copy
    records one, as after the only group was renamed, they come from the labels of `other_crds`.
    """
    groups, names = {crd.group for crd in other_crds}, {crd.name for crd in other_crds}
    installed_owners = {crd.owner for crd in cluster_crds if crd.name in names and any(crd.owner)}
    owners = installed_owners or {crd.owner for crd in other_crds}
    return [crd for crd in cluster_crds if crd.group in groups or any(map(crd.owner.matches, owners))]


def _is_cluster(crds: list[Crd]) -> bool:
    return any(crd.origin.type == "cluster" for crd in crds)
