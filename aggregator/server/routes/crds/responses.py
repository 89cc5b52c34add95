"""Encodes CRDs as the client requests: as objects, or as the Table that `kubectl get` prints."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec
from flask import Response, request

from aggregator.catalog.body import Body
from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import JSON_MEDIA_TYPE, JsonObject, encode_json, encode_members
from aggregator.kube.crd.dialects import CRD_KIND, CRD_V1
from aggregator.registry.records import CrdRecord
from aggregator.server.responses import negotiate_conversion, send_body

_CACHE_HEADERS = {"Cache-Control": "no-cache, private"}
_META_API_VERSION = "meta.k8s.io/v1"
_TABLE_COLUMNS = [
    {"name": "Name", "type": "string", "format": "name", "description": "The plural and the group.", "priority": 0},
    {"name": "Created At", "type": "date", "format": "", "description": "When it was created.", "priority": 0},
]


class ResponseEncoder:
    """Encodes CRDs for the current request. It copies the request's options, so a watch can outlive the context."""

    def __init__(self) -> None:
        self._as_table = negotiate_conversion(
            "Table", "meta.k8s.io", ("v1",), f"{JSON_MEDIA_TYPE}, plain or as a Table"
        )
        self._include_object = request.args.get("includeObject", "Metadata")

    def encode_object(self, record: CrdRecord) -> bytes:
        """Encode one CRD."""
        if not self._as_table:
            return _encode_record(record)
        return self._encode_table([record], record.get_metadata()["resourceVersion"])

    def encode_list(self, records: Sequence[CrdRecord], resource_version: int) -> Body:
        """Encode a list of CRDs. It can be very large, so it is joined from compressed chunks."""
        if self._as_table:
            return Body.from_bytes(self._encode_table(records, str(resource_version)))
        return Body.join(_iter_list_chunks(records, resource_version))

    def _encode_table(self, records: Sequence[CrdRecord], resource_version: str) -> bytes:
        envelope = {"apiVersion": _META_API_VERSION, "kind": "Table", "metadata": {"resourceVersion": resource_version}}
        return encode_json(
            envelope | {"columnDefinitions": _TABLE_COLUMNS, "rows": list(map(self._build_row, records))}
        )

    def _build_row(self, record: CrdRecord) -> JsonObject:
        metadata = record.get_metadata()
        row: JsonObject = {"cells": [record.name, metadata["creationTimestamp"]]}
        if self._include_object == "Object":
            row["object"] = msgspec.Raw(_encode_record(record))
        elif self._include_object != "None":
            row["object"] = {"apiVersion": _META_API_VERSION, "kind": "PartialObjectMetadata", "metadata": metadata}
        return row


def build_object_response(content: bytes, code: int = 200) -> Response:
    """Build the response for one CRD."""
    return Response(content, code, _CACHE_HEADERS, content_type=JSON_MEDIA_TYPE)


def build_list_response(body: Body) -> Response:
    """Build the response for a list of CRDs."""
    return send_body(body, JSON_MEDIA_TYPE, _CACHE_HEADERS | {"Vary": "Accept, Accept-Encoding"})


def _iter_list_chunks(records: Iterable[CrdRecord], resource_version: int) -> Iterator[CompressedChunk | bytes]:
    envelope = {"apiVersion": CRD_V1, "kind": f"{CRD_KIND}List", "metadata": {"resourceVersion": str(resource_version)}}
    yield b'{%s,"items":[' % encode_members(envelope)
    for index, record in enumerate(records):
        if index:
            yield b","
        yield from record.get_json_chunks()
    yield b"]}"


def _encode_record(record: CrdRecord) -> bytes:
    return b"".join(chunk.decompress() for chunk in record.get_json_chunks())
