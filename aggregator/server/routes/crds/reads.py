"""The read verbs of the CustomResourceDefinition API."""

import time
from collections.abc import Iterator

from flask import Response, request

from aggregator.core.data import JSON_MEDIA_TYPE, encode_json
from aggregator.core.status import StatusError
from aggregator.kube.crd.dialects import CRD_KIND, CRD_V1
from aggregator.registry import errors
from aggregator.registry.lister import CrdLister
from aggregator.registry.selectors import Selector
from aggregator.server.routes import request_parsing
from aggregator.server.routes.crds import parameters
from aggregator.server.routes.crds.access import authorize_read, get_crd_api
from aggregator.server.routes.crds.responses import ResponseEncoder, build_list_response, build_object_response
from aggregator.server.routes.warning_headers import add_warnings

_MAX_WATCH_TIMEOUT_SECONDS = 3600
_POLL_INTERVAL_SECONDS = 1


def handle_read(name: str = "", subresource: str = "") -> Response:
    """Handle a get, list or watch request."""
    if name:
        return _handle_get(name, subresource)
    response = _handle_list()
    if get_crd_api().list_warning:
        add_warnings(response, [get_crd_api().list_warning])
    return response


def _handle_get(name: str, subresource: str) -> Response:
    record = authorize_read("get", name, subresource).get_journal().get_visible(name)
    if record is None:
        raise errors.build_not_found_error(name)
    return build_object_response(ResponseEncoder().encode_object(record))


def _handle_list() -> Response:
    selector = parameters.parse_selector()
    if request_parsing.parse_bool_parameter("watch"):
        return handle_watch(authorize_read("watch", selector.required_name), selector)
    lister = authorize_read("list", selector.required_name)
    if request.args.get("continue"):
        raise StatusError(400, "continue is not supported: this server does not paginate lists")
    records, revision = lister.get_journal().list_visible(selector)
    resource_version = lister.get_resource_version(records, revision)
    if (
        request.args.get("resourceVersionMatch") == "Exact"
        and request_parsing.parse_int_parameter("resourceVersion") != resource_version
    ):
        raise StatusError(410, "resourceVersionMatch=Exact supports only the current resourceVersion")
    return build_list_response(ResponseEncoder().encode_list(records, resource_version))


def handle_watch(lister: CrdLister, selector: Selector) -> Response:
    """Handle a watch request. The HTTP server limits the stream count, and ends a stream on disconnect.

    The bookmark after the initial events mirrors kube-apiserver
    (apiserver pkg/storage/util.go, AnnotateInitialEventsEndBookmark).
    """
    encoder = ResponseEncoder()
    send_bookmark = request_parsing.parse_bool_parameter("sendInitialEvents")
    deadline = time.monotonic() + min(
        request_parsing.parse_int_parameter("timeoutSeconds") or _MAX_WATCH_TIMEOUT_SECONDS, _MAX_WATCH_TIMEOUT_SECONDS
    )
    initial_records, revision = lister.get_journal().list_visible(selector)
    requested_version = request_parsing.parse_int_parameter("resourceVersion")
    send_initial_events = send_bookmark or not (requested_version or "sendInitialEvents" in request.args)
    resource_version = lister.get_resource_version(initial_records, revision)

    def iter_events(revision: int) -> Iterator[bytes]:
        while send_initial_events and initial_records:
            yield _encode_event("ADDED", encoder.encode_object(initial_records.pop(0)))
        if send_bookmark:
            metadata = {"resourceVersion": str(resource_version), "annotations": {"k8s.io/initial-events-end": "true"}}
            yield _encode_event("BOOKMARK", encode_json({"apiVersion": CRD_V1, "kind": CRD_KIND, "metadata": metadata}))
        try:
            if requested_version and not send_initial_events:
                revision = lister.find_revision(requested_version, initial_records, revision)
            initial_records.clear()  # a long watch must not keep old CRDs alive
            while True:  # runs at least once, so missed events are sent even with a short timeout
                for entry in lister.get_journal().wait_for_changes(revision, _POLL_INTERVAL_SECONDS):
                    revision += 1
                    if event_type := entry.get_event_type(selector):
                        yield _encode_event(event_type, encoder.encode_object(entry.after))
                yield b""  # lets the HTTP server end the stream
                if time.monotonic() >= deadline:
                    return
        except StatusError as error:
            yield _encode_event("ERROR", encode_json(error.status))

    return Response(iter_events(revision), content_type=JSON_MEDIA_TYPE, headers={"Cache-Control": "no-cache, private"})


def _encode_event(event_type: str, content: bytes) -> bytes:
    return b'{"type":"%s","object":%s}\n' % (event_type.encode(), content)
