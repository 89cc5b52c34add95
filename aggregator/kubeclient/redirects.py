"""The redirect policy for requests that carry cluster credentials."""

from aggregator.core.http_client import UrlOrigin
from aggregator.kubeclient.auth.entries import ClusterEntry

_BODY_PRESERVING_STATUS_CODES = (307, 308)


def is_redirect_allowed(
    cluster: ClusterEntry, _current: UrlOrigin, target: UrlOrigin, status: int, *, has_body: bool
) -> bool:
    """Return whether a request to `cluster` may follow a redirect with `status` to `target`."""
    server = UrlOrigin.from_url(cluster.server)
    if has_body:
        # A TokenReview contains a caller's token, which must be sent only to the cluster's origin.
        return target == server and status in _BODY_PRESERVING_STATUS_CODES
    is_same_host = (target.scheme, target.host) == (server.scheme, server.host)
    # Another host receives the request only if its certificate is signed by the cluster's CA.
    return is_same_host or (target.scheme == "https" and bool(cluster.certificate_authority_data))
