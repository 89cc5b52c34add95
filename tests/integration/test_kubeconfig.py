"""`ClusterClient` interprets a kubeconfig like kubectl, and omits its secrets from error messages."""

import gzip
import json
import os
import pty
import socket
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import psutil
import pytest
import yaml
from kubernetes.config import incluster_config

from aggregator.core.errors import SourceError
from aggregator.kubeclient.auth import credentials
from aggregator.kubeclient.auth.entries import ClusterEntry
from aggregator.kubeclient.connection import ClusterClient, ClusterError
from aggregator.kubeclient.proxies import select_proxy
from tests.harness.api_server import ApiServer
from tests.harness.certificates import Certificate, encode_base64
from tests.harness.gateways import Gateway, OidcIssuer, Proxy, build_id_token
from tests.harness.http import fetch, wait_until
from tests.harness.logins import (
    SELF_SUBJECT_REVIEW,
    SELF_SUBJECT_REVIEWS_PATH,
    build_exec_credential,
    build_kubeconfig,
    count_plugin_runs,
    fetch_with_both_clients,
    get_client_user_info,
    get_connection_user_info,
    get_kubectl_user_info,
    get_verified_user_info,
    replace_environment,
    run_kubectl_with_env,
    run_python,
    write_exec_plugin,
    write_kubeconfig_env,
)
from tests.harness.product import Server, run_cli

ROOT_CA = Certificate("root", is_ca=True)
INTERMEDIATE_CA = Certificate("intermediate", ROOT_CA, is_ca=True)
CLIENT_CA = Certificate("clients", is_ca=True)
EXPORT_ARGUMENTS = ("export", "--cluster", "--no-builtins", "--format=v2", "--output=-")


@pytest.fixture(scope="module")
def api_server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    ca_file, _ = CLIENT_CA.write(directory / "clients")
    with ApiServer(directory, f"--client-ca-file={ca_file}") as server:
        yield server


@pytest.fixture(scope="module")
def serving_certificate(tmp_path_factory):
    """Return the certificate and key paths that all gateways use."""
    return Certificate("gateway", INTERMEDIATE_CA).write(tmp_path_factory.mktemp("gateway") / "serving")


@pytest.fixture
def cluster_entry(api_server):
    """Return the kubeconfig cluster entry of the real API server."""
    return {"server": api_server.url, "certificate-authority": str(api_server.ca)}


@pytest.fixture
def config_path(tmp_path):
    return tmp_path / "config"


@pytest.fixture
def gateway(api_server, serving_certificate):
    """Start a gateway that forwards requests to the real API server until a test replaces `respond`."""

    def forward_request(request):
        headers = {name: request.headers[name] for name in ("Authorization", "Accept") if name in request.headers}
        response = fetch(api_server.url + request.path, request.method, headers, request.body, api_server.ca)
        return response.status, {}, response.content

    with Gateway(serving_certificate, forward_request) as gateway:
        yield gateway


def build_cluster_entry(gateway):
    return {"server": gateway.url, "certificate-authority-data": encode_base64(INTERMEDIATE_CA.pem)}


def get_client_error(env):
    """Return the client's error, asserting that it is one line without `s3cret`, which every test secret contains."""
    with replace_environment(env), pytest.raises(SourceError) as exc_info:
        ClusterClient().request("/apis")
    message = str(exc_info.value)
    assert "s3cret" not in message
    assert "\n" not in message
    return message


def assert_both_clients_fail(env):
    """Assert that kubectl and `ClusterClient` both fail, and return the error message of `ClusterClient`."""
    assert run_kubectl_with_env(env, "get", "--raw", "/apis").returncode == 1
    return get_client_error(env)


