"""Select a proxy by kubectl's rules (client-go transport/cache.go, tlsTransportCache.get).

Only the kubeconfig and the environment are read. kubectl also ignores the system settings, and querying them on macOS,
as urllib and requests do, crashes a forked process.
"""

import ipaddress
import os
from urllib.parse import urlsplit

from kubernetes.client.rest import should_bypass_proxies
from urllib3.util import Url

from aggregator.core.http_client import DEFAULT_PORTS, parse_proxy_url
from aggregator.kubeclient.auth.entries import ClusterEntry


def select_proxy(cluster: ClusterEntry) -> Url | None:
    """Return the proxy for `cluster`, or None for a direct connection. Raise SourceError."""
    if cluster.proxy_url:
        return parse_proxy_url(cluster.proxy_url, "proxy-url")
    server = urlsplit(cluster.server)
    host = server.hostname or ""
    variable = "HTTPS_PROXY" if server.scheme == "https" else "HTTP_PROXY"
    proxy = _get_environment_variable(variable)
    if not proxy or _is_loopback(host) or _matches_no_proxy(host, server.port or DEFAULT_PORTS.get(server.scheme, 0)):
        return None
    return parse_proxy_url(proxy if "://" in proxy else f"http://{proxy}", variable)


def is_local(cluster: ClusterEntry) -> bool:
    """Return whether `cluster` is reached over loopback, without a proxy."""
    return not cluster.proxy_url and _is_loopback(urlsplit(cluster.server).hostname or "")


def _get_environment_variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _matches_no_proxy(host: str, port: int) -> bool:
    """Return whether NO_PROXY matches `host` and `port`."""
    rules = []
    for rule in _get_environment_variable("NO_PROXY").lower().split(","):
        rule = rule.strip()
        if rule.startswith("*."):
            rule = rule.removeprefix("*")
        # In kubectl, a leading dot matches only subdomains. should_bypass_proxies would match the domain too.
        if rule not in (f".{host}", f".{host}:{port}"):
            rules.append(rule)
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return bool(should_bypass_proxies(f"//{address}", ",".join(rules)))
