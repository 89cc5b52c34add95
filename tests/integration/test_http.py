"""The HTTP contract of a running server."""

import gzip
import json
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urljoin, urlsplit

import pytest
from openapi_spec_validator import OpenAPIV2SpecValidator, OpenAPIV30SpecValidator

from tests.builders.crds import build_spec_root, make_crd
from tests.harness.kubectl import write_kubeconfig
from tests.harness.product import Server

PROTOBUF = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"
CLIENT_GO_PROTOBUF = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"
AGGREGATED = "application/json;g=apidiscovery.k8s.io;v={};as=APIGroupDiscoveryList"
V3_PATH = "/openapi/v3/apis/observatory.example.com/v1"
DOCUMENT_PATHS = [
    "/openapi/v2",
    "/openapi/v3",
    V3_PATH,
    "/api",
    "/apis",
    "/apis/weather.example.com",
    "/version",
    "/lint" + V3_PATH,
]


@pytest.fixture(scope="module")
def server():
    with Server("--demo") as server:
        yield server


@pytest.mark.parametrize("path", DOCUMENT_PATHS)
def test_document_supports_etag_gzip_and_head(server, path):
    uncompressed = server.get(path)
    assert uncompressed.status == 200
    assert "Content-Encoding" not in uncompressed.headers
    for _ in range(2):  # the second response is cached
        not_modified = server.get(path, {"If-None-Match": f'"other", W/{uncompressed.headers["ETag"]}'})
        assert not_modified.status == 304
        assert not_modified.content == b""
        compressed = server.get(path, {"Accept-Encoding": "br, gzip"})
        decompressor = zlib.decompressobj(31)
        assert decompressor.decompress(compressed.content) == uncompressed.content
        assert decompressor.eof is True
        assert decompressor.unused_data == b""  # a single gzip member
        head = server.get(path, method="HEAD")
        assert head.content == b""
        assert int(head.headers["Content-Length"]) == len(uncompressed.content)
    assert server.get(path, {"Accept-Encoding": "gzip;q=0"}).content == uncompressed.content


@pytest.mark.parametrize(
    ("path", "accept", "expected_content_type"),
    [
        ("/openapi/v2", "*/*", "application/json"),
        ("/openapi/v2", "text/html, application/*;q=0.1", "application/json"),
        ("/openapi/v2", CLIENT_GO_PROTOBUF, PROTOBUF),
        ("/openapi/v2", f"application/json;q=0.5, {PROTOBUF}", PROTOBUF),
        ("/openapi/v2", f"*/*, {PROTOBUF}", PROTOBUF),
        ("/openapi/v3", "text/html", "application/json"),
        ("/apis", f"{AGGREGATED.format('v2')};profile=nopeer,application/json", AGGREGATED.format("v2")),
        ("/apis", f"{AGGREGATED.format('v9')},{AGGREGATED.format('v2beta1')}", AGGREGATED.format("v2beta1")),
        ("/apis", f"{AGGREGATED.format('v9')},application/json", "application/json"),
    ],
)
def test_accept_header_selects_content_type(server, path, accept, expected_content_type):
    assert server.get(path, {"Accept": accept}).headers["Content-Type"] == expected_content_type


def test_current_hash_is_immutable_and_stale_hash_redirects_under_any_prefix(server):
    url = server.get("/openapi/v3").json["paths"]["apis/observatory.example.com/v1"]["serverRelativeURL"]
    current = server.get(url)
    assert "immutable" in current.headers["Cache-Control"]
    assert url.endswith("=" + current.headers["ETag"].strip('"'))
    assert server.get(V3_PATH + "?hash=").headers["Cache-Control"] == "no-cache, private"
    stale = server.get(V3_PATH + "?hash=OLD")
    assert stale.status == 301
    assert urljoin(f"http://proxy/prefix{V3_PATH}?hash=OLD", stale.headers["Location"]) == f"http://proxy/prefix{url}"