class TestFiles:
    def test_first_file_takes_precedence_in_merge(self, cluster_entry, tmp_path):
        env = write_kubeconfig_env(tmp_path / "alice", build_kubeconfig(cluster_entry, {"token": "alice"}))
        write_kubeconfig_env(tmp_path / "bob", build_kubeconfig(cluster_entry, {"token": "bob"}))
        write_kubeconfig_env(tmp_path / "admin", build_kubeconfig(cluster_entry, {"token": "admin"}, "admin"))
        (tmp_path / "empty").touch()
        for names in (["empty", "alice", "bob", "admin", "absent"], ["bob", "alice"], ["admin", "bob"]):
            env["KUBECONFIG"] = os.pathsep.join(str(tmp_path / name) for name in names)
            assert get_verified_user_info(env)["username"] == next(name for name in names if name != "empty")

    @pytest.mark.parametrize("kind", ["token", "certificate", "plugin"])
    def test_relative_path_is_resolved_against_declaring_file(self, api_server, tmp_path, kind):
        users = {
            "token": {"tokenFile": "token"},
            "certificate": {"client-certificate": "alice.crt", "client-key": "alice.key"},
            "plugin": write_exec_plugin(
                tmp_path / "login", f"echo '{build_exec_credential(token='alice')}'", command="../login"
            ),
        }
        kubeconfig = build_kubeconfig({"server": api_server.url, "certificate-authority": "ca.crt"}, users[kind])
        env = write_kubeconfig_env(tmp_path / "a/config", kubeconfig | {"users": []})
        write_kubeconfig_env(tmp_path / "b/config", {"users": kubeconfig["users"]})
        (tmp_path / "a/ca.crt").write_text(api_server.ca.read_text())
        (tmp_path / "b/token").write_text("alice\n")
        Certificate("alice", CLIENT_CA).write(tmp_path / "b/alice")
        env["KUBECONFIG"] += f"{os.pathsep}{tmp_path / 'b/config'}"
        assert get_verified_user_info(env)["username"] == "alice"

    def test_yaml_is_parsed_like_kubectl(self, cluster_entry, config_path, tmp_path):
        plugin_user = write_exec_plugin(
            tmp_path / "login", f"echo '{build_exec_credential(token='alice')}'", args=["FIRST", "SECOND"]
        )
        env = write_kubeconfig_env(config_path, {})
        text = (
            yaml.safe_dump(build_kubeconfig(cluster_entry, plugin_user))
            .replace("FIRST", "10:30")
            .replace("SECOND", "=")
        )
        config_path.write_text(text.replace("kind: Config", "kind: Config\t"))
        assert get_verified_user_info(env)["username"] == "alice"

    def test_existing_token_file_overrides_token(self, cluster_entry, config_path, tmp_path):
        env = write_kubeconfig_env(
            config_path, build_kubeconfig(cluster_entry, {"token": "alice", "tokenFile": "token"})
        )
        assert get_verified_user_info(env)["username"] == "alice"
        (tmp_path / "token").write_text("bob\n")
        assert get_verified_user_info(env)["username"] == "bob"

    def test_token_file_is_reread_after_one_minute(self, cluster_entry, config_path, tmp_path, monkeypatch):
        write_kubeconfig_env(config_path, build_kubeconfig(cluster_entry, {"tokenFile": "token"}))
        (tmp_path / "token").write_text("alice")
        cluster = ClusterClient(str(config_path))
        assert get_connection_user_info(cluster)["username"] == "alice"
        (tmp_path / "token").write_text("bob")
        assert get_connection_user_info(cluster)["username"] == "alice"
        monkeypatch.setattr(credentials, "time", SimpleNamespace(time=lambda: time.time() + 61))
        assert get_connection_user_info(cluster)["username"] == "bob"

    def test_kubeconfig_overrides_in_cluster_service_account(self, api_server, cluster_entry, config_path, monkeypatch):
        config_path.with_name("token").write_text("bob\n")
        monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(config_path.with_name("token")))
        monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(api_server.ca))
        env = write_kubeconfig_env(config_path, build_kubeconfig(cluster_entry, {"token": "alice"}))
        env |= {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(api_server.port)}
        assert get_verified_user_info(env)["username"] == "alice"
        assert get_client_user_info(env | {"KUBECONFIG": ""})["username"] == "bob"

    def test_impersonation_supports_multiple_groups_and_extras(self, cluster_entry, config_path):
        extra = {"example.com/scopes": ["read", "write"], "reason": ["prüfen"]}
        user = {"token": "admin", "as": "zoë", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": extra}
        user_info = get_verified_user_info(write_kubeconfig_env(config_path, build_kubeconfig(cluster_entry, user)))
        assert user_info == {
            "username": "zoë",
            "uid": "7",
            "groups": ["a", "b", "system:authenticated"],
            "extra": extra,
        }

    @pytest.mark.parametrize(
        ("cluster", "user", "expected_message"),
        [
            ({}, {"token": "s3cret\nvalue"}, "not a valid HTTP header"),
            ({}, {"token": ["s3cret"]}, "the user entry is malformed"),
            ({}, {"tokenFile": "absent"}, "No such file"),
            (
                {},
                {"client-certificate-data": encode_base64(ROOT_CA.pem), "client-key-data": encode_base64("s3cret")},
                "PEM pair",
            ),
            ({}, {"client-certificate-data": "s3cret!"}, "is not base64"),
            ({}, {"auth-provider": {"name": "retired", "config": {"token": "s3cret"}}}, "use an exec plugin"),
            ({"proxy-url": "ftp://me:s3cret@127.0.0.1"}, {"token": "admin"}, "proxy-url is not"),
            ({"server": "https://me:s3cret@127.0.0.1:port"}, {"token": "admin"}, "not an http or https URL"),
            ({"insecure-skip-tls-verify": True}, {"token": "admin"}, "both a certificate authority and"),
        ],
    )
    def test_invalid_entry_error_is_one_line_without_secrets(
        self, cluster_entry, config_path, cluster, user, expected_message
    ):
        assert expected_message in assert_both_clients_fail(
            write_kubeconfig_env(config_path, build_kubeconfig(cluster_entry | cluster, user))
        )

    @pytest.mark.parametrize(
        "text",
        ["s3cret", "a: [s3cret", "a: !!int s3cret", "\0s3cret", "{current-context: a, contexts: [s3cret]}", "{}"],
    )
    def test_invalid_file_error_is_one_line_without_secrets(self, config_path, text):
        config_path.write_text(text)
        assert get_client_error({"KUBECONFIG": str(config_path)}).startswith(
            f"cannot use the kubeconfig {config_path}: "
        )


class TestExecPlugins:
    def test_arguments_environment_and_cluster_info_match_kubectl(self, cluster_entry, config_path, tmp_path):
        script = f"""echo "$#,$1,${{EMPTY-unset}},$FULL" > "$0.seen"; echo "$KUBERNETES_EXEC_INFO" > "$0.info"
            echo '{build_exec_credential(token="alice")}'"""
        variables = [{"name": "EMPTY", "value": None}, {"name": "FULL", "value": "s3cret"}]
        user = write_exec_plugin(tmp_path / "login", script, args=["a b", "c"], env=variables, provideClusterInfo=True)
        extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "tests"}}
        env = write_kubeconfig_env(config_path, build_kubeconfig(cluster_entry | {"extensions": [extension]}, user))
        exec_infos = []
        for get_user_info in (get_kubectl_user_info, get_client_user_info):
            assert get_user_info(env)["username"] == "alice"
            assert (tmp_path / "login.seen").read_text() == "2,a b,,s3cret\n"
            exec_infos.append(json.loads((tmp_path / "login.info").read_text()))
        assert exec_infos[0] == exec_infos[1]

    def test_interactive_prompt_works_with_piped_stdout(self, cluster_entry, config_path, tmp_path):
        script = (
            f"""echo 'Your name?' >&2; read name; echo '{build_exec_credential(token="NAME")}' | sed s/NAME/$name/"""
        )
        env = write_kubeconfig_env(
            config_path,
            build_kubeconfig(cluster_entry, write_exec_plugin(tmp_path / "login", script, interactiveMode="Always")),
        )
        assert "needs a terminal" in run_cli(*EXPORT_ARGUMENTS, env=env, stdin="").stderr
        master_fd, slave_fd = pty.openpty()
        with open(master_fd, "wb", buffering=0) as terminal_input, open(slave_fd):
            terminal_input.write(b"admin\nadmin\n")
            kubectl_result = run_kubectl_with_env(env, "get", "--raw", "/apis", stdin=slave_fd)
            cli_result = run_cli(*EXPORT_ARGUMENTS, "--demo", env=env, preexec_fn=lambda: os.dup2(slave_fd, 0))
        for result in (kubectl_result, cli_result):
            assert "Your name?" in result.stderr
            assert result.returncode == 0
        assert count_plugin_runs(tmp_path / "login") == 2

    def test_token_expiring_in_one_minute_is_cached(self, cluster_entry, config_path, tmp_path):
        expiry = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
        user = write_exec_plugin(
            tmp_path / "login", f"echo '{build_exec_credential(token='alice', expirationTimestamp=expiry)}'"
        )
        env = write_kubeconfig_env(config_path, build_kubeconfig(cluster_entry, user))
        assert run_kubectl_with_env(env, "api-resources").returncode == 0
        assert count_plugin_runs(tmp_path / "login") == 1
        cluster = ClusterClient(str(config_path))
        assert [get_connection_user_info(cluster)["username"] for _ in range(3)] == ["alice"] * 3
        assert count_plugin_runs(tmp_path / "login") == 2

    def test_expired_certificate_is_renewed(self, cluster_entry, config_path, tmp_path):
        def issue_certificate(name, lifetime_seconds):
            certificate = Certificate(name, CLIENT_CA, lifetime_seconds=lifetime_seconds)
            status = {"clientCertificateData": certificate.pem, "clientKeyData": certificate.key_pem}
            (tmp_path / "login.json").write_text(
                build_exec_credential(**status, expirationTimestamp=certificate.expires_at.isoformat())
            )
            return certificate.expires_at.timestamp()

        env = write_kubeconfig_env(
            config_path, build_kubeconfig(cluster_entry, write_exec_plugin(tmp_path / "login", 'cat "$0.json"'))
        )
        cluster = ClusterClient(str(config_path))
        expiry_timestamp = issue_certificate("first", 3)
        assert get_connection_user_info(cluster)["username"] == "first"
        issue_certificate("second", 3600)
        time.sleep(max(0, expiry_timestamp - time.time()) + 0.05)
        assert get_connection_user_info(cluster) == get_kubectl_user_info(env)
        assert get_connection_user_info(cluster)["username"] == "second"

    def test_plugin_is_rerun_after_failure_and_after_401(self, cluster_entry, config_path, tmp_path):
        write_kubeconfig_env(
            config_path, build_kubeconfig(cluster_entry, write_exec_plugin(tmp_path / "login", 'cat "$0.json"'))
        )
        cluster = ClusterClient(str(config_path))
        with pytest.raises(ClusterError, match="failed with exit code 1"):
            get_connection_user_info(cluster)
        (tmp_path / "login.json").write_text(build_exec_credential(token="revoked"))
        with pytest.raises(ClusterError, match="returned 401"):
            get_connection_user_info(cluster)
        (tmp_path / "login.json").write_text(build_exec_credential(token="alice"))
        assert get_connection_user_info(cluster)["username"] == "alice"

    @pytest.mark.parametrize(
        ("script", "expected_message"),
        [
            ("echo s3cret; exit 3", "failed with exit code 3"),
            ("echo s3cret", "did not print an ExecCredential"),
            (f"echo '{build_exec_credential(clientKeyData='s3cret')}'", "only one of"),
            (f"echo '{build_exec_credential()}'", "neither"),
            (None, "is not installed. Ask your admin."),
        ],
    )
    def test_plugin_error_is_one_line_without_secrets(
        self, cluster_entry, config_path, tmp_path, script, expected_message
    ):
        variables = [{"name": "KEY", "value": "s3cret"}]
        user = write_exec_plugin(
            tmp_path / "login", script, args=["s3cret"], env=variables, installHint="Ask your\nadmin."
        )
        if script is None:
            (tmp_path / "login").unlink()
        assert expected_message in assert_both_clients_fail(
            write_kubeconfig_env(config_path, build_kubeconfig(cluster_entry, user))
        )


