"""The serving certificate, reloaded when its files change."""

import logging
from pathlib import Path

from gevent import ssl

from aggregator.core.errors import Error

log = logging.getLogger(__name__)


class ServingCertificate:
    """A certificate and its key, loaded into `context`."""

    def __init__(self, chain: Path, key: Path) -> None:
        """Load the files. Raises Error if they are unreadable or invalid."""
        self._paths = chain, key
        self._fingerprint = self._read_fingerprint()
        self.context = self._load_context()

    def reload_if_changed(self) -> None:
        """Reload the files if they changed. If they are invalid or partially written, keep the current context."""
        fingerprint = self._read_fingerprint()
        if fingerprint == self._fingerprint:
            return
        self._fingerprint = fingerprint
        try:
            self.context = self._load_context()
        except Error as error:
            log.warning("%s; the previous certificate stays in use", error)
        else:
            log.info("Loaded the renewed certificate %s", self._paths[0])

    def _read_fingerprint(self) -> object:
        try:
            return [
                (file_stat.st_ino, file_stat.st_ctime_ns, file_stat.st_size)
                for file_stat in map(Path.stat, self._paths)
            ]
        except OSError:
            return None

    def _load_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.set_alpn_protocols(["http/1.1"])
        try:
            context.load_cert_chain(*self._paths, password="")  # without one, OpenSSL would prompt
        except ssl.SSLError as error:
            is_mismatch = error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED")
            message = (
                "the key does not match the certificate" if is_mismatch else "both must be PEM, and the key unencrypted"
            )
        except OSError as error:
            message = str(error.strerror)
        else:
            return context
        raise Error(f"cannot use the certificate {self._paths[0]} with the key {self._paths[1]}: {message}")
