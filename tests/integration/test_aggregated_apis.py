"""Aggregated APIs that change, disappear, conflict or are invalid. A fake cluster serves them deterministically."""

import json
import threading
from types import SimpleNamespace

import pytest

from aggregator.catalog.store import Catalog
from aggregator.kubeclient.connection import ClusterError, ClusterResponse
from aggregator.sources.cluster import builtins
from aggregator.sources.cluster.builtins import ClusterBuiltinsSource
from tests.builders.crds import load_crd, make_crd
from tests.builders.schema_strategies import generate_schema, mutate_json
from tests.harness.product import Server
from tests.harness.views import PROTOBUF_HEADERS, InProcessServer, find_dangling_refs

GVK = "x-kubernetes-group-version-kind"


def build_ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def build_document(group, part_schema=None, title="Example"):
    gvk = {"group": group, "version": "v1", "kind": "Thing"}
    response = {"description": "OK", "content": {"application/json": {"schema": build_ref("Thing")}}}
    schemas = {
        "Thing": {"type": "object", "properties": {"part": {"allOf": [build_ref("Part")]}}, GVK: [gvk]},
        "Part": part_schema or {"type": "string"},
    }
    paths = {
        f"/apis/{group}/v1/things": {"get": {"responses": {"200": response}, GVK: gvk, "x-kubernetes-action": "list"}}
    }
    return {"openapi": "3.0.0", "info": {"title": title}, "paths": paths, "components": {"schemas": schemas}}


class FakeCluster:
    server_url = "https://fake-cluster.invalid"

    def __init__(self, **documents):
        self.documents, self.fetched_groups = documents, []
        self.resources = [{"name": "things", "kind": "Thing", "namespaced": False, "verbs": ["list"]}]
        self.catalog = Catalog()
        self.client = InProcessServer(self.catalog)
        self._source = ClusterBuiltinsSource(self, SimpleNamespace(crd_names=set()), types_only=False)

    def refresh(self):
        self.catalog.set_builtins(self._source.read().builtins)
        assert self.client.get("/openapi/v2", PROTOBUF_HEADERS).status == 200
        return self.client.get("/openapi/v2").json

    def request(self, path, **_):
        versions = [{"version": "v1", "resources": [{"resource": "things"}]}]
        index = {
            f"apis/{group}/v1": {"serverRelativeURL": str(hash(repr(document)))}
            for group, document in self.documents.items()
        }
        body = {
            "/version": {"gitVersion": "v1.34.0"},
            "/api": {"items": []},
            "/apis": {"items": [{"metadata": {"name": group}, "versions": versions} for group in self.documents]},
            "/openapi/v3": {"paths": index},
        }.get(path, {"resources": self.resources})
        if path.startswith("/openapi/v3/"):
            self.fetched_groups.append(group := path.split("/")[-2])
            if (body := self.documents[group]) is None:
                raise ClusterError("unavailable", 503)
        return ClusterResponse(200, {}, body if isinstance(body, bytes) else json.dumps(body).encode())


def test_documents_are_cached_by_hash_and_dropped_with_their_api():
    cluster = FakeCluster(a=build_document("a"), b=build_document("b"))
    cluster.refresh()
    cluster.documents["b"] = build_document("b", {"type": "integer"})
    cluster.refresh()
    del cluster.documents["a"]
    assert list(cluster.refresh()["paths"]) == ["/apis/b/v1/things"]
    assert cluster.fetched_groups == ["a", "b", "b"]
    assert cluster.client.get("/openapi/v3/apis/a/v1").status == cluster.client.get("/apis/a").status == 404


def test_different_types_with_same_name_are_not_merged():
    v2 = FakeCluster(a=build_document("a"), b=build_document("b", {"type": "integer"}), c=build_document("c")).refresh()

    def resolve_ref(node):
        return v2["definitions"][node["$ref"].rpartition("/")[2]]

    thing_schemas = {
        group: resolve_ref(v2["paths"][f"/apis/{group}/v1/things"]["get"]["responses"]["200"]["schema"])
        for group in "abc"
    }
    assert [resolve_ref(thing_schemas[group]["properties"]["part"])["type"] for group in "abc"] == [
        "string",
        "integer",
        "string",
    ]
    assert [[gvk["group"] for gvk in thing_schemas[group][GVK]] for group in "ab"] == [["a", "c"], ["b"]]


@pytest.mark.parametrize("title", ["Example", "Kubernetes"])
@pytest.mark.parametrize(
    "build_broken_document",
    [
        lambda _: None,
        lambda _: b"<html>",
        lambda _: [],
        lambda title: build_document("b", build_ref("Missing"), title),
        lambda title: build_document("b", build_ref("missing/Thing"), title),
        lambda title: build_document("b", build_ref("missing~1Thing"), title),
        lambda title: build_document("b", {"$ref": "https://example.com/Thing"}, title),
        lambda title: build_document("b", {"description": 7}, title),
        lambda title: build_document("b", {"properties": []} | {"required": 1}, title),
        lambda title: build_document("a", None, title),
    ],
)
def test_broken_api_gets_diagnostic_and_keeps_last_good_document(build_broken_document, title):
    cluster = FakeCluster(a=build_document("a"), b=build_broken_document(title))
    v2 = cluster.refresh()
    assert list(v2["paths"]) == ["/apis/a/v1/things"]
    assert find_dangling_refs(v2) == []
    (diagnostic,) = cluster.catalog.get_snapshot().diagnostics
    assert "apis/b/v1" in diagnostic.message

    cluster.documents["b"] = build_document("b")
    last_good_v2 = cluster.refresh()
    cluster.documents["b"] = build_broken_document(title)
    assert cluster.refresh() == last_good_v2


