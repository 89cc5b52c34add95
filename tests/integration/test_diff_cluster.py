"""`diff` against a real kube-apiserver: CRDs that Helm installed, and breaking changes that have no example."""

import json
import os
import subprocess

import pytest
import yaml

from tests.builders.crds import CASES_DIRECTORY, make_crd
from tests.builders.files import write_files
from tests.builders.upgrades import WEBHOOK_CONVERSION, build_crd_with_versions
from tests.harness import tools
from tests.harness.api_server import CRDS_PATH
from tests.harness.http import wait_until
from tests.harness.product import run_cli
from tests.tables.schema_changes import OBJECT_AB, OBJECT_ABC


@pytest.fixture(autouse=True)
def _configure_helm(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tools.install_helm().parent), prepend=os.pathsep)
    for name in ("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "helm"))


def write_chart(parent_directory, name, version, groups, *, crd_directory="templates", has_labels=False):
    files = {"Chart.yaml": yaml.safe_dump({"apiVersion": "v2", "name": name, "version": version})}
    for group in groups:
        crd = make_crd(group=f"{group}.{name}.example.com")
        crd["metadata"]["labels"] = {"helm.sh/chart": f"{name}-{version}"} if has_labels else {}
        files[f"{crd_directory}/{group}.yaml"] = yaml.safe_dump(crd)
    return write_files(parent_directory / f"{name}-{version}", files)


def install_chart(api_server, chart_directory, release_name):
    command = ["helm", "install", release_name, chart_directory, "--kubeconfig", api_server.kubeconfig]
    subprocess.run(command, check=True, capture_output=True)
    api_server.wait_until_published()


def diff_with_cluster(api_server, old, new):
    process = run_cli("diff", old, new, "--kubeconfig", api_server.kubeconfig, "--json")
    assert process.returncode in (0, 1), process.stderr
    return process.returncode, [(change["code"], change["crd"]) for change in json.loads(process.stdout)["changes"]]


@pytest.fixture
def _install_unrelated_crds(api_server, tmp_path):
    if api_server.request(f"{CRDS_PATH}/widgets.plain.example.com").status == 404:
        api_server.apply(make_crd(group="plain.example.com"))
        install_chart(api_server, write_chart(tmp_path, "unrelated", "1.0.0", ["a"], has_labels=True), "unrelated")


@pytest.mark.usefixtures("_install_unrelated_crds")
@pytest.mark.parametrize(("crd_directory", "has_labels"), [("templates", False), ("crds", True)])
def test_group_dropped_by_chart_is_reported_as_removed(api_server, tmp_path, crd_directory, has_labels):
    name, options = f"drop-{crd_directory}", {"crd_directory": crd_directory, "has_labels": has_labels}
    old_chart = write_chart(tmp_path, name, "1.0.0", ["a", "b"], **options)
    new_chart = write_chart(tmp_path, name, "2.0.0", ["a"], **options)
    install_chart(api_server, old_chart, f"my-{name}")
    dropped_crd = f"widgets.b.{name}.example.com"
    assert diff_with_cluster(api_server, "cluster:", f"helm:{old_chart}") == (0, [])
    assert diff_with_cluster(api_server, "cluster:", f"helm:{new_chart}") == (1, [("crd-removed", dropped_crd)])
    assert diff_with_cluster(api_server, f"helm:{new_chart}", "cluster:") == (0, [("crd-added", dropped_crd)])


@pytest.mark.usefixtures("_install_unrelated_crds")
def test_renamed_chart_group_is_reported_without_unrelated_crds(api_server, tmp_path):
    install_chart(api_server, write_chart(tmp_path, "rename", "1.0.0", ["a"], has_labels=True), "my-rename")
    new_chart = write_chart(tmp_path, "rename", "2.0.0", ["b"], has_labels=True)
    expected = [("crd-removed", "widgets.a.rename.example.com"), ("crd-added", "widgets.b.rename.example.com")]
    assert diff_with_cluster(api_server, "cluster:", f"helm:{new_chart}") == (1, expected)


def load_case(case, file_name):
    return yaml.safe_load((CASES_DIRECTORY / "diff" / case / file_name).read_text())


def create_object(api_server, collection_path, manifest):
    """Return the response to a create, once the server has loaded the CRD."""
    return wait_until(
        lambda: (response := api_server.request(collection_path, "POST", manifest)).status != 404 and response
    )


def test_api_server_rejects_new_crd(api_server):
    api_server.apply(load_case("new-crd-rejected", "old.yaml"))
    api_server.wait_until_published()
    new_path = CASES_DIRECTORY / "diff" / "new-crd-rejected" / "new.yaml"
    exit_code, changes = diff_with_cluster(api_server, "cluster:", new_path)
    assert exit_code == 1
    assert changes[0] == ("crd-rejected", "rings.demo.example.com")
    patch = {"spec": load_case("new-crd-rejected", "new.yaml")["spec"]}
    headers = {"Content-Type": "application/merge-patch+json"}
    response = api_server.request(f"{CRDS_PATH}/rings.demo.example.com", "PATCH", patch, headers)
    assert response.status == 422
    assert "exceeds budget" in response.json["message"]
    api_server.delete("rings.demo.example.com")


def test_api_server_prunes_field_missing_from_storage_version(api_server):
    api_server.apply(load_case("field-not-in-storage-version", "new.yaml"))
    collection_path = "/apis/demo.example.com/v1/namespaces/default/lamps"
    manifest = load_case("field-not-in-storage-version", "lamp.yaml")
    assert create_object(api_server, f"{collection_path}?fieldValidation=Strict", manifest).status == 201
    assert api_server.request(f"{collection_path}/l").json["spec"] == {"name": "x"}
    api_server.delete("lamps.demo.example.com")


def test_api_server_prunes_field_after_webhook_removal(api_server, tmp_path):
    old, new = (
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_ABC, conversion=WEBHOOK_CONVERSION),
        build_crd_with_versions(v1=OBJECT_AB, v2=OBJECT_ABC),
    )
    write_files(tmp_path, {"old.json": json.dumps(old), "new.json": json.dumps(new)})
    assert run_cli("diff", tmp_path / "old.json", tmp_path / "new.json").returncode == 1
    api_server.apply(new)
    collection_path = "/apis/example.com/v2/namespaces/default/widgets"
    manifest = {"apiVersion": "example.com/v2", "kind": "Widget", "metadata": {"name": "a"}, "spec": {"b": 1, "c": "z"}}
    assert create_object(api_server, collection_path, manifest).status == 201
    assert api_server.request(f"{collection_path}/a").json["spec"] == {"b": 1}
