"""The server's metrics and its access log."""

import logging
import time
from collections.abc import Iterable
from functools import cache
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from aggregator.core.metrics import DURATION_BUCKETS_SECONDS, METRIC_NAMESPACE
from aggregator.server.gunicorn.wsgi import ROUTE_ENVIRON_KEY, USER_ENVIRON_KEY, call_wsgi_app

access_log = logging.getLogger("aggregator.access")

_METHODS = frozenset(("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"))


class HttpMetrics:
    """The request and connection metrics. No label value is client-controlled."""

    def __init__(self, registry: CollectorRegistry) -> None:
        metric_options: dict[str, Any] = {"namespace": METRIC_NAMESPACE, "subsystem": "http", "registry": registry}
        self.requests = Counter("requests", "Requests handled.", ["route", "method", "code"], **metric_options)
        help_text = "Time until the response started."
        self.durations = Histogram(
            "request_duration_seconds", help_text, ["route"], buckets=DURATION_BUCKETS_SECONDS, **metric_options
        )
        self.response_cache_hits = Counter("replays", "Requests served from the response cache.", **metric_options)
        self.connections = Gauge("connections", "Open connections.", **metric_options)
        self.dropped_connections = Counter(
            "dropped_connections", "Connections that the server dropped.", ["reason"], **metric_options
        )


class MonitoringMiddleware:
    """WSGI middleware that records request metrics and, if `log_requests`, logs every request except probes."""

    def __init__(
        self, app: WSGIApplication, metrics: HttpMetrics, *, log_requests: bool, probe_paths: frozenset[str]
    ) -> None:
        self._app = app
        self._log_requests = log_requests
        self._probe_paths = probe_paths
        # Looking up a series by its labels costs more than updating it.
        self._get_counter = cache(metrics.requests.labels)
        self._get_histogram = cache(metrics.durations.labels)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Handle a request and record its metrics."""
        start_time = time.monotonic()
        response = call_wsgi_app(self._app, environ)
        duration = time.monotonic() - start_time
        route = environ.get(ROUTE_ENVIRON_KEY, "none")
        method = environ["REQUEST_METHOD"]
        code = response.status[:3]
        self._get_counter(route, method if method in _METHODS else "other", code).inc()
        self._get_histogram(route).observe(duration)
        if self._log_requests and environ["PATH_INFO"] not in self._probe_paths:
            _log_request(environ, int(code), duration)
        return response.send(start_response)


def _log_request(environ: WSGIEnvironment, status: int, duration: float) -> None:
    """Log a request without its query and headers, which may contain secrets."""
    fields = {
        "client": environ["REMOTE_ADDR"],
        "user": environ.get(USER_ENVIRON_KEY, "-"),
        "method": environ["REQUEST_METHOD"],
        "path": environ["PATH_INFO"],
        "status": status,
        "seconds": round(duration, 6),
    }
    access_log.info(
        "%(client)s %(user)s %(method)s %(path)s %(status)d %(seconds).3fs", fields, extra={"fields": fields}
    )
