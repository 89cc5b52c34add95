"""A cached response is reused only for a request that would produce the same response."""

from types import SimpleNamespace

import pytest
from prometheus_client import Counter

from aggregator.server.gunicorn import response_cache
from aggregator.server.gunicorn.wsgi import call_wsgi_app


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(response_cache, "time", clock)
    return clock


class CachedApp:
    """A WSGI application wrapped in `ResponseCache`. Each response body is the `call_count` that produced it."""

    def __init__(self, headers=()):
        self.headers = [("ETag", '"a"'), *headers]
        self.call_count = 0
        self.revision = 0
        self._cache = response_cache.ResponseCache(
            self._handle_request, lambda: self.revision, Counter("hits", "", registry=None)
        )

    def _handle_request(self, _environ, start_response):
        self.call_count += 1
        start_response("200 OK", self.headers)
        return [b"%d" % self.call_count]

    def get(self, **environ):
        return int(b"".join(call_wsgi_app(self._cache, {"REQUEST_METHOD": "GET", "PATH_INFO": "/"} | environ).body))


def test_header_not_in_vary_does_not_affect_cache_key():
    app = CachedApp([("Vary", "Accept")])
    assert [app.get(HTTP_USER_AGENT=agent) for agent in "ab"] == [1, 1]


@pytest.mark.parametrize("vary", [["X-Colour"], ["Accept, x-colour"], ["Accept", "X-Colour"]])
def test_header_in_vary_is_part_of_cache_key(vary):
    app = CachedApp([("Vary", names) for names in vary])
    requests = [{"HTTP_X_COLOUR": "red"}, {"HTTP_X_COLOUR": "blue"}, {}]
    assert [app.get(**request) for request in requests * 2] == [1, 2, 3, 1, 2, 3]


def test_authorization_is_part_of_cache_key_without_vary():
    app = CachedApp()
    requests = [{"HTTP_AUTHORIZATION": "Bearer alice"}, {"HTTP_AUTHORIZATION": "Bearer bob"}, {}]
    assert [app.get(**request) for request in requests * 2] == [1, 2, 3, 1, 2, 3]


def test_new_revision_clears_cache():
    app = CachedApp()
    assert [app.get(), app.get()] == [1, 1]
    app.revision += 1
    assert [app.get(), app.get()] == [2, 2]


def test_cached_response_expires(clock):
    app = CachedApp()
    assert app.get() == 1
    clock.monotonic = lambda: 1
    assert app.get() == 2


@pytest.mark.parametrize(
    ("headers", "method"),
    [
        ([("ETag", '"a"'), ("Vary", "*")], "GET"),
        ([("ETag", '"a"'), ("Cache-Control", "no-store")], "GET"),
        ([], "GET"),
        ([("ETag", '"a"')], "POST"),
    ],
    ids=["vary on everything", "no-store", "no ETag", "POST"],
)
def test_uncacheable_response_is_not_cached(headers, method):
    app = CachedApp()
    app.headers = headers
    assert [app.get(REQUEST_METHOD=method) for _ in range(2)] == [1, 2]
