"""The server publishes the lifecycle of CRDs that it watches in a real cluster."""

import json

import pytest

from aggregator.schema.keywords import X_PRESERVE_UNKNOWN_FIELDS
from tests.builders.crds import build_spec_root, make_crd
from tests.harness.api_server import CRDS_PATH
from tests.harness.comparison import assert_parity
from tests.harness.http import wait_until
from tests.harness.product import Server
from tests.harness.views import AGGREGATED_HEADERS, fetch_all_documents

UNRELATED_DOCUMENT_PATH = "/openapi/v3/apis/bystander.example.com/v1"


@pytest.fixture(scope="module")
def server(api_server):
    api_server.apply(make_crd("Bystander", "bystander.example.com"))
    with Server("--kubeconfig", api_server.kubeconfig, "--no-builtins") as server:
        wait_until(lambda: server.get(UNRELATED_DOCUMENT_PATH).status == 200)
        yield server


@pytest.fixture(autouse=True)
def _assert_unrelated_etag_unchanged(server):
    etag_before = server.get(UNRELATED_DOCUMENT_PATH).headers["ETag"]
    yield
    assert server.get(UNRELATED_DOCUMENT_PATH).headers["ETag"] == etag_before


def fetch_published_kinds(server, group):
    """Return the `version/Kind` pairs of `group`. Assert that v2, v3 and both discovery formats agree."""

    def format_gvks(gvks):
        return {
            f"{gvk['version']}/{gvk['kind']}"
            for gvk in gvks
            if gvk["group"] == group and not gvk["kind"].endswith("List")
        }

    def get_schema_kinds(schemas):
        return format_gvks(
            gvk for schema in schemas.values() for gvk in schema.get("x-kubernetes-group-version-kind", ())
        )

    v2 = get_schema_kinds(server.get("/openapi/v2").json["definitions"])
    paths = [path for path in server.get("/openapi/v3").json["paths"] if path.startswith(f"apis/{group}/")]
    v3 = set().union(
        *(get_schema_kinds(server.get(f"/openapi/v3/{path}").json["components"]["schemas"]) for path in paths)
    )
    versions = [entry["version"] for entry in server.get(f"/apis/{group}").json.get("versions", ())]
    legacy = {
        f"{version}/{resource['kind']}"
        for version in versions
        for resource in server.get(f"/apis/{group}/{version}").json["resources"]
    }
    items = server.get("/apis", AGGREGATED_HEADERS).json["items"]
    aggregated = format_gvks(
        resource["responseKind"] for item in items for version in item["versions"] for resource in version["resources"]
    )
    assert v2 == v3 == legacy == aggregated
    return v2


def fetch_widget_schemas(server, group):
    name = ".".join(reversed(group.split("."))) + ".v1.Widget"
    v3 = server.get(f"/openapi/v3/apis/{group}/v1").json["components"]["schemas"]
    return server.get("/openapi/v2").json["definitions"][name], v3[name]


def test_crd_create_update_and_delete_are_published(api_server, server):
    group, schemaless = "life.example.com", make_crd("Blob", "life.example.com")
    del schemaless["spec"]["versions"][0]["schema"]
    api_server.store_in_etcd(schemaless)
    for crd in (make_crd(group=group, versions=("v1", "v2")), make_crd("Gadget", group), make_crd(group="other.io")):
        api_server.apply(crd)
    wait_until(lambda: fetch_published_kinds(server, group) == {"v1/Widget", "v2/Widget", "v1/Gadget", "v1/Blob"})
    assert_parity(api_server, server)

    api_server.apply(make_crd(group=group, schema=build_spec_root(colour={"type": "string"}), versions=("v1", "v2")))
    wait_until(
        lambda: all(
            "colour" in schema["properties"]["spec"]["properties"] for schema in fetch_widget_schemas(server, group)
        )
    )
    assert_parity(api_server, server)

    api_server.delete(f"widgets.{group}")
    wait_until(lambda: fetch_published_kinds(server, group) == {"v1/Gadget", "v1/Blob"})
    assert fetch_published_kinds(server, "other.io") == {"v1/Widget"}
    assert_parity(api_server, server)


