"""Lists the CRDs for the CRD API: the published CRDs from files, and those in the registry if there is one."""

import threading
from collections.abc import Sequence

from aggregator.catalog.store import Catalog
from aggregator.core.status import StatusError
from aggregator.registry.file_records import RESOURCE_VERSION_MODULUS, FileRecord
from aggregator.registry.journal import Journal
from aggregator.registry.records import CrdRecord
from aggregator.registry.source import RegistrySource


class CrdLister:
    """Syncs with the catalog only on a read, so an unused CRD API has no cost."""

    def __init__(self, catalog: Catalog, registry: RegistrySource | None = None) -> None:
        self.registry = registry
        self._catalog = catalog
        self._file_journal = Journal({}, 0)
        self._lock = threading.Lock()
        self._catalog_revision = -1

    def get_journal(self) -> Journal:
        """Return the journal, synced with the CRDs from files. The sources must have loaded."""
        journal = self.registry.store.journal if self.registry else self._file_journal
        with self._lock:
            if (revision := self._catalog.revision) != self._catalog_revision:
                journal.set_file_records(self._build_file_records(journal))
                self._catalog_revision = revision
        return journal

    def get_resource_version(self, records: Sequence[CrdRecord], revision: int) -> int:
        """Return the resourceVersion of a list. Without a registry it depends only on the content."""
        if self.registry:
            return revision
        versions = (record.resource_version for record in records if isinstance(record, FileRecord))
        return sum(versions) % RESOURCE_VERSION_MODULUS or 1  # clients treat 0 as any version

    def find_revision(self, requested_version: int, records: Sequence[CrdRecord], revision: int) -> int:
        """Map `requested_version` to a journal revision. Raises StatusError if it is unknown.

        `records` and `revision` are the current list and its revision.
        """
        if self.registry:
            return requested_version
        if requested_version != self.get_resource_version(records, revision):
            raise StatusError(410, f"resourceVersion {requested_version} does not match the current files; list again")
        return revision

    def _build_file_records(self, journal: Journal) -> dict[str, FileRecord]:
        records = {}
        for group in self._catalog.get_snapshot().groups.values():
            for crd in group.accepted_crds:
                if crd.origin.type == "file":
                    existing = journal.file_records.get(crd.name)
                    records[crd.name] = existing if existing and existing.crd is crd else FileRecord(crd)
        return records
