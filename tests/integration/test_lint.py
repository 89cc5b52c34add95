"""Under /lint, kubectl and Helm validate with no cluster."""

import json
import os
import subprocess

import pytest

from tests.builders.crds import CASES_DIRECTORY
from tests.harness import tools
from tests.harness.product import Server

SPECS = {
    "valid": ({"version": "1"}, ""),
    "missing": ({}, 'missing required field "version"'),
    "unknown": ({"version": "1", "colour": "red"}, 'unknown field "colour"'),
    "mistyped": ({"version": {"major": 1}}, 'got "map", expected "string"'),
}


@pytest.fixture(scope="module")
def server():
    with Server(CASES_DIRECTORY / "legacy") as server:
        yield server


def build_search_manifest(version, spec):
    return json.dumps(
        {"apiVersion": f"old.example.com/{version}", "kind": "Search", "metadata": {"name": "a"}, "spec": spec}
    )


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
@pytest.mark.parametrize(("spec", "expected_error"), SPECS.values(), ids=SPECS)
def test_kubectl_and_helm_validate_without_cluster(server, tmp_path, version, spec, expected_error):
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates" / "search.yaml").write_text(build_search_manifest(version, spec))
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: sample, version: 1.0.0}")
    helm_command = [tools.install_helm(), "template", "--validate", "--kube-apiserver", f"{server.url}/lint", tmp_path]
    environment = {"HOME": str(tmp_path), "KUBECONFIG": os.devnull}
    for result in (
        server.kubectl(
            "create", "--dry-run=client", "-f-", prefix="/lint", stdin=build_search_manifest(version, spec), check=False
        ),
        subprocess.run(helm_command, env=environment, capture_output=True, text=True, check=False),
    ):
        assert bool(result.returncode) == bool(expected_error), result.stderr
        assert expected_error in result.stderr


def test_field_validation_parameter_is_omitted_only_under_lint(server):
    for path in ("/openapi/v2", "/openapi/v3/apis/old.example.com/v1"):
        assert b'"fieldValidation"' in server.get(path).content
        assert b'"fieldValidation"' not in server.get(f"/lint{path}").content


def test_list_is_validated_without_core_types(server):
    def validate_list(spec):
        manifest = f'{{"apiVersion": "v1", "kind": "List", "items": [{build_search_manifest("v1", spec)}]}}'
        return server.kubectl("create", "--dry-run=client", "-f-", prefix="/lint", stdin=manifest, check=False)

    assert validate_list({"version": "1"}).returncode == 0
    assert 'missing required field "version"' in validate_list({}).stderr
