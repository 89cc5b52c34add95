"""Connects the event loop, which does all network I/O, to the application, which runs in threads.

A stalled client therefore occupies no thread, and a long render delays no probe.
"""

import contextvars
import io
from collections.abc import Callable, Iterable, Iterator
from http import HTTPStatus
from wsgiref.types import StartResponse, WSGIEnvironment

from gevent.threadpool import ThreadPool

from aggregator.core.data import encode_json
from aggregator.core.limits import MIB
from aggregator.core.status import RETRY_AFTER_HEADERS, StatusError
from aggregator.server.gunicorn.wsgi import Application, NonBlockingBody, WsgiResponse, call_wsgi_app, close_body

MAX_THREADS = 576
"""Threads start on demand. All but 64 may be waiting for a render, which uses almost no resources."""
MAX_REQUESTS = 704
"""Requests that are running or waiting for a thread. The sum with MAX_STREAMS is below MAX_CONNECTIONS."""
MAX_STREAMS = 256
MAX_BODY_BYTES = 64 * MIB
"""The total for all requests in progress, because bodies are read before authentication."""


class StreamingBody:
    """A response body of unknown length, such as a watch. It may block between chunks, and be closed after any."""

    def __init__(self, chunks: Iterable[bytes], threads: ThreadPool, on_close: Callable[[StreamingBody], None]) -> None:
        self._chunks = chunks
        self._threads = threads
        self._on_close = on_close
        self._context = contextvars.Context()  # shared by the threads that produce the chunks

    def __iter__(self) -> Iterator[bytes]:
        chunks = iter(self._chunks)
        while (chunk := self._threads.apply(self._context.run, (next, chunks, None))) is not None:
            yield chunk

    def close(self) -> None:
        """Close the application's iterable, in a thread."""
        try:
            self._threads.apply(self._context.run, (close_body, self._chunks))
        finally:
            self._on_close(self)


class WsgiBridge:
    """WSGI middleware that is called on the event loop, and calls the application in a thread."""

    def __init__(self, application: Application) -> None:
        self._application = application
        self._threads = ThreadPool(MAX_THREADS)
        self._stream_threads = ThreadPool(MAX_STREAMS)
        self._streams: set[StreamingBody] = set()
        self._request_count = self._body_bytes = 0

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Handle a request, or reject it with 429 if too many are in progress."""
        is_probe = environ["PATH_INFO"] in self._application.probe_paths
        response = self._call_application(environ) if is_probe else self._read_body_and_run(environ)
        if isinstance(response.body, StreamingBody):
            if len(self._streams) < MAX_STREAMS:
                self._streams.add(response.body)
            else:
                response.body.close()
                response = _build_overload_response("watches")
        return response.send(start_response)

    def _read_body_and_run(self, environ: WSGIEnvironment) -> WsgiResponse:
        max_size = self._application.max_body_bytes
        declared_size = (
            MAX_BODY_BYTES if "HTTP_TRANSFER_ENCODING" in environ else int(environ.get("CONTENT_LENGTH") or 0)
        )
        size = min(declared_size, max_size + 1) if max_size else 0
        if self._body_bytes + size > MAX_BODY_BYTES:
            return _build_overload_response("uploads")
        self._body_bytes += size
        try:
            # The socket belongs to this thread, so the body is read here.
            environ["wsgi.input"] = io.BytesIO(environ["wsgi.input"].read(size))
            return self._run_in_thread(environ)
        finally:
            self._body_bytes -= size

    def _run_in_thread(self, environ: WSGIEnvironment) -> WsgiResponse:
        if self._request_count >= MAX_REQUESTS:
            return _build_overload_response("requests")
        self._request_count += 1
        try:
            response: WsgiResponse = self._threads.apply(self._call_application, (environ,))
            return response
        finally:
            self._request_count -= 1

    def _call_application(self, environ: WSGIEnvironment) -> WsgiResponse:
        """Call the application, and convert its body to a form that the event loop can iterate."""
        response = call_wsgi_app(self._application.wsgi_app, environ)
        if isinstance(response.body, NonBlockingBody):
            return response
        if response.status.startswith("200") and not response.get_header("content-length"):
            return response._replace(body=StreamingBody(response.body, self._stream_threads, self._streams.discard))
        chunks = list(response.body)
        close_body(response.body)
        return response._replace(body=chunks)


def build_wsgi_error_response(error: StatusError) -> WsgiResponse:
    """Build the response to a request that the HTTP server rejects without calling the application."""
    body = encode_json(error.status)
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body)), **error.headers}
    return WsgiResponse(f"{error.code} {HTTPStatus(error.code).phrase}", list(headers.items()), [body])


def _build_overload_response(request_type: str) -> WsgiResponse:
    return build_wsgi_error_response(
        StatusError(429, f"too many {request_type} are in progress", headers=RETRY_AFTER_HEADERS)
    )
