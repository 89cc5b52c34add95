"""After any update sequence, the catalog matches a new catalog and renders only what changed."""

import json
import random
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aggregator.catalog.body import Body
from aggregator.catalog.cache import RenderCache
from aggregator.catalog.store import Catalog
from aggregator.core.compressed import CompressedChunk
from aggregator.core.filters import GvkFilter
from aggregator.views.openapi.v2 import PROTOBUF_MEDIA_TYPE
from tests.builders.crds import build_catalog, build_spec_root, load_crd, make_crd, render_view
from tests.builders.schema_strategies import generate_schema, mutate_json
from tests.harness.views import InProcessServer, fetch_all_documents, find_dangling_refs

_KIND_AND_GROUP = st.tuples(
    st.sampled_from(["Widget", "Gadget", "WidgetList"]), st.sampled_from(["a.example.com", "b.io", ""])
)
_CRD_STATE = st.tuples(st.sampled_from(["string", "integer"]), st.sampled_from([(), ("v1",), ("v1", "v2")]))


def build_sized_crd(kind="Widget", group="example.com", size=0):
    return make_crd(kind, group, build_spec_root(size={"type": "integer", "maximum": size}))


def render_all(catalog):
    snapshot = catalog.get_snapshot()
    v2_documents = [render_view("v2", snapshot), render_view("v2", snapshot, media_type=PROTOBUF_MEDIA_TYPE)]
    return [document.get_body() for document in (*v2_documents, *render_view("v3", snapshot).values())]


@settings(max_examples=60)
@given(st.lists(st.tuples(_KIND_AND_GROUP, st.none() | _CRD_STATE, st.booleans()), max_size=12))
def test_any_update_sequence_matches_new_catalog(history):
    catalog, load_results = Catalog(), {}
    for (kind, group), state, should_render in history:
        name = f"{kind}.{group}"
        load_results.pop(name, None)
        if state:
            load_results[name] = load_crd(
                make_crd(kind, group, build_spec_root(size={"type": state[0]}), ("v1", "v2"), state[1])
            )
        catalog.update("cluster", {name: load_results.get(name)})
        if should_render:
            render_all(catalog)
    new_catalog = Catalog()
    new_catalog.update("cluster", dict(reversed(load_results.items())), replace_all=True)
    assert fetch_all_documents(InProcessServer(catalog)) == fetch_all_documents(InProcessServer(new_catalog))
    assert catalog.get_snapshot().diagnostics == new_catalog.get_snapshot().diagnostics
    assert find_dangling_refs(InProcessServer(catalog).get("/openapi/v2").json) == []


def test_mutated_crd_does_not_affect_other_crds():
    catalog = build_catalog(make_crd())
    name = "com.example.v1.Widget"
    expected_definition = InProcessServer(catalog).get("/openapi/v2").json["definitions"][name]
    outcomes = set()
    for seed in range(1500):
        load_result = load_crd(mutate_json(make_crd("Mutant", schema=generate_schema(seed)), seed))
        catalog.update("files", {"mutant": load_result})
        outcomes.add((bool(load_result.crds), bool(load_result.diagnostics)))
        v2, _, *v3 = (body.read() for body in render_all(catalog))
        assert json.loads(v2)["definitions"][name] == expected_definition, seed
        assert any(name in json.loads(document)["components"]["schemas"] for document in v3), seed
    assert outcomes >= {(True, False), (True, True), (False, True)}


def test_update_renders_only_changed_crd():
    catalog = build_catalog(*(build_sized_crd(f"Kind{index}", f"g{index % 5}.example.com") for index in range(20)))
    render_all(catalog)
    formats = []
    catalog.cache.on_render = lambda name, _: formats.append(name)
    catalog.update("files", {"kind0s.g0.example.com": load_crd(build_sized_crd("Kind0", "g0.example.com", 1))})
    render_all(catalog)
    assert sorted(formats) == ["fragment", "fragment", "fragment", "v2", "v2-protobuf", "v3"]


