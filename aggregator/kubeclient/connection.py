"""Send authenticated requests to one cluster, and return the raw responses."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import urlencode

import urllib3
from urllib3 import BaseHTTPResponse

from aggregator.core.data import JsonObject, decode_json, encode_json
from aggregator.core.errors import SourceError
from aggregator.core.http_client import (
    USER_AGENT,
    RedirectError,
    describe_root_cause,
    follow_redirects,
    release_response,
)
from aggregator.kubeclient.auth.credentials import CredentialCache, Credentials
from aggregator.kubeclient.auth.in_cluster import InClusterLogin
from aggregator.kubeclient.auth.login import KubeconfigLogin
from aggregator.kubeclient.auth.target import ClusterTarget, InClusterTarget, resolve_target
from aggregator.kubeclient.proxies import is_local, select_proxy
from aggregator.kubeclient.redirects import is_redirect_allowed
from aggregator.kubeclient.transport import open_pool

log = logging.getLogger(__name__)

_CONNECT_TIMEOUT_SECONDS = 5.0
_READ_TIMEOUT_SECONDS = 60.0
_CHUNK_BYTES = 1 << 20
_MAX_RETRIES = 10
_RETRYABLE_STATUS_CODES = (429, 500, 502, 503)
"""Retried if the response has Retry-After. A 504 is not: it means that the resourceVersion must be discarded."""
_MIN_SECRET_LENGTH = 12
"""Redacting a shorter token would also redact ordinary words."""
_DEFAULT_HEADERS = {
    "Accept": "application/json",
    "Content-Type": "application/json",
    "User-Agent": USER_AGENT,
}


class ClusterError(SourceError):
    """A request failed. `status` is 0 if there was no response, and `retry_after` is in seconds."""

    def __init__(self, message: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class ClusterResponse(NamedTuple):
    """A complete response, with its content decompressed."""

    status: int
    headers: Mapping[str, str]
    content: bytes


class ClusterClient:
    """A thread-safe client for one API server. The server is fixed, and only the credentials are refreshed."""

    def __init__(
        self, kubeconfig: str | None = None, context: str | None = None, *, target: ClusterTarget | None = None
    ) -> None:
        """Use `target`, or resolve `kubeconfig` and `context` as kubectl does. Raise SourceError."""
        target = target or resolve_target(kubeconfig, context)
        try:
            self._login = InClusterLogin() if isinstance(target, InClusterTarget) else KubeconfigLogin(target)
            self._pool = open_pool(self._login.cluster)
        except SourceError as error:
            raise SourceError(f"cannot use {target.description}: {error}") from None
        self._pool_arguments = self._login.cluster, b"", b""
        self._pool_lock = threading.Lock()
        self._credentials = CredentialCache(self._login.load_credentials)

    @property
    def server_url(self) -> str:
        """The API server's URL."""
        return self._login.cluster.server

    def request(
        self,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: JsonObject | None = None,
        timeout: float = _READ_TIMEOUT_SECONDS,
    ) -> ClusterResponse:
        """Send a GET, or a POST with `body`, and read the response. Raise ClusterError for a status of 400 or more.

        A GET is retried after a 429, or a retryable 5xx with Retry-After, while the delays fit in `timeout` (client-go
        rest/with_retry.go, checkWait).
        """
        request_headers = dict(headers or {})
        # On loopback, compression costs more time than it saves.
        if not (self._login.cluster.disable_compression or is_local(self._login.cluster)):
            request_headers.setdefault("Accept-Encoding", "gzip")
        retries_left = 0 if body else _MAX_RETRIES
        deadline = time.monotonic() + timeout
        while True:
            try:
                with self._open_response(
                    f"{path}?{urlencode(query)}" if query else path, request_headers, timeout, body
                ) as response:
                    return ClusterResponse(response.status, response.headers, response.read())
            except ClusterError as error:
                is_retryable = error.status == 429 or (
                    error.status in _RETRYABLE_STATUS_CODES and error.retry_after > 0
                )
                delay = error.retry_after or 1
                if not is_retryable or retries_left == 0 or time.monotonic() + delay > deadline:
                    raise
                log.info("%s; retrying in %d s", error, delay)
            retries_left -= 1
            time.sleep(delay)

    def stream(self, path: str, query: Mapping[str, str], timeout: float) -> Iterator[bytes]:
        """Yield an empty chunk once connected, then the body as it arrives. Raise ClusterError.

        `timeout` is the read timeout in seconds.
        """
        with self._open_response(f"{path}?{urlencode(query)}", {}, timeout) as response:
            yield b""
            yield from response.stream(_CHUNK_BYTES)

    @contextmanager
    def _open_response(
        self, path: str, headers: Mapping[str, str], timeout: float, body: JsonObject | None = None
    ) -> Iterator[BaseHTTPResponse]:
        """Send a GET, or a POST with `body`, and yield the response with its body unread."""
        request_headers = urllib3.HTTPHeaderDict(_DEFAULT_HEADERS)
        request_headers.update(headers)
        credentials = None
        try:
            credentials = self._credentials.get(timeout)
            request_headers.extend(credentials.build_headers())
            pool = self._get_pool(credentials)
        except SourceError as error:
            if credentials:
                self._credentials.invalidate(credentials)
            raise ClusterError(f"cannot get credentials for {self.server_url}: {error}") from None
        method = "POST" if body else "GET"
        url = self.server_url + path
        try:
            content = encode_json(body) if body else None
            timeouts = urllib3.Timeout(connect=_CONNECT_TIMEOUT_SECONDS, read=timeout)
            send = partial(
                pool.urlopen, method, body=content, headers=request_headers, timeout=timeouts, preload_content=False
            )
            is_allowed = partial(is_redirect_allowed, self._login.cluster, has_body=bool(body))
            response = follow_redirects(partial(send, redirect=False), url, is_allowed)
            try:
                if response.status >= 400:
                    raise self._build_status_error(path.partition("?")[0], response, credentials)
                yield response
            finally:
                release_response(response)
        except RedirectError as error:
            raise ClusterError(f"request to {self.server_url} failed: {error}", error.status_code) from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            if credentials.certificate and isinstance(error, urllib3.exceptions.SSLError):
                # A gateway rejects an expired certificate in the TLS handshake, whereas the API server returns 401.
                self._credentials.invalidate(credentials)
            route = " through its proxy" if select_proxy(self._login.cluster) else ""
            raise ClusterError(f"cannot reach {self.server_url}{route}: {describe_root_cause(error)}") from None

    def _get_pool(self, credentials: Credentials) -> urllib3.PoolManager:
        """Return the pool for `credentials`. A new client certificate requires new connections, so a new pool."""
        arguments = self._login.cluster, credentials.certificate, credentials.key
        with self._pool_lock:
            if arguments != self._pool_arguments:
                self._pool, self._pool_arguments = open_pool(*arguments), arguments
            return self._pool

    def _build_status_error(self, path: str, response: BaseHTTPResponse, credentials: Credentials) -> ClusterError:
        message = response.read(4096).decode(errors="replace")
        with suppress(ValueError, LookupError, TypeError):
            message = str(decode_json(message)["message"])
        if response.status == 401 or "system:anonymous" in message:
            self._credentials.invalidate(credentials)
        # A gateway's error page may echo the request headers.
        secret = credentials.authorization.partition(" ")[2].encode(errors="replace").decode()
        if len(secret) >= _MIN_SECRET_LENGTH:
            message = message.replace(secret, "[token]")
        retry_after = response.headers.get("Retry-After", "")
        error_message = f"{self.server_url} returned {response.status} for {path}: {' '.join(message.split())}"
        return ClusterError(error_message, response.status, float(retry_after) if retry_after.isdecimal() else 0)
