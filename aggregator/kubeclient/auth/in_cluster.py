"""Authenticate with the pod's service account (client-go rest/config.go, InClusterConfig)."""

import time
from pathlib import Path
from types import SimpleNamespace

from kubernetes.config import ConfigException, load_incluster_config

from aggregator.core.errors import SourceError
from aggregator.kubeclient.auth.credentials import FILE_CREDENTIALS_TTL_SECONDS, Credentials
from aggregator.kubeclient.auth.entries import ClusterEntry, read_as_base64


class InClusterLogin:
    """Load the token and CA certificate that the kubelet mounts and rotates."""

    cluster: ClusterEntry

    def __init__(self) -> None:
        """Raise SourceError if the pod has no service account."""
        self.load_credentials()

    def load_credentials(self) -> Credentials:
        """Reload the token and the CA certificate. Raise SourceError."""
        # kubernetes.client.Configuration would set process-wide log levels and query the macOS proxy settings,
        # which crashes after a fork. The loader only needs an object to set attributes on.
        config = SimpleNamespace(api_key={})
        try:
            load_incluster_config(config, try_refresh_token=False)
        except (ConfigException, OSError) as error:
            raise SourceError(str(error)) from None
        except UnicodeError:
            raise SourceError("the token or the CA certificate is not valid text") from None
        ca_data = read_as_base64(Path(config.ssl_ca_cert))
        # The in-cluster network is fast, so gzip would only cost the API server CPU time.
        self.cluster = ClusterEntry(server=config.host, certificate_authority_data=ca_data, disable_compression=True)
        return Credentials(config.api_key["BearerToken"].strip(), expires_at=time.time() + FILE_CREDENTIALS_TTL_SECONDS)
