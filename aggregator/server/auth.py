"""Authentication and authorization. The hook precedes routing errors and views, so it also covers new routes."""

import ipaddress
import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from flask import Flask, Response, g, request

from aggregator.core.data import compute_digest
from aggregator.core.status import StatusError
from aggregator.server.context import get_server_context
from aggregator.server.gunicorn.wsgi import USER_ENVIRON_KEY
from aggregator.server.routes.probes import PROBE_PATHS

if TYPE_CHECKING:  # it imports the Kubernetes client
    from aggregator.server.reviews import AccessReviewer

_BEARER_PATTERN = re.compile(r"bearer +([!-~]+)", re.IGNORECASE)
_HOST_PATTERN = re.compile(r"(?:\[([^]]+)\]|([^:]+?)\.?)(?::\d*)?")


def install_auth_hooks(app: Flask) -> None:
    """Register the hooks that check the Host header and the credentials of every request to `app`."""
    app.before_request(_authorize_request)
    app.after_request(_disable_shared_caching)


def _authorize_request() -> None:
    if request.path in PROBE_PATHS:
        return
    allowed_hosts = get_server_context().allowed_hosts
    reviewer = get_server_context().reviewer
    host = request.headers.get("Host")
    if allowed_hosts is not None and host is not None and not _is_host_allowed(host, allowed_hosts):
        raise StatusError(403, "the Host header is not allowed; add the hostname with --allow-host")
    if reviewer is None:
        return
    bearer = _BEARER_PATTERN.fullmatch(request.headers.get("Authorization", ""))
    if bearer is None:
        raise _build_unauthorized_error()
    if request.blueprint == "metrics":
        _authorize_scrape(reviewer, bearer[1])
    else:
        _authorize_path(reviewer, bearer[1], "/openapi")


def _authorize_scrape(reviewer: AccessReviewer, token: str) -> None:
    """Authorize a scrape. If the review fails, reuse the last decision for `token`: metrics matter in an outage."""
    try:
        _authorize_path(reviewer, token, "/metrics")
    except StatusError as error:
        if error.code in (401, 403):
            reviewer.scraper_token_digests.discard(compute_digest(token))
        if not reviewer.scraper_token_digests.renew(compute_digest(token)):
            raise
    else:
        reviewer.scraper_token_digests.add(compute_digest(token))


def _authorize_path(reviewer: AccessReviewer, token: str, path: str) -> None:
    """Raise StatusError unless the user of `token` is authorized to get the non-resource URL `path`."""
    user = reviewer.authenticate_token(token)
    if user is None:
        raise _build_unauthorized_error()
    g.user = user
    request.environ[USER_ENVIRON_KEY] = user.username
    if not reviewer.is_authorized(user, {"nonResourceAttributes": {"verb": "get", "path": path}}):
        raise StatusError(403, f'forbidden: User "{user.username}" cannot get path "{path}"')


def _build_unauthorized_error() -> StatusError:
    return StatusError(401, "Unauthorized", headers={"WWW-Authenticate": "Bearer"})


def _is_host_allowed(host: str, allowed_hosts: tuple[str, ...]) -> bool:
    """Return whether the Host header `host` is loopback or matches `allowed_hosts`. This prevents DNS rebinding."""
    hostname = _parse_hostname(host)
    if not hostname:
        return False
    if any(
        fnmatchcase(hostname, _parse_hostname(pattern) or pattern.lower()) for pattern in ("localhost", *allowed_hosts)
    ):
        return True
    try:
        return ipaddress.ip_address(hostname).is_loopback
    except ValueError:
        return False


def _parse_hostname(host: str) -> str | None:
    """Return the hostname in the Host header `host`, without the port or the brackets of an IPv6 address."""
    match = _HOST_PATTERN.fullmatch(host.lower())
    return match[1] or match[2] if match else None


def _disable_shared_caching(response: Response) -> Response:
    # No `Vary: Authorization`: a client's disk cache would store the token with the response.
    if get_server_context().reviewer or "Authorization" in request.headers:
        response.cache_control.public = False
        response.cache_control.private = True
    return response
