"""Views that need the built-in Kubernetes types, with a real kube-apiserver as their source."""

import json

import pytest
import yaml
from openapi_spec_validator import validate

from tests.builders.crds import build_spec_root, make_crd
from tests.builders.schemas import INTEGER, PRESERVE_UNKNOWN, STRING, build_array, build_record
from tests.harness.generators import read_recipe, run_export, run_shell
from tests.harness.kubectl import run_kubectl
from tests.harness.product import Server, run_cli

LISTENERS = [{"name": "https", "port": 443, "protocol": "HTTPS"}, {"name": "http", "port": 80, "protocol": "HTTP"}]
CONTAINERS = [{"name": "shop", "image": "shop:1", "args": ["serve"]}, {"name": "proxy", "image": "proxy:1"}]
RESOURCES = [
    {
        "apiVersion": "gateway.networking.k8s.io/v1",
        "kind": "Gateway",
        "metadata": {"name": "edge"},
        "spec": {"listeners": LISTENERS},
    },
    {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "shop"},
        "spec": {"template": {"spec": {"containers": CONTAINERS}}},
    },
]


@pytest.fixture(scope="module")
def base_directory(api_server, tmp_path_factory):
    return run_export("v3", tmp_path_factory.mktemp("base"), "--kubeconfig", api_server.kubeconfig)


def assert_patches_merge(directory):
    (directory / "resources.yaml").write_text(yaml.safe_dump_all(RESOURCES))
    (directory / "kustomization.yaml").write_text(read_recipe("kustomize.md", "Use it", "yaml"))
    specs = {
        resource["kind"]: resource["spec"]
        for resource in yaml.safe_load_all(run_kubectl("kustomize", directory).stdout)
    }
    assert specs["Gateway"]["listeners"] == [LISTENERS[0] | {"port": 8443}, LISTENERS[1]]
    assert specs["Deployment"]["template"]["spec"]["containers"] == [CONTAINERS[0] | {"image": "shop:2"}, CONTAINERS[1]]


@pytest.mark.parametrize("heading", ["Export the schema", "For another release"])
def test_documented_kustomize_recipes_merge_gateway_api_lists(api_server, corpus, tmp_path, heading):
    (tmp_path / "crds").symlink_to(corpus("operators") / "gateway-api")
    run_shell(f"export KUBECONFIG={api_server.kubeconfig}\n{read_recipe('kustomize.md', heading)}", tmp_path)
    assert_patches_merge(tmp_path)


def test_filtered_kustomize_schema_keeps_builtins(base_directory, tmp_path):
    listeners = build_array(build_record("name", name=STRING, port=INTEGER, protocol=STRING))
    listeners |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
    crd_path = tmp_path / "crd.json"
    crd_path.write_text(
        json.dumps(make_crd("Gateway", "gateway.networking.k8s.io", build_spec_root(listeners=listeners)))
    )
    schema_path = run_export(
        "kustomize", tmp_path / "schema.json", crd_path, "--base", base_directory, "--kind=Gateway"
    )
    assert_patches_merge(tmp_path)
    with Server(crd_path, "--base", base_directory) as server:
        assert server.get("/views/kustomize.json?kind=Gateway").content == schema_path.read_bytes()


@pytest.mark.parametrize("root_keywords", [{}, PRESERVE_UNKNOWN])
def test_kustomize_merges_lists_that_v2_omits(base_directory, tmp_path, root_keywords):
    ports = build_array(build_record("name", name=STRING, port=INTEGER, protocol=STRING))
    ports |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
    pairs = build_array(build_record(a=STRING) | {"x-kubernetes-map-type": "atomic"}) | {
        "x-kubernetes-list-type": "set"
    }
    schema = build_spec_root(
        open=build_record(ports=ports) | PRESERVE_UNKNOWN,
        maybe=build_record(ports=ports) | {"nullable": True},
        pairs=pairs,
    )
    (tmp_path / "crd.json").write_text(json.dumps(make_crd(schema=schema | root_keywords)))
    run_export("kustomize", tmp_path / "schema.json", tmp_path / "crd.json", "--base", base_directory)

    def build_widget(ports, pair, **unknown_fields):
        spec = {"open": {"ports": ports, **unknown_fields}, "maybe": {"ports": ports}, "pairs": [{"a": pair}]}
        return {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "one"}, "spec": spec}

    (tmp_path / "widget.json").write_text(json.dumps(build_widget(LISTENERS, "old", other=1)))
    (tmp_path / "patch.json").write_text(json.dumps(build_widget([{"name": "https", "port": 8443}], "new")))
    (tmp_path / "kustomization.yaml").write_text(
        "resources: [widget.json]\nopenapi: {path: schema.json}\npatches: [{path: patch.json}]\n"
    )
    merged_ports = [LISTENERS[0] | {"port": 8443}, LISTENERS[1]]
    assert yaml.safe_load(run_kubectl("kustomize", tmp_path).stdout) == build_widget(merged_ports, "new", other=1)


def test_kustomize_export_rejects_filtered_base(base_directory, tmp_path):
    filtered_base = run_export("v3", tmp_path / "partial", "--base", base_directory, "--group=core")
    process = run_cli("export", "--demo", "--base", filtered_base, "--format=kustomize", "--output=-")
    assert process.returncode == 1
    assert process.stdout == ""
    assert "needs all built-in types" in process.stderr


@pytest.mark.parametrize("format_name", ["client", "jsonschema", "html", "markdown"])
def test_export_with_only_builtins_fails_and_keeps_existing_files(base_directory, tmp_path, format_name):
    run_export(format_name, tmp_path / "out", "--demo")
    contents_before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    process = run_cli("export", "--base", base_directory, "--format", format_name, "--output", tmp_path / "out")
    assert process.returncode == 1
    assert "nothing was written" in process.stderr
    assert {path: path.read_bytes() for path in contents_before} == contents_before


def test_client_view_includes_builtins_only_when_selected(base_directory):
    def export_client_view(*filters):
        return json.loads(
            run_cli("export", "--demo", "--base", base_directory, "--format=client", "--output=-", *filters).stdout
        )

    for filters in ((), ("--version=v1",)):
        assert not [path for path in export_client_view(*filters)["paths"] if path.startswith(("/api/", "/apis/apps/"))]
    document = export_client_view("--group=networking.k8s.io", "--group=apps", "--kind=Ingress", "--kind=Deployment")
    validate(document)
    schemas = document["components"]["schemas"]
    assert {"Ingress", "Deployment", "Container", "Scale"} <= schemas.keys()
    assert "StatefulSet" not in schemas
    scale = document["paths"]["/apis/apps/v1/namespaces/{namespace}/deployments/{name}/scale"]
    assert scale["patch"]["operationId"] == "patchDeploymentScale"
