"""A CRD from a file, as the API server would return it after creating it."""

import uuid
from collections.abc import Iterator
from functools import cached_property

import msgspec

from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import JsonObject, compute_digest, decode_json, encode_sorted_json
from aggregator.kube.conventions import format_timestamp
from aggregator.kube.crd.dialects import CRD_KIND, CRD_V1
from aggregator.kube.crd.model import Crd
from aggregator.registry import canonical
from aggregator.registry.lifecycle import add_stored_version
from aggregator.registry.names import NamingController

RESOURCE_VERSION_MODULUS = 10**18
"""The exclusive upper bound of a resourceVersion, so that clients can parse it as a 64-bit integer."""
_CREATION_TIMESTAMP = format_timestamp(0)
"""Constant, because file times differ between checkouts and equal input must produce equal bytes."""
_SCHEMA_PLACEHOLDER = b"\0"
"""The placeholder for a schema. Valid JSON never contains this byte."""


class FileRecord:
    """Builds the object on demand, sharing the compressed schemas that the catalog already holds."""

    def __init__(self, crd: Crd) -> None:
        self.crd, self.name = crd, crd.name
        self._schemas = [version.schema for version in crd.versions if version.schema.compressed.uncompressed_size]

    @property
    def labels(self) -> dict[str, str]:
        """The CRD's labels."""
        labels: dict[str, str] = self.get_metadata().get("labels", {})
        return labels

    @property
    def memory_size(self) -> int:
        """The bytes of memory that the record retains."""
        return self.crd.compressed_skeleton.memory_size + sum(schema.compressed.memory_size for schema in self._schemas)

    @cached_property
    def resource_version(self) -> int:
        """A number derived from the content, so that it is stable across replicas and restarts."""
        digest = compute_digest(
            self.crd.compressed_skeleton.decompress(), *(version.schema.digest for version in self.crd.versions)
        )
        return int(digest, 16) % RESOURCE_VERSION_MODULUS

    def get_metadata(self) -> JsonObject:
        """Return the file's labels and annotations, with the fields that a server sets."""
        metadata: JsonObject = decode_json(self.crd.compressed_skeleton.decompress())["metadata"]
        return metadata | {
            "name": self.name,
            "uid": str(uuid.uuid5(uuid.NAMESPACE_URL, self.name)),
            "resourceVersion": str(self.resource_version),
            "generation": 1,
            "creationTimestamp": _CREATION_TIMESTAMP,
        }

    def get_json_chunks(self) -> Iterator[CompressedChunk]:
        """Yield the CRD's JSON in compressed chunks."""
        first_chunk, *remaining_chunks = self._skeleton_chunks
        yield first_chunk
        for schema, chunk in zip(self._schemas, remaining_chunks, strict=True):
            yield schema.compressed
            yield chunk

    @cached_property
    def _skeleton_chunks(self) -> list[CompressedChunk]:
        """The JSON before, between and after the schemas. Cached: it is small, but dominates the cost of a list."""
        return [
            CompressedChunk.from_bytes(segment)
            for segment in encode_sorted_json(self._build_skeleton()).split(_SCHEMA_PLACEHOLDER)
        ]

    def _build_skeleton(self) -> JsonObject:
        spec = canonical.canonicalize_spec(decode_json(self.crd.compressed_skeleton.decompress())["spec"])
        for spec_version, version in zip(spec["versions"], self.crd.versions, strict=True):
            if version.schema.compressed.uncompressed_size:
                spec_version["schema"] = {"openAPIV3Schema": msgspec.Raw(_SCHEMA_PLACEHOLDER)}
        spec.setdefault("group", "")
        crd: JsonObject = {"apiVersion": CRD_V1, "kind": CRD_KIND, "metadata": self.get_metadata(), "spec": spec}
        # The CRD is published, so its names have no conflicts.
        crd = NamingController().apply_name_status(add_stored_version(crd | {"status": {"acceptedNames": {}}}))
        for condition in crd["status"]["conditions"]:
            condition["lastTransitionTime"] = _CREATION_TIMESTAMP
        return crd