class TestOidc:
    @pytest.fixture
    def issuer(self, serving_certificate, gateway):
        gateway.respond = lambda request: (200, {}, request.headers["Authorization"].encode())
        with OidcIssuer(serving_certificate) as issuer:
            yield issuer

    @pytest.fixture
    def write_expired_kubeconfig(self, issuer, gateway, config_path):
        """Return a function that writes a kubeconfig with an expired ID token and overridden provider settings."""

        def write_kubeconfig(overrides=()):
            settings = {
                "client-id": "kubectl",
                "id-token": build_id_token(-60),
                "refresh-token": issuer.refresh_token,
                "idp-issuer-url": issuer.url,
                "idp-certificate-authority-data": encode_base64(INTERMEDIATE_CA.pem),
            }
            user = {"auth-provider": {"name": "oidc", "config": settings | dict(overrides)}}
            return write_kubeconfig_env(config_path, build_kubeconfig(build_cluster_entry(gateway), user))

        return write_kubeconfig

    def test_client_and_kubectl_share_rotating_refresh_tokens(self, issuer, write_expired_kubeconfig, config_path):
        env = write_expired_kubeconfig()
        config_path.write_text(yaml.safe_dump(json.loads(config_path.read_text())) + 'account: "012345678"\n')
        config_path.chmod(0o600)
        issuer.id_token = build_id_token(5)  # expires so soon that every request triggers a refresh
        with replace_environment(env):
            cluster = ClusterClient()
            for _ in range(2):
                assert cluster.request("/version").content.decode() == f"Bearer {issuer.id_token}"
                if issuer.refresh_count == 1:
                    assert 'account: "012345678"' in config_path.read_text()
                assert run_kubectl_with_env(env, "get", "--raw", "/version").stdout == f"Bearer {issuer.id_token}"
        assert issuer.refresh_count == 4
        assert config_path.stat().st_mode & 0o777 == 0o600
        assert not list(config_path.parent.glob("config?*"))

    def test_kubectl_reuses_refreshed_token(self, issuer, write_expired_kubeconfig, config_path):
        env = write_expired_kubeconfig()
        ClusterClient(str(config_path)).request("/version")
        assert fetch_with_both_clients(env) == f"Bearer {issuer.id_token}"
        assert issuer.refresh_count == 1

    def test_issuer_certificate_is_verified_without_configured_ca(self, issuer, write_expired_kubeconfig):
        assert "certificate verify failed" in assert_both_clients_fail(
            write_expired_kubeconfig({"idp-certificate-authority-data": ""})
        )
        assert issuer.requests == []

    def test_rejected_refresh_does_not_print_token(self, write_expired_kubeconfig):
        env = write_expired_kubeconfig({"refresh-token": "s3cret-used-up"})
        assert "(invalid_grant): log in again" in assert_both_clients_fail(env)
        result = run_cli(*EXPORT_ARGUMENTS, env=env)
        assert len(result.stderr.splitlines()) == 1
        assert "s3cret" not in result.stdout + result.stderr

    def test_refresh_is_skipped_if_new_token_cannot_be_saved(self, issuer, write_expired_kubeconfig, config_path):
        write_expired_kubeconfig()
        cluster = ClusterClient(str(config_path))
        config_path.unlink()
        with pytest.raises(ClusterError, match="could not be saved"):
            cluster.request("/version")
        assert issuer.requests == []


