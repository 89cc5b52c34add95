"""Collects the load results of the sources, and builds snapshots from them."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping

from aggregator.catalog.cache import RenderCache
from aggregator.catalog.groups import Group, build_group
from aggregator.catalog.snapshot import READ_ONLY_CRD_API_ORIGIN, Snapshot
from aggregator.core.diagnostics import Diagnostic
from aggregator.kube.builtins import Builtins
from aggregator.kube.crd.model import Crd, LoadResult

_EMPTY_RESULT = LoadResult()


class Catalog:
    """Holds the load results of each source, one per file or cluster object.

    Sources take precedence in the order of their first update: a later one overrides an earlier one.
    """

    def __init__(
        self, cache: RenderCache | None = None, on_diagnostic: Callable[[Diagnostic], None] | None = None
    ) -> None:
        """Create an empty catalog. `on_diagnostic` is called with each diagnostic when it first appears."""
        self.cache = cache or RenderCache()
        self._on_diagnostic = on_diagnostic
        self.revision = 0
        """Incremented on every change, before the change becomes visible."""
        self._lock = threading.RLock()
        self._load_results: dict[str, dict[str, LoadResult]] = {}
        self._crds_by_group: dict[str, dict[tuple[str, str], list[Crd]]] = defaultdict(dict)
        self._builtins = Builtins()
        self._changed_groups: set[str] = set()
        self._snapshot = Snapshot({}, self._builtins, (), self.cache)
        self._snapshot_revision = 0
        self.cache.update_owners(_collect_shared_digests(self._snapshot), ())

    def update(self, source: str, load_results: Mapping[str, LoadResult | None], *, replace_all: bool = False) -> None:
        """Atomically set the `load_results` of `source`. None removes a key; `replace_all` removes unlisted keys."""
        with self._lock:
            previous = self._load_results.setdefault(source, {})
            for key in {**previous, **load_results} if replace_all else load_results:
                self._set_load_result(source, key, load_results.get(key) or _EMPTY_RESULT)

    def set_builtins(self, builtins: Builtins) -> None:
        """Replace the built-in APIs."""
        with self._lock:
            previous = self._builtins
            if (builtins.digest, builtins.diagnostics) != (previous.digest, previous.diagnostics):
                self.revision += 1
                self._report_new_diagnostics(builtins.diagnostics, previous.diagnostics)
                self._builtins = builtins
                self._changed_groups |= self._crds_by_group.keys()

    def get_snapshot(self) -> Snapshot:
        """Return the current snapshot. It is built on demand, so a burst of changes causes only one rebuild."""
        with self._lock:
            if self._snapshot_revision != self.revision:
                self._snapshot, self._snapshot_revision = self._build_snapshot(self._snapshot), self.revision
            return self._snapshot

    def list_all_crds(self) -> list[Crd]:
        """List the CRDs of every source, including those that are overridden, in conflict or not served."""
        with self._lock:
            return [
                crd
                for load_results in self._load_results.values()
                for result in load_results.values()
                for crd in result.crds
            ]

    def _set_load_result(self, source: str, key: str, result: LoadResult) -> None:
        previous = self._load_results[source].get(key, _EMPTY_RESULT)
        if result == previous:
            return
        self.revision += 1
        self._report_new_diagnostics(result.diagnostics, previous.diagnostics)
        for crd in previous.crds:
            self._crds_by_group[crd.group].pop((source, key), None)
        for crd in result.crds:
            self._crds_by_group[crd.group].setdefault((source, key), []).append(crd)
        self._changed_groups.update(crd.group for crd in previous.crds + result.crds)
        self._load_results[source][key] = result
        if result == _EMPTY_RESULT:
            del self._load_results[source][key]

    def _build_snapshot(self, old: Snapshot) -> Snapshot:
        groups = dict(old.groups)
        old_digests = _collect_shared_digests(old)
        new_digests = set()
        builtins_changed = old.builtins is not self._builtins
        for name in self._changed_groups:
            previous = groups.pop(name, Group())
            old_digests |= previous.collect_digests()
            if not self._crds_by_group[name]:
                del self._crds_by_group[name]
                continue
            sources = [self._list_source_crds(source, name) for source in self._load_results]
            groups[name] = group = build_group(sources, self._builtins, Group() if builtins_changed else previous)
            new_digests |= group.collect_digests()
            self._report_new_diagnostics(group.diagnostics, previous.diagnostics)
        self._changed_groups.clear()
        load_results = [result for by_key in self._load_results.values() for result in by_key.values()]
        diagnostics = tuple(
            diagnostic for result in load_results if result.diagnostics for diagnostic in result.diagnostics
        )
        is_empty = all(crd.origin == READ_ONLY_CRD_API_ORIGIN for result in load_results for crd in result.crds)
        skipped_kinds = tuple(kind for result in load_results for kind in result.skipped_kinds) if is_empty else ()
        new = Snapshot(groups, self._builtins, diagnostics, self.cache, skipped_kinds, is_empty)
        new_digests |= _collect_shared_digests(new)
        # Every rendered document embeds the Kubernetes types, so a change to them evicts all entries.
        self.cache.update_owners(
            new_digests, old_digests if old.builtins.types != new.builtins.types else old_digests - new_digests
        )
        return new

    def _list_source_crds(self, source: str, group: str) -> list[Crd]:
        # Sort by path component, which is the order in which kubectl walks a directory.
        keys = [key for source_name, key in self._crds_by_group[group] if source_name == source]
        keys.sort(key=lambda key: key.split(os.sep))
        return [crd for key in keys for crd in self._crds_by_group[group][source, key]]

    def _report_new_diagnostics(self, diagnostics: tuple[Diagnostic, ...], previous: tuple[Diagnostic, ...]) -> None:
        reported = set(previous)
        for diagnostic in diagnostics:
            if self._on_diagnostic and diagnostic not in reported:
                self._on_diagnostic(diagnostic)


def _collect_shared_digests(snapshot: Snapshot) -> set[str]:
    builtins = snapshot.builtins
    return {snapshot.digest, builtins.digest, *(api.digest for api in builtins.documents.values())}
