"""`crd-openapi serve`."""

import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aggregator.cli.options import add_site_options, add_source_options, option, resolve_sources_and_baseline
from aggregator.core import logs
from aggregator.core.errors import SourceError
from aggregator.core.limits import MIB
from aggregator.server.gunicorn.settings import HttpSettings
from aggregator.server.options import ServerOptions, UnsafeOptionsError
from aggregator.sources.options import SourceOptions

if TYPE_CHECKING:
    from aggregator.server.gunicorn.wsgi import Application

log = logging.getLogger(__name__)

_EXISTING_FILE_TYPE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _parse_bind_address(_context: click.Context, _option: click.Parameter, value: str) -> tuple[str, int]:
    host, colon, port = value.rpartition(":")
    if not colon or not value.isascii() or not port.isdecimal() or int(port) > 65535:
        raise click.BadParameter("expected HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080")
    return host.strip("[]") or "0.0.0.0", int(port)


@click.command()
@add_source_options
@add_site_options
@option("--bind", default="127.0.0.1:8080", show_default=True, metavar="HOST:PORT", callback=_parse_bind_address)
@option(
    "--registry",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Accept CRDs from kubectl, and store them in this directory.",
)
@option(
    "--auth",
    type=click.Choice(["kubernetes", "none"]),
    help="How to authenticate requests; kubernetes has the cluster review each token. "
    "The default is kubernetes for --cluster on a non-loopback address.",
)
@option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="Accept this Host header in addition to localhost. Repeatable; * is a wildcard.",
)
@option(
    "--tls-cert",
    metavar="FILE",
    type=_EXISTING_FILE_TYPE,
    help="Serve HTTPS with this PEM certificate, and reload it when it changes.",
)
@option("--tls-key", metavar="FILE", type=_EXISTING_FILE_TYPE, help="The certificate's private key.")
@option(
    "--cache-size",
    default=1024,
    show_default=True,
    metavar="MIB",
    type=click.IntRange(min=1),
    help="The memory limit for cached documents.",
)
@option(
    "--shutdown-delay",
    default=0,
    metavar="SECONDS",
    type=click.IntRange(min=0),
    help="After SIGTERM, fail /readyz but keep serving for this long.",
)
@option("--log-format", default="text", show_default=True, type=click.Choice(["text", "json"]))
@option("--log-level", default="info", show_default=True, type=click.Choice(["debug", "info", "warning", "error"]))
@option("--access-log", is_flag=True, help="Log each request, except probes.")
def serve(
    *,
    sources: SourceOptions,
    title: str | None,
    since: str | None,
    bind: tuple[str, int],
    registry: Path | None,
    auth: str | None,
    allow_host: tuple[str, ...],
    tls_cert: Path | None,
    tls_key: Path | None,
    cache_size: int,
    shutdown_delay: int,
    log_format: str,
    log_level: str,
    access_log: bool,
) -> None:
    """Serve OpenAPI, discovery and reference pages, and watch the sources for changes."""
    if sys.platform == "win32":
        raise click.ClickException("serve needs Linux or macOS. On Windows, run it in WSL or in a container.")
    from aggregator.server.gunicorn import master, shutdown  # gunicorn cannot be imported on Windows

    if bool(tls_cert) != bool(tls_key):
        raise click.UsageError("--tls-cert and --tls-key must be used together")
    logs.configure_logging(logging.getLevelNamesMapping()[log_level.upper()], as_json=log_format == "json")
    try:
        sources, baseline = resolve_sources_and_baseline(sources, since, required=not registry)
    except SourceError as error:
        shutdown.abort_server(error)
    try:
        listener = master.create_listener(*bind)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        log.error("cannot listen on %s:%d: %s", *bind, reason)
        raise SystemExit(1) from None
    # Use the bound address, since a hostname can resolve to any address.
    host, port = listener.getsockname()[:2]
    try:
        options = ServerOptions(sources, cache_size * MIB, registry, title, baseline)
        options = options.apply_security_defaults(host, bind[0], auth, allow_host).pin_cluster()
    except UnsafeOptionsError as error:
        raise click.UsageError(str(error)) from None
    except SourceError as error:
        shutdown.abort_server(error)
    settings = HttpSettings(
        host, port, (tls_cert, tls_key) if tls_cert and tls_key else None, shutdown_delay, access_log
    )

    def load_application(is_first_worker: bool) -> Application:
        from aggregator.server.application import start_application  # importing after the fork saves the master 19 MiB

        return start_application(options, settings, is_first_worker=is_first_worker)

    master.run_master(settings, listener, load_application)
