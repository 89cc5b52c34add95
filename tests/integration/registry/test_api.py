"""Registry API behaviour that has no kube-apiserver reference: read-after-write consistency, guards and limits."""

import json
import socket
from contextlib import ExitStack, closing

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes import client

from aggregator.core.limits import MAX_CRD_BYTES, MAX_REQUEST_BYTES
from tests.builders.crds import build_spec_root, make_crd
from tests.harness.api_server import CRDS_PATH
from tests.harness.http import open_connection
from tests.harness.metrics import scrape_metrics
from tests.harness.product import Server
from tests.integration.registry.client import (
    APPLY_PATCH_TYPE,
    JSON_PATCH_TYPE,
    JSON_TYPE,
    MERGE_PATCH_TYPE,
    STRATEGIC_PATCH_TYPE,
    CrdClient,
    get_conditions,
    get_crd_name,
)

WIDGET_CRD_NAME = "widgets.example.com"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server("--registry", tmp_path_factory.mktemp("registry")) as server:
        yield server
        assert "Traceback" not in server.log


@pytest.fixture
def crds(server):
    api = CrdClient(server)
    yield api
    assert api.send("DELETE").status == 200
    assert api.list_names() == []


def test_write_is_visible_to_next_request(server, crds):
    def fetch_published_versions():
        v2 = server.get("/openapi/v2").json["definitions"]
        return (
            {name.split(".")[2] for name in v2 if name.endswith(".Widget")},
            {path.split("/")[2] for path in server.get("/openapi/v3").json["paths"] if "example.com" in path},
            {entry["version"] for entry in server.get("/apis/example.com").json.get("versions", ())},
        )

    assert get_conditions(crds.create(make_crd()))["Established"][0] == "True"
    for number in range(2, 10):
        crds.merge_patch(WIDGET_CRD_NAME, make_crd(versions=("v1", f"v{number}")))
        assert fetch_published_versions() == ({"v1", f"v{number}"},) * 3
    crds.send("DELETE", f"/{WIDGET_CRD_NAME}")
    assert fetch_published_versions() == (set(),) * 3


def test_kubectl_get_output_can_be_reapplied(server, crds):
    crds.create(make_crd())
    crds.create(make_crd("Gadget"))
    listing = server.kubectl("get", "crd", "--output=yaml").stdout
    crds.send("DELETE")
    server.kubectl("apply", "--filename=-", stdin=listing)
    assert crds.list_names() == ["gadgets.example.com", WIDGET_CRD_NAME]


def test_released_short_names_are_accepted_transitively(crds):
    def request_short_names(name, *short_names):
        return crds.merge_patch(f"{name}.example.com", {"spec": {"names": {"shortNames": short_names}}})

    for kind in "ABC":
        crds.create(make_crd(kind))
        request_short_names(f"{kind.lower()}s", f"x{kind.lower()}")
    assert get_conditions(request_short_names("as", "xb"))["NamesAccepted"][0] == "False"
    assert get_conditions(request_short_names("as", "xa"))["NamesAccepted"][0] == "True"
    request_short_names("as", "xb")
    request_short_names("bs", "xc")
    request_short_names("cs")
    accepted = [crd["status"]["acceptedNames"].get("shortNames") for crd in crds.send("GET").json["items"]]
    assert accepted == [["xb"], ["xc"], None]


def test_crd_overridden_by_another_source_gets_warning(tmp_path):
    (tmp_path / "widget.json").write_text(json.dumps(make_crd()))
    with Server(tmp_path / "widget.json", "--registry", tmp_path / "registry") as combined_server:
        assert (
            "widget.json overrides it"
            in combined_server.kubectl("create", "--filename", tmp_path / "widget.json").stderr
        )
        assert not combined_server.kubectl("create", "--filename=-", stdin=json.dumps(make_crd("Gadget"))).stderr


