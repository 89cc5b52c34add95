"""The interface between an application and this server, beyond plain WSGI."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry

ROUTE_ENVIRON_KEY = "crd_openapi.route"
"""The WSGI environment key in which the application may store the template of the matched route."""
USER_ENVIRON_KEY = "crd_openapi.user"
"""The WSGI environment key in which the application may store the caller's username."""


@dataclass(frozen=True)
class Application:
    """A WSGI application and its serving options."""

    wsgi_app: WSGIApplication
    metrics: CollectorRegistry = field(default_factory=CollectorRegistry)
    """The registry to which the server adds its metrics."""
    get_revision: Callable[[], Hashable] = lambda: None
    """Returns a value that changes whenever a response may change, which invalidates the response cache."""
    probe_paths: frozenset[str] = frozenset()
    """Paths that never block. They are served on the event loop, bypass the queues, and are not logged."""
    max_body_bytes: int = 0
    """The request body limit. The application can read one more byte, to detect an oversized body."""
    stopping: threading.Event = field(default_factory=threading.Event)
    """Set by the server when it begins to shut down."""


@dataclass(frozen=True, slots=True)
class NonBlockingBody:
    """A response body that can be iterated repeatedly without blocking, so the event loop needs no copy."""

    iter_chunks: Callable[[], Iterator[bytes]]

    def __iter__(self) -> Iterator[bytes]:
        return self.iter_chunks()


class WsgiResponse(NamedTuple):
    """The status, headers and body of a WSGI response."""

    status: str
    headers: list[tuple[str, str]]
    body: Iterable[bytes]

    def get_header(self, name: str) -> str:
        """Return the values of the header `name`, joined by commas. `name` must be lowercase."""
        return ",".join(value for key, value in self.headers if key.lower() == name)

    def send(self, start_response: StartResponse) -> Iterable[bytes]:
        """Call `start_response` and return the body."""
        start_response(self.status, self.headers)
        return self.body


def call_wsgi_app(app: WSGIApplication, environ: WSGIEnvironment) -> WsgiResponse:
    """Call `app` and return its response."""
    status_and_headers: list[Any] = []
    chunks: list[bytes] = []

    def start_response(
        status: str, headers: list[tuple[str, str]], _exc_info: Any = None, /
    ) -> Callable[[bytes], None]:
        status_and_headers[:] = status, headers
        return chunks.append

    body = app(environ, start_response)
    if chunks or not status_and_headers:  # `app` uses write(), or is a generator that has not started yet
        chunks.extend(body)
        close_body(body)
        body = chunks
    return WsgiResponse(status_and_headers[0], status_and_headers[1], body)


def close_body(body: Iterable[bytes]) -> None:
    """Close `body` if it has a close method, as WSGI requires."""
    if hasattr(body, "close"):
        body.close()
