"""Parity on CRDs with randomly generated schemas and edge-case names."""

import json
import os

import pytest

from tests.builders.crds import make_crd
from tests.builders.schema_strategies import generate_schema
from tests.harness import parity, protobuf
from tests.harness.comparison import assert_parity
from tests.harness.product import Server

PROTOBUF_HEADERS = {"Accept": "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"}
GROUPS = ["example.com", "1st.a-b.example.com", "x.k8s.io", "k8s.io", "a--b.9.x-k8s.io", "0.1"]
KINDS = ["Apple", "Class", "Bus", "lower", "With-Dash", "IPv6", "X", "Widget"]
VERSIONS = [("v1",), ("v1alpha1", "v2", "v1beta2"), ("a-1", "v03", "v0"), ("v1beta1", "v1beta10", "v1gamma1")]


def generate_crd(seed):
    versions = VERSIONS[seed % len(VERSIONS)]
    kind = KINDS[seed % len(KINDS)].replace("X", "X" + "x" * (seed // 8)) if seed < 24 else f"Kind{seed}"
    crd = make_crd(kind, GROUPS[seed % len(GROUPS)], generate_schema(seed), versions, versions[:1] * (seed % 7 == 1))
    crd["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, a test"}
    crd["spec"]["scope"] = "Cluster" if seed % 3 else "Namespaced"
    scale = {"scale": {"specReplicasPath": ".spec.n", "statusReplicasPath": ".status.n"}} if seed % 5 < 2 else {}
    for version in crd["spec"]["versions"][seed % 2 :]:
        version["subresources"] = scale | ({"status": {}} if seed % 5 != 1 else {})
    return crd


@pytest.fixture(scope="module")
def crd_directory(api_server, tmp_path_factory):
    directory = tmp_path_factory.mktemp("generated")
    for seed in range(int(os.environ.get("CRD_OPENAPI_TEST_SEEDS", "120"))):
        (directory / f"{seed}.json").write_text(json.dumps(generate_crd(seed)))
    api_server.create(directory)
    return directory


def test_file_source_matches_api_server(api_server, crd_directory):
    with Server(crd_directory) as server:
        assert assert_parity(api_server, server) > len(GROUPS)


def test_cluster_source_matches_api_server_in_json_and_protobuf(api_server, crd_directory):
    with Server("--kubeconfig", api_server.kubeconfig) as server:
        assert assert_parity(api_server, server) > len(GROUPS)
        expected = protobuf.decode_definitions(api_server.request("/openapi/v2", headers=PROTOBUF_HEADERS).content)
        actual = protobuf.decode_definitions(server.get("/openapi/v2", PROTOBUF_HEADERS).content)
    # The descriptions of lists and embedded resources differ from the API server's.
    compared_names = [name for name in expected if ".Kind" in name and not name.endswith("List")]
    compared_names = [name for name in compared_names if "embedded-resource" not in repr(expected[name])]
    compared_names += [name for name in expected if name.startswith("io.k8s.api.")]
    assert len(compared_names) > 400
    for name in compared_names:
        schemas = [json.loads(json.dumps(definitions[name], default=repr)) for definitions in (expected, actual)]
        assert list(parity.differences(*schemas, name)) == []