class TestTls:
    def test_intermediate_ca_without_key_identifier_is_trusted(self, gateway, config_path):
        env = write_kubeconfig_env(config_path, build_kubeconfig(build_cluster_entry(gateway), {"token": "alice"}))
        assert "APIGroupList" in fetch_with_both_clients(env, "/apis")

    @pytest.mark.parametrize(
        "change", [{"certificate-authority-data": encode_base64(CLIENT_CA.pem)}, {"tls-server-name": "another.test"}]
    )
    def test_wrong_ca_or_server_name_is_rejected(self, gateway, config_path, change):
        env = write_kubeconfig_env(
            config_path, build_kubeconfig(build_cluster_entry(gateway) | change, {"token": "s3cret"})
        )
        assert "certificate verify failed" in assert_both_clients_fail(env)
        assert gateway.requests == []

    @pytest.mark.parametrize("has_memfd", [True, False])
    def test_embedded_key_leaves_no_temporary_file(self, cluster_entry, config_path, tmp_path, monkeypatch, has_memfd):
        (tmp_path / "scratch").mkdir()
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
        if not has_memfd:
            monkeypatch.delattr(os, "memfd_create", raising=False)
        carol = Certificate("carol", CLIENT_CA)
        user = {"client-certificate-data": encode_base64(carol.pem), "client-key-data": encode_base64(carol.key_pem)}
        env = write_kubeconfig_env(config_path, build_kubeconfig(cluster_entry, user))
        assert get_verified_user_info(env)["username"] == "carol"
        assert not list((tmp_path / "scratch").iterdir())