def test_updates_and_filters_do_not_grow_cache():
    catalog = build_catalog(build_sized_crd(), build_sized_crd("Gadget"))
    render_all(catalog)
    initial_size = catalog.cache.memory_size
    for size in range(200):
        catalog.update("files", {"widgets.example.com": load_crd(build_sized_crd(size=size))})
        render_all(catalog)
        render_view("v2", catalog.get_snapshot(), gvk_filter=GvkFilter.from_terms(kinds=["Gadget"])).get_body()
    assert catalog.cache.memory_size < 2 * initial_size


def test_render_of_stale_snapshot_is_not_cached():
    catalog = build_catalog(build_sized_crd())
    stale_document = render_view("v3", catalog.get_snapshot())["apis/example.com/v1.json"]
    catalog.update("files", {}, replace_all=True)
    catalog.get_snapshot()
    assert b"Widget" in stale_document.get_body().read()
    assert catalog.cache.memory_size == 0


def test_small_cache_produces_identical_documents():
    crds = [build_sized_crd(f"Kind{index}") for index in range(10)]
    small_cache_catalog = Catalog(cache=RenderCache(5000))
    small_cache_catalog.update("files", {crd["metadata"]["name"]: load_crd(crd) for crd in crds}, replace_all=True)
    assert fetch_all_documents(InProcessServer(small_cache_catalog)) == fetch_all_documents(
        InProcessServer(build_catalog(*crds))
    )
    assert 0 < small_cache_catalog.cache.memory_size <= 10_000


def test_concurrent_requests_share_one_render_and_failure_is_not_cached():
    cache, barrier, renders = RenderCache(), threading.Barrier(20), []
    cache.update_owners(["owner"], [])

    def request_body(_):
        barrier.wait()
        return cache.get("owner", "format", "key", lambda: renders.append(1) or Body.from_bytes(b"x" * 10_000_000))

    with pytest.raises(ZeroDivisionError):
        cache.get("owner", "format", "key", lambda: 1 / 0)
    with ThreadPoolExecutor(20) as pool:
        bodies = list(pool.map(request_body, range(20)))
    assert len({id(body) for body in bodies}) == len(renders) == 1


@settings(max_examples=40)
@given(st.lists(st.tuples(st.binary(max_size=40), st.sampled_from([1, 9000, 70_000]), st.booleans()), max_size=6))
def test_body_join_concatenates_chunks(chunk_specs):
    contents = [
        random.Random(seed).randbytes(repeat_count * 20) if is_random else seed * repeat_count
        for seed, repeat_count, is_random in chunk_specs
    ]
    body = Body.join(map(CompressedChunk.from_bytes, contents))
    compressed = b"".join(body.iter_gzip_chunks())
    assert body.read() == zlib.decompress(compressed, 31) == b"".join(contents)
    assert body.size == sum(map(len, contents))
    assert body.gzip_size == len(compressed)


def test_file_overrides_cluster_crd_of_same_name_until_removed():
    catalog = Catalog()
    catalog.update("cluster", {"widgets": load_crd(build_sized_crd(size=1))})
    original = fetch_all_documents(InProcessServer(catalog))
    catalog.update("files", {"preview.yaml": load_crd(build_sized_crd(size=2))})
    assert fetch_all_documents(InProcessServer(catalog)) == fetch_all_documents(
        InProcessServer(build_catalog(build_sized_crd(size=2)))
    )
    assert catalog.get_snapshot().diagnostics == ()
    catalog.update("files", {"preview.yaml": None})
    assert fetch_all_documents(InProcessServer(catalog)) == original


def test_deprecated_version_schema_tracks_successor_version():
    catalog = Catalog()
    for successor in ("v2", "v3"):
        crd = make_crd(versions=("v1", successor))
        crd["spec"]["versions"][0]["deprecated"] = True
        catalog.update("files", {"widgets": load_crd(crd)})
        schema = render_view("jsonschema", catalog.get_snapshot())["example.com/widget_v1.json"].get_body().read()
        assert f"use example.com/{successor} Widget".encode() in schema