def test_crd_api_is_not_counted_or_replaced(server, crds):
    assert server.get("/apis/apiextensions.k8s.io/v1").status == 200
    assert scrape_metrics(server)["crd_openapi_crds"] == 0
    conflicting_crd = make_crd("CustomResourceDefinition", "apiextensions.k8s.io")
    conflicting_crd["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved"}
    assert "not published" in crds.send("POST", "", conflicting_crd).headers["Warning"]
    crds.create(make_crd())
    assert scrape_metrics(server)["crd_openapi_crds"] == 1


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "https://example.com"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-origin"}],
    ids=str,
)
def test_browser_requests_cannot_write(crds, headers):
    original_crd = crds.create(make_crd())
    for method, path, body, content_type in (
        ("POST", "", make_crd("Gadget"), JSON_TYPE),
        ("PUT", f"/{WIDGET_CRD_NAME}/status", original_crd, JSON_TYPE),
        ("PATCH", f"/{WIDGET_CRD_NAME}", {"metadata": {"labels": {"a": "b"}}}, MERGE_PATCH_TYPE),
        ("DELETE", f"/{WIDGET_CRD_NAME}", None, None),
        ("DELETE", "", None, None),
    ):
        assert crds.send(method, path, body, content_type, headers).status == 403
    assert crds.send("GET", headers=headers).json["items"] == [original_crd]
    assert "Access-Control-Allow-Origin" not in crds.send("OPTIONS", headers=headers).headers


@pytest.mark.parametrize(
    "content_type", [None, "text/plain", "application/x-www-form-urlencoded", "multipart/form-data"]
)
def test_cors_simple_content_types_are_rejected(crds, content_type):
    assert crds.send("POST", "", make_crd(), content_type, {"User-Agent": "Mozilla/5.0"}).status == 415


def test_python_client_creates_replaces_patches_and_lists(server, crds):
    with client.ApiClient(client.Configuration(host=server.url)) as connection:
        api = client.ApiextensionsV1Api(connection)
        crd = api.create_custom_resource_definition(make_crd())
        crd.spec.names.short_names = ["wd"]
        assert api.replace_custom_resource_definition(WIDGET_CRD_NAME, crd).status.accepted_names.short_names == ["wd"]
        api.patch_custom_resource_definition(WIDGET_CRD_NAME, {"metadata": {"labels": {"a": "b"}}})
        (listed_crd,) = api.list_custom_resource_definition().items
        assert listed_crd.metadata.generation == 2
        assert listed_crd.metadata.labels == {"a": "b"}


def test_request_body_size_is_limited(crds):
    body = json.dumps(make_crd()).encode()
    assert crds.send("POST", "", body.ljust(MAX_REQUEST_BYTES + 1)).status == 413
    assert crds.send("POST", "", body.ljust(MAX_REQUEST_BYTES)).status == 201


def test_truncated_body_changes_nothing(server, crds):
    original_crd = crds.create(make_crd())
    gadget = make_crd("Gadget", schema=build_spec_root(sent={"type": "string"}, unsent={"type": "string"}))
    for method, path, body, truncate_at in (
        ("POST", "", yaml.safe_dump(gadget, sort_keys=False), "unsent"),
        ("DELETE", f"/{WIDGET_CRD_NAME}", "dryRun: [All]", "dryRun"),
    ):
        with closing(open_connection(server.url)) as connection:
            headers = {"Content-Type": "application/yaml", "Content-Length": len(body)}
            connection.request(method, CRDS_PATH + path, body.partition(truncate_at)[0], headers)
            connection.sock.shutdown(socket.SHUT_WR)
            assert connection.getresponse().status == 400
    assert crds.send("GET").json["items"] == [original_crd]


def test_json_patch_growth_is_limited(crds):
    crds.create(make_crd(schema={"type": "object", "description": "x" * 2_000_000}))
    doubling_patch = [{"op": "copy", "from": "/spec", "path": "/spec/copy"}] * 100
    assert crds.send("PATCH", f"/{WIDGET_CRD_NAME}", doubling_patch, JSON_PATCH_TYPE).status == 422


