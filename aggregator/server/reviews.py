"""Delegates authentication and authorization to the cluster, with TokenReview and SubjectAccessReview."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from prometheus_client import CollectorRegistry, Counter

from aggregator.core.data import JsonObject, compute_digest, encode_sorted_json
from aggregator.core.logs import RepeatedWarningFilter
from aggregator.core.metrics import METRIC_NAMESPACE
from aggregator.core.status import RETRY_AFTER_HEADERS, StatusError
from aggregator.kubeclient.connection import ClusterClient, ClusterError
from aggregator.server.ttl_cache import ExpiringCache, ExpiringSet

log = logging.getLogger(__name__)
log.addFilter(RepeatedWarningFilter())

_CACHE_TTL_SECONDS = 10
_MAX_CACHE_ENTRIES = 4096
_SCRAPER_TTL_SECONDS = 15 * 60
"""How long after its last scrape a token stays authorized during an outage. Exceeds common scrape intervals."""
_REVIEW_TIMEOUT_SECONDS = 5
_MAX_CONCURRENT_REVIEWS = 32
"""Half of the threads that never wait for a render, so that a slow cluster does not delay cached users."""
_API_GROUPS = {"TokenReview": "authentication.k8s.io", "SubjectAccessReview": "authorization.k8s.io"}


class UserInfo(msgspec.Struct, frozen=True):
    """The identity that a TokenReview returns."""

    username: str = ""
    uid: str = ""
    groups: list[str] | None = None
    extra: dict[str, list[str] | None] | None = None


class _ReviewStatus(msgspec.Struct):
    authenticated: bool = False
    user: UserInfo = UserInfo()
    allowed: bool = False


class _ReviewResponse(msgspec.Struct):
    status: _ReviewStatus


class AccessReviewer:
    """Reviews callers with the cluster. `authenticate_token` and `is_authorized` raise StatusError if that fails."""

    def __init__(
        self, cluster: ClusterClient, metrics: CollectorRegistry, clock: Callable[[], float] = time.monotonic
    ) -> None:
        help_text = "TokenReview and SubjectAccessReview requests to the cluster."
        self._review_counter = Counter("reviews", help_text, ["kind", "outcome"], METRIC_NAMESPACE, registry=metrics)
        self._cluster = cluster
        self._users = ExpiringCache[UserInfo | None](_MAX_CACHE_ENTRIES, _CACHE_TTL_SECONDS, clock)
        self._decisions = ExpiringCache[bool](_MAX_CACHE_ENTRIES, _CACHE_TTL_SECONDS, clock)
        self.scraper_token_digests = ExpiringSet(_MAX_CACHE_ENTRIES, _SCRAPER_TTL_SECONDS, clock)
        """The digests of the tokens whose latest review allowed access to /metrics."""
        self._slots = threading.BoundedSemaphore(_MAX_CONCURRENT_REVIEWS)

    def authenticate_token(self, token: str) -> UserInfo | None:
        """Return the user of `token`, or None if the cluster rejects it."""

        def review_token() -> UserInfo | None:
            status = self._create_review("TokenReview", {"token": token})
            return status.user if status.authenticated and status.user.username != "system:anonymous" else None

        return self._users.get(compute_digest(token), review_token)

    def is_authorized(self, user: UserInfo, attributes: JsonObject) -> bool:
        """Return whether `user` is authorized for `attributes`: resourceAttributes or nonResourceAttributes."""
        spec = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra} | attributes
        key = compute_digest(encode_sorted_json(spec))
        return self._decisions.get(key, lambda: self._create_review("SubjectAccessReview", spec).allowed)

    def check_review_permissions(self) -> None:
        """Send one review of each kind, so that a missing permission is logged before the first request."""
        with suppress(StatusError):
            self.authenticate_token("crd-openapi-start-up-check")
            self.is_authorized(
                UserInfo("system:anonymous"), {"nonResourceAttributes": {"verb": "get", "path": "/openapi"}}
            )

    def _create_review(self, kind: str, spec: JsonObject) -> _ReviewStatus:
        if not self._slots.acquire(blocking=False):
            self._review_counter.labels(kind, "shed").inc()
            raise StatusError(429, "too many access reviews are in progress", headers=RETRY_AFTER_HEADERS)
        try:
            status = msgspec.json.decode(self._post_review(kind, spec), type=_ReviewResponse).status
        except (ClusterError, msgspec.MsgspecError) as error:
            self._review_counter.labels(kind, "failed").inc()
            message = str(error).replace(spec["token"], "[token]") if "token" in spec else error
            log.warning("Rejecting requests because a %s failed: %s", kind, message)
            raise StatusError(
                503, "the access review request to the cluster failed", headers=RETRY_AFTER_HEADERS
            ) from None
        finally:
            self._slots.release()
        self._review_counter.labels(kind, "accepted" if status.authenticated or status.allowed else "refused").inc()
        return status

    def _post_review(self, kind: str, spec: JsonObject) -> bytes:
        api_version = f"{_API_GROUPS[kind]}/v1"
        path = f"/apis/{api_version}/{kind.lower()}s"
        body = {"apiVersion": api_version, "kind": kind, "spec": spec}
        start_time = time.monotonic()
        try:
            return self._cluster.request(path, body=body, timeout=_REVIEW_TIMEOUT_SECONDS).content
        except ClusterError as error:
            # The server's token was rotated, or the pooled connection was closed: one retry fixes either.
            if error.status not in (0, 401) or time.monotonic() - start_time > 1:
                raise
        return self._cluster.request(path, body=body, timeout=_REVIEW_TIMEOUT_SECONDS).content
