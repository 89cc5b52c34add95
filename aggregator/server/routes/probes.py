"""/livez, /healthz and /readyz. These views must not block: they run on the event loop and bypass the queues."""

from flask import Blueprint, Response

from aggregator.core.status import StatusError
from aggregator.server.context import get_server_context

blueprint = Blueprint("probes", __name__)

PROBE_PATHS = frozenset(("/livez", "/healthz", "/readyz"))


@blueprint.get("/healthz")  # deprecated, but kube-apiserver still serves it
@blueprint.get("/livez")
def check_liveness() -> Response:
    """Fail if a source's watch has stopped, which requires a restart."""
    updater = get_server_context().updater
    if stopped_sources := [source.name for source in updater.sources if not updater.is_source_running(source.name)]:
        raise StatusError(500, f"stopped watching: {', '.join(stopped_sources)}")
    return Response("ok", content_type="text/plain")


@blueprint.get("/readyz")
def check_readiness() -> Response:
    """Fail until every source has loaded, and again during shutdown."""
    if get_server_context().stopping.is_set():
        raise StatusError(503, "the server is shutting down")
    if not get_server_context().updater.ready.is_set():
        raise StatusError(503, "the CRDs are still loading")
    return Response("ok", content_type="text/plain")