def test_crd_at_size_limit_can_be_deleted(crds):
    def set_keyword(keyword, size):
        path = f"/spec/versions/0/schema/openAPIV3Schema/{keyword}"
        return crds.send(
            "PATCH", f"/{WIDGET_CRD_NAME}", [{"op": "add", "path": path, "value": "x" * size}], JSON_PATCH_TYPE
        )

    crds.create(make_crd() | {"metadata": {"name": WIDGET_CRD_NAME, "finalizers": ["example.com/a"]}})
    set_keyword("description", 3_000_000)
    set_keyword("title", 3_000_000)
    remaining_bytes = MAX_CRD_BYTES - len(set_keyword("example", 1).content)
    assert [set_keyword("example", size).status for size in (remaining_bytes + 2, remaining_bytes)] == [413, 200]
    assert crds.send("DELETE", f"/{WIDGET_CRD_NAME}").status == 200
    crds.merge_patch(WIDGET_CRD_NAME, {"metadata": {"finalizers": None}})
    assert crds.list_names() == []


@pytest.mark.parametrize(
    ("body", "content_type", "expected_status"),
    [
        (b"", JSON_TYPE, 400),
        (b"[]", JSON_TYPE, 400),
        (b'{"a": NaN}', JSON_TYPE, 400),
        (b'{"a": "\xff"}', JSON_TYPE, 400),
        (b'{"a": "\\ud800"}', JSON_TYPE, 400),
        (b'{"a": "\\ud800"}', "application/yaml", 400),
        (b"[" * 100_000, JSON_TYPE, 400),
        (b"a: [", "application/yaml", 400),
        (b"a: 1\n---\nb: 2", "application/yaml", 400),
        (b"{}", "application/vnd.kubernetes.protobuf", 415),
        ({"apiVersion": "v1", "kind": "ConfigMap"}, JSON_TYPE, 400),
        (make_crd() | {"apiVersion": "apiextensions.k8s.io/v1beta1"}, JSON_TYPE, 400),
        ({}, JSON_TYPE, 422),
        (make_crd(group="apps"), JSON_TYPE, 422),
        (make_crd(schema=build_spec_root(untyped={})), JSON_TYPE, 422),
        (make_crd(preserveUnknownFields=True), JSON_TYPE, 422),
        (make_crd() | {"metadata": {"name": "../outside"}}, JSON_TYPE, 422),
        (yaml.safe_dump(make_crd(versions=("v1", "v2"))).encode(), "application/yaml", 201),
    ],
    ids=lambda value: str(value)[:20],
)
def test_create_returns_expected_status_for_body(crds, body, content_type, expected_status):
    response = crds.send("POST", "", body, content_type)
    assert response.status == expected_status, response.content
    assert expected_status != 422 or response.json["details"]["causes"]


def test_unknown_field_warning_is_escaped_to_one_line(crds):
    response = crds.send("POST", "", make_crd(**{'a"\r\nX-Evil: é': 1}))
    assert response.headers.get_all("Warning") == [r'299 - "unknown field \"spec.a\"\\r\\nX-Evil: \\xe9\""']
    assert "Warning" not in crds.send("POST", "?fieldValidation=Ignore", make_crd("Gadget", colour=1)).headers


@pytest.mark.parametrize(
    "query",
    [
        "fieldSelector=spec.group%3Da",
        "labelSelector=a%3E1",
        "labelSelector=a+in+(b",
        "continue=x",
        "watch=1&resourceVersion=x",
    ],
)
def test_unsupported_queries_are_rejected(crds, query):
    assert crds.send("GET", f"?{query}").status == 400


def test_list_filters_by_label_and_field_selectors(crds):
    for kind, labels in (("A", {"tier": "gold"}), ("B", {"tier": "tin"}), ("C", {})):
        crds.merge_patch(get_crd_name(crds.create(make_crd(kind))), {"metadata": {"labels": labels}})
    for query, expected in {
        "labelSelector=tier": "ab",
        "labelSelector=!tier": "c",
        "labelSelector=tier%3D%3Dgold": "a",
        "labelSelector=tier!%3Dgold": "bc",
        "labelSelector=tier+notin+(gold,+lead),tier": "b",
        "fieldSelector=metadata.name%3Dbs.example.com": "b",
        "fieldSelector=metadata.name!%3Dbs.example.com": "ac",
    }.items():
        assert "".join(name[0] for name in crds.list_names(f"?{query}")) == expected


def read_events(stream, count):
    events = [json.loads(stream.readline()) for _ in range(count)]
    return [(event["type"], event["object"]["metadata"].get("name", "")[:1]) for event in events]