class TestProxies:
    # Proxy environment variables are ignored for loopback addresses. 0.0.0.0 is not one, but reaches the local host.
    @pytest.mark.parametrize(
        ("host", "proxy_url", "variables", "expected_tunnel"),
        [
            ("localhost", "socks5://{}", {}, ("socks5", "localhost", "")),
            ("localhost", "socks5://me:p%40ss@{}", {}, ("socks5", "localhost", "me:p@ss")),
            ("127.0.0.1", "http://me:p%40ss@{}", {}, ("http", "127.0.0.1", "me:p@ss")),
            ("127.0.0.1", "http://{}", {"NO_PROXY": "*"}, ("http", "127.0.0.1", "")),
            ("0.0.0.0", "", {"HTTPS_PROXY": "me:pass@{}"}, ("http", "0.0.0.0", "me:pass")),
            ("0.0.0.0", "", {"https_proxy": "socks5://{}"}, ("socks5", "0.0.0.0", "")),
            ("0.0.0.0", "", {"HTTPS_PROXY": "http://{}", "no_proxy": "a.test, 0.0.0.0/8"}, None),
            ("0.0.0.0", "", {"all_proxy": "http://{}", "ALL_PROXY": "http://{}", "HTTP_PROXY": "http://{}"}, None),
            ("127.0.0.1", "", {"HTTPS_PROXY": "http://{}"}, None),
            ("localhost", "", {"HTTPS_PROXY": "http://{}"}, None),
        ],
    )
    def test_proxy_selection_matches_kubectl(
        self, api_server, cluster_entry, config_path, host, proxy_url, variables, expected_tunnel
    ):
        with Proxy(api_server.port) as proxy:
            cluster = cluster_entry | {
                "server": f"https://{host}:{api_server.port}",
                "tls-server-name": "kubernetes",
                "proxy-url": proxy_url.format(proxy.address),
            }
            env = write_kubeconfig_env(config_path, build_kubeconfig(cluster, {"token": "alice"}))
            env |= {name: value.format(proxy.address) for name, value in variables.items()}
            assert get_verified_user_info(env)["username"] == "alice"
            assert proxy.tunnels == ([expected_tunnel, expected_tunnel] if expected_tunnel else [])

    def test_https_proxy_is_verified_with_cluster_ca(self, gateway, serving_certificate, config_path):
        with Proxy(gateway.server_port, serving_certificate) as proxy:
            cluster = build_cluster_entry(gateway) | {"proxy-url": f"https://me:pass@{proxy.address}"}
            assert "APIGroupList" in fetch_with_both_clients(
                write_kubeconfig_env(config_path, build_kubeconfig(cluster, {"token": "alice"})), "/apis"
            )
            assert proxy.tunnels == [("http", "127.0.0.1", "me:pass")] * 2

    @pytest.mark.parametrize("scheme", ["http", "socks5"])
    def test_unreachable_proxy_error_omits_password(self, cluster_entry, config_path, scheme):
        with socket.socket() as non_listening_socket:
            non_listening_socket.bind(("127.0.0.1", 0))
            cluster = cluster_entry | {
                "proxy-url": f"{scheme}://me:s3cret@127.0.0.1:{non_listening_socket.getsockname()[1]}"
            }
            message = assert_both_clients_fail(
                write_kubeconfig_env(config_path, build_kubeconfig(cluster, {"token": "alice"}))
            )
        assert "through its proxy" in message

    @pytest.mark.parametrize(
        ("rule", "bypasses_proxy"),
        [
            *[(rule, True) for rule in ("*", "api.a.test", "A.test", ".a.test", "*.a.test", "api.a.test:443")],
            *[(rule, False) for rule in ("", "pi.a.test", ".api.a.test", "*.api.a.test", "api.a.test:6443")],
        ],
    )
    def test_no_proxy_matches_hosts_like_go(self, rule, bypasses_proxy):
        with replace_environment({"HTTPS_PROXY": "127.0.0.1:1", "NO_PROXY": rule}):
            assert (select_proxy(ClusterEntry(server="https://api.a.test")) is None) == bypasses_proxy


