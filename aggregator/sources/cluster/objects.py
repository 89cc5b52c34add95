"""Decode the API server's CRD lists and watch events, at any nesting depth."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from aggregator.core import limits
from aggregator.core.data import JsonObject
from aggregator.core.nesting import NestingError, decode_bounded
from aggregator.kube.conventions import CRDS_PATH
from aggregator.kube.crd.dialects import CRD_V1
from aggregator.kube.crd.model import LoadResult, Origin
from aggregator.kube.crd.parse import parse_crd
from aggregator.kubeclient.connection import ClusterClient, ClusterError

_ORIGIN = Origin("cluster", "cluster")

_STRING_OR_BRACKET_REGEX = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]')


class _HelmAnnotations(msgspec.Struct):
    """The annotations that identify a Helm release. Others are not decoded: they can contain a copy of the CRD."""

    release_name: str = msgspec.field(default="", name="meta.helm.sh/release-name")
    release_namespace: str = msgspec.field(default="", name="meta.helm.sh/release-namespace")


class ClusterMetadata(msgspec.Struct, rename="camel"):
    """The subset of CRD and list metadata that this package uses."""

    name: str = ""
    uid: str = ""
    generation: int = 0
    resource_version: str = ""
    deletion_timestamp: str | None = None
    labels: dict[str, str] | None = None
    annotations: _HelmAnnotations | None = None
    continue_token: str = msgspec.field(default="", name="continue")


class _ClusterCrdCondition(msgspec.Struct):
    type: str
    status: str


class _ClusterCrdStatus(msgspec.Struct, rename="camel"):
    conditions: list[_ClusterCrdCondition] | None = None
    accepted_names: JsonObject | None = None
    stored_versions: list[str] | None = None


class ClusterObject(msgspec.Struct):
    """A CRD, a bookmark, or the Status of an ERROR event."""

    metadata: ClusterMetadata = msgspec.field(default_factory=ClusterMetadata)
    spec: msgspec.Raw = msgspec.Raw(b"null")
    status: _ClusterCrdStatus | str | None = None
    code: int = 0
    message: str = ""


class CrdListPage(msgspec.Struct):
    """One page of a list of CRDs."""

    metadata: ClusterMetadata
    items: list[ClusterObject] | None


class WatchEvent(msgspec.Struct):
    """One event of a watch."""

    type: str
    object: ClusterObject


def list_crds(
    cluster: ClusterClient, query: Mapping[str, str], *, accept: str = "application/json", timeout: float = 60
) -> CrdListPage:
    """Fetch one page of the cluster's CRDs. Raise ClusterError."""
    response = cluster.request(CRDS_PATH, query=query, headers={"Accept": accept}, timeout=timeout)
    try:
        return decode_as(response.content, CrdListPage)
    except msgspec.MsgspecError as error:
        raise ClusterError(f"{cluster.server_url} sent a CRD list that cannot be decoded: {error}") from None


def decode_as[T](content: bytes, target_type: type[T]) -> T:
    """Decode a list or an event, leaving each `spec` as JSON. Raise msgspec.MsgspecError."""
    try:
        return msgspec.json.decode(content, type=target_type)
    except RecursionError:
        return msgspec.json.decode(_truncate_depth(content), type=target_type)


def _decode_spec(content: bytes) -> Any:
    try:
        return decode_bounded(content)
    except NestingError:
        return msgspec.json.decode(_truncate_depth(content))


def _truncate_depth(content: bytes) -> bytes:
    """Empty the collections at MAX_DOCUMENT_DEPTH. The CRD still exceeds the limits, and is rejected by name."""
    segments, depth, start = [], 0, 0
    for token in _STRING_OR_BRACKET_REGEX.finditer(content):
        first_byte = content[token.start()]
        if first_byte in b"[{":
            depth += 1
            if depth == limits.MAX_DOCUMENT_DEPTH:
                segments.append(content[start : token.end()])
        elif first_byte in b"]}":
            if depth == limits.MAX_DOCUMENT_DEPTH:
                start = token.start()
            depth -= 1
    return b"".join(segments) + (content[start:] if depth < limits.MAX_DOCUMENT_DEPTH else b"")


def load_cluster_crd(crd: ClusterObject) -> LoadResult:
    """Return the load result for `crd`, which is empty until the CRD is Established."""
    status = crd.status if isinstance(crd.status, _ClusterCrdStatus) else _ClusterCrdStatus()
    if _ClusterCrdCondition("Established", "True") not in (status.conditions or ()):
        return LoadResult()
    spec = _decode_spec(bytes(crd.spec))
    if isinstance(spec, dict) and status.accepted_names:
        spec["names"] = status.accepted_names  # they differ only after a conflicting edit
    manifest = {"apiVersion": CRD_V1, "metadata": msgspec.to_builtins(crd.metadata), "spec": spec}
    manifest["status"] = {"storedVersions": status.stored_versions}
    return parse_crd(manifest, _ORIGIN, terminating=crd.metadata.deletion_timestamp is not None).to_load_result()


def split_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the complete lines in `chunks`. The server resends a truncated line after a reconnect."""
    pending: list[bytes] = []
    for chunk in chunks:
        *line_ends, remainder = chunk.split(b"\n")
        for line_end in line_ends:
            if line := b"".join([*pending, line_end]).strip():
                yield line
            pending = []
        pending.append(remainder)