@pytest.mark.parametrize(
    ("method", "path", "headers", "code", "reason"),
    [
        ("GET", "/openapi/v3/apis/nobody.example.com/v1", {}, 404, "NotFound"),
        ("GET", "/apis/observatory.example.com/v9", {}, 404, "NotFound"),
        ("GET", "/apis/observatory.example.com/v1/telescopes", {}, 404, "NotFound"),
        ("GET", "/openapi/v2", {"Accept": "text/html"}, 406, "NotAcceptable"),
        ("GET", "/openapi/v2?" + "kind=a&" * 101, {}, 400, "BadRequest"),
        ("POST", "/openapi/v2", {}, 405, "MethodNotAllowed"),
    ],
)
def test_errors_are_status_objects(server, method, path, headers, code, reason):
    response = server.get(path, headers, method)
    assert response.status == code
    assert response.json["kind"] == "Status"
    assert response.json["code"] == code
    assert response.json["reason"] == reason


def test_filters_select_kinds_and_suggest_close_matches(server):
    filtered = server.get("/openapi/v2?kind=telescope&kind=Station&version=v1&version=v1alpha1").json
    custom_names = {name.removeprefix("com.example.") for name in filtered["definitions"] if name.startswith("com.")}
    kinds = {"observatory.v1.Telescope", "weather.v1alpha1.Station"}
    assert custom_names == kinds | {f"{kind}List" for kind in kinds}
    assert "close matches: Telescope" in server.get("/openapi/v2?kind=Telescope&kind=Telscope").json["message"]
    disjoint_response = server.get("/openapi/v2?kind=Station&group=observatory.example.com")
    assert disjoint_response.status == 404
    assert "weather.example.com/v1alpha1/Station" in disjoint_response.json["message"]


def test_demo_documents_are_valid_except_for_upstream_defaults(server):
    assert list(OpenAPIV2SpecValidator(server.get("/openapi/v2").json).iter_errors()) == []
    for entry in server.get("/openapi/v3").json["paths"].values():
        errors = OpenAPIV30SpecValidator(server.get(entry["serverRelativeURL"]).json).iter_errors()
        # Kubernetes sets `default: {}` on owner references and on a Scale's status, which have required fields.
        upstream_messages = {
            f"'{name}' is a required property" for name in ("apiVersion", "kind", "name", "uid", "replicas")
        }
        assert [error for error in errors if error.instance != {} or error.message not in upstream_messages] == []


def test_documents_return_503_until_initial_load(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_listener:
        kubeconfig = write_kubeconfig(
            tmp_path / "config", f"http://127.0.0.1:{unresponsive_listener.getsockname()[1]}", token="t"
        )
        with Server("--demo", "--kubeconfig", kubeconfig, ready=False) as server:
            assert server.get("/readyz").status == 503
            response = server.get("/openapi/v2")
            assert response.status == 503
            assert response.headers["Retry-After"] == "1"


def test_stalled_clients_do_not_block_other_requests(tmp_path):
    fields = {f"field{index}": {"type": "string", "description": str(index) * 2000} for index in range(1000)}
    for index in range(4):
        (tmp_path / f"{index}.json").write_text(json.dumps(make_crd(f"Large{index}", schema=build_spec_root(**fields))))
    with Server(tmp_path) as server, ExitStack() as stack:
        for _ in range(100):
            stalled_connection = stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(server.url).port)))
            stalled_connection.sendall(b"GET /openapi/v2 HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
            assert stalled_connection.recv(12) == b"HTTP/1.1 200"
        assert server.get("/livez").status == server.get("/readyz").status == 200
        with ThreadPoolExecutor(4) as executor:
            (body,) = set(
                executor.map(lambda _: server.get("/openapi/v2", {"Accept-Encoding": "gzip"}).content, range(4))
            )
        assert gzip.decompress(body) == server.get("/openapi/v2").content


def test_characters_invalid_in_yaml_do_not_break_protobuf(tmp_path):
    """kubectl parses each extension as YAML. Such a rule breaks the API server's own protobuf."""
    rules = {"x-kubernetes-validations": [{"rule": "true", "message": "\x7f \x85 \x9f \u2028 \ufffe 🔥"}]}
    (tmp_path / "crd.json").write_text(json.dumps(make_crd(schema=build_spec_root(odd={"type": "string"} | rules))))
    with Server(tmp_path) as server:
        assert "odd" in server.kubectl("explain", "widgets.spec", "--output=plaintext-openapiv2").stdout
