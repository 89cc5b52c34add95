"""Open the connection pool for a cluster entry of a kubeconfig."""

from typing import Any

import urllib3
from kubernetes.utils.keepalive import tcp_keepalive_socket_options

from aggregator.core.http_client import create_pool
from aggregator.kubeclient.auth.entries import ClusterEntry
from aggregator.kubeclient.proxies import select_proxy
from aggregator.kubeclient.tls import build_tls_context

_POOL_SIZE = 48
"""Enough for the maximum number of concurrent reviews, plus the sources."""


def open_pool(cluster: ClusterEntry, certificate: bytes = b"", key: bytes = b"") -> urllib3.PoolManager:
    """Create a pool without retries for `cluster`, with an optional PEM client `certificate`. Raise SourceError."""
    options: dict[str, Any] = {"maxsize": _POOL_SIZE, "socket_options": tcp_keepalive_socket_options()}
    if cluster.tls_server_name:
        options["server_hostname"] = cluster.tls_server_name
    return create_pool(build_tls_context(cluster, certificate, key), select_proxy(cluster), **options)
