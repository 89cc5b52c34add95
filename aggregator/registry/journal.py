"""The visible CRDs, and a log of their recent changes for watches."""

import threading
from collections import deque
from itertools import islice
from typing import NamedTuple

from aggregator.core.limits import MIB
from aggregator.core.status import StatusError
from aggregator.registry.file_records import FileRecord
from aggregator.registry.records import CrdRecord, StoredRecord
from aggregator.registry.selectors import Selector

_MAX_ENTRIES = 1000
_MAX_BYTES = 32 * MIB


class JournalEntry(NamedTuple):
    """The state of a CRD before and after one write or one file change."""

    before: CrdRecord | None
    after: CrdRecord
    is_deletion: bool
    is_hidden: bool = False
    """Whether a file overrides the written CRD, so that the change is not visible."""

    @property
    def memory_size(self) -> int:
        """The bytes of memory that the entry retains."""
        return self.after.memory_size

    def get_event_type(self, selector: Selector) -> str | None:
        """Return the event type for a watch with `selector`, or None. A CRD that stops matching is DELETED.

        Mirrors kube-apiserver (apiserver pkg/storage/cacher/cache_watcher.go, convertToWatchEvent).
        """
        if self.is_hidden:
            return None
        matched_before = self.before is not None and selector.matches(self.before)
        if not self.is_deletion and selector.matches(self.after):
            return "MODIFIED" if matched_before else "ADDED"
        return "DELETED" if matched_before else None


class Journal:
    """Holds the current CRDs and the recent changes. Each change increments the revision."""

    def __init__(self, records: dict[str, StoredRecord], revision: int) -> None:
        self.revision = revision
        self.write_lock = threading.Lock()
        """A writer holds this from choosing the next revision until it has added its entry."""
        self.file_records: dict[str, FileRecord] = {}
        """The CRDs from files, by name. Each overrides the stored CRD with the same name."""
        self._records = records
        self._entries: deque[JournalEntry] = deque()
        self._memory_size = 0
        self._condition = threading.Condition()

    def get_stored(self, name: str) -> StoredRecord | None:
        """Return the stored CRD `name`, or None."""
        return self._records.get(name)

    def list_stored(self, selector: Selector) -> list[StoredRecord]:
        """Return the stored CRDs that match `selector`, sorted by name, including those that a file overrides."""
        with self._condition:
            records = [self._records[name] for name in sorted(self._records)]
        return list(filter(selector.matches, records))

    def get_visible(self, name: str) -> CrdRecord | None:
        """Return the CRD `name` from a file, or else the stored one, or None."""
        return self.file_records.get(name) or self._records.get(name)

    def list_visible(self, selector: Selector) -> tuple[list[CrdRecord], int]:
        """Return the visible CRDs that match `selector`, sorted by name, and the current revision."""
        with self._condition:
            names = [selector.required_name] if selector.required_name else sorted({*self._records, *self.file_records})
            records = list(filter(None, map(self.get_visible, names)))
            revision = self.revision
        return list(filter(selector.matches, records)), revision

    def add(self, record: StoredRecord, *, is_deletion: bool = False) -> None:
        """Record a write, and notify the watches."""
        with self._condition:
            self._append_entry(
                JournalEntry(self._records.get(record.name), record, is_deletion, record.name in self.file_records)
            )
            if is_deletion:
                del self._records[record.name]
            else:
                self._records[record.name] = record

    def set_file_records(self, file_records: dict[str, FileRecord]) -> None:
        """Replace the CRDs from files, and record the differences. Must not be called concurrently."""
        if file_records == self.file_records:
            return
        with self.write_lock, self._condition:
            for name in sorted({*self.file_records, *file_records}):
                old, new = self.file_records.get(name), file_records.get(name)
                if old and new and old.resource_version == new.resource_version:
                    continue
                if after := new or self._records.get(name):
                    self._append_entry(JournalEntry(self.get_visible(name), after, is_deletion=False))
                elif old:
                    self._append_entry(JournalEntry(old, old, is_deletion=True))
            self.file_records = file_records

    def wait_for_changes(self, revision: int, timeout: float) -> list[JournalEntry]:
        """Return the entries after `revision`, waiting up to `timeout` seconds for the first.

        Raises StatusError with 410 if the journal does not have them all.
        """
        with self._condition:
            self._condition.wait_for(lambda: self.revision != revision, timeout)
            missed_count = self.revision - revision
            if not 0 <= missed_count <= len(self._entries):
                raise StatusError(410, f"the changes since resourceVersion {revision} are not known; list again")
            return list(islice(reversed(self._entries), missed_count))[::-1]

    def _append_entry(self, entry: JournalEntry) -> None:
        self.revision += 1
        self._entries.append(entry)
        self._memory_size += entry.memory_size
        while len(self._entries) > _MAX_ENTRIES or self._memory_size > _MAX_BYTES:
            self._memory_size -= self._entries.popleft().memory_size
        self._condition.notify_all()
