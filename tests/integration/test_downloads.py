"""TLS verification, proxies and content encodings of downloads."""

import gzip
import os
import ssl
import subprocess
import sys

import pytest

import aggregator
from aggregator.core import limits
from tests.builders.archives import build_tgz, build_zip
from tests.builders.files import build_crd_yaml
from tests.harness.certificates import Certificate
from tests.harness.gateways import Proxy
from tests.harness.remote import run_web_server

CRD = build_crd_yaml("Widget").encode()
ARCHIVE = build_tgz({"widget.yaml": CRD})
# Strict X.509 verification rejects this chain: it has no Authority Key Identifier and no keyUsage.
ROOT_CA = Certificate("root", is_ca=True)


@pytest.fixture(autouse=True)
def _clear_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def certificate_files(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(ROOT_CA.write(tmp_path / "ca")[0]))
    return Certificate("server", ROOT_CA).write(tmp_path / "server")


@pytest.fixture
def https_server(certificate_files):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate_files)
    with run_web_server({"/crd": CRD}, context) as server:
        yield server


def load_kinds(url):
    return [crd.names.kind for crd in aggregator.load(url).crds]


def load_kinds_from_response(headers, body):
    with run_web_server({"/crd": (200, headers, body)}) as server:
        return load_kinds(f"{server.url}/crd")


def test_private_ca_is_accepted(https_server):
    assert load_kinds(f"{https_server.url}/crd") == ["Widget"]


@pytest.mark.parametrize(("scheme", "protocol"), [("", "http"), ("https://", "http"), ("socks5://", "socks5")])
def test_https_is_tunneled_through_a_proxy(https_server, certificate_files, monkeypatch, scheme, protocol):
    with Proxy(https_server.server_port, certificate_files if scheme == "https://" else None) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}me:p%40ss@{proxy.address}")
        assert load_kinds(f"{https_server.url}/crd") == ["Widget"]
    assert proxy.tunnels == [(protocol, "127.0.0.1", "me:p@ss")]


def test_http_is_forwarded_through_an_https_proxy(https_server, monkeypatch):
    with run_web_server({}) as origin:
        https_server.responses[f"{origin.url}/crd"] = CRD
        monkeypatch.setenv("http_proxy", https_server.url)
        assert load_kinds(f"http://me:pass@{origin.host}/crd#fragment") == ["Widget"]
    assert https_server.requests == [(f"{origin.url}/crd", "Basic bWU6cGFzcw==")]


def test_untrusted_proxy_is_rejected(https_server, tmp_path, monkeypatch):
    with Proxy(https_server.server_port, Certificate("proxy").write(tmp_path / "proxy")) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"https://{proxy.address}")
        with pytest.raises(aggregator.SourceError, match="certificate is not trusted"):
            load_kinds(f"{https_server.url}/crd")
    assert https_server.requests == []


def test_malformed_proxy_url_is_omitted_from_error(https_server, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:hunter/2@127.0.0.1")
    with pytest.raises(aggregator.SourceError, match=r"/crd: HTTPS_PROXY is not an http, https or socks5 URL$"):
        load_kinds(f"{https_server.url}/crd")


def test_request_target_is_percent_encoded_once():
    with run_web_server({"/a%20b/%C3%A9%2F": CRD}) as server:
        assert load_kinds(f"{server.url}/a b/é%2F?key=a%2Bb+c") == ["Widget"]
    assert server.requests == [("/a%20b/%C3%A9%2F?key=a%2Bb+c", None)]


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        pytest.param("gzip", gzip.compress(CRD), id="yaml"),
        pytest.param("X-Gzip, aws-chunked", gzip.compress(CRD), id="list"),
        pytest.param("gzip", gzip.compress(ARCHIVE), id="encoded-tgz"),
        pytest.param("gzip", ARCHIVE, id="labeled-tgz"),
        pytest.param("gzip", gzip.compress(build_zip({"widget.yaml": CRD})), id="zip"),
        pytest.param("utf-8", CRD, id="charset"),
    ],
)
def test_content_encoding_is_decoded(encoding, body):
    assert load_kinds_from_response({"Content-Encoding": encoding}, body) == ["Widget"]


@pytest.mark.parametrize(
    ("encoding", "body", "expected"),
    [
        pytest.param("gzip", gzip.compress(CRD)[:-8], "truncated or corrupt", id="truncated"),
        pytest.param("gzip", CRD, "truncated or corrupt", id="not-gzip"),
        pytest.param("gzip", gzip.compress(b"<html>"), "HTML page", id="html"),
        pytest.param("gzip", gzip.compress(CRD + b"\n" * limits.MIB), "exceeds the limit of 1 MiB", id="decoded-size"),
        pytest.param("br", CRD, "Content-Encoding: br", id="unsupported"),
    ],
)
def test_invalid_encoded_body_is_rejected(encoding, body, expected, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", limits.MIB)
    with pytest.raises(aggregator.SourceError, match=expected):
        load_kinds_from_response({"Content-Encoding": encoding}, body)


def test_downloads_do_not_import_kubernetes_client(https_server):
    script = "import sys, aggregator; aggregator.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, f"{https_server.url}/crd"], text=True).split()
    assert "urllib3" in modules
    assert "kubernetes" not in modules
