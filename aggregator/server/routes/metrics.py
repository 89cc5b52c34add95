"""/metrics, and the metrics of the catalog and its sources."""

import collections
from collections.abc import Iterator
from functools import partial

from flask import Blueprint, Response, request
from prometheus_client import Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from aggregator import __version__
from aggregator.catalog.report import collect_diagnostics
from aggregator.core.diagnostics import Code
from aggregator.core.metrics import DURATION_BUCKETS_SECONDS, METRIC_NAMESPACE
from aggregator.server.context import ServerContext, get_server_context

blueprint = Blueprint("metrics", __name__)


@blueprint.get("/metrics")
def get_metrics() -> Response:
    """Serve the metrics in the format that the Accept header requests."""
    encoder, content_type = choose_encoder(request.headers.get("Accept", ""))
    return Response(
        encoder(get_server_context().metrics), 200, {"Cache-Control": "no-store"}, content_type=content_type
    )


def register_metrics(context: ServerContext) -> None:
    """Register the metrics of the process, the cache, the sources and the snapshot in `context.metrics`."""
    registry = context.metrics
    updater = context.updater
    cache = updater.catalog.cache

    def create_gauge(name: str, help_text: str, *labels: str) -> Gauge:
        return Gauge(name, help_text, labels, METRIC_NAMESPACE, registry=registry)

    ProcessCollector(registry=registry)
    create_gauge("build_info", "The running version.", "version").labels(__version__).set(1)
    create_gauge("cache_bytes", "Memory used by the render cache.").set_function(lambda: cache.memory_size)
    create_gauge("ready", "Whether every source has loaded.").set_function(updater.ready.is_set)
    source_up = create_gauge("source_up", "Whether the source's loop is running.", "source")
    for source in updater.sources:
        source_up.labels(source.name).set_function(partial(updater.is_source_running, source.name))
        for name, (help_text, get_value) in source.get_gauges().items():
            create_gauge(name, help_text).set_function(get_value)
    registry.register(_SnapshotCollector(context))

    hits = Counter("cache_hits", "Documents and fragments found in the cache.", (), METRIC_NAMESPACE, registry=registry)
    misses = Counter("cache_misses", "Documents and fragments rendered.", (), METRIC_NAMESPACE, registry=registry)
    help_text = "Render duration after a cache miss."
    durations = Histogram(
        "render_duration_seconds",
        help_text,
        ["format"],
        METRIC_NAMESPACE,
        registry=registry,
        buckets=DURATION_BUCKETS_SECONDS,
    )

    def record_render(format_name: str, duration: float) -> None:
        misses.inc()
        durations.labels(format_name).observe(duration)

    cache.on_hits = hits.inc
    cache.on_render = record_render


class _SnapshotCollector(Collector):
    """Collects the snapshot's gauges. They are absent until the initial load completes, to avoid partial counts."""

    def __init__(self, context: ServerContext) -> None:
        self._updater = context.updater

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if not self._updater.ready.is_set():
            return
        snapshot = self._updater.catalog.get_snapshot()
        yield GaugeMetricFamily(f"{METRIC_NAMESPACE}_crds", "CRDs published.", snapshot.crd_count)
        yield GaugeMetricFamily(
            f"{METRIC_NAMESPACE}_builtin_apis", "Built-in APIs published.", len(snapshot.builtins.apis)
        )
        counts = collections.Counter(diagnostic.code for diagnostic in collect_diagnostics(snapshot))
        help_text = "Problems that /diagnostics lists."
        family = GaugeMetricFamily(f"{METRIC_NAMESPACE}_diagnostics", help_text, labels=["severity", "code"])
        for code in Code:
            family.add_metric([code.severity, code.slug], counts[code])
        yield family
