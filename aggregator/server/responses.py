"""Sends a document: content negotiation, ETags and gzip."""

from collections.abc import Callable, Mapping

from flask import Response, request
from werkzeug.http import parse_options_header

from aggregator.catalog.body import Body
from aggregator.catalog.snapshot import Document
from aggregator.core.data import JSON_MEDIA_TYPE
from aggregator.core.limits import MIB
from aggregator.core.status import NOT_FOUND_MESSAGE, StatusError
from aggregator.server.context import get_server_context
from aggregator.server.gunicorn.wsgi import NonBlockingBody

FILTER_PARAMETERS = ("group", "version", "kind", "preferred")
"""The query parameters that filter a document."""


def send_document(document: Document | None, headers: Mapping[str, str] | None = None) -> Response:
    """Respond with `document`, with 304 if If-None-Match has its ETag, or with 404 if it is None."""
    if document is None:
        raise StatusError(404, NOT_FOUND_MESSAGE)
    response_headers = {
        "ETag": f'"{document.etag}"',
        "Cache-Control": "no-cache, private",
        "Vary": "Accept, Accept-Encoding",
    }
    response_headers |= headers or {}
    if document.status == 200 and request.if_none_match.contains_weak(document.etag):
        return Response(None, 304, response_headers)
    is_filtered = any(name in request.args for name in FILTER_PARAMETERS)
    body = get_server_context().render_queue.get_body(document, queue_key=(request.endpoint, is_filtered))
    return send_body(body, document.media_type, response_headers, document.status)


def send_body(body: Body, media_type: str, headers: Mapping[str, str], status: int = 200) -> Response:
    """Respond with `body`, gzip-encoded if the client accepts gzip."""
    response_headers = dict(headers)
    if request.accept_encodings["gzip"]:
        # Join a small body now, so that the response cache does not repeat that for each request.
        chunks = NonBlockingBody(
            list(body.iter_gzip_chunks()).__iter__ if body.gzip_size <= MIB else body.iter_gzip_chunks
        )
        response_headers |= {"Content-Encoding": "gzip", "Content-Length": str(body.gzip_size)}
    else:
        chunks = NonBlockingBody(body.iter_chunks)
        response_headers["Content-Length"] = str(body.size)
    return Response(chunks, status, response_headers, content_type=media_type, direct_passthrough=True)


def negotiate_media_type[T](select: Callable[[str, dict[str, str]], T | None], available: str) -> T:
    """Return the first result of `select` that is not None. Raises StatusError with 406, which lists `available`.

    `select` is called with each media type in the Accept header and its parameters, in order of preference.
    """
    clauses = []
    for clause in (request.headers.get("Accept") or "*/*").split(","):
        # Split manually: client-go's protobuf media type contains "@", which strict parsers reject.
        media_type, _, raw_parameters = clause.partition(";")
        media_type, parameters = media_type.strip().lower(), parse_options_header(f"x/x;{raw_parameters}")[1]
        try:
            quality = float(parameters.pop("q", "1"))
        except ValueError:
            continue
        if quality > 0:
            clauses.append((-quality, media_type.count("*"), media_type, parameters))
    for *_, media_type, parameters in sorted(clauses, key=lambda clause: clause[:2]):
        selected = select(JSON_MEDIA_TYPE if media_type in ("*/*", "application/*") else media_type, parameters)
        if selected is not None:
            return selected
    raise StatusError(406, f"this document is available as {available}")


def negotiate_conversion(kind: str, group: str, versions: tuple[str, ...], available: str = JSON_MEDIA_TYPE) -> str:
    """Return the version in which the client requests conversion to `kind`, such as Table, or "" for plain JSON.

    Mirrors the `as`, `g` and `v` parameters of Accept
    (apiserver pkg/endpoints/handlers/negotiation/negotiate.go, acceptMediaTypeOptions).
    """

    def select_version(media_type: str, parameters: dict[str, str]) -> str | None:
        if media_type == JSON_MEDIA_TYPE and "as" not in parameters:
            return ""
        is_supported = (media_type, parameters.get("as"), parameters.get("g")) == (JSON_MEDIA_TYPE, kind, group)
        return parameters["v"] if is_supported and parameters.get("v") in versions else None

    return negotiate_media_type(select_version, available)
