"""Recovers the registry's state at startup, tolerating external changes to its files. It modifies no file."""

import stat
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from aggregator.core import limits
from aggregator.core.data import JsonObject
from aggregator.core.diagnostics import Code, Diagnostic, InvalidInputError
from aggregator.core.errors import SourceError
from aggregator.core.nesting import decode_bounded
from aggregator.core.status import StatusError
from aggregator.kube.conventions import format_timestamp
from aggregator.kube.crd.model import LoadResult
from aggregator.registry import canonical, lifecycle
from aggregator.registry.directory import RegistryDirectory, build_file_name
from aggregator.registry.names import NamingController, is_condition_true
from aggregator.registry.records import StoredRecord, build_load_result

_UNREADABLE_HINT = "Send it with kubectl apply and remove the file, or correct the file and restart."
_REQUIRED_NAME_FIELDS = frozenset(("plural", "singular", "kind", "listKind"))


class RecoveredState(NamedTuple):
    """The contents of the registry's directory at startup."""

    records: dict[str, StoredRecord]
    load_results: dict[str, LoadResult]
    """For the catalog, by file name."""
    revision: int


def recover_state(directory: RegistryDirectory, naming_controller: NamingController) -> RecoveredState:
    """Read every stored CRD and add it to `naming_controller`. Raises SourceError if `directory` cannot be listed."""
    records: dict[str, StoredRecord] = {}
    load_results: dict[str, LoadResult] = {}
    # Starting from the clock prevents reuse of a resourceVersion after the CRD that had the latest one is deleted.
    revision = time.time_ns() // 1000
    pending: list[tuple[str, str]] = []

    def add_record(crd: JsonObject, load_result: LoadResult) -> None:
        naming_controller.add(crd)
        record = StoredRecord.from_object(crd, load_result)
        records[record.name] = record
        load_results[build_file_name(record.name)] = build_load_result(crd, load_result)

    for crd, load_result in _iter_stored_crds(directory, load_results):
        metadata, accepted = crd["metadata"], crd["status"]["acceptedNames"]
        revision = max(revision, int(metadata["resourceVersion"]))
        if naming_controller.find_conflicts(crd, accepted) or (
            is_condition_true(crd, "Established") and not accepted.keys() >= _REQUIRED_NAME_FIELDS
        ):
            crd["status"] |= {"acceptedNames": {}, "conditions": []}
        add_record(crd, load_result)
        if accepted != crd["spec"]["names"] or not (
            is_condition_true(crd, "Established") and is_condition_true(crd, "NamesAccepted")
        ):
            pending.append((metadata["creationTimestamp"], metadata["name"]))
    # Pending names can be assigned only after all accepted names are claimed.
    for _, name in sorted(pending):
        add_record(naming_controller.apply_name_status(records[name].to_object()), records[name].load_result)
    return RecoveredState(records, load_results, revision)


def _iter_stored_crds(
    directory: RegistryDirectory, load_results: dict[str, LoadResult]
) -> Iterator[tuple[JsonObject, LoadResult]]:
    try:
        files = list(directory.iter_manifest_files())
    except OSError as error:
        raise SourceError(f"{directory.path} cannot be used as a registry: {error.strerror}") from None
    for file in files:
        try:
            yield _read_crd_file(directory, file)
        except InvalidInputError as error:
            load_results[file.name] = LoadResult((), error.diagnostics)


def _read_crd_file(directory: RegistryDirectory, file: Path) -> tuple[JsonObject, LoadResult]:
    if file.suffix != ".json":
        raise _build_unreadable_error(file, "the registry reads only files that hold one CRD as JSON, named NAME.json")
    try:
        file_stat = file.stat()
        if not stat.S_ISREG(file_stat.st_mode) or file_stat.st_size > limits.MAX_DOCUMENT_BYTES:
            raise _build_unreadable_error(
                file, f"is not a file of at most {limits.MAX_DOCUMENT_BYTES // limits.MIB} MiB"
            )
        submission = canonical.parse_submission(decode_bounded(file.read_bytes()), str(file), is_stored=True)
    except OSError as error:
        raise _build_unreadable_error(file, error.strerror or "cannot be read") from None
    except (StatusError, msgspec.DecodeError, UnicodeError) as error:
        raise _build_unreadable_error(file, str(error)) from None
    if not submission.load_result.crds:
        raise InvalidInputError(*submission.load_result.diagnostics)
    name = submission.load_result.crds[0].name
    if file.name != build_file_name(name):
        raise _build_unreadable_error(file, f"the registry reads this CRD only from {build_file_name(name)}")
    directory.mark_as_managed(file.name, file_stat)
    return _add_server_fields(submission.manifest, file_stat.st_mtime_ns), submission.load_result


def _add_server_fields(crd: JsonObject, mtime_ns: int) -> JsonObject:
    """Add the server-set fields to a manually added manifest. Their values are the same at every startup."""
    metadata = crd["metadata"]
    metadata.setdefault("uid", str(uuid.uuid5(uuid.NAMESPACE_DNS, metadata["name"])))
    metadata.setdefault("generation", 1)
    metadata.setdefault("creationTimestamp", format_timestamp(mtime_ns / 1e9))
    revision = metadata.get("resourceVersion", "")
    if not (revision.isascii() and revision.isdecimal() and len(revision) < 19):
        metadata["resourceVersion"] = str(max(mtime_ns // 1000, 1))
    if lifecycle.is_finalized(crd):  # a deleted CRD has no file, so this file was restored
        del metadata["deletionTimestamp"]
    crd.setdefault("status", {}).setdefault("acceptedNames", {})
    crd["spec"].setdefault("group", "")
    return lifecycle.add_stored_version(crd)


def _build_unreadable_error(file: Path, message: str) -> InvalidInputError:
    return InvalidInputError(Diagnostic(Code.UNREADABLE, message, source=str(file), specific_hint=_UNREADABLE_HINT))
