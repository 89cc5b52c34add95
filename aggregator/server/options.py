"""The options of `serve` and their security defaults. gunicorn's master process imports this module."""

import ipaddress
import os
from dataclasses import dataclass, replace
from pathlib import Path

from aggregator.core.errors import Error, SourceError
from aggregator.sources.options import SourceOptions


class UnsafeOptionsError(Error):
    """The options would hide writes, or allow unauthenticated ones."""


@dataclass(frozen=True)
class ServerOptions:
    """The application's sources and access control."""

    sources: SourceOptions
    cache_bytes: int
    registry: Path | None = None
    title: str | None = None
    since: SourceOptions | None = None
    """The baseline CRDs against which the reference pages show changes."""
    authenticate: bool = False
    allowed_hosts: tuple[str, ...] | None = None
    """The Host headers to accept in addition to loopback. None accepts all."""
    allow_crd_reads: bool = True
    """Whether the CRD API is readable. It exposes fields that OpenAPI omits, such as annotations and webhooks."""

    def apply_security_defaults(
        self, address: str, bound_name: str, auth: str | None, hosts: tuple[str, ...]
    ) -> ServerOptions:
        """Derive access control from the bound `address`, `auth` and `hosts`. Raises UnsafeOptionsError."""
        for path in self.sources.paths:
            if self.registry and _is_reading_directory(Path(path), self.registry):
                raise UnsafeOptionsError(
                    f"{path} would read the registry's files too, and its copies would hide each new write: "
                    "keep --registry outside the other sources"
                )
        is_exposed = not ipaddress.ip_address(address).is_loopback
        if is_exposed and not auth and (self.sources.cluster or (self.since and self.since.cluster)):
            auth = "kubernetes"
        if is_exposed and not auth and self.registry:
            raise UnsafeOptionsError(
                f"--registry on {address} would let anyone who reaches it change the CRDs: "
                "add --auth kubernetes, or --auth none behind a gateway of your own"
            )
        authenticate = auth == "kubernetes"
        check_hosts = hosts or not (is_exposed or authenticate)
        return replace(
            self,
            authenticate=authenticate,
            allowed_hosts=(bound_name, *hosts) if check_hosts else None,
            # Additional hosts imply a proxy, which exposes even a loopback address.
            allow_crd_reads=bool(auth or self.registry) or not (is_exposed or hosts),
        )

    def pin_cluster(self) -> ServerOptions:
        """Resolve the cluster now, so that a replacement worker uses the same one. Raises SourceError."""
        if not self.sources.cluster and not self.authenticate:
            return self
        # The import takes 20 ms, which file sources do not need.
        from aggregator.kubeclient.auth.target import KubeconfigTarget, resolve_target

        try:
            target = resolve_target(self.sources.kubeconfig, self.sources.context)
        except SourceError as error:
            if self.sources.cluster:
                raise
            raise SourceError(f"--auth kubernetes requires a cluster: {error}") from None
        if self.authenticate and isinstance(target, KubeconfigTarget) and target.cluster.server.startswith("http://"):
            raise SourceError(
                f"--auth kubernetes would send callers' tokens to {target.cluster.server} without TLS: "
                "use a context with an https:// server"
            )
        return replace(self, sources=replace(self.sources, target=target))


def _is_reading_directory(source: Path, directory: Path) -> bool:
    """Return whether the file source `source` would read files in `directory`. It skips hidden subdirectories."""
    source, directory = Path(os.path.realpath(source)), Path(os.path.realpath(directory))
    if source.is_file():
        return source.parent == directory
    return directory.is_relative_to(source) and not any(
        segment[0] == "." for segment in directory.relative_to(source).parts
    )
