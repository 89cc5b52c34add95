"""Builds the application that runs in the worker process."""

import gc
import logging
import shlex
import threading
from dataclasses import replace

from prometheus_client import CollectorRegistry, disable_created_metrics

from aggregator.catalog.cache import RenderCache
from aggregator.catalog.store import Catalog
from aggregator.catalog.updater import CatalogUpdater, load_catalog
from aggregator.core import limits
from aggregator.core.errors import InputError, SourceError
from aggregator.core.logs import log_diagnostic
from aggregator.library.input_checks import inspect_inputs, require_all_files_read, require_comparable
from aggregator.registry.crd_api import build_crd_api
from aggregator.registry.lister import CrdLister
from aggregator.registry.source import RegistrySource
from aggregator.server.context import ServerContext
from aggregator.server.flask_app import create_app
from aggregator.server.gunicorn.settings import HttpSettings
from aggregator.server.gunicorn.shutdown import abort_server
from aggregator.server.gunicorn.wsgi import Application
from aggregator.server.options import ServerOptions
from aggregator.server.routes import dry_run
from aggregator.server.routes.crds import add_routes
from aggregator.server.routes.crds.access import CrdApi
from aggregator.server.routes.probes import PROBE_PATHS
from aggregator.sources.factory import create_cluster_client, open_sources
from aggregator.views.view import ViewOptions

log = logging.getLogger(__name__)


def start_application(options: ServerOptions, settings: HttpSettings, *, is_first_worker: bool) -> Application:
    """Build the application and start watching its sources. Raises SourceError.

    `is_first_worker` is false for a worker that replaces a dead one.
    """
    disable_created_metrics()  # type: ignore[no-untyped-call]
    catalog = Catalog(RenderCache(options.cache_bytes), log_diagnostic)
    metrics = CollectorRegistry()
    cluster = reviewer = registry = None
    if options.authenticate:
        from aggregator.server.reviews import AccessReviewer  # imports the Kubernetes client: 0.2 s and 18 MiB

        cluster = create_cluster_client(options.sources)
        reviewer = AccessReviewer(cluster, metrics)
    if options.registry:
        registry = RegistrySource(options.registry, catalog)
    else:
        catalog.update("server", {"crd-api": build_crd_api(read_only=True)})
    updater = CatalogUpdater(catalog, open_sources(options.sources, cluster, [registry] if registry else []))
    context = ServerContext(updater, reviewer, options.allowed_hosts, metrics, _build_view_options(options))
    app = create_app(context)
    add_routes(app, _configure_crd_api(options, CrdLister(catalog, registry)))
    dry_run.add_routes(app)
    if is_first_worker:
        _log_startup(options, settings)
    gc.freeze()
    updater.start_watching(abort_server)
    if reviewer:
        threading.Thread(target=reviewer.check_review_permissions, daemon=True).start()
    return Application(app, metrics, lambda: catalog.revision, PROBE_PATHS, limits.MAX_REQUEST_BYTES, context.stopping)


def _build_view_options(options: ServerOptions) -> ViewOptions:
    if not options.since:
        return ViewOptions(options.title)
    baseline = load_catalog(options.since).get_snapshot()
    try:
        require_comparable(baseline, options.since, "the CRDs of `since`")
        baseline_inputs = inspect_inputs(baseline, options.since)
        if baseline_inputs.suspects:  # only then is a second read of the served files worth its cost
            file_sources = replace(options.sources, cluster=False, base=None, builtins=None)
            current_inputs = inspect_inputs(load_catalog(file_sources).get_snapshot(), file_sources)
            require_all_files_read(baseline_inputs, current_inputs, "the CRDs of `since`")
    except InputError as error:
        raise SourceError(f"{error}: {error.diagnostics[0]}") from None
    return ViewOptions(options.title, since=baseline)


def _configure_crd_api(options: ServerOptions, lister: CrdLister) -> CrdApi:
    """Configure read access to the CRD API.

    It never exposes a cluster's CRDs, because the server reads them with its own credentials, not the caller's.
    """
    if options.sources.cluster and options.registry:
        return CrdApi(lister, list_warning="the cluster's CRDs are not listed here; ask the cluster for them")
    if options.sources.cluster:
        return CrdApi(lister, forbidden_message="a server with --cluster does not show CRDs; ask the cluster for them")
    if not options.allow_crd_reads:
        message = (
            "this server is reachable from other hosts, so it does not show CRDs, with their annotations and webhooks, "
            "unless it is started with --auth kubernetes or --auth none"
        )
        return CrdApi(lister, forbidden_message=message)
    return CrdApi(lister)


def _log_startup(options: ServerOptions, settings: HttpSettings) -> None:
    access = "to users authorized to get /openapi" if options.authenticate else "without authentication"
    log.info("Serving on %s %s", settings.url, access, extra={"fields": {"url": settings.url}})
    if not options.authenticate and not settings.tls:
        example = "explain telescopes.spec" if options.sources.demo else "api-resources"
        log.info("Try: kubectl --server %s %s", shlex.quote(settings.url), example)
    elif not settings.tls:
        log.warning("kubectl sends no token over plain HTTP: set --tls-cert and --tls-key, or terminate TLS in a proxy")
