"""The exported client view: OpenAPI validity, agreement with a real kube-apiserver, and type names for public CRDs."""

import json
import statistics
from collections import defaultdict
from itertools import pairwise
from urllib.parse import urlencode

import pytest
from openapi_spec_validator import validate

import aggregator
from aggregator.schema.keywords import X_GVK
from aggregator.schema.walker import walk_schema
from tests.builders.crds import CASES_DIRECTORY, load_snapshot, make_crd
from tests.builders.schemas import INTEGER, build_record
from tests.harness.client_view import get_operation_ids, get_ref_name, get_type_names, render_client_view
from tests.harness.generators import run_export

WIDGETS_PATH = "/apis/example.com/v1/namespaces/default/widgets"
WIDGET = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "one"}, "spec": {"size": 1}}
SCALE = {"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": "one"}, "spec": {"replicas": 2}}
QUERY_VALUES = {
    "continue": "",
    "dryRun": "All",
    "fieldManager": "test",
    "fieldSelector": "metadata.name=one",
    "fieldValidation": "Strict",
    "force": "true",
    "gracePeriodSeconds": 0,
    "ignoreStoreReadErrorWithClusterBreakingPotential": "false",
    "labelSelector": "!absent",
    "limit": 5,
    "orphanDependents": "false",
    "pretty": "true",
    "propagationPolicy": "Background",
    "resourceVersion": None,
    "resourceVersionMatch": "NotOlderThan",
    "timeoutSeconds": 1,
}
"""A valid value for each query parameter. `call_operation` sets resourceVersion."""
OPERATORS = (
    "argo-cd",
    "cert-manager",
    "cloudnative-pg",
    "gateway-api",
    "helm-controller",
    "istio",
    "kcp",
    "keda",
    "prometheus-operator",
)


def test_client_view_is_valid_openapi_for_cases_and_empty_catalog(tmp_path):
    cases = (CASES_DIRECTORY / name for name in ("edge", "kcp", "legacy", "codegen"))
    validate(json.loads(run_export("client", tmp_path / "client.json", *cases).read_bytes()))
    validate(render_client_view())


def call_operation(server, path, method, operation, query):
    """Send the request that `operation` describes. The Widget is recreated first, unless the request creates it."""
    server.request(f"{WIDGETS_PATH}/one", "DELETE")
    if method != "post":
        stored_widget = server.request(WIDGETS_PATH, "POST", WIDGET).json
    body, headers = None, {}
    if "requestBody" in operation and method != "delete":
        body = SCALE if "/scale" in path else WIDGET
        headers["Content-Type"] = list(operation["requestBody"]["content"])[-1]
    if "resourceVersion" in query:
        # A read must see the new Widget, and a watch must start just before it.
        created_version = int(stored_widget["metadata"]["resourceVersion"])
        query = query | {"resourceVersion": created_version - 1 if "/watch/" in path else created_version}
    if method == "put":
        body = body | {"metadata": stored_widget["metadata"]}
    url = f"{path.format(namespace='default', name='one')}?{urlencode(query)}"
    return server.request(url, method.upper(), body, headers)


def test_api_server_accepts_every_operation_with_all_parameters(api_server):
    crd = make_crd(schema=build_record(spec=build_record(size=INTEGER), status=build_record(size=INTEGER)))
    scale = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
    crd["spec"]["versions"][0]["subresources"] = {"status": {}, "scale": scale}
    api_server.apply(crd)
    api_server.wait_until_published()
    document, bodies_by_operation = render_client_view(crd), {}
    for path, item in document["paths"].items():
        for method, operation in item.items():
            parameters = [
                document["components"]["parameters"][get_ref_name(parameter)] for parameter in operation["parameters"]
            ]
            query = {
                parameter["name"]: QUERY_VALUES[parameter["name"]]
                for parameter in parameters
                if parameter["in"] == "query"
            }
            query.pop("orphanDependents", None)  # deprecated, and mutually exclusive with propagationPolicy
            response = call_operation(api_server, path, method, operation, query)
            assert str(response.status) in operation["responses"], (operation["operationId"], response.content)
            bodies_by_operation[operation["operationId"]] = response.json
    assert bodies_by_operation["watchWidgets"]["type"] == "ADDED"
    assert bodies_by_operation["watchWidgets"]["object"]["kind"] == "Widget"
    assert bodies_by_operation["patchWidgetScale"]["spec"] == SCALE["spec"]
    assert "Apply" in [entry["operation"] for entry in bodies_by_operation["applyWidget"]["metadata"]["managedFields"]]


def count_shapes(directory):
    """Return the number of distinct object schemas in the CRDs in `directory`, ignoring descriptions."""
    shapes = set()
    for served_version in load_snapshot(directory).list_served_versions():
        nodes = [node for node, _ in walk_schema(served_version.version.schema.to_dict())]
        for node in nodes:
            node.pop("description", None)
        shapes |= {json.dumps(node, sort_keys=True) for node in nodes if node.get("properties")}
    return len(shapes)


@pytest.mark.parametrize("operator", OPERATORS)
def test_operator_type_count_and_name_length_are_bounded(corpus, operator):
    directory = corpus("operators") / operator
    schemas = json.loads(aggregator.load(directory).render("client"))["components"]["schemas"]
    # Lists, events, patches and Kubernetes' shared types have no counterpart in a CRD.
    crd_type_names = [
        name for name, schema in schemas.items() if "properties" in schema and "+" not in schema.get("x-place", "+")
    ]
    assert len(crd_type_names) <= 1.3 * count_shapes(directory)
    assert statistics.median(map(len, crd_type_names)) <= 24


def get_names_by_field_path(document):
    kinds = [gvk for schema in document["components"]["schemas"].values() for gvk in schema.get(X_GVK, ())]
    gvks = [(gvk["kind"], gvk["group"], gvk["version"]) for gvk in kinds]
    return {(gvk, field_path): name for gvk in gvks for field_path, name in get_type_names(document, *gvk).items()}


@pytest.mark.parametrize("operator", ["cert-manager", "gateway-api", "prometheus-operator"])
def test_keep_names_preserves_names_across_releases(corpus, tmp_path, operator):
    releases = sorted((corpus("upgrades") / operator).iterdir(), key=lambda path: int(path.name.split(".")[1]))
    output_path, documents = tmp_path / "client.json", []
    for release in releases:
        output_path.write_bytes(
            aggregator.load(release).render("client", keep_names=output_path if documents else None)
        )
        documents.append(json.loads(output_path.read_bytes()))
    for old_document, new_document in pairwise(documents):
        new_names, successors = get_names_by_field_path(new_document), defaultdict(set)
        for field_path, name in get_names_by_field_path(old_document).items():
            if field_path in new_names:
                successors[name].add(new_names[field_path])
        assert len(successors) > 50
        assert [name for name, names in successors.items() if name not in names] == []
        retained_document = {
            "paths": {path: item for path, item in old_document["paths"].items() if path in new_document["paths"]}
        }
        assert set(get_operation_ids(retained_document)) <= set(get_operation_ids(new_document))
