"""Every resource in discovery has an OpenAPI schema, for each combination of sources."""

import pytest

from aggregator.schema.keywords import X_GVK
from tests.builders.crds import DEMO_DIRECTORY
from tests.harness.product import Server, run_cli
from tests.harness.views import AGGREGATED_HEADERS

MODES = {
    "files": ["--demo"],
    "builtins": ["--demo", "--builtins"],
    "registry": ["--registry={directory}/registry"],
    "base": ["--demo", "--base={directory}/base"],
    "filtered base": ["--demo", "--base={directory}/filtered"],
    "cluster": ["--kubeconfig={kubeconfig}"],
    "cluster without builtins": ["--kubeconfig={kubeconfig}", "--no-builtins"],
}


@pytest.fixture(scope="module")
def placeholders(api_server, tmp_path_factory):
    api_server.kubectl("create", "--filename", DEMO_DIRECTORY)
    api_server.kubectl("wait", "--for=condition=Established", "crd", "--all")
    directory = tmp_path_factory.mktemp("discovery")
    for name, filters in (("base", ()), ("filtered", ("--kind=Deployment",))):
        result = run_cli("export", "--builtins", "--format=v3", "--output", directory / name, *filters)
        assert result.returncode == 0, result.stderr
    return {"directory": directory, "kubeconfig": api_server.kubeconfig}


@pytest.fixture(scope="module", params=MODES)
def server(request, placeholders):
    with Server(*(argument.format(**placeholders) for argument in MODES[request.param])) as server:
        yield server


def get_documented_kinds(schemas):
    return {(gvk["group"], gvk["version"], gvk["kind"]) for schema in schemas.values() for gvk in schema.get(X_GVK, ())}


@pytest.mark.parametrize("prefix", ["", "/lint"])
def test_every_discovered_resource_is_in_v2_and_v3(server, prefix):
    v2_kinds = get_documented_kinds(server.get(f"{prefix}/openapi/v2").json["definitions"])
    v3_index, all_kinds = server.get(f"{prefix}/openapi/v3").json["paths"], set()
    for root in ("api", "apis"):
        for item in server.get(f"{prefix}/{root}", AGGREGATED_HEADERS).json["items"]:
            group = item["metadata"].get("name", "")
            for entry in (entry for entry in item["versions"] if entry["resources"]):
                path = "/".join(filter(None, (root, group, entry["version"])))
                kinds = {(group, entry["version"], resource["responseKind"]["kind"]) for resource in entry["resources"]}
                v3_schemas = server.get(prefix + v3_index[path]["serverRelativeURL"]).json["components"]["schemas"]
                assert kinds - v2_kinds == set()
                assert kinds - get_documented_kinds(v3_schemas) == set()
                all_kinds |= kinds
    assert ("apiextensions.k8s.io", "v1", "CustomResourceDefinition") in all_kinds


@pytest.mark.parametrize("prefix", ["", "/lint"])
def test_kubectl_explains_one_resource_per_group_version(server, prefix):
    table = server.kubectl("api-resources", "--no-headers", prefix=prefix).stdout
    plurals_by_api_version = {columns[-3]: columns[0] for columns in map(str.split, table.splitlines())}
    assert plurals_by_api_version["apiextensions.k8s.io/v1"] == "customresourcedefinitions"
    for api_version, plural in plurals_by_api_version.items():
        assert "FIELDS:" in server.kubectl("explain", plural, "--api-version", api_version, prefix=prefix).stdout
    for output in ("plaintext", "plaintext-openapiv2"):
        assert "plural" in server.kubectl("explain", "crd.spec.names", f"--output={output}", prefix=prefix).stdout


def test_crd_api_is_read_only_and_not_counted_as_crd(tmp_path):
    with Server(tmp_path) as server:
        (resource,) = server.get("/apis/apiextensions.k8s.io/v1").json["resources"]
        assert resource["verbs"] == ["get", "list", "watch"]
        assert server.kubectl("get", "crd", "--output=name").stdout == ""
        report = server.get("/diagnostics").json
        assert report["crds"] == 0
        assert [diagnostic["code"] for diagnostic in report["diagnostics"]] == ["no-crds"]
