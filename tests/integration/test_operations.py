"""TLS, metrics, logs, and startup errors."""

import base64
import json
import os
import re
import signal
import socket
import ssl
from datetime import datetime

import pytest

from tests.builders.crds import DEMO_DIRECTORY, REPOSITORY_ROOT, make_crd
from tests.harness.access import write_self_signed_certificate
from tests.harness.http import fetch, open_connection, wait_until
from tests.harness.kubectl import write_kubeconfig
from tests.harness.metrics import scrape_metrics
from tests.harness.product import Server, run_cli

REQUESTS_METRIC = "crd_openapi_http_requests_total"


def test_renewed_certificate_is_reloaded(tmp_path):
    """The files are replaced as in a mounted Secret, by swapping a symlink to their directory."""
    for name in ("old", "new", "mixed"):
        (tmp_path / name).mkdir()
        write_self_signed_certificate(tmp_path / name)
    (tmp_path / "mixed/tls.key").write_bytes((tmp_path / "old/tls.key").read_bytes())

    def mount_secret(name):
        (tmp_path / "next").symlink_to(name)
        (tmp_path / "next").rename(tmp_path / "data")

    mount_secret("old")
    tls_options = ["--tls-cert", tmp_path / "data/tls.crt", "--tls-key", tmp_path / "data/tls.key"]
    with Server("--demo", *tls_options, ca=tmp_path / "old/tls.crt") as server:
        persistent_connection = open_connection(server.url, server.ca)
        persistent_connection.request("GET", "/version")
        persistent_connection.getresponse().read()
        mount_secret("mixed")
        wait_until(
            lambda: "the key does not match the certificate; the previous certificate stays in use" in server.log
        )
        assert server.get("/version").status == 200
        mount_secret("new")
        wait_until(lambda: fetch(f"{server.url}/version", ca=tmp_path / "new/tls.crt").status == 200)
        with pytest.raises(ssl.SSLCertVerificationError):
            server.get("/version")
        persistent_connection.request("GET", "/version")
        assert persistent_connection.getresponse().status == 200
        persistent_connection.close()
        http_response = fetch(server.url.replace("https", "http") + "/version")
        assert http_response.status == 400
        assert http_response.json["message"] == "this port requires HTTPS"
        assert "Traceback" not in server.log


def test_requests_are_counted_by_route_template():
    with Server("--demo") as server:
        path = next(iter(server.get("/openapi/v3").json["paths"]))
        for _ in range(50):
            server.get(f"/openapi/v3/{path}")
        server.get("/openapi/v3/apis/chosen-by-a-client/v1")
        server.get("/chosen-by-a-client", method="CHOSEN")
        metrics = scrape_metrics(server)
        route = "/openapi/v3/<path:path>"
        assert metrics[REQUESTS_METRIC, "200", "GET", route] == 50
        assert metrics[REQUESTS_METRIC, "404", "GET", route] == 1
        assert metrics[REQUESTS_METRIC, "404", "other", "none"] == 1
        assert metrics["crd_openapi_http_request_duration_seconds_count", route] == 51
        assert metrics["crd_openapi_http_replays_total"] > 0
        assert metrics["crd_openapi_render_duration_seconds_count", "v3"] == 1
        assert metrics["crd_openapi_render_duration_seconds_sum", "v3"] > 0
        assert metrics["crd_openapi_cache_bytes"] > 0
        assert "chosen" not in server.get("/metrics").content.decode().lower()
        server.get(f"/openapi/v3/{path}?again")
        assert scrape_metrics(server)["crd_openapi_cache_hits_total"] == metrics["crd_openapi_cache_hits_total"] + 1
        assert server.get("/metrics", {"Accept": "application/openmetrics-text; version=1.0.0"}).content.endswith(
            b"# EOF\n"
        )


