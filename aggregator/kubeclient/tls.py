"""Build TLS contexts with kubectl's trust rules (client-go transport/transport.go, TLSConfigFor)."""

import os
import re
import ssl
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from aggregator.core.errors import SourceError
from aggregator.core.http_client import create_tls_context
from aggregator.kubeclient.auth.entries import ClusterEntry, decode_base64_field

_PEM_CERTIFICATE_REGEX = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


def build_tls_context(cluster: ClusterEntry, certificate: bytes = b"", key: bytes = b"") -> ssl.SSLContext:
    """Build the TLS context for `cluster`, with an optional PEM client `certificate` and `key`. Raise SourceError."""
    context = create_tls_context()
    context.hostname_checks_common_name = False
    if cluster.insecure_skip_tls_verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif cluster.certificate_authority_data:
        _load_ca_bundle(context, decode_base64_field(cluster.certificate_authority_data, "certificate-authority-data"))
    else:
        context.load_default_certs()
    if certificate:
        _load_client_certificate(context, certificate, key)
    return context


def _load_ca_bundle(context: ssl.SSLContext, bundle: bytes) -> None:
    # A bundle may contain comments, and `ssl` rejects non-ASCII ones.
    certificates = b"\n".join(_PEM_CERTIFICATE_REGEX.findall(bundle)).decode()
    try:
        context.load_verify_locations(cadata=certificates)
    except ssl.SSLError, ValueError:
        raise SourceError("the certificate authority is not a PEM certificate") from None


def _load_client_certificate(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    try:
        with _create_temporary_file(certificate + b"\n" + key) as path:
            # Without `password`, OpenSSL would prompt for the passphrase of an encrypted key.
            context.load_cert_chain(path, password="")
    except ssl.SSLError:
        raise SourceError("the client certificate and key are not a matching, unencrypted PEM pair") from None
    except OSError as error:
        raise SourceError(f"cannot load the client certificate: {error.strerror}") from None


@contextmanager
def _create_temporary_file(content: bytes) -> Iterator[str]:
    """Yield a temporary path to `content`, since `ssl` loads keys only from paths. On Linux it stays in memory."""
    if sys.platform == "linux" and hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd"):
        with open(os.memfd_create("client-key"), "wb", buffering=0) as memory_file:
            memory_file.write(content)
            yield f"/proc/self/fd/{memory_file.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as directory:
            path = os.path.join(directory, "client.pem")
            with open(path, "wb") as file:
                file.write(content)
            yield path