class TestResponses:
    def test_307_redirect_is_followed(self, gateway, serving_certificate, config_path):
        with Gateway(
            serving_certificate, lambda request: (307, {"Location": gateway.url + request.path}, b"")
        ) as redirecting_gateway:
            env = write_kubeconfig_env(
                config_path, build_kubeconfig(build_cluster_entry(redirecting_gateway), {"token": "alice"})
            )
            assert "APIGroupList" in fetch_with_both_clients(env, "/apis")

    def test_request_body_is_redirected_only_to_same_origin(self, gateway, serving_certificate, config_path):
        def redirect_request(request):
            if request.path.startswith("/moved"):
                return gateway.respond(request._replace(path=request.path.removeprefix("/moved")))
            return 307, {"Location": destination + request.path}, b""

        with Gateway(serving_certificate, redirect_request) as redirecting_gateway:
            env = write_kubeconfig_env(
                config_path, build_kubeconfig(build_cluster_entry(redirecting_gateway), {"token": "alice"})
            )
            destination = "/moved"
            assert get_client_user_info(env)["username"] == "alice"
            destination = gateway.url
            with pytest.raises(ClusterError, match="must not be sent"):
                get_client_user_info(env)
        assert gateway.requests == []

    @pytest.mark.parametrize(
        ("scheme", "expected_message"), [("http", "must not be sent"), ("https", "more than 10 times")]
    )
    def test_redirect_to_http_or_redirect_loop_fails(self, gateway, config_path, scheme, expected_message):
        gateway.respond = lambda _: (307, {"Location": gateway.url.replace("https", scheme)}, b"")
        assert expected_message in get_client_error(
            write_kubeconfig_env(config_path, build_kubeconfig(build_cluster_entry(gateway), {"token": "s3cret"}))
        )

    def test_single_429_is_retried(self, gateway, config_path):
        forward_request, throttled_responses = gateway.respond, []
        gateway.respond = lambda request: throttled_responses.pop() if throttled_responses else forward_request(request)
        env = write_kubeconfig_env(config_path, build_kubeconfig(build_cluster_entry(gateway), {"token": "admin"}))
        for command in (
            lambda: run_kubectl_with_env(env, "get", "--raw", "/apis"),
            lambda: run_cli(*EXPORT_ARGUMENTS, "--demo", env=env),
        ):
            throttled_responses.append((429, {"Retry-After": "1"}, b"not now"))
            assert command().returncode == 0
            assert throttled_responses == []

    def test_429_is_not_retried_for_review_or_long_retry_after(self, gateway, config_path):
        write_kubeconfig_env(config_path, build_kubeconfig(build_cluster_entry(gateway), {"token": "admin"}))
        for retry_after, options in (("1", {"body": SELF_SUBJECT_REVIEW}), ("600", {})):
            gateway.respond = lambda _, retry_after=retry_after: (429, {"Retry-After": retry_after}, b"not now")
            with pytest.raises(ClusterError) as exc_info:
                ClusterClient(str(config_path)).request(SELF_SUBJECT_REVIEWS_PATH, **options)
            assert exc_info.value.status == 429
            assert exc_info.value.retry_after == int(retry_after)
        assert len(gateway.requests) == 2

    def test_token_is_redacted_from_error_response(self, gateway, config_path):
        gateway.respond = lambda request: (400, {}, str(request.headers).encode())
        assert "[token]" in get_client_error(
            write_kubeconfig_env(
                config_path, build_kubeconfig(build_cluster_entry(gateway), {"token": "a-long-s3cret-token"})
            )
        )

    @pytest.mark.parametrize(
        ("host", "disable_compression", "expects_gzip"),
        [("0.0.0.0", False, True), ("0.0.0.0", True, False), ("127.0.0.1", False, False)],
    )
    def test_gzip_is_requested_from_remote_cluster(self, gateway, config_path, host, disable_compression, expects_gzip):
        def compress_if_accepted(request):
            if "gzip" in request.headers.get("Accept-Encoding", ""):
                return 200, {"Content-Encoding": "gzip"}, gzip.compress(b"compressed")
            return 200, {}, b"plain"

        gateway.respond = compress_if_accepted
        cluster = {"server": f"https://{host}:{gateway.server_port}", "tls-server-name": "localhost"}
        env = write_kubeconfig_env(
            config_path,
            build_kubeconfig(
                build_cluster_entry(gateway) | cluster | {"disable-compression": disable_compression}, {"token": "t"}
            ),
        )
        with replace_environment(env):
            assert ClusterClient().request("/").content == (b"compressed" if expects_gzip else b"plain")
        assert run_kubectl_with_env(env, "get", "--raw", "/").stdout == (
            "plain" if disable_compression else "compressed"
        )


