"""Executes writes serially. Each goes to disk, then to the catalog, and only then becomes visible to readers."""

import errno
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from aggregator.core import limits
from aggregator.core.data import FieldPath, JsonObject, encode_sorted_json, format_path
from aggregator.core.status import StatusError
from aggregator.kube.crd.model import LoadResult
from aggregator.kube.crd.parse import get_manifest_name
from aggregator.registry import canonical, errors, lifecycle
from aggregator.registry.directory import RegistryDirectory, build_file_name
from aggregator.registry.journal import Journal
from aggregator.registry.names import NamingController
from aggregator.registry.patches import apply_merge_patch
from aggregator.registry.records import StoredRecord, build_load_result
from aggregator.registry.recovery import recover_state
from aggregator.registry.server_side_apply import ApplyRequest, update_managed_fields
from aggregator.registry.size_limits import check_write_size

log = logging.getLogger(__name__)

_NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MAX_UNKNOWN_FIELD_COUNT = 20


class WriteOptions(NamedTuple):
    """The options of a write."""

    dry_run: bool = False
    strict: bool = False
    """Reject unknown fields instead of pruning them."""
    is_status_update: bool = False
    """Write to /status."""


class WriteResult(NamedTuple):
    """The result of a write."""

    record: StoredRecord
    is_created: bool = False
    unknown_field_warnings: tuple[str, ...] = ()
    """A message for each unknown field."""


