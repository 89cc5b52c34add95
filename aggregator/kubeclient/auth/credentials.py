"""Request credentials, and the cache that refreshes them."""

import math
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from aggregator.core.errors import SourceError

FILE_CREDENTIALS_TTL_SECONDS = 60
"""How long file credentials are cached (client-go transport/token_source.go, NewCachedFileTokenSource)."""

_CONTROL_CHARACTER_REGEX = re.compile(r"[\x00-\x1f\x7f]")


@dataclass(frozen=True, repr=False)
class Credentials:
    """The credentials that authenticate a request to the API server."""

    authorization: str = ""
    """The value of the Authorization header."""
    certificate: bytes = b""
    key: bytes = b""
    impersonation_headers: tuple[tuple[str, str], ...] = ()
    """Header names and values. A name may repeat."""
    expires_at: float = math.inf
    """A Unix timestamp."""

    def build_headers(self) -> list[tuple[str, str]]:
        """Return the authorization and impersonation headers. Raise SourceError."""
        headers = list(self.impersonation_headers)
        if self.authorization:
            headers.append(("Authorization", self.authorization))
        # http.client also rejects these, but its error quotes the token.
        if any(_CONTROL_CHARACTER_REGEX.search(value) for _, value in headers):
            raise SourceError("the credentials are not a valid HTTP header")
        # The API server expects UTF-8, and http.client encodes as Latin-1.
        return [(name, value.encode(errors="replace").decode("latin-1")) for name, value in headers]


class CredentialCache:
    """A thread-safe cache that keeps credentials until they expire or the cluster rejects them."""

    def __init__(self, load_credentials: Callable[[], Credentials]) -> None:
        self._load_credentials = load_credentials
        self._cached: Credentials | None = None
        self._refresh_lock = threading.Lock()

    def get(self, timeout: float) -> Credentials:
        """Return valid credentials, waiting up to `timeout` seconds for a concurrent refresh. Raise SourceError."""
        if not self._refresh_lock.acquire(timeout=timeout):
            raise SourceError(f"timed out after {timeout:g} s waiting for a concurrent refresh")
        try:
            cached = self._cached
            if cached is None or time.time() >= cached.expires_at:
                cached = self._cached = self._load_credentials()
            return cached
        finally:
            self._refresh_lock.release()

    def invalidate(self, rejected: Credentials) -> None:
        """Discard the `rejected` credentials, unless they have already been replaced."""
        if self._cached is rejected:
            self._cached = None
