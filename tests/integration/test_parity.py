"""Compares the served documents with those of a real kube-apiserver."""

import pytest
import yaml

from tests.builders.crds import CASES_DIRECTORY, DEMO_DIRECTORY
from tests.harness.api_server import ApiServer
from tests.harness.comparison import assert_parity
from tests.harness.product import Server

EDGE_KINDS = ["estates", "kilns", "urns", "crates", "matchers"]


@pytest.fixture(scope="module")
def cluster(api_server):
    api_server.create(CASES_DIRECTORY / "edge", DEMO_DIRECTORY)
    for crd in yaml.safe_load_all((CASES_DIRECTORY / "legacy" / "v1beta1.yaml").read_text()):
        api_server.store_in_etcd(crd)
    api_server.wait_until_published()
    return api_server


@pytest.fixture(scope="module", params=["files", "cluster"])
def server(request, cluster):
    sources = {
        "files": [CASES_DIRECTORY / "edge", CASES_DIRECTORY / "legacy", "--demo"],
        "cluster": ["--kubeconfig", cluster.kubeconfig],
    }
    with Server(*sources[request.param]) as running_server:
        yield running_server


def test_documents_match_api_server(cluster, server):
    assert assert_parity(cluster, server) == 12


@pytest.mark.parametrize("output", ["plaintext", "plaintext-openapiv2"])
def test_kubectl_explain_matches_api_server(cluster, server, output):
    for kind in [*EDGE_KINDS, "searches", "indexes", "blobs"]:
        arguments = ("explain", kind, "--recursive", f"--output={output}")
        assert server.kubectl(*arguments).stdout == cluster.kubectl(*arguments).stdout


def test_kubectl_api_resources_matches_api_server(cluster, server):
    def parse_custom_resources(listing):
        return sorted(line.split() for line in listing.splitlines() if "example.com" in line or "depot." in line)

    resources = parse_custom_resources(server.kubectl("api-resources", "--output=wide").stdout)
    assert resources == parse_custom_resources(cluster.kubectl("api-resources", "--output=wide").stdout)
    assert {line[0] for line in resources} >= set(EDGE_KINDS)


def test_documents_match_older_api_server_release(tmp_path):
    with ApiServer(tmp_path, release="1.30.3") as old_cluster:
        old_cluster.create(CASES_DIRECTORY / "edge")
        with Server("--kubeconfig", old_cluster.kubeconfig) as server_with_builtins:
            assert assert_parity(old_cluster, server_with_builtins, builtins=True) > 20
        with Server("--kubeconfig", old_cluster.kubeconfig, "--no-builtins") as server_without_builtins:
            assert assert_parity(old_cluster, server_without_builtins) == 7
            assert "api/v1" not in server_without_builtins.get("/openapi/v3").json["paths"]