class RegistryStore:
    """The registry's CRDs, and the operations on them. Its methods raise StatusError."""

    def __init__(
        self, directory: RegistryDirectory, update_catalog: Callable[[Mapping[str, LoadResult | None]], None]
    ) -> None:
        """Recover the stored CRDs. `update_catalog` receives the load result of each file that is read or written."""
        self._directory = directory
        self._update_catalog = update_catalog
        self._naming_controller = NamingController()
        records, load_results, revision = recover_state(directory, self._naming_controller)
        update_catalog(load_results)
        self.journal = Journal(records, revision)

    def get(self, name: str) -> StoredRecord:
        """Return the stored CRD `name`."""
        if record := self.journal.get_stored(name):
            return record
        raise errors.build_not_found_error(name)

    def create(self, manifest: JsonObject, options: WriteOptions, name: str = "") -> WriteResult:
        """Store a new CRD. `name` is the name in the URL, if any."""
        name = name or get_manifest_name(manifest)
        with self.journal.write_lock:
            if self.journal.get_stored(name):
                raise errors.build_already_exists_error(name)
            return self._write_crd(name, manifest, options)

    def update(self, name: str, edit: Callable[[JsonObject], Any], options: WriteOptions) -> WriteResult:
        """Replace the CRD `name` with the result of calling `edit` on it."""
        with self.journal.write_lock:
            return self._write_crd(name, edit(self.get(name).to_object()), options)

    def apply(
        self, name: str, apply_request: ApplyRequest, options: WriteOptions, *, allow_create: bool
    ) -> WriteResult:
        """Execute a server-side apply, which creates a missing CRD if `allow_create` is true."""
        if options.is_status_update:
            return self.update(name, lambda current: apply_merge_patch(current, apply_request.manifest), options)
        with self.journal.write_lock:
            is_new = allow_create and not self.journal.get_stored(name)
            submitted = apply_request.manifest if is_new else apply_request.merge_into(self.get(name).to_object())
            return self._write_crd(name, submitted, options, apply_request)

    def delete(self, name: str, preconditions: JsonObject, options: WriteOptions) -> WriteResult:
        """Mark a CRD for deletion, and remove it unless it has a finalizer."""
        with self.journal.write_lock:
            existing = self.get(name)
            current = existing.to_object()
            lifecycle.check_preconditions(current, preconditions)
            return WriteResult(
                self._commit_crd(lifecycle.mark_terminating(current), existing.load_result, options, is_deletion=True)
            )

    def get_file_path(self, name: str) -> str:
        """Return the file path of the CRD `name`, as it appears in diagnostics."""
        return str(self._directory.path / build_file_name(name))

    def _write_crd(
        self, name: str, submitted: Any, options: WriteOptions, apply_request: ApplyRequest | None = None
    ) -> WriteResult:
        check_write_size(submitted)
        existing = self.journal.get_stored(name)
        submission = canonical.parse_submission(
            submitted, self.get_file_path(name), previous=existing.load_result if existing else None
        )
        unknown_field_warnings = tuple(map(_format_unknown_field, submission.unknown_fields[:_MAX_UNKNOWN_FIELD_COUNT]))
        if unknown_field_warnings and options.strict:
            raise StatusError(400, f"strict decoding error: {', '.join(unknown_field_warnings)}")
        if get_manifest_name(submission.manifest) != name:
            raise StatusError(400, f"metadata.name must be {name!r}, as in the URL")
        load_result = submission.load_result
        if existing is None:
            current, crd = None, lifecycle.prepare_for_create(submission)
        elif options.is_status_update:
            current, load_result = existing.to_object(), existing.load_result
            crd = lifecycle.prepare_for_status_update(current, submission)
        else:
            current = existing.to_object()
            crd = lifecycle.prepare_for_update(current, submission)
        crd = self._naming_controller.apply_name_status(update_managed_fields(current, crd, apply_request))
        return WriteResult(self._commit_crd(crd, load_result, options), existing is None, unknown_field_warnings)

    def _commit_crd(
        self, crd: JsonObject, load_result: LoadResult, options: WriteOptions, *, is_deletion: bool = False
    ) -> StoredRecord:
        existing = self.journal.get_stored(crd["metadata"]["name"])
        if existing and existing.to_json_bytes() == encode_sorted_json(crd) and not lifecycle.is_finalized(crd):
            return existing
        record = StoredRecord.from_object(crd if options.dry_run else self._assign_next_revision(crd), load_result)
        # A deletion adds a timestamp and a condition, and must succeed regardless of the CRD's size.
        if not is_deletion and record.compressed.uncompressed_size > max(
            limits.MAX_CRD_BYTES, existing.compressed.uncompressed_size if existing else 0
        ):
            raise StatusError(413, f"the CRD exceeds the size limit of {limits.MAX_CRD_BYTES // limits.MIB} MiB")
        if not options.dry_run:
            self._save_record(record, is_finalized=lifecycle.is_finalized(crd))
            if self._publish_record(crd, record):
                self._reassign_names(crd["spec"]["group"])
        return record

    def _assign_next_revision(self, crd: JsonObject) -> JsonObject:
        return crd | {"metadata": crd["metadata"] | {"resourceVersion": str(self.journal.revision + 1)}}

    def _save_record(self, record: StoredRecord, *, is_finalized: bool = False) -> None:
        try:
            if is_finalized:
                self._directory.remove(build_file_name(record.name))
            else:
                self._directory.write(build_file_name(record.name), record.to_json_bytes() + b"\n")
        except OSError as error:
            log.error("%s cannot be written: %s", self.get_file_path(record.name), error.strerror)
            code = 507 if error.errno in _NO_SPACE_ERRNOS else 500
            raise StatusError(code, f"{record.name} was not stored: {error.strerror}") from None

    def _publish_record(self, crd: JsonObject, record: StoredRecord) -> bool:
        """Publish a write to the catalog and the journal, and return whether it released a name."""
        is_deleted = lifecycle.is_finalized(crd)
        self._update_catalog(
            {build_file_name(record.name): None if is_deleted else build_load_result(crd, record.load_result)}
        )
        self.journal.add(record, is_deletion=is_deleted)
        if is_deleted:
            self._naming_controller.remove(crd)
        return is_deleted or self._naming_controller.add(crd)

    def _reassign_names(self, group: str) -> None:
        """Assign released names to pending CRDs in `group`. Repeat while those release their old names."""
        released = [self._retry_pending_names(self.get(name)) for name in self._naming_controller.list_pending(group)]
        while any(released):
            released = [
                self._retry_pending_names(self.get(name)) for name in self._naming_controller.list_pending(group)
            ]

    def _retry_pending_names(self, existing: StoredRecord) -> bool:
        current = existing.to_object()
        crd = self._naming_controller.apply_name_status(current)
        if crd["status"] == current["status"]:
            return False
        record = StoredRecord.from_object(self._assign_next_revision(crd), existing.load_result)
        # The write that released the name is committed, and the next startup recomputes this status.
        with suppress(StatusError):
            self._save_record(record)
        return self._publish_record(crd, record)


def _format_unknown_field(path: FieldPath) -> str:
    return f'unknown field "{format_path(path)[:200]}"'
