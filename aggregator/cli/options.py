"""Options shared by the commands."""

import functools
import os
import re
import signal
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import click

from aggregator.cli.terminal import open_status_line
from aggregator.sources.options import SourceOptions, distribute_helm_options
from aggregator.sources.remote.credentials import redact_secrets
from aggregator.sources.remote.references import REMOTE_SOURCE_PREFIX, is_cluster_source, is_remote_source

type CommandFunction = Callable[..., None]

NO_SOURCE_MESSAGE = """specify at least one CRD source:

  PATH...       files, directories or archives, or - for standard input
  URL...        https://HOST/FILE, git:REF:PATH, git+URL@REF#PATH or helm:CHART[@VERSION]
  --cluster     the cluster of your kubeconfig, or the one this pod runs in
  --builtins    Kubernetes' own APIs
  --base DIR    built-in types from a saved `export --format v3`
  --demo        a few bundled CRDs"""
_STDIN_PATHS = ("-", "/dev/stdin", "/dev/fd/0")
_STDIN_USED_KEY = f"{__name__}.stdin_is_used"


class _RedactedPath(click.Path):
    """A path whose error messages omit the credentials of a URL passed by mistake."""

    def fail(self, message: str, param: click.Parameter | None = None, ctx: click.Context | None = None) -> NoReturn:
        super().fail(redact_secrets(message, ()), param, ctx)


class _PathOrRemoteSource(_RedactedPath):
    """An existing path or a remote source. At most one source of a command may be standard input."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if ctx and value in _STDIN_PATHS:
            if ctx.meta.get(_STDIN_USED_KEY):
                raise click.UsageError("standard input can be read only once", ctx)
            ctx.meta[_STDIN_USED_KEY] = True
        return value if is_remote_source(value) else super().convert(value, param, ctx)

    def split_envvar_value(self, rv: str) -> Sequence[str]:
        """Split `rv` at `os.pathsep`, but at whitespace from the first remote source on, since URLs contain colons."""
        paths = super().split_envvar_value(rv)
        remote_match = re.search(f"(?:^|{os.pathsep})(?={REMOTE_SOURCE_PREFIX.pattern})", rv)
        if not remote_match or all(map(os.path.exists, paths)):
            return paths
        return [*filter(None, rv[: remote_match.start()].split(os.pathsep)), *rv[remote_match.end() :].split()]


class _SourceOrCluster(_PathOrRemoteSource):
    """An existing path, a remote source or `cluster:[CONTEXT]`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if is_cluster_source(value) else super().convert(value, param, ctx)


SOURCE_TYPE = _PathOrRemoteSource(exists=True, allow_dash=True)
SOURCE_OR_CLUSTER_TYPE = _SourceOrCluster(exists=True, allow_dash=True)


def option(name: str, *aliases: str, **kwargs: Any) -> Callable[[CommandFunction], CommandFunction]:
    """Declare an option with an environment variable, such as CRD_OPENAPI_TLS_CERT for `--tls-cert`."""
    envvar = "CRD_OPENAPI_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, *aliases, envvar=envvar, **kwargs)


allow_unchecked_option = option(
    "--allow-unchecked", is_flag=True, help="Warn instead of exiting with 2 if some input could not be checked."
)


def add_source_options(command: CommandFunction) -> CommandFunction:
    """Add the source arguments and options. `command` receives them as `sources`, to pass to `resolve_sources`."""
    return click.argument("paths", nargs=-1, envvar="CRD_OPENAPI_PATHS", type=SOURCE_TYPE)(add_source_flags(command))


def add_file_options(command: CommandFunction) -> CommandFunction:
    """Add `--exclude`, `--helm-values` and `--helm-set`."""
    declarations = (
        ("--helm-set", "KEY=VALUE", "Set a value for each helm: source."),
        ("--helm-values", "FILE", "Render each helm: source with this values file."),
        ("--exclude", "GLOB", "Skip matching paths in a directory, in .gitignore syntax."),
    )
    for name, metavar, help_text in declarations:
        command = option(name, multiple=True, metavar=metavar, help=f"{help_text} Repeatable.")(command)
    return command


def add_source_flags(command: CommandFunction) -> CommandFunction:
    """Add only the source options, for a `command` that declares `paths` itself."""

    @add_file_options
    @option("--cluster", is_flag=True, help="Read the cluster's CRDs and built-in types.")
    @option("--kubeconfig", metavar="FILE", help="Use this kubeconfig. Implies --cluster.")
    @option("--context", metavar="NAME", help="Use this context of the kubeconfig. Implies --cluster.")
    @option("--builtins", is_flag=True, help="Add Kubernetes' own APIs: those of the cluster or base, or else 1.34's.")
    @option("--no-builtins", is_flag=True, help="Omit the cluster's built-in and aggregated APIs.")
    @option(
        "--base",
        metavar="DIR",
        type=_RedactedPath(exists=True, file_okay=False, path_type=Path),
        help="Read built-in types from a saved `export --format v3`.",
    )
    @option("--demo", is_flag=True, help="Add a few bundled CRDs.")
    @functools.wraps(command)
    def wrapper(*, paths: tuple[str, ...], builtins: bool, no_builtins: bool, **kwargs: Any) -> None:
        if builtins and no_builtins:
            raise click.UsageError("--builtins and --no-builtins are mutually exclusive")
        if no_builtins and kwargs["base"]:
            raise click.UsageError("--base and --no-builtins are mutually exclusive")
        names = ("exclude", "helm_values", "helm_set", "cluster", "kubeconfig", "context", "base", "demo")
        source_kwargs = {name: kwargs.pop(name) for name in names}
        source_kwargs["builtins"] = builtins if builtins or no_builtins else None
        command(sources=SourceOptions(paths, **source_kwargs), **kwargs)

    return wrapper


def add_site_options(command: CommandFunction) -> CommandFunction:
    """Add `--title` and `--since`, which `serve` and `export` share."""
    since = option(
        "--since",
        metavar="SOURCE",
        type=SOURCE_OR_CLUSTER_TYPE,
        help="In the pages, show what changed from these CRDs.",
    )
    return option("--title", metavar="TEXT", help="The title of the pages and of the client view.")(since(command))


def resolve_sources_and_baseline(
    sources: SourceOptions, since: str | None, *, required: bool = True
) -> tuple[SourceOptions, SourceOptions | None]:
    """Resolve `sources` and the baseline source `since`."""
    if since is None:
        return resolve_sources(sources, required=required), None
    baseline = SourceOptions.from_diff_argument(since, sources.exclude, sources.kubeconfig)
    sources, baseline = distribute_helm_options([sources, baseline])
    return resolve_sources(sources, required=required), resolve_sources(baseline)


def resolve_sources(sources: SourceOptions, *, required: bool = True) -> SourceOptions:
    """Fetch the sources that are read only once, showing progress on a terminal. Raises SourceError.

    If `required` is set and `sources` is empty, raise a UsageError that lists the source types.
    """
    # Handle SIGTERM like SIGINT, so that git is terminated and its temporary directory is removed.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with open_status_line() as update_status:
            sources = sources.resolve(update_status)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    if required and not sources:
        raise click.UsageError(NO_SOURCE_MESSAGE)
    return sources