def test_paths_of_other_apis_are_ignored_even_if_invalid():
    document = build_document("b")
    document["paths"] |= {"/apis/a/v1/things": {"get": {"description": "not a's"}}, "/version/": {"get": 7}}
    assert (
        FakeCluster(a=build_document("a"), b=document).refresh()
        == FakeCluster(a=build_document("a"), b=build_document("b")).refresh()
    )


@pytest.mark.parametrize(
    ("name", "ref_name"),
    [
        ("example.com/v1.Inner", "example.com~1v1.Inner"),
        ("example.com/v1.Inner", "example.com/v1.Inner"),
        ("example.com~1v1.Inner", "example.com~1v1.Inner"),
        ("a~1b/Inner", "a~01b~1Inner"),
        ("List[a/Inner]", "List%5Ba~1Inner%5D"),
        ("taken/Name", "taken~1Name"),
    ],
)
@pytest.mark.parametrize("view_url", ["/openapi/v2", "/openapi/v2?kind=Thing", "/views/client.json?group=a"])
def test_ref_to_escaped_definition_name_resolves(name, ref_name, view_url):
    api = build_document("a", {"type": "object", "properties": {"inner": build_ref(ref_name)}})
    api["components"]["schemas"] |= {
        name: {"type": "object", "properties": {"marker": {"type": "string"}}},
        "taken.Name": {"type": "string"},
    }
    cluster = FakeCluster(a=api)
    # A second kind makes the filter follow references.
    cluster.resources.append({"name": "others", "kind": "Other", "namespaced": False, "verbs": ["list"]})
    cluster.refresh()
    view_document = cluster.client.get(view_url).json
    assert cluster.catalog.get_snapshot().diagnostics == ()
    assert find_dangling_refs(view_document) == []
    schemas = view_document.get("definitions") or view_document["components"]["schemas"]
    (inner,) = (schema["properties"]["inner"] for schema in schemas.values() if "inner" in schema.get("properties", {}))
    assert "marker" in schemas[inner["$ref"].rpartition("/")[2]]["properties"]
    assert cluster.client.get("/openapi/v3/apis/a/v1").json == api


def test_api_without_paths_keeps_v2_well_formed():
    cluster = FakeCluster(a=build_document("a") | {"paths": {}})
    cluster.catalog.update("files", {"crd": load_crd(make_crd())})
    assert "/apis/example.com/v1/widgets" in cluster.refresh()["paths"]


def test_mutated_documents_do_not_break_v2():
    diagnostic_counts = set()
    for seed in range(150):
        cluster = FakeCluster(a=build_document("a"), b=mutate_json(build_document("b", generate_schema(seed)), seed))
        assert "/apis/a/v1/things" in cluster.refresh()["paths"], seed
        diagnostic_counts.add(len(cluster.catalog.get_snapshot().diagnostics))
    assert diagnostic_counts == {0, 1}


def test_schemas_that_kubectl_cannot_parse_are_simplified_in_v2(tmp_path):
    unsupported_schemas = [
        {"type": "array"},
        {"type": "null"},
        {"type": ["string", "null"]},
        build_ref("Part") | {"type": "object"},
    ]
    part_schema = {
        "type": "object",
        "properties": {f"odd{index}": field for index, field in enumerate(unsupported_schemas)},
    }
    (tmp_path / "apis__a__v1_openapi.json").write_text(json.dumps(build_document("a", part_schema)))
    with Server("--base", tmp_path) as server:
        assert "odd3" in server.kubectl("explain", "things.part", "--output=plaintext-openapiv2").stdout


@pytest.mark.parametrize(
    ("status", "startup_timeout"), [(403, 120), (500, 0)], ids=["forbidden", "startup timeout exceeded"]
)
def test_failing_readyz_does_not_stop_polling(monkeypatch, status, startup_timeout):
    monkeypatch.setattr(builtins, "_POLL_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(builtins, "_STARTUP_TIMEOUT_SECONDS", startup_timeout)
    cluster, has_synced = FakeCluster(a=build_document("a")), threading.Event()

    def request(path, **_):
        if path == "/readyz":
            cluster.documents["b"] = build_document("b")
            raise ClusterError("not ready", status)
        return cluster.request(path)

    has_synced.set()
    watch = SimpleNamespace(crd_names=set(), has_synced=has_synced, is_connected=True)
    updates = ClusterBuiltinsSource(SimpleNamespace(request=request), watch, types_only=False).watch()
    assert ["apis/b/v1" in next(updates).builtins.apis for _ in range(2)] == [False, True]


def test_client_view_converts_type_arrays():
    fields = {"time": {"type": ["string", "null"]}, "size": {"type": ["string", "number"]}}
    cluster = FakeCluster(a=build_document("a", {"type": "object", "properties": fields}))
    cluster.refresh()
    schemas = cluster.client.get("/views/client.json?group=a").json["components"]["schemas"]
    (properties,) = (schema["properties"] for schema in schemas.values() if "size" in schema.get("properties", {}))
    assert properties["time"]["type"] == "string"
    assert properties["time"]["nullable"] is True
    assert properties["size"].get("type") is None
