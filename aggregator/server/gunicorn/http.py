"""Serves HTTP on the event loop with gunicorn's parser, and drops idle and stalled connections."""

import logging
from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import chain
from time import monotonic
from typing import Any

from gevent import socket
from gevent.lock import Semaphore
from gevent.server import StreamServer
from gunicorn.config import Config
from gunicorn.http import errors, get_parser, wsgi

from aggregator.core.limits import MIB
from aggregator.core.status import StatusError
from aggregator.server.gunicorn.bridge import StreamingBody, WsgiBridge, build_wsgi_error_response
from aggregator.server.gunicorn.connection import Connection
from aggregator.server.gunicorn.monitoring import HttpMetrics, MonitoringMiddleware
from aggregator.server.gunicorn.response_cache import ResponseCache
from aggregator.server.gunicorn.tls import ServingCertificate
from aggregator.server.gunicorn.wsgi import Application

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 1000
MAX_DOWNLOADS = 128
"""Concurrent large responses. Each uses about 1 MiB of buffers, so further ones are queued."""
CONTENDED_STALL_TIMEOUT_SECONDS = 5
"""How long a download may stall while every slot is taken."""
_DOWNLOAD_THRESHOLD_BYTES = 128 * 1024
_MAX_DISCARD_BYTES = 16 * MIB
_DISCARD_CHUNK_BYTES = 64 * 1024
_DRAIN_IDLE_TIMEOUT_SECONDS = 0.5
"""The idle timeout during a drain. A busy connection gets one more response, with `Connection: close`."""
_SIZE_LIMIT_ERRORS = {
    errors.LimitRequestLine: (414, "the request's URL is too long"),
    errors.LimitRequestHeaders: (431, "the request's headers are too large"),
}


