"""Built-in resources supplied as CRDs, and APIResourceSchemas."""

import json

import pytest
import yaml

from tests.builders.crds import CASES_DIRECTORY
from tests.harness.kubectl import run_kubectl
from tests.harness.product import Server

EXPLAIN_FORMATS = ["plaintext", "plaintext-openapiv2"]


@pytest.fixture(scope="module")
def server():
    with Server(CASES_DIRECTORY / "kcp") as server:
        yield server


def merge_ports_with_kustomize(server, directory):
    def build_service(*ports):
        return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "spec": {"ports": list(ports)}}

    tcp, udp = ({"port": 53, "protocol": protocol} for protocol in ("TCP", "UDP"))
    kustomization = {"resources": ["base.json"], "patches": [{"path": "patch.json"}], "openapi": {"path": "v2.json"}}
    (directory / "v2.json").write_bytes(server.get("/openapi/v2").content)
    (directory / "base.json").write_text(json.dumps(build_service(tcp, udp)))
    (directory / "patch.json").write_text(json.dumps(build_service(udp | {"targetPort": 5353})))
    (directory / "kustomization.yaml").write_text(json.dumps(kustomization))
    ports = yaml.safe_load(run_kubectl("kustomize", directory).stdout)["spec"]["ports"]
    return {port["protocol"]: port.get("targetPort") for port in ports}


def test_core_group_is_published_under_api_with_patch_strategies(server):
    assert server.get("/api").json["versions"] == ["v1"]
    assert server.get("/api/v1").json["resources"][0]["name"] == "services"
    v3 = server.get(server.get("/openapi/v3").json["paths"]["api/v1"]["serverRelativeURL"]).json
    patch = v3["paths"]["/api/v1/namespaces/{namespace}/services/{name}"]["patch"]
    assert "application/strategic-merge-patch+json" in patch["requestBody"]["content"]
    for schemas in (v3["components"]["schemas"], server.get("/openapi/v2").json["definitions"]):
        fields = schemas["io.k8s.api.core.v1.Service"]["properties"]["spec"]["properties"]
        keys = ("patch-strategy", "patch-merge-key", "list-map-keys")
        assert {name: [field.get(f"x-kubernetes-{key}") for key in keys] for name, field in fields.items()} == {
            "ports": ["merge", "port", ["port", "protocol"]],
            "externalIPs": ["merge", None, None],
            "ranges": [None, None, None],
        }


def test_kustomize_merges_ports_with_served_v2(server, tmp_path):
    assert merge_ports_with_kustomize(server, tmp_path) == {"TCP": None, "UDP": 5353}


@pytest.mark.parametrize("output", EXPLAIN_FORMATS)
def test_kubectl_explains_crd_that_defines_crds(server, output):
    result = server.kubectl("explain", "crd.spec.versions.schema.openAPIV3Schema", f"--output={output}")
    assert "The schema of this version." in result.stdout
    assert "group" in server.kubectl("explain", "crd.spec", f"--output={output}").stdout
    assert "targetPort" in server.kubectl("explain", "svc.spec.ports", f"--output={output}").stdout


def test_kcp_builtin_resources_support_explain_and_kustomize(corpus, tmp_path):
    with Server(corpus("kcp-builtin")) as server:
        for output in EXPLAIN_FORMATS:
            assert "imagePullPolicy" in server.kubectl("explain", "pods.spec.containers", f"--output={output}").stdout
            assert "<integer>" in server.kubectl("explain", "deployments.spec.replicas", f"--output={output}").stdout
        assert merge_ports_with_kustomize(server, tmp_path) == {"TCP": None, "UDP": 5353}