class TestPinning:
    @pytest.fixture
    def other_cluster(self, serving_certificate):
        """Start a second cluster, which must receive no requests."""
        with Gateway(serving_certificate, lambda _: (500, {}, b"")) as gateway:
            yield gateway
        assert gateway.requests == []

    def test_401_reloads_credentials_of_pinned_user_only(self, cluster_entry, other_cluster, config_path):
        first = build_kubeconfig(cluster_entry, {"token": "revoked"})
        second = build_kubeconfig(build_cluster_entry(other_cluster), {"token": "bob"}, "second")
        env = write_kubeconfig_env(
            config_path, first | {key: first[key] + second[key] for key in ("clusters", "users", "contexts")}
        )
        cluster = ClusterClient(str(config_path))
        with pytest.raises(ClusterError, match="returned 401"):
            get_connection_user_info(cluster)
        assert run_kubectl_with_env(env, "config", "use-context", "second").returncode == 0
        assert run_kubectl_with_env(env, "config", "set-credentials", "test", "--token=alice").returncode == 0
        assert get_connection_user_info(cluster)["username"] == "alice"

    @pytest.mark.parametrize("kind", ["token", "tokenFile", "plugin"])
    @pytest.mark.parametrize("change", ["server", "context"])
    def test_credentials_are_not_reloaded_after_server_url_changes(
        self, gateway, other_cluster, config_path, kind, change
    ):
        def write_credentials(token):
            config_path.with_name("token").write_text(token)
            plugin_user = write_exec_plugin(
                config_path.with_name("login"), f"echo '{build_exec_credential(token=token)}'"
            )
            return {"token": {"token": token}, "tokenFile": {"tokenFile": "token"}, "plugin": plugin_user}[kind]

        write_kubeconfig_env(config_path, build_kubeconfig(build_cluster_entry(gateway), write_credentials("revoked")))
        cluster = ClusterClient(str(config_path))
        with pytest.raises(ClusterError, match="returned 401"):
            get_connection_user_info(cluster)
        if change == "server":
            changed_kubeconfig = build_kubeconfig(build_cluster_entry(other_cluster), write_credentials("alice"))
        else:
            changed_kubeconfig = build_kubeconfig(build_cluster_entry(gateway), write_credentials("alice"))
            changed_kubeconfig["clusters"].append({"name": "second", "cluster": build_cluster_entry(other_cluster)})
            changed_kubeconfig["contexts"][0]["context"]["cluster"] = "second"
        write_kubeconfig_env(config_path, changed_kubeconfig)
        with pytest.raises(ClusterError, match="a different server URL" if kind == "plugin" else "returned 401"):
            get_connection_user_info(cluster)
        assert {request.headers["Authorization"] for request in gateway.requests} == {"Bearer revoked"}
        write_kubeconfig_env(config_path, build_kubeconfig(build_cluster_entry(gateway), write_credentials("alice")))
        assert get_connection_user_info(cluster)["username"] == "alice"

    @pytest.mark.parametrize("sources", [["--cluster", "--no-builtins"], ["--demo"]], ids=["cluster", "files"])
    def test_restarted_worker_keeps_pinned_cluster(self, cluster_entry, other_cluster, config_path, sources):
        env = write_kubeconfig_env(config_path, build_kubeconfig(cluster_entry, {"token": "admin"}))
        with Server(*sources, "--auth=kubernetes", env=env) as server:
            write_kubeconfig_env(config_path, build_kubeconfig(build_cluster_entry(other_cluster), {"token": "bob"}))
            (worker,) = psutil.Process(server.process.pid).children()
            worker.kill()
            wait_until(lambda: not worker.is_running())
            wait_until(lambda: server.get("/openapi/v3", {"Authorization": "Bearer alice"}).status == 200)
            assert "now has a different server URL" in server.log


