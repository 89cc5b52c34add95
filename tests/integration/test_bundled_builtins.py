"""`--builtins`, and the JSON Schemas of built-in kinds, against a real kube-apiserver."""

import json

import pytest
import yaml
from jsonschema import Draft7Validator

import aggregator
from scripts import make_builtins
from tests.builders.crds import CASES_DIRECTORY, DEMO_DIRECTORY
from tests.builders.schema_strategies import iter_mutations
from tests.harness.generators import run_export
from tests.harness.product import Server, run_cli


@pytest.fixture(scope="module")
def server():
    with Server("--demo", "--builtins") as server:
        yield server


@pytest.fixture(scope="module")
def get_validator():
    files = aggregator.load(builtins=True).render_files("jsonschema")

    def build_validator(manifest):
        group, _, version = manifest["apiVersion"].rpartition("/")
        return Draft7Validator(json.loads(files[f"{group or 'core'}/{manifest['kind'].lower()}_{version}.json"]))

    return build_validator


def strip_descriptions(value, *, is_properties_map=False):
    if isinstance(value, list):
        return list(map(strip_descriptions, value))
    if not isinstance(value, dict):
        return value
    return {
        key: strip_descriptions(member, is_properties_map=key == "properties" and not is_properties_map)
        for key, member in value.items()
        if is_properties_map or key != "description"
    }


def test_bundled_file_is_up_to_date(api_server):
    assert make_builtins.BUILTINS_PATH.read_text() == make_builtins.build_builtins_json(api_server.kubeconfig)


def test_v3_documents_match_api_server_except_descriptions(api_server, server):
    paths = [path for path in api_server.request("/openapi/v3").json["paths"] if path.startswith(("api/", "apis/"))]
    assert len(paths) > 40
    for path in paths:
        actual, expected = server.get(f"/openapi/v3/{path}").json, api_server.request(f"/openapi/v3/{path}").json
        assert strip_descriptions(actual) == strip_descriptions(expected), path


def test_discovery_matches_api_server(api_server, server):
    groups = api_server.request("/apis").json["groups"]
    assert server.get("/apis").json["groups"][: len(groups)] == groups
    for path in ("/api/v1", *(f"/apis/{version['groupVersion']}" for group in groups for version in group["versions"])):
        assert server.get(path).json["resources"] == api_server.request(path).json["resources"], path
    actual, expected = (
        target_server.kubectl("api-resources", "--output=wide").stdout for target_server in (server, api_server)
    )
    assert [row.split() for row in actual.splitlines() if "example.com" not in row] == [
        row.split() for row in expected.splitlines()
    ]


@pytest.mark.parametrize("output", ["plaintext", "plaintext-openapiv2"])
def test_kubectl_explain_shows_builtin_field_description(server, output):
    assert "desired pods" in server.kubectl("explain", "deploy.spec.replicas", f"--output={output}").stdout


def test_export_of_bundled_apis_loads_as_base(server, tmp_path):
    base_directory = run_export("v3", tmp_path / "base", "--builtins")
    with Server("--demo", "--base", base_directory) as base_server:
        assert base_server.get("/openapi/v2").json["paths"].keys() == server.get("/openapi/v2").json["paths"].keys()
        assert base_server.get("/apis").content == server.get("/apis").content


def test_v3_export_has_only_directories_in_apis_and_legacy_layout_loads(api_server, tmp_path):
    base_directory = run_export("v3", tmp_path / "base", "--kubeconfig", api_server.kubeconfig)
    assert {entry.is_dir() for entry in (base_directory / "apis").iterdir()} == {True}
    expected = aggregator.load(base=base_directory).render("v2")
    assert b'"/apis/apps/":' in expected
    for file in list((base_directory / "groups").iterdir()):
        file.rename(base_directory / "apis" / file.name)
    assert aggregator.load(base=base_directory).render("v2") == expected


def test_jsonschema_export_omits_cluster_builtins_unless_requested(api_server, tmp_path):
    def export_file_names(*arguments):
        output_directory = run_export(
            "jsonschema", tmp_path / "out", DEMO_DIRECTORY, "--kubeconfig", api_server.kubeconfig, *arguments
        )
        return {path.name for path in output_directory.rglob("*.json")}

    assert export_file_names("--kind=deployment") == {"deployment_v1.json", "all.json"}
    assert export_file_names("--builtins") > {"deployment_v1.json", "pod_v1.json", "telescope_v1.json", "all.json"}
    assert not export_file_names() & {"deployment_v1.json", "all.json"}
    assert "are mutually exclusive" in run_cli("check", "--builtins", "--no-builtins").stderr


def test_json_schemas_match_api_server_strict_decoding(api_server, get_validator):
    api_server.kubectl("create", "serviceaccount", "default")  # required to create a Pod
    compared_count, mismatches = 0, []
    for manifest in yaml.safe_load_all((CASES_DIRECTORY / "builtin-objects.yaml").read_text()):
        root = f"/apis/{manifest['apiVersion']}" if "/" in manifest["apiVersion"] else "/api/v1"
        resources = api_server.request(root).json["resources"]
        resource = next(entry for entry in resources if entry["kind"] == manifest["kind"])
        scope = "/namespaces/default" if resource["namespaced"] else ""
        url = f"{root}{scope}/{resource['name']}?dryRun=All&fieldValidation=Strict"
        assert api_server.request(url, "POST", manifest).status == 201
        validator = get_validator(manifest)
        body = {key: value for key, value in manifest.items() if key not in ("apiVersion", "kind", "metadata")}
        for candidate in (body, *(mutation for mutation in iter_mutations(body) if isinstance(mutation, dict))):
            candidate = {key: manifest[key] for key in manifest.keys() - body.keys()} | candidate
            # 422 comes from hand-written validation and 403 from admission. The schemas express neither.
            if (status := api_server.request(url, "POST", candidate).status) not in (403, 422):
                compared_count += 1
                if validator.is_valid(candidate) != (status == 201):
                    mismatches.append(
                        (status, candidate, [error.message for error in validator.iter_errors(candidate)])
                    )
    assert not mismatches, "\n".join(map(str, mismatches))
    assert compared_count > 400


def test_json_schemas_accept_cluster_default_objects(api_server, get_validator):
    kinds = "clusterroles,clusterrolebindings,flowschemas,prioritylevelconfigurations,apiservices,ns,svc,leases,cm,pc"
    objects = json.loads(api_server.kubectl("get", kinds, "--all-namespaces", "--output=json").stdout)["items"]
    assert len(objects) > 100
    manifests_by_gvk = {(manifest["apiVersion"], manifest["kind"]): manifest for manifest in objects}
    validators = {key: get_validator(manifest) for key, manifest in manifests_by_gvk.items()}
    for manifest in objects:
        validators[manifest["apiVersion"], manifest["kind"]].validate(manifest)
