"""Create the sources that SourceOptions specifies."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from aggregator.core.errors import SourceError
from aggregator.kube.bundled import load_bundled_builtins
from aggregator.sources.base.source import BaseDirectorySource
from aggregator.sources.files.source import FileSource
from aggregator.sources.options import SourceOptions
from aggregator.sources.source import Source, SourceUpdate

if TYPE_CHECKING:
    from aggregator.kubeclient.connection import ClusterClient

# The Kubernetes client and urllib3 are imported lazily: they cost 0.2 s and 20 MiB, and files do not need them.


def create_cluster_client(options: SourceOptions) -> ClusterClient:
    """Create a client for the cluster in `options`, or for the default cluster. Raise SourceError."""
    from aggregator.kubeclient.connection import ClusterClient

    return ClusterClient(options.kubeconfig, options.context, target=options.target)


def open_sources(
    options: SourceOptions, cluster: ClusterClient | None = None, extra_sources: Iterable[Source] = ()
) -> list[Source]:
    """Return the sources in ascending order of precedence. Raise SourceError.

    `extra_sources` take precedence over the cluster, but not over files.
    """
    if options.base and options.builtins is False:
        raise SourceError("base and builtins=False are mutually exclusive")
    sources: list[Source] = []
    if options.cluster:
        from aggregator.sources.cluster.builtins import ClusterBuiltinsSource
        from aggregator.sources.cluster.watch import CrdWatch

        cluster = cluster or create_cluster_client(options)
        sources.append(watch := CrdWatch(cluster))
        if not options.base:
            sources.append(ClusterBuiltinsSource(cluster, watch, types_only=options.builtins is False))
    if options.base:
        sources.append(BaseDirectorySource(options.base))
    elif options.builtins and not options.cluster:
        sources.append(BundledBuiltinsSource())
    sources += extra_sources
    if options.has_files:
        sources.append(
            FileSource(options.paths, options.streams, options.exclude, options.fetched_sources, options.skipped_files)
        )
    return sources


class BundledBuiltinsSource(Source):
    """The bundled built-in APIs, used instead of a cluster's."""

    name = "builtins"

    def read(self) -> SourceUpdate:
        """Load the bundled built-in APIs."""
        return SourceUpdate(builtins=load_bundled_builtins())