def test_watch_streams_filters_resumes_and_expires(crds):
    first_resource_version = crds.create(make_crd("A"))["metadata"]["resourceVersion"]
    with crds.watch() as unfiltered_watch, crds.watch("labelSelector=on") as label_watch:
        crds.create(make_crd("B"))
        crds.merge_patch("as.example.com", {"metadata": {"labels": {"on": ""}}})
        crds.merge_patch("as.example.com", {"metadata": {"labels": None}})
        crds.send("DELETE", "/bs.example.com")
        expected_events = [("ADDED", "b"), ("MODIFIED", "a"), ("MODIFIED", "a"), ("DELETED", "b")]
        assert read_events(unfiltered_watch, 5) == [("ADDED", "a"), *expected_events]
        assert read_events(label_watch, 2) == [("ADDED", "a"), ("DELETED", "a")]
    with crds.watch(f"resourceVersion={first_resource_version}&timeoutSeconds=1") as resumed_watch:
        assert read_events(resumed_watch, 4) == expected_events
        assert resumed_watch.read() == b""
    with crds.watch("sendInitialEvents=true&resourceVersionMatch=NotOlderThan") as streamed_list:
        assert read_events(streamed_list, 2) == [("ADDED", "a"), ("BOOKMARK", "")]
    with crds.watch("resourceVersion=1") as expired_watch:
        assert json.loads(expired_watch.read())["object"]["code"] == 410


def test_open_watches_do_not_block_write(crds):
    with ExitStack() as stack:
        streams = [stack.enter_context(crds.watch()) for _ in range(200)]
        crds.create(make_crd("A"))
        assert all(read_events(stream, 1) == [("ADDED", "a")] for stream in streams)


_KEYS = st.sampled_from(
    [
        "metadata", "spec", "status", "name", "names", "kind", "versions", "labels", "annotations", "finalizers",
        "ownerReferences", "uid", "managedFields", "storedVersions", "conversion", "schema", "openAPIV3Schema",
        "$patch", "$setElementOrder/finalizers", "op", "path", "from", "value",
    ]
)  # fmt: skip
_VALUES = st.recursive(
    st.sampled_from([None, True, 1, "", "v1", "delete", "add", "move", "/spec", "/spec/versions/0", "/metadata"]),
    lambda children: st.lists(children, max_size=2) | st.dictionaries(_KEYS, children, max_size=3),
    max_leaves=6,
)
_FIELD_PATHS = [
    [], ["metadata"], ["metadata", "finalizers"], ["metadata", "annotations"], ["metadata", "managedFields"],
    ["spec"], ["spec", "names"], ["spec", "versions"], ["spec", "conversion"], ["status"],
]  # fmt: skip


def test_arbitrary_patch_never_returns_server_error(crds):
    crds.create(make_crd())

    @settings(max_examples=400)
    @given(
        st.sampled_from([MERGE_PATCH_TYPE, STRATEGIC_PATCH_TYPE, JSON_PATCH_TYPE, APPLY_PATCH_TYPE]),
        st.sampled_from(_FIELD_PATHS),
        _VALUES,
        st.booleans(),
    )
    def check_patch(content_type, field_path, value, use_status_subresource):
        if content_type == JSON_PATCH_TYPE and field_path:
            value = [{"op": "add", "path": "/" + "/".join(field_path), "value": value}]
        else:
            for segment in reversed(field_path):
                value = {segment: value}
        path = f"/{WIDGET_CRD_NAME}{'/status' * use_status_subresource}?fieldManager=kubectl&dryRun=All"
        assert crds.send("PATCH", path, json.dumps(value).encode(), content_type).status < 500

    check_patch()


def test_expensive_rule_is_rejected_with_hint(crds):
    def build_text_crd(**bounds):
        rules = {"x-kubernetes-validations": [{"rule": "self.contains(self)"}]}
        return make_crd(schema=build_spec_root(text={"type": "string"} | rules | bounds))

    response = crds.send("POST", "", build_text_crd())
    assert response.status == 422
    assert "more than 100x. It would fit with maxLength: 7905 on spec.text." in response.json["message"]
    crds.create(build_text_crd(maxLength=7905))
    assert crds.send("PATCH", f"/{WIDGET_CRD_NAME}", build_text_crd(maxLength=7906), MERGE_PATCH_TYPE).status == 422
