"""The in-memory representation of a stored CRD, and its conversion for the catalog."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, Self

import msgspec

from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import JsonObject, decode_json, encode_sorted_json
from aggregator.core.diagnostics import Code
from aggregator.kube.crd.model import LoadResult
from aggregator.kube.crd.spec import Names
from aggregator.registry.names import find_condition, is_condition_true


class CrdRecord(Protocol):
    """A CRD that the CRD API serves: a stored one, or one from a file."""

    @property
    def name(self) -> str:
        """The CRD's name."""

    @property
    def labels(self) -> dict[str, str]:
        """The CRD's labels."""

    @property
    def memory_size(self) -> int:
        """The bytes of memory that the record retains."""

    def get_metadata(self) -> JsonObject:
        """Return the CRD's metadata."""

    def get_json_chunks(self) -> Iterable[CompressedChunk]:
        """Return the CRD's JSON in compressed chunks."""


class _PartialObjectMetadata(msgspec.Struct):
    metadata: JsonObject


@dataclass(frozen=True, slots=True)
class StoredRecord:
    """One stored CRD."""

    name: str
    labels: dict[str, str]
    compressed: CompressedChunk
    """The CRD's JSON, as stored and served."""
    load_result: LoadResult
    """The parsed spec with its requested names, whether or not they were accepted."""

    @classmethod
    def from_object(cls, crd: JsonObject, load_result: LoadResult) -> Self:
        """Create the record of `crd`, which is in its stored form."""
        metadata = crd["metadata"]
        return cls(
            metadata["name"],
            metadata.get("labels", {}),
            CompressedChunk.from_bytes(encode_sorted_json(crd)),
            load_result,
        )

    @property
    def memory_size(self) -> int:
        """The bytes of memory that the record retains."""
        return self.compressed.memory_size

    def get_metadata(self) -> JsonObject:
        """Return the CRD's metadata."""
        return msgspec.json.decode(self.to_json_bytes(), type=_PartialObjectMetadata).metadata

    def get_json_chunks(self) -> Iterable[CompressedChunk]:
        """Return the CRD's JSON as one compressed chunk."""
        return [self.compressed]

    def to_json_bytes(self) -> bytes:
        """Return the CRD's JSON."""
        return self.compressed.decompress()

    def to_object(self) -> JsonObject:
        """Return the CRD as a new object, which the caller may modify."""
        crd: JsonObject = decode_json(self.to_json_bytes())
        return crd


def build_load_result(crd: JsonObject, load_result: LoadResult) -> LoadResult:
    """Return the result to publish for `crd`: no CRD until it is Established, then one with its accepted names."""
    (parsed_crd,) = load_result.crds
    diagnostics = load_result.diagnostics
    if not is_condition_true(crd, "NamesAccepted"):
        message = find_condition(crd, "NamesAccepted").get("message", "")
        diagnostics += (parsed_crd.build_diagnostic(Code.NAME_CONFLICT, message, ("spec", "names")),)
    if not is_condition_true(crd, "Established"):
        return LoadResult((), diagnostics)
    names = msgspec.convert(crd["status"]["acceptedNames"], Names)
    return LoadResult(
        (msgspec.structs.replace(parsed_crd, names=names, terminating="deletionTimestamp" in crd["metadata"]),),
        diagnostics,
    )
