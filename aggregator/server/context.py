"""The application state that routes access."""

import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from flask import current_app
from prometheus_client import CollectorRegistry

from aggregator.catalog.snapshot import Snapshot
from aggregator.catalog.updater import CatalogUpdater
from aggregator.core.status import RETRY_AFTER_HEADERS, StatusError
from aggregator.server.render_queue import RenderQueue
from aggregator.views.view import ViewOptions

if TYPE_CHECKING:  # it imports the Kubernetes client
    from aggregator.server.reviews import AccessReviewer

_INITIAL_LOAD_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class ServerContext:
    """The state of one running application."""

    updater: CatalogUpdater
    reviewer: AccessReviewer | None = None
    """None disables authentication and authorization."""
    allowed_hosts: tuple[str, ...] | None = None
    """The Host headers to accept in addition to loopback. None accepts all."""
    metrics: CollectorRegistry = field(default_factory=CollectorRegistry)
    view_options: ViewOptions = field(default_factory=ViewOptions)
    render_queue: RenderQueue = field(default_factory=RenderQueue)
    stopping: threading.Event = field(default_factory=threading.Event)


def get_server_context() -> ServerContext:
    """Return the context of the current application."""
    context: ServerContext = current_app.extensions["server_context"]
    return context


def wait_for_initial_load() -> None:
    """Wait until every source has loaded, so that no partial state is served. Raises StatusError on timeout."""
    if not get_server_context().updater.ready.wait(_INITIAL_LOAD_TIMEOUT_SECONDS):
        raise StatusError(503, "the CRDs are still loading", headers=RETRY_AFTER_HEADERS)


def get_current_snapshot() -> Snapshot:
    """Return the current snapshot. Call it once per request."""
    wait_for_initial_load()
    return get_server_context().updater.catalog.get_snapshot()
