"""Runs the Python clients that the documented recipes generate against a real kube-apiserver."""

import copy
import json
import sys
from types import SimpleNamespace

import pytest
import yaml

from tests.builders.crds import CASES_DIRECTORY
from tests.harness import generators, python_clients
from tests.harness.generators import read_recipe, run_export, run_shell

pytestmark = pytest.mark.filterwarnings("ignore:`verify=<str>` is deprecated")

MANIFESTS = list(yaml.safe_load_all((CASES_DIRECTORY / "codegen" / "objects.yaml").read_text()))
OPERATORS = ("argo-cd", "cert-manager", "gateway-api", "helm-controller", "istio", "prometheus-operator")
CLIENT_LOADERS = {
    "Python with openapi-generator": python_clients.load_openapi_generator_client,
    "Python with openapi-python-client": python_clients.load_openapi_python_client,
}
FINALIZER = "example.com/hold"


@pytest.fixture(scope="module")
def cluster(api_server, corpus):
    cases = (CASES_DIRECTORY / "codegen" / name for name in ("awkward.yaml", "field-named-datetime.yaml"))
    api_server.create(*(corpus("operators") / name for name in OPERATORS), *cases)
    return api_server


@pytest.fixture(scope="module")
def document(cluster, tmp_path_factory):
    filters = [f"--kind={manifest['kind']}" for manifest in MANIFESTS] + ["--version=v1", "--version=v1alpha1"]
    output = tmp_path_factory.mktemp("document") / "client.json"
    return run_export("client", output, "--kubeconfig", cluster.kubeconfig, *filters)


@pytest.fixture(scope="module", params=CLIENT_LOADERS)
def heading(request, document, tmp_path_factory):
    directory = tmp_path_factory.mktemp("client")
    (directory / "client.json").symlink_to(document)
    run_shell(read_recipe("codegen.md", request.param), directory, generators.install_java())
    sys.path.insert(0, str(directory))
    yield request.param
    sys.path.remove(str(directory))


def remove_nulls(value):
    """Remove null members recursively, because openapi-generator serializes an unset nullable field as null."""
    if isinstance(value, dict):
        return {key: remove_nulls(member) for key, member in value.items() if member is not None}
    return list(map(remove_nulls, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda manifest: f"{manifest['apiVersion']}/{manifest['kind']}")
def test_client_round_trips_object_through_every_operation(cluster, heading, document, manifest):
    client = CLIENT_LOADERS[heading](cluster, document, manifest)
    base_manifest = manifest | {"metadata": {"name": "plain"}}
    dry_run_arguments = ("create", "--dry-run=server", "--output=json", "--filename=-")
    expected_spec = json.loads(cluster.kubectl(*dry_run_arguments, stdin=json.dumps(base_manifest)).stdout)["spec"]
    resource = f"{manifest['kind']}.{'.'.join(reversed(manifest['apiVersion'].split('/')))}"

    def get_stored_objects():
        items = json.loads(cluster.kubectl("get", resource, "--output=json").stdout)["items"]
        return {item["metadata"]["name"]: remove_nulls(item) for item in items}

    assert remove_nulls(client.create(copy.deepcopy(base_manifest))["spec"]) == expected_spec
    client.create(copy.deepcopy(manifest) | {"metadata": {"name": "held", "finalizers": [FINALIZER]}})
    assert get_stored_objects()["plain"]["spec"] == expected_spec
    assert remove_nulls(client.get("plain")["spec"]) == expected_spec
    assert [remove_nulls(item["spec"]) for item in client.list()["items"]] == [expected_spec, expected_spec]

    patched = client.patch("plain", {"metadata": {"labels": {"patched": "yes"}}})
    assert patched["metadata"]["labels"] == {"patched": "yes"}
    assert remove_nulls(patched["spec"]) == expected_spec

    applied = client.apply(copy.deepcopy(manifest) | {"metadata": {"name": "applied"}})
    assert remove_nulls(applied["spec"]) == expected_spec
    client.delete("applied")

    assert client.delete("plain")["status"] == "Success"
    assert remove_nulls(client.delete("held")["spec"]) == expected_spec
    assert [(name, "deletionTimestamp" in item["metadata"]) for name, item in get_stored_objects().items()] == [
        ("held", True)
    ]
    client.patch("held", {"metadata": {"finalizers": None}})
    assert client.list()["items"] == []


def test_invalid_token_returns_unauthorized_status(cluster, heading, document):
    unauthenticated_cluster = SimpleNamespace(url=cluster.url, ca=cluster.ca, token="unknown")
    status = CLIENT_LOADERS[heading](unauthenticated_cluster, document, MANIFESTS[0]).get("plain")
    assert status["kind"] == "Status"
    assert status["code"] == 401
    assert status["reason"] == "Unauthorized"
