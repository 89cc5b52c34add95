"""Serves a repeated request from a cache, without calling the application."""

import time
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import Counter

from aggregator.server.gunicorn.wsgi import (
    ROUTE_ENVIRON_KEY,
    USER_ENVIRON_KEY,
    NonBlockingBody,
    WsgiResponse,
    call_wsgi_app,
)

_TTL_SECONDS = 1.0
_MAX_ENTRIES = 64
_CACHE_KEY_FIELDS = (
    "REQUEST_METHOD",
    "PATH_INFO",
    "QUERY_STRING",
    "HTTP_HOST",
    "HTTP_AUTHORIZATION",
    "HTTP_IF_NONE_MATCH",
)
"""The WSGI environment keys in the cache key, regardless of the response's Vary header."""


class _CachedResponse(NamedTuple):
    response: WsgiResponse
    vary_headers: dict[str, str | None]
    """The request's values for the headers that the response's Vary header lists."""
    environ_updates: dict[str, str]
    """The entries that the application added to the WSGI environment."""


class ResponseCache:
    """WSGI middleware that caches responses with an ETag for up to a second, or until `get_revision()` changes.

    It runs only on the event loop, so it needs no lock.
    """

    def __init__(self, app: WSGIApplication, get_revision: Callable[[], Hashable], hits: Counter) -> None:
        self._app = app
        self._get_revision = get_revision
        self._hits = hits
        self._entries: dict[Hashable, list[_CachedResponse]] = {}
        self._epoch: Hashable = None

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Serve a request from the cache, or call the application and cache its response."""
        epoch = self._get_revision(), time.monotonic() // _TTL_SECONDS
        if epoch != self._epoch:
            self._entries, self._epoch = {}, epoch
        # A response that completes after its epoch has ended goes into the old dict, which is no longer read.
        entries = self._entries
        cache_key = tuple(map(environ.get, _CACHE_KEY_FIELDS))
        for entry in entries.get(cache_key, ()):
            if all(environ.get(name) == value for name, value in entry.vary_headers.items()):
                self._hits.inc()
                environ.update(entry.environ_updates)
                return entry.response.send(start_response)
        response = call_wsgi_app(self._app, environ)
        if _is_cacheable(environ, response) and sum(map(len, entries.values())) < _MAX_ENTRIES:
            vary_keys = (
                f"HTTP_{name.strip().upper().replace('-', '_')}" for name in response.get_header("vary").split(",")
            )
            environ_updates = {key: environ[key] for key in (ROUTE_ENVIRON_KEY, USER_ENVIRON_KEY) if key in environ}
            entries.setdefault(cache_key, []).append(
                _CachedResponse(response, {name: environ.get(name) for name in vary_keys}, environ_updates)
            )
        return response.send(start_response)


def _is_cacheable(environ: WSGIEnvironment, response: WsgiResponse) -> bool:
    return (
        environ["REQUEST_METHOD"] in ("GET", "HEAD")
        and isinstance(response.body, NonBlockingBody | list)
        and bool(response.get_header("etag"))
        and "*" not in response.get_header("vary")
        and "no-store" not in response.get_header("cache-control")
    )