def test_metrics_report_source_state(api_server, tmp_path):
    (tmp_path / "widget.json").write_text(json.dumps(make_crd(versions=("v1", "v2"))))
    (tmp_path / "broken.yaml").write_text("kind: CustomResourceDefinition\nspec: [")
    api_server.create(DEMO_DIRECTORY)
    admin_headers = {"Authorization": "Bearer admin"}
    with Server("--kubeconfig", api_server.kubeconfig, "--auth=kubernetes", tmp_path) as server:
        wait_until(lambda: scrape_metrics(server, admin_headers)["crd_openapi_watch_connected"] == 1)
        metrics = scrape_metrics(server, admin_headers)
        assert metrics["crd_openapi_crds"] == 4
        assert metrics["crd_openapi_diagnostics", "unreadable", "error"] == 1
        assert metrics["crd_openapi_reviews_total", "TokenReview", "accepted"] >= 1
        exposed_names = re.findall(
            r"^# TYPE (crd_openapi_\w+)", server.get("/metrics", admin_headers).content.decode(), re.MULTILINE
        )
        guide = (REPOSITORY_ROOT / "docs/guides/operations.md").read_text()
        documented_names = re.findall(r"^\| `(crd_openapi_\w+)", guide, re.MULTILINE)
        assert set(documented_names) == set(exposed_names)
    with Server("--kubeconfig", api_server.kubeconfig, "--no-builtins") as server:
        wait_until(lambda: scrape_metrics(server)["crd_openapi_watch_connected"] == 1)
        api_server.kill()
        wait_until(lambda: scrape_metrics(server)["crd_openapi_watch_connected"] == 0)
        first_age = scrape_metrics(server)["crd_openapi_watch_last_contact_age_seconds"]
        second_age = scrape_metrics(server)["crd_openapi_watch_last_contact_age_seconds"]
        assert second_age > first_age
        assert [server.get(path).status for path in ("/livez", "/readyz", "/openapi/v2")] == [200] * 3


def test_json_log_has_one_object_per_line(tmp_path):
    (tmp_path / "line\nbreak.yaml").write_text("kind: CustomResourceDefinition\nspec: [")
    with Server("--demo", tmp_path, "--log-format=json", "--access-log") as server:
        server.get("/apis/%0Aforged")
        server.process.terminate()
        assert server.process.wait(60) == 0
        entries = [json.loads(line) for line in server.log.splitlines()]
    assert all(datetime.fromisoformat(entry["time"]).tzinfo for entry in entries)
    assert entries[0]["url"] == server.url
    assert any(entry["level"] == "error" and "line\nbreak.yaml" in entry["message"] for entry in entries)
    (request,) = [entry for entry in entries if entry["logger"] == "aggregator.access"]
    assert (request["method"], request["path"], request["status"]) == ("GET", "/apis/\nforged", 404)


def get_startup_error(*arguments, bind="127.0.0.1:0"):
    result = run_cli("serve", "--bind", bind, *arguments, timeout=120)
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    return line


def test_port_in_use_is_one_line_error():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        assert get_startup_error("--demo", bind=address) == f"error: cannot listen on {address}: Address already in use"


@pytest.mark.parametrize("address", ["8080", "localhost:65536", f"{'é' * 70}:0"], ids=["port", "range", "name"])
def test_malformed_bind_address_is_usage_error(address):
    result = run_cli("serve", "--demo", "--bind", address, timeout=120)
    assert result.returncode == 2
    assert "expected HOST:PORT" in result.stderr


def test_invalid_kubeconfig_is_one_line_error(tmp_path):
    (tmp_path / "broken").write_text("users: [{user: {token: s3cret")
    for name in ("absent", "broken"):
        line = get_startup_error("--kubeconfig", tmp_path / name)
        assert line.startswith(f"error: cannot use the kubeconfig {tmp_path / name}: ")
        assert "s3cret" not in line
    assert "--auth kubernetes requires a cluster:" in get_startup_error("--demo", "--auth=kubernetes")


def test_invalid_certificate_is_one_line_error(tmp_path):
    certificate, _ = write_self_signed_certificate(tmp_path)
    _, other_key = write_self_signed_certificate(tmp_path, "other")
    assert "the key does not match the certificate" in get_startup_error(
        "--demo", "--tls-cert", certificate, "--tls-key", other_key
    )
    assert "must be PEM" in get_startup_error(
        "--demo", "--tls-cert", DEMO_DIRECTORY / "stations.yaml", "--tls-key", other_key
    )
    assert "must be used together" in run_cli("serve", "--demo", "--tls-cert", certificate).stderr


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_unreachable_cluster_is_logged_once_and_leaves_no_key_file(tmp_path, signal_number):
    encoded_key_pair = [
        base64.b64encode(path.read_bytes()).decode() for path in write_self_signed_certificate(tmp_path)
    ]
    user = dict(zip(("client-certificate-data", "client-key-data"), encoded_key_pair, strict=True))
    temp_directory = tmp_path / "scratch"
    temp_directory.mkdir()
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        kubeconfig = write_kubeconfig(
            tmp_path / "config", f"https://127.0.0.1:{non_listening_socket.getsockname()[1]}", **user
        )
        with Server("--kubeconfig", kubeconfig, ready=False, env={"TMPDIR": str(temp_directory)}) as server:
            wait_until(lambda: "cannot reach" in server.log)
            assert not list(temp_directory.iterdir())
            os.killpg(server.process.pid, signal_number)
            assert server.process.wait(60) == 0
            assert server.log.count("cannot reach") == 1
    assert not list(temp_directory.iterdir())
