"""The source options of a command. gunicorn's master process imports this module, so keep its imports cheap."""

import gzip
import io
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

from aggregator.core import limits
from aggregator.core.errors import SourceError
from aggregator.sources.remote.references import is_archive, is_chart, is_cluster_source, is_remote_source

if TYPE_CHECKING:
    from aggregator.kubeclient.auth.target import ClusterTarget
    from aggregator.sources.remote.fetched import FetchedSource


@dataclass(frozen=True)
class SourceOptions:
    """The source options of one command. An instance is falsy if it specifies no source."""

    paths: tuple[str, ...] = ()
    """Files and directories. Before `resolve`, also pipes, archives and remote sources."""
    streams: dict[str, bytes] = field(default_factory=dict)
    """The content of standard input and pipes by name, read in advance so that a restarted worker still has it.

    Each value is gzip-compressed, or empty if the stream contained only whitespace.
    """
    cluster: bool = False
    kubeconfig: str | None = None
    context: str | None = None
    builtins: bool | None = None
    """True includes built-in APIs, falling back to the bundled ones. False omits those of a cluster."""
    base: Path | None = None
    demo: bool = False
    """Whether the bundled CRDs are among `paths`."""
    exclude: tuple[str, ...] = ()
    """.gitignore-style globs to skip in the directories in `paths`."""
    skipped_files: frozenset[str] = field(default=frozenset(), repr=False)
    """Files among `paths` whose CRDs are not needed. They still count as inputs."""
    target: ClusterTarget | None = None
    """The resolved cluster, if any. It overrides `kubeconfig` and `context`."""
    helm_values: tuple[str, ...] = field(default=(), repr=False)
    helm_set: tuple[str, ...] = field(default=(), repr=False)
    fetched_sources: tuple[FetchedSource, ...] = ()
    """Archives and remote sources, read in advance like `streams`."""

    @classmethod
    def from_diff_argument(
        cls, source: str, exclude: tuple[str, ...] = (), kubeconfig: str | None = None
    ) -> SourceOptions:
        """Build the options for one side of a diff. `source` may be a cluster, as `cluster:[CONTEXT]`."""
        if not is_cluster_source(source):
            return cls((source,), exclude=exclude)
        return cls(cluster=True, kubeconfig=kubeconfig, context=source.partition(":")[2] or None, builtins=False)

    def __bool__(self) -> bool:
        return bool(self.has_files or self.cluster or self.base or self.builtins)

    @property
    def has_files(self) -> bool:
        """Whether any source consists of files, on disk or in memory."""
        return bool(self.paths or self.streams or self.fetched_sources)

    @property
    def has_explicit_builtins(self) -> bool:
        """Whether built-in APIs were requested with `builtins` or `base`, rather than implied by `cluster`."""
        return bool(self.builtins or self.base)

    def resolve(self, report_progress: Callable[[str], None] = lambda _: None) -> SourceOptions:
        """Apply implied options, and read streams, archives and remote sources. Raise SourceError.

        `report_progress` is called with progress messages.
        """
        if (self.helm_values or self.helm_set) and not any(path.startswith("helm:") for path in self.paths):
            raise SourceError("Helm values require a source of the form helm:CHART")
        files, streams, remote_sources = [], {}, []
        for path in dict.fromkeys(self.paths):
            if is_remote_source(path) or is_archive(path):
                remote_sources.append(path)
            elif path != "-" and (os.path.isfile(path) or os.path.isdir(path)):
                files.append(path)
            else:
                streams["standard input" if path == "-" else path] = _read_stream(path)
        fetched = self._fetch_sources(remote_sources, list(filter(is_chart, files)), report_progress)
        if self.demo:
            files.append(str(resources.files("aggregator.schemas") / "demo"))
        cluster = bool(self.cluster or self.kubeconfig or self.context)
        return replace(self, paths=tuple(files), streams=streams, fetched_sources=fetched, cluster=cluster)

    def _fetch_sources(
        self, remote_sources: list[str], charts: list[str], report_progress: Callable[[str], None]
    ) -> tuple[FetchedSource, ...]:
        """Fetch `remote_sources`, and the subchart archives in the directories `charts`."""
        if not remote_sources and not charts:
            return ()
        from aggregator.sources.files.scanning import build_file_filter
        from aggregator.sources.remote.helm import HelmOptions
        from aggregator.sources.remote.reading import fetch_source, fetch_subcharts

        helm_options = HelmOptions(self.helm_values, self.helm_set)
        sources_by_name: dict[str, FetchedSource] = {}
        for position, reference in enumerate(remote_sources, 1):
            source = fetch_source(reference, build_file_filter(reference, self.exclude), helm_options, report_progress)
            if sources_by_name.get(source.name, source) != source:  # two URLs that differ only in their queries
                source = replace(source, name=f"{source.name} ({position})")
            sources_by_name[source.name] = source
        return (
            *sources_by_name.values(),
            *(fetch_subcharts(chart, build_file_filter(chart, self.exclude)) for chart in charts),
        )


def distribute_helm_options(all_options: list[SourceOptions]) -> list[SourceOptions]:
    """Move the Helm values from the first of `all_options` to each one that has a helm: source."""
    first_options = all_options[0]
    chart_options = [options for options in all_options if any(path.startswith("helm:") for path in options.paths)] or [
        first_options
    ]
    return [
        replace(options, helm_values=first_options.helm_values, helm_set=first_options.helm_set)
        if options in chart_options
        else replace(options, helm_values=(), helm_set=())
        for options in all_options
    ]


def _read_stream(path: str) -> bytes:
    """Return the content of `path` gzip-compressed, since a server keeps it in memory for its lifetime."""
    compressed = io.BytesIO()
    is_blank = True
    try:
        with (
            nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream,
            gzip.GzipFile(fileobj=compressed, mode="wb", compresslevel=1) as compressor,
        ):
            while compressor.tell() <= limits.MAX_FILE_BYTES and (block := stream.read(limits.MIB)):
                compressor.write(block)
                is_blank = is_blank and block.isspace()
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise SourceError(f"{path!r}: {error}") from None
    return b"" if is_blank else compressed.getvalue()
