"""Run a kubeconfig's exec credential plugin as kubectl does.

(client-go plugin/pkg/client/auth/exec/exec.go, Authenticator.refreshCredsLocked)
"""

import json
import math
import os
import shutil
import subprocess
from datetime import datetime

import msgspec
from msgspec.structs import replace

from aggregator.core.data import JsonObject
from aggregator.core.errors import SourceError
from aggregator.kubeclient.auth.credentials import Credentials
from aggregator.kubeclient.auth.entries import ClusterEntry, ExecConfig

_PLUGIN_TIMEOUT_SECONDS = 600
"""Long enough for a browser login. Without a timeout, a hung plugin would block a server indefinitely."""
_CONFIG_EXTENSION = "client.authentication.k8s.io/exec"


class _ExecCredentialStatus(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    status: _ExecCredentialStatus
    api_version: str = ""


def run_exec_plugin(plugin: ExecConfig, cluster: ClusterEntry) -> Credentials:
    """Run `plugin` and return the credentials that it prints. Raise SourceError.

    No message quotes the plugin's arguments, environment or output, since each may contain a secret.
    """
    try:
        return _parse_output(_run_plugin(plugin, cluster), plugin.api_version)
    except SourceError as error:
        raise SourceError(f"the plugin {plugin.command} {error}") from None


def _run_plugin(plugin: ExecConfig, cluster: ClusterEntry) -> bytes:
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise SourceError("needs a terminal on standard input")
    spec: JsonObject = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _build_cluster_info(cluster)
    request = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}
    environment = dict(os.environ) | {variable.name: variable.value for variable in plugin.env}
    try:
        environment["KUBERNETES_EXEC_INFO"] = json.dumps(request)
        # On Windows, only this lookup finds a plugin that is a .cmd file.
        program = shutil.which(plugin.command) or plugin.command
        # stderr is inherited, so that the user sees the plugin's prompts.
        process = subprocess.run(
            [program, *plugin.args],
            env=environment,
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=_PLUGIN_TIMEOUT_SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise SourceError(" ".join(["is not installed.", *plugin.install_hint.split()])) from None
    except OSError as error:
        raise SourceError(f"cannot be run: {error.strerror}") from None
    except ValueError, TypeError:
        raise SourceError("has an argument or a variable that cannot be passed to a program") from None
    except subprocess.TimeoutExpired:
        raise SourceError(f"timed out after {_PLUGIN_TIMEOUT_SECONDS} s") from None
    if process.returncode != 0:
        raise SourceError(f"failed with exit code {process.returncode}")
    return process.stdout


def _build_cluster_info(cluster: ClusterEntry) -> JsonObject:
    fields = msgspec.to_builtins(replace(cluster, certificate_authority="", extensions=[]))
    info = {name: value for name, value in fields.items() if value}
    configs = (item.get("extension") for item in cluster.extensions if item.get("name") == _CONFIG_EXTENSION)
    return info | {"config": next(configs, None)}


def _parse_output(output: bytes, api_version: str) -> Credentials:
    try:
        credential = msgspec.json.decode(output, type=_ExecCredential)
    except ValueError, msgspec.MsgspecError, RecursionError:
        raise SourceError("did not print an ExecCredential with a status") from None
    if credential.api_version not in ("", api_version):
        raise SourceError(f"returned an apiVersion other than {api_version}")
    status = credential.status
    if bool(status.client_certificate_data) != bool(status.client_key_data):
        raise SourceError("printed only one of a certificate and its key")
    if not status.token and not status.client_certificate_data:
        raise SourceError("printed neither a token nor a certificate")
    # Go serializes an unset time as the year 1.
    expiry = status.expiration_timestamp
    return Credentials(
        f"Bearer {status.token.strip()}" if status.token else "",
        certificate=(status.client_certificate_data or "").encode(),
        key=(status.client_key_data or "").encode(),
        expires_at=expiry.timestamp() if expiry and expiry.year > 1 else math.inf,
    )
