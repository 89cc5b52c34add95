"""Authenticate as the user of a kubeconfig context."""

import base64
import logging
import math
import os
import time
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from aggregator.core.errors import SourceError
from aggregator.kubeclient.auth.credentials import FILE_CREDENTIALS_TTL_SECONDS, Credentials
from aggregator.kubeclient.auth.entries import (
    UserEntry,
    decode_base64_field,
    load_credential_files,
    parse_context,
    parse_server_url,
    parse_user,
)
from aggregator.kubeclient.auth.kubeconfig import Kubeconfig
from aggregator.kubeclient.auth.oidc import get_oidc_credentials
from aggregator.kubeclient.auth.plugin import run_exec_plugin
from aggregator.kubeclient.auth.target import KubeconfigTarget
from aggregator.kubeclient.tls import build_tls_context

log = logging.getLogger(__name__)


class KubeconfigLogin:
    """Load the credentials of one user entry for one cluster. Later kubeconfig edits never change the cluster."""

    def __init__(self, target: KubeconfigTarget) -> None:
        """Raise SourceError if the user's client certificate is invalid."""
        self.cluster = target.cluster
        self._target = target
        self._user = target.user
        self._user_file = target.user_file
        self._has_server_changed = False
        credentials = _get_static_credentials(self._user)
        if credentials.certificate:
            build_tls_context(self.cluster, credentials.certificate, credentials.key)

    def load_credentials(self) -> Credentials:
        """Reload the user entry and return its credentials. Raise SourceError."""
        self._reload_user()
        user = self._user
        if self.cluster.server.startswith("http://"):
            # kubectl sends no credentials without TLS, even on loopback, where any local user may bind the port
            # (client-go tools/clientcmd/client_config.go, DirectClientConfig.ClientConfig).
            return Credentials(impersonation_headers=_build_impersonation_headers(user))
        credentials = _get_static_credentials(user)
        if not credentials.authorization:
            if user.auth_provider:
                self._check_server_unchanged()
                oidc_credentials = get_oidc_credentials(
                    user.auth_provider.config, self._user_file, self._target.user_name
                )
                credentials = replace(oidc_credentials, certificate=credentials.certificate, key=credentials.key)
            elif user.plugin and not credentials.certificate:
                self._check_server_unchanged()
                credentials = run_exec_plugin(user.plugin, self.cluster)
        return replace(credentials, impersonation_headers=_build_impersonation_headers(user))

    def _reload_user(self) -> None:
        """Reload the user entry and its credential files, unless they may now belong to another cluster."""
        # If the kubeconfig is missing or partially written, keep the previous entry.
        with suppress(SourceError):
            # Skip pipes, which can be read only once.
            self._update_from_kubeconfig(Kubeconfig(file for file in self._target.files if os.path.isfile(file)))
        if not self._has_server_changed:
            with suppress(SourceError):
                self._user = load_credential_files(self._user)

    def _update_from_kubeconfig(self, config: Kubeconfig) -> None:
        if self._has_different_server(config):
            if not self._has_server_changed:
                log.warning(
                    "Still using %s, without reloading credentials: %s",
                    self.cluster.server,
                    self._describe_server_change(),
                )
            self._has_server_changed = True
        elif config.find_entry("cluster", self._target.cluster_name):
            self._has_server_changed = False
            entry = config.find_entry("user", self._target.user_name)
            # An entry with the same name in another file is a different user.
            if entry and self._user_file in (None, entry.file):
                self._user = load_credential_files(parse_user(entry.fields, entry.file.parent))
                self._user_file = entry.file

    def _has_different_server(self, config: Kubeconfig) -> bool:
        """Return whether the cluster's URL has changed, or the context now pairs the user with another server."""
        cluster_names = {self._target.cluster_name}
        if entry := config.find_entry("context", self._target.context_name):
            context = parse_context(entry.fields)
            if context.user == self._target.user_name:
                cluster_names.add(context.cluster)
        clusters = [config.find_entry("cluster", name) for name in cluster_names]
        return any(parse_server_url(cluster.fields) != self.cluster.server for cluster in clusters if cluster)

    def _check_server_unchanged(self) -> None:
        if self._has_server_changed:
            raise SourceError(self._describe_server_change())

    def _describe_server_change(self) -> str:
        return f'the context "{self._target.context_name}" now has a different server URL; restart to use it'


def _get_static_credentials(user: UserEntry) -> Credentials:
    authorization = ""
    if user.token:
        authorization = f"Bearer {user.token.strip()}"
    elif user.username:
        user_password = f"{user.username}:{user.password}".encode(errors="replace")
        authorization = f"Basic {base64.b64encode(user_password).decode()}"
    is_file_based = user.token_file or user.client_certificate
    return Credentials(
        authorization,
        certificate=decode_base64_field(user.client_certificate_data, "client-certificate-data"),
        key=decode_base64_field(user.client_key_data, "client-key-data"),
        expires_at=time.time() + FILE_CREDENTIALS_TTL_SECONDS if is_file_based else math.inf,
    )


def _build_impersonation_headers(user: UserEntry) -> tuple[tuple[str, str], ...]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        name = "Impersonate-Extra-" + quote(key, safe="", errors="replace")
        headers += [(name, value) for value in values]
    return tuple((name, value) for name, value in headers if value)
