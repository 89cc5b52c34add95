"""Parity on public operators, with the built-in APIs."""

import json

import pytest

from tests.harness.api_server import ApiServer
from tests.harness.comparison import assert_parity
from tests.harness.kubectl import write_kubeconfig
from tests.harness.product import Server, run_cli

KINDS = [
    "applications.argoproj.io",
    "certificates.cert-manager.io",
    "clusters.postgresql.cnpg.io",
    "httproutes.gateway.networking.k8s.io",
    "helmcharts.helm.cattle.io",
    "virtualservices.networking.istio.io",
    "apiexports.apis.kcp.io",
    "scaledobjects.keda.sh",
    "prometheuses.monitoring.coreos.com",
]
AUDIT_POLICY = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata", "users": ["alice"]}]}


@pytest.fixture(scope="module")
def cluster(corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    (directory / "audit.json").write_text(json.dumps(AUDIT_POLICY))
    with ApiServer(directory, "--audit-policy-file=audit.json", "--audit-log-path=audit.log") as api_server:
        api_server.create(corpus("operators"))
        api_server.kubectl("create", "clusterrole", "crds", "--verb=list,watch", "--resource=customresourcedefinitions")
        api_server.kubectl("create", "clusterrolebinding", "crds", "--clusterrole=crds", "--user=alice")
        yield api_server


@pytest.fixture(scope="module")
def servers(cluster, corpus):
    alice_kubeconfig = write_kubeconfig(cluster.directory / "alice", cluster.url, cluster.ca, token="alice")
    # Ten of these CRDs are in built-in group-versions, where the API server publishes its own types instead.
    base = cluster.directory / "base"
    shadowing_group_options = ("--group=admissionregistration.k8s.io", "--group=rbac.authorization.k8s.io")
    result = run_cli(
        "export", "--kubeconfig", cluster.kubeconfig, "--format=v3", "--output", base, *shadowing_group_options
    )
    assert result.returncode == 0
    with (
        Server(corpus("operators"), "--base", base) as file_server,
        Server("--kubeconfig", alice_kubeconfig) as cluster_server,
    ):
        yield file_server, cluster_server


def test_file_source_matches_api_server(cluster, servers):
    assert assert_parity(cluster, servers[0]) > 20


def test_cluster_source_matches_api_server_with_builtins_without_fetching_v2(cluster, servers):
    assert assert_parity(cluster, servers[1], builtins=True) > 40
    requested_uris = {
        json.loads(line)["requestURI"] for line in (cluster.directory / "audit.log").read_text().splitlines()
    }
    assert "/openapi/v3/api/v1" in requested_uris
    assert not [uri for uri in requested_uris if uri.startswith(("/openapi/v2", "/openapi/v3/apis/cert-manager.io"))]


@pytest.mark.parametrize("output", ["plaintext", "plaintext-openapiv2"])
def test_kubectl_explain_matches_api_server_for_each_operator(cluster, servers, output):
    for kind in KINDS:
        arguments = ("explain", kind, "--recursive", f"--output={output}")
        expected = cluster.kubectl(*arguments).stdout
        assert [server.kubectl(*arguments).stdout for server in servers] == [expected, expected]


def test_int_or_string_map_accepts_integer_and_string_values(servers):
    def is_accepted(values):
        chart = {
            "apiVersion": "helm.cattle.io/v1",
            "kind": "HelmChart",
            "metadata": {"name": "a"},
            "spec": {"set": values},
        }
        arguments = ("create", "--dry-run=client", "--filename=-")
        return servers[0].kubectl(*arguments, prefix="/lint", stdin=json.dumps(chart), check=False).returncode == 0

    assert is_accepted({"replicas": 2, "tag": "latest"})
    assert not is_accepted(["replicas"])
