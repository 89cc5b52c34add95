"""Like kubectl, the cluster client sends no credentials to an http:// server."""

import pytest

from tests.harness.certificates import Certificate, encode_base64
from tests.harness.gateways import Gateway, OidcIssuer, build_id_token
from tests.harness.logins import (
    build_exec_credential,
    build_kubeconfig,
    fetch_with_both_clients,
    write_exec_plugin,
    write_kubeconfig_env,
)
from tests.harness.product import run_cli

CREDENTIAL_TYPES = ["token", "tokenFile", "basic", "certificate", "exec", "oidc", "expired-oidc"]


@pytest.fixture
def server():
    with Gateway(None, lambda _: (200, {}, b"{}")) as gateway:
        yield gateway


@pytest.fixture
def issuer():
    with OidcIssuer(None) as running_issuer:
        yield running_issuer


def build_user(credential_type, directory, issuer):
    (directory / "token").write_text("s3cret")
    certificate = Certificate("client")
    oidc = {"idp-issuer-url": issuer.url, "client-id": "kubectl", "refresh-token": issuer.refresh_token}
    return {
        "token": {"token": "s3cret"},
        "tokenFile": {"tokenFile": str(directory / "token")},
        "basic": {"username": "alice", "password": "s3cret"},
        "certificate": {
            "client-certificate-data": encode_base64(certificate.pem),
            "client-key-data": encode_base64(certificate.key_pem),
        },
        "exec": write_exec_plugin(directory / "plugin", f"echo '{build_exec_credential(token='s3cret')}'"),
        "oidc": {"auth-provider": {"name": "oidc", "config": oidc | {"id-token": build_id_token(3600)}}},
        "expired-oidc": {"auth-provider": {"name": "oidc", "config": oidc | {"id-token": build_id_token(-1)}}},
    }[credential_type]


# 0.0.0.0 reaches the mock server, but is not a loopback address.
@pytest.mark.parametrize("prefix", ["http://127.0.0.1", "http://localhost", "127.0.0.1", "http://0.0.0.0"])
@pytest.mark.parametrize("credential_type", CREDENTIAL_TYPES)
def test_only_impersonation_headers_are_sent(server, issuer, tmp_path, prefix, credential_type):
    user = build_user(credential_type, tmp_path, issuer) | {"as": "bob"}
    fetch_with_both_clients(
        write_kubeconfig_env(tmp_path / "config", build_kubeconfig({"server": f"{prefix}:{server.server_port}"}, user))
    )
    headers = [(request.headers["Authorization"], request.headers["Impersonate-User"]) for request in server.requests]
    assert headers == [(None, "bob")] * 2
    assert issuer.requests == []
    assert not (tmp_path / "plugin.runs").exists()


@pytest.mark.parametrize("arguments", [["--demo", "--auth=kubernetes"], ["--cluster", "--auth=kubernetes"]])
def test_caller_tokens_are_not_forwarded(server, tmp_path, arguments):
    env = write_kubeconfig_env(tmp_path / "config", build_kubeconfig({"server": server.url}, {}))
    result = run_cli("serve", "--bind=127.0.0.1:0", *arguments, env=env, timeout=60)
    (message,) = result.stderr.splitlines()
    assert f"--auth kubernetes would send callers' tokens to {server.url} without TLS" in message
    assert result.returncode == 4
    assert server.requests == []
