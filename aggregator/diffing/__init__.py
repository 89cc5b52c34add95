"""Finds the changes between two sets of CRDs, and classifies them by compatibility.

`compare_snapshots` compares two snapshots, and `compare_versions` two versions of one kind. Both return `Change`s.
`Change.path_segments` is the path of the changed field, with EACH_ITEM for list items and EACH_VALUE for map values.
"""

from itertools import chain

from aggregator.catalog.snapshot import Snapshot
from aggregator.core.parallel import get_worker_count, parallel_map
from aggregator.diffing.crds import compare_crds
from aggregator.diffing.model import CHANGE_LEVELS, Change
from aggregator.diffing.pairing import ComparedCrds
from aggregator.diffing.versions import compare_schemas
from aggregator.kube.crd.model import ServedVersion, count_schema_bytes

__all__ = ["CHANGE_LEVELS", "Change", "compare_snapshots", "compare_versions"]


def compare_snapshots(old: Snapshot, new: Snapshot) -> list[Change]:
    """List the changes from `old` to `new`, grouped by CRD."""
    kubernetes_version = new.builtins.types.kubernetes_version
    pairs = ComparedCrds.from_snapshots(old, new).list_pairs()
    changed_versions = (
        version
        for old_crd, new_crd in pairs
        if old_crd and new_crd
        for version in new_crd.versions
        if version not in old_crd.versions
    )
    worker_count = get_worker_count(count_schema_bytes(changed_versions))
    changes_per_crd = parallel_map(lambda pair: list(compare_crds(*pair, kubernetes_version)), pairs, worker_count)
    return list(chain.from_iterable(changes_per_crd))


def compare_versions(older: ServedVersion, newer: ServedVersion) -> list[Change]:
    """List the schema changes from `older` to `newer`. Levels are only indicative, since objects are converted."""
    return list(compare_schemas(older, newer))