class HttpServer:
    """Accepts connections on a listening socket, and passes their requests to the application."""

    def __init__(
        self,
        descriptor: int,
        config: Config,
        application: Application,
        certificate: ServingCertificate | None,
        *,
        log_requests: bool,
    ) -> None:
        self._config = config
        self._certificate = certificate
        self._stopping = application.stopping
        self._metrics = metrics = HttpMetrics(application.metrics)
        metrics.connections.set_function(lambda: self.connection_count)
        cached_app = ResponseCache(WsgiBridge(application), application.get_revision, metrics.response_cache_hits)
        self._app = MonitoringMiddleware(
            cached_app, metrics, log_requests=log_requests, probe_paths=application.probe_paths
        )
        self._connections: set[Connection] = set()
        self._downloads: set[Connection] = set()
        self._download_slots = Semaphore(MAX_DOWNLOADS)
        self._draining = False
        listener = socket.socket(fileno=descriptor)
        self._address = listener.getsockname()
        self._acceptor = StreamServer(listener, self._handle_connection)
        self._acceptor.start()

    def enforce_deadlines(self) -> None:
        """Drop connections past their deadline, and reload a renewed certificate. Call it about once a second."""
        if self._certificate:
            self._certificate.reload_if_changed()
        current_time = monotonic()
        for connection in list(self._connections):
            if connection.waiting_since is None:
                continue
            wait_seconds = current_time - connection.waiting_since
            is_blocking_downloads = (
                connection in self._downloads
                and self._download_slots.locked()
                and wait_seconds > CONTENDED_STALL_TIMEOUT_SECONDS
            )
            if current_time > connection.deadline or is_blocking_downloads:
                self._drop_connection(connection, "idle" if connection.is_idle else "stalled")
            elif self._draining and connection.is_idle and wait_seconds > _DRAIN_IDLE_TIMEOUT_SECONDS:
                self._drop_connection(connection, "shutdown")

    def fail_readiness(self) -> None:
        """Signal to the application that the server is shutting down."""
        self._stopping.set()

    def drain(self) -> None:
        """Stop accepting connections, end the streams, and close each connection after its response."""
        self._draining = True
        self._acceptor.close()

    @property
    def connection_count(self) -> int:
        """The number of open connections."""
        return len(self._connections)

    def _handle_connection(self, client: socket.socket, peer: Any) -> None:
        connection = Connection(client)
        self._add_connection(connection)
        try:
            if self._certificate and not connection.start_tls(self._certificate.context):
                _send_error(connection, 400, "this port requires HTTPS")
                return
            for request in get_parser(self._config, connection, peer):
                connection.begin_request()
                if not self._handle_request(connection, request, peer):
                    return
                connection.end_request()
        except (errors.InvalidResponseHeader, errors.InvalidResponseHeaderName) as error:
            log.error("%s", error)
            _send_error(connection, 500, "the request failed; the server's log has the cause")
        except errors.ParseException as error:
            # The exception's message quotes the request, which may contain a token.
            _send_error(
                connection, *_SIZE_LIMIT_ERRORS.get(type(error), (400, f"malformed request: {type(error).__name__}"))
            )
        except OSError as error:
            log.debug("The connection from %s ended: %s", peer[0], getattr(error, "reason", type(error).__name__))
        except Exception:
            if connection in self._connections:  # otherwise the server dropped it and closed the socket
                log.exception("A connection failed")
        finally:
            self._close_connection(connection)

    def _handle_request(self, connection: Connection, request: Any, peer: Any) -> bool:
        """Handle one request, and return whether the connection can be reused."""
        response, environ = wsgi.create(request, connection, peer, self._address, self._config)
        environ["wsgi.multithread"] = True
        chunks = self._app(environ, response.start_response)
        if self._stopping.is_set():
            response.force_close()
        if isinstance(chunks, StreamingBody):
            with closing(chunks):
                self._send_stream(chunks, response, connection)
        elif (response.response_length or 0) > _DOWNLOAD_THRESHOLD_BYTES:
            self._send_download(chunks, response, connection)
        else:
            for chunk in chunks:
                response.write(chunk)
        response.close()
        connection.flush()
        has_body = "CONTENT_LENGTH" in environ or "HTTP_TRANSFER_ENCODING" in environ
        return (not has_body or _discard_body(request)) and not response.should_close()

    def _send_download(self, chunks: Iterable[bytes], response: Any, connection: Connection) -> None:
        connection.acquire_slot(self._download_slots)
        self._downloads.add(connection)
        try:
            for chunk in chunks:
                response.write(chunk)
        finally:
            self._downloads.remove(connection)
            self._download_slots.release()

    def _send_stream(self, stream: StreamingBody, response: Any, connection: Connection) -> None:
        for chunk in chain([b""], stream):  # sends the headers before the first chunk is ready
            response.write(chunk)
            connection.flush()
            if self._draining or connection.is_client_disconnected():
                response.force_close()
                return

    def _add_connection(self, connection: Connection) -> None:
        """Add `connection`. At MAX_CONNECTIONS, drop the one that has waited longest, so that probes can connect."""
        if len(self._connections) >= MAX_CONNECTIONS:
            waiting_connections = [candidate for candidate in self._connections if candidate.waiting_since is not None]
            if waiting_connections:
                self._drop_connection(
                    min(waiting_connections, key=lambda candidate: candidate.waiting_since or 0), "crowded"
                )
        self._connections.add(connection)

    def _drop_connection(self, connection: Connection, reason: str) -> None:
        self._metrics.dropped_connections.labels(reason).inc()
        self._close_connection(connection)

    def _close_connection(self, connection: Connection) -> None:
        self._connections.discard(connection)
        connection.close()


def _discard_body(request: Any) -> bool:
    """Discard the rest of the body of `request`, and return whether its end was reached.

    Closing with unread input resets the connection, and the client may then lose the response.
    """
    with suppress(errors.ParseException):
        for _ in range(_MAX_DISCARD_BYTES // _DISCARD_CHUNK_BYTES):
            if not request.body.read(_DISCARD_CHUNK_BYTES):
                return True
    return False


def _send_error(connection: Connection, code: int, message: str) -> None:
    status, headers, body = build_wsgi_error_response(StatusError(code, message, headers={"Connection": "close"}))
    lines = [f"HTTP/1.1 {status}", *(f"{name}: {value}" for name, value in headers), "", ""]
    with suppress(OSError):
        connection.send_final_response("\r\n".join(lines).encode() + b"".join(body))
