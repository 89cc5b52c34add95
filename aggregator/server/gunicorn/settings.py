"""The HTTP server's settings. gunicorn's master process imports this module, so it has few imports."""

from pathlib import Path
from typing import NamedTuple

DRAIN_TIMEOUT_SECONDS = 20
"""How long responses in progress may take to complete after SIGTERM."""


class HttpSettings(NamedTuple):
    """The listen address, and the TLS, shutdown and logging settings."""

    host: str
    port: int
    tls: tuple[Path, Path] | None = None
    """The paths of the certificate and its key."""
    shutdown_delay: float = 0
    access_log: bool = False

    @property
    def url(self) -> str:
        """The URL at which clients reach the server."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}"