def test_preserve_unknown_fields_collapses_only_v2_schema(api_server, server):
    schema = build_spec_root(size={"type": "integer"})
    nested = {
        "type": "object",
        "properties": {"spec": schema["properties"]["spec"] | {X_PRESERVE_UNKNOWN_FIELDS: True}},
    }
    api_server.apply(make_crd(group="root.example.com", schema=schema | {X_PRESERVE_UNKNOWN_FIELDS: True}))
    api_server.apply(make_crd(group="nested.example.com", schema=nested))
    (root_v2, root_v3), (nested_v2, nested_v3) = (
        wait_until(lambda group=group: fetch_widget_schemas(server, f"{group}.example.com"))
        for group in ("root", "nested")
    )
    assert root_v2.keys() == {"type", "x-kubernetes-group-version-kind"}
    assert nested_v2["properties"]["spec"] == {X_PRESERVE_UNKNOWN_FIELDS: True}
    assert all("size" in v3_schema["properties"]["spec"]["properties"] for v3_schema in (root_v3, nested_v3))
    assert_parity(api_server, server)


def test_renamed_or_unserved_version_is_removed_from_all_documents(api_server, server):
    group = "versions.example.com"
    # No parity check: the API server's v3 keeps the unserved version.
    for versions, unserved, expected in [
        (("v1", "v2"), (), {"v1/Widget", "v2/Widget"}),
        (("v1", "v3"), (), {"v1/Widget", "v3/Widget"}),
        (("v1", "v3"), ("v3",), {"v1/Widget"}),
    ]:
        api_server.apply(make_crd(group=group, versions=versions, unserved=unserved))
        wait_until(lambda expected=expected: fetch_published_kinds(server, group) == expected)
        wait_until(
            lambda versions=versions: api_server.request(f"/openapi/v3/apis/{group}/{versions[1]}").status == 200
        )
    api_server.delete(f"widgets.{group}")
    wait_until(lambda: fetch_published_kinds(server, group) == set())


def test_crd_is_published_only_when_established(api_server, server):
    group = "conflict.example.com"
    api_server.apply(make_crd(group=group))
    wait_until(lambda: fetch_published_kinds(server, group) == {"v1/Widget"})
    api_server.apply(make_crd("WidgetList", group))
    api_server.apply(make_crd("Later", group))
    wait_until(lambda: fetch_published_kinds(server, group) == {"v1/Widget", "v1/Later"})
    assert server.get(f"/apis/{group}/v1").json["resources"][-1]["name"] == "widgets"
    api_server.delete(f"widgets.{group}")
    wait_until(lambda: server.get(f"/apis/{group}/v1").json["resources"][-1]["name"] == "widgetlists")


def test_label_change_keeps_etag(api_server, server):
    api_server.kubectl("label", "crd", "bystanders.bystander.example.com", "a=b")
    api_server.apply(make_crd(group="after-label.example.com"))
    assert wait_until(lambda: fetch_published_kinds(server, "after-label.example.com")) == {"v1/Widget"}


def test_crd_over_depth_limit_does_not_break_watch_or_list(api_server, server):
    deep_schema = '{"type":"object","description":"[{\\"","properties":{"a":' * 1000 + '{"type":"string"}' + "}}" * 1000
    body = json.dumps(make_crd("Deep", "deep.example.com", "SCHEMA")).replace('"SCHEMA"', deep_schema)
    api_server.kubectl("create", "--raw", CRDS_PATH, "--filename=-", stdin=body)
    wait_until(lambda: "deeps.deep.example.com" in server.log)
    api_server.apply(make_crd(group="deep.example.com"))
    wait_until(lambda: fetch_published_kinds(server, "deep.example.com") == {"v1/Widget"})
    with Server("--kubeconfig", api_server.kubeconfig, "--no-builtins") as new_server:
        assert "more than 100 levels deep [past-limit]" in new_server.log
        wait_until(lambda: fetch_all_documents(new_server) == fetch_all_documents(server))
    assert "Listing the CRDs again" not in server.log
    api_server.delete("deeps.deep.example.com")


def test_outage_keeps_serving_and_expired_resource_version_triggers_relist(api_server, server):
    group = "outage.example.com"
    api_server.apply(make_crd(group=group))
    api_server.apply(make_crd("Gadget", group))
    wait_until(lambda: fetch_published_kinds(server, group) == {"v1/Widget", "v1/Gadget"})
    documents_before = fetch_all_documents(server)

    api_server.kill()
    wait_until(lambda: "cannot reach" in server.log)
    assert fetch_all_documents(server) == documents_before
    assert server.get("/readyz").status == server.get("/livez").status == 200
    # No watch reports this deletion, because the restarted API server's event history starts after it.
    api_server.etcdctl("del", f"/registry/apiextensions.k8s.io/customresourcedefinitions/gadgets.{group}")
    api_server.start()
    wait_until(lambda: fetch_published_kinds(server, group) == {"v1/Widget"})
    assert "too old resource version" in server.log

    api_server.delete(f"widgets.{group}")
    wait_until(lambda: fetch_published_kinds(server, group) == set())
    assert_parity(api_server, server)
