"""Parse kubeconfig entries into typed values, resolve their paths and read their files.

Paths are relative to the kubeconfig file (client-go tools/clientcmd/loader.go, ResolveLocalPaths).
"""

import base64
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from aggregator.core.data import JsonObject
from aggregator.core.errors import SourceError


class _KubeconfigEntry(msgspec.Struct, frozen=True):
    def __repr__(self) -> str:
        # The fields contain tokens, keys and passwords, which must not appear in logs or tracebacks.
        return f"<{type(self).__name__}>"


class ContextEntry(_KubeconfigEntry, frozen=True):
    """A `contexts` entry: the names of a cluster entry and a user entry."""

    cluster: str = ""
    user: str = ""


class ClusterEntry(_KubeconfigEntry, frozen=True, rename="kebab"):
    """A `clusters` entry: the URL of an API server and its connection settings."""

    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[JsonObject] = []


class ExecEnvVar(_KubeconfigEntry, frozen=True):
    """An environment variable for a credential plugin."""

    name: str
    value: str = ""


class ExecConfig(_KubeconfigEntry, frozen=True, rename="camel"):
    """A user's `exec` section: the program that prints the credentials."""

    command: str
    api_version: str
    args: list[str] = []
    env: list[ExecEnvVar] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProvider(_KubeconfigEntry, frozen=True):
    """A user's `auth-provider` section."""

    name: str
    config: dict[str, str] = {}


class UserEntry(_KubeconfigEntry, frozen=True, rename="kebab"):
    """A `users` entry: static credentials, or the configuration for obtaining them."""

    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    plugin: ExecConfig | None = msgspec.field(default=None, name="exec")
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


def parse_context(fields: object) -> ContextEntry:
    """Parse the `fields` of a context entry. Raise SourceError."""
    return _convert_entry(fields, ContextEntry, "context")


def parse_cluster(fields: object, directory: Path) -> ClusterEntry:
    """Parse a cluster entry from a kubeconfig in `directory`, and inline its CA file. Raise SourceError."""
    cluster = _convert_entry(fields, ClusterEntry, "cluster")
    ca_data = cluster.certificate_authority_data
    if cluster.certificate_authority and not ca_data:
        ca_data = read_as_base64(directory / cluster.certificate_authority)
    if ca_data and cluster.insecure_skip_tls_verify:
        raise SourceError("the cluster has both a certificate authority and insecure-skip-tls-verify")
    return replace(cluster, server=_normalize_server_url(cluster.server), certificate_authority_data=ca_data)


def parse_server_url(fields: object) -> str:
    """Return the URL of a cluster entry, without reading the files that it references. Raise SourceError."""
    return _normalize_server_url(_convert_entry(fields, ClusterEntry, "cluster").server)


def parse_user(fields: object, directory: Path) -> UserEntry:
    """Parse a user entry from a kubeconfig in `directory`, and make its paths absolute. Raise SourceError."""
    user = _convert_entry(fields, UserEntry, "user")
    if user.auth_provider and user.auth_provider.name != "oidc":
        raise SourceError(
            f'kubectl no longer supports the auth-provider "{user.auth_provider.name}": use an exec plugin'
        )
    paths = {field: getattr(user, field) for field in ("token_file", "client_certificate", "client_key")}
    user = replace(user, **{field: str(directory / path) for field, path in paths.items() if path})
    # A command without a directory is looked up in PATH instead.
    if user.plugin and os.path.dirname(user.plugin.command):
        user = replace(user, plugin=replace(user.plugin, command=str(directory / user.plugin.command)))
    return user


def load_credential_files(user: UserEntry) -> UserEntry:
    """Return `user` with the current content of its token, certificate and key files. Raise SourceError."""
    if user.token_file:
        try:
            token = read_file(Path(user.token_file)).decode(errors="replace").strip()
        except SourceError:
            # kubectl prefers the file and falls back to `token`
            # (client-go transport/round_trippers.go, bearerAuthRoundTripper.RoundTrip).
            if not user.token:
                raise
        else:
            user = replace(user, token=token or user.token)
    if user.client_certificate:
        user = replace(user, client_certificate_data=read_as_base64(Path(user.client_certificate)))
    if user.client_key:
        user = replace(user, client_key_data=read_as_base64(Path(user.client_key)))
    return user


def read_file(path: Path) -> bytes:
    """Return the content of `path`. Raise SourceError."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise SourceError("a file name contains an invalid character") from None


def read_as_base64(path: Path) -> str:
    """Return the content of `path` as base64, the encoding of `-data` fields. Raise SourceError."""
    return base64.b64encode(read_file(path)).decode()


def decode_base64_field(data: str, field: str) -> bytes:
    """Decode `data`, the value of the `-data` field named `field`. Raise SourceError."""
    try:
        return base64.b64decode(data)
    except ValueError:
        raise SourceError(f"{field} is not base64") from None


def _convert_entry[EntryT: _KubeconfigEntry](fields: object, entry_type: type[EntryT], section: str) -> EntryT:
    try:
        return msgspec.convert(_remove_nulls(fields), entry_type)
    except msgspec.ValidationError as error:  # its message contains types and field names, but no values
        raise SourceError(f"the {section} entry is malformed: {error}") from None


def _remove_nulls(value: Any) -> Any:
    """Drop null fields and replace null items with "", since Go decodes null as the zero value."""
    if isinstance(value, dict):
        return {key: _remove_nulls(member) for key, member in value.items() if member is not None}
    if isinstance(value, list):
        return ["" if item is None else _remove_nulls(item) for item in value]
    return value


def _normalize_server_url(server: str) -> str:
    """Add kubectl's default scheme to `server`, and strip the user info, since messages quote this URL.

    (client-go rest/url_utils.go, DefaultServerURL)
    """
    try:
        url = urlsplit(server if "://" in server else f"http://{server}")
        is_valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise SourceError("the cluster's server is not an http or https URL")
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