def test_client_needs_no_unix_modules_or_system_proxy_and_keeps_log_level(api_server):
    script = f"""
import logging, os, sys, urllib.request
sys.modules.update(fcntl=None, pty=None, termios=None, resource=None)
urllib.request.getproxies = urllib.request.proxy_bypass = None
logging.getLogger("urllib3").setLevel(logging.ERROR)
from aggregator.kubeclient.auth.target import resolve_target
target = resolve_target({str(api_server.kubeconfig)!r})
assert not {{"kubernetes", "urllib3"}} & set(sys.modules), "too heavy for the master process"
assert "admin" not in repr(target)
from kubernetes.config import incluster_config
incluster_config.SERVICE_TOKEN_FILENAME = incluster_config.SERVICE_CERT_FILENAME = {str(api_server.ca)!r}
os.environ.update(KUBERNETES_SERVICE_HOST="127.0.0.1", KUBERNETES_SERVICE_PORT="{api_server.port}")
os.environ["KUBECONFIG"] = os.devnull
from aggregator.kubeclient.connection import ClusterClient
server_url, status = ClusterClient().server_url, ClusterClient(target=target).request("/apis").status
print(server_url, status, logging.getLogger("urllib3").level)
"""
    assert run_python(script) == f"{api_server.url} 200 40\n"
