"""Dry runs and registry writes fail closed, in bounded memory."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from aggregator.schema.keywords import X_VALIDATIONS
from tests.builders.crds import build_spec_root, make_crd
from tests.builders.schemas import PRESERVE_UNKNOWN, STRING
from tests.harness.api_server import CRDS_PATH
from tests.harness.product import Server

WIDGETS_PATH = "/apis/example.com/v1/namespaces/default/widgets?dryRun=All"
PODS_PATH = "/api/v1/namespaces/default/pods?dryRun=All"
MILLION_OBJECTS = f"[{','.join(['{}'] * 1_000_000)}]"


def build_array_schema(**item_keywords):
    return {"type": "array", "items": {"type": "object", "properties": dict.fromkeys("abc", STRING)} | item_keywords}


def build_body(field, value_json):
    return f'{{"metadata":{{"name":"a"}},"spec":{{"{field}":{value_json}}}}}'


@pytest.fixture(scope="module")
def crd_directory(tmp_path_factory):
    widget_schema = build_spec_root(
        required=build_array_schema(required=["a", "b", "c"]),
        defaulted=build_array_schema(properties={"a": STRING | {"default": "a"}}),
        itemRule=build_array_schema(**{X_VALIDATIONS: [{"rule": "has(self.a)"}]}),
        listRule=build_array_schema() | {X_VALIDATIONS: [{"rule": "self.all(item, !has(item.a))"}]},
        embedded=build_array_schema(**PRESERVE_UNKNOWN, **{"x-kubernetes-embedded-resource": True}),
        anything=PRESERVE_UNKNOWN,
    )
    crds = [
        make_crd(schema=widget_schema),
        make_crd("Uncompilable", schema=build_spec_root(a=STRING | {X_VALIDATIONS: [{"rule": "self > 1"}]})),
        make_crd("Nonstructural", schema=build_spec_root(a={"minLength": 1})),
        make_crd("Unsupported", schema=build_spec_root(a=STRING | {X_VALIDATIONS: [{"rule": "self.size() < 9"}]})),
    ]
    directory = tmp_path_factory.mktemp("crds")
    for crd in crds:
        (directory / f"{crd['metadata']['name']}.json").write_text(json.dumps(crd))
    return directory


@pytest.fixture(scope="module")
def server(crd_directory, tmp_path_factory):
    with Server(crd_directory, "--builtins", "--registry", tmp_path_factory.mktemp("registry")) as server:
        yield server


def send_body(server, path, body, method="POST", content_type="application/json"):
    return server.get(path, {"Content-Type": content_type}, method, body)


def get_worker_peak_mib(server):
    pid = server.process.pid
    (worker_pid,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker_pid}/status").read_text())[1]) / 1024


def run_kubectl_dry_run(server, verb, kind, value):
    manifest = {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "a"}, "spec": {"a": value}}
    return server.kubectl(*verb.split(), "--dry-run=server", "-f-", stdin=json.dumps(manifest), check=False)


@pytest.mark.parametrize("verb", ["create", "create --validate=false", "apply --server-side"])
@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        ("Uncompilable", "a", "does not compile"),
        ("Nonstructural", "a", "not structural"),
        ("Unsupported", "\0", "U+0000"),
    ],
)
def test_kubectl_fails_on_unchecked_object(server, verb, kind, value, expected):
    result = run_kubectl_dry_run(server, verb, kind, value)
    assert result.returncode == 1
    assert expected in result.stderr


def test_kubectl_fails_on_rule_without_cel_engine(server, crd_directory, tmp_path):
    assert run_kubectl_dry_run(server, "create", "Unsupported", "a").returncode == 0
    (tmp_path / "cel_expr_python.py").write_text("raise ImportError")
    with Server(crd_directory, env={"PYTHONPATH": str(tmp_path)}) as server_without_engine:
        result = run_kubectl_dry_run(server_without_engine, "create", "Unsupported", "a")
    assert result.returncode == 1
    assert "without cel-expr-python" in result.stderr


def test_eight_concurrent_large_dry_runs_stay_under_300_mib(server):
    body = build_body("required", MILLION_OBJECTS)
    with ThreadPoolExecutor(8) as executor:
        responses = list(executor.map(lambda _: send_body(server, WIDGETS_PATH, body), range(8)))
    assert [response.status for response in responses] == [422] * 8
    reasons = [cause["reason"] for cause in responses[0].json["details"]["causes"]]
    assert reasons == ["FieldValueRequired"] * 100 + ["Truncated"]
    assert get_worker_peak_mib(server) < 300


@pytest.mark.parametrize(
    ("path", "field", "expected"),
    [
        (WIDGETS_PATH, "defaulted", "defaults add more than the limit of 1.5 MiB"),
        (WIDGETS_PATH, "itemRule", "is truncated"),
        (WIDGETS_PATH, "listRule", "exceeds the limit of 250,000 values"),
        (WIDGETS_PATH, "embedded", "is truncated"),
        (PODS_PATH, "containers", "is truncated"),
    ],
)
def test_million_items_are_rejected_under_300_mib(server, path, field, expected):
    response = send_body(server, path, build_body(field, MILLION_OBJECTS))
    assert response.status == 422
    assert expected in response.json["message"]
    assert get_worker_peak_mib(server) < 300


def test_unknown_fields_are_truncated_and_hide_no_error(server):
    items = [{"a": "", "b": "", "c": "", "x": 1}] * 2000
    body = build_body("required", json.dumps(items))
    response = send_body(server, WIDGETS_PATH, body)
    assert response.status == 201
    assert response.json["spec"]["required"] == [{"a": "", "b": "", "c": ""}] * 2000
    assert response.headers.get_all("Warning")[80:] == ['299 - "too many warnings; the list is truncated"']
    strict_response = send_body(server, f"{WIDGETS_PATH}&fieldValidation=Strict", body)
    assert strict_response.status == 400
    assert "is truncated" in strict_response.json["message"]
    assert send_body(server, WIDGETS_PATH, build_body("required", json.dumps([*items, {}]))).status == 422


def test_registry_rejects_million_values(server):
    body = json.dumps(make_crd("Gadget", schema={"allOf": "ITEMS"})).replace('"ITEMS"', MILLION_OBJECTS)
    response = send_body(server, CRDS_PATH, body)
    assert (response.status, response.json["message"]) == (413, "the CRD exceeds the limit of 200,000 JSON values")
    assert get_worker_peak_mib(server) < 300


@pytest.mark.parametrize("depth", [500, 2000, 20_000, 1_000_000])
@pytest.mark.parametrize("path", [WIDGETS_PATH, PODS_PATH, CRDS_PATH])
@pytest.mark.parametrize("content_type", ["application/json", "application/yaml"])
def test_deep_body_is_bad_request(server, path, depth, content_type):
    response = send_body(server, path, build_body("anything", "[" * depth + "]" * depth), content_type=content_type)
    assert response.status == 400
    assert "nesting depth exceeds the limit of 400 levels" in response.json["message"]


@pytest.mark.parametrize(("field", "expected_status"), [("anything", 201), ("required", 422)])
def test_body_at_depth_limit_is_validated(server, field, expected_status):
    assert send_body(server, WIDGETS_PATH, build_body(field, "[" * 398 + "]" * 398)).status == expected_status


def test_json_patch_cannot_exceed_limits(server):
    assert send_body(server, CRDS_PATH, json.dumps(make_crd("Patched"))).status == 201
    nested = json.loads("[" * 300 + "]" * 300)
    depth_patch = [{"op": "add", "path": "/spec/x" + "/0" * (300 * index), "value": nested} for index in range(5)]
    size_patch = [{"op": "add", "path": "/x", "value": [{}]}, *[{"op": "copy", "from": "/x", "path": "/x/-"}] * 30]
    for patch, expected in ((depth_patch, "400 levels"), (size_patch, "200,000 JSON values")):
        path = f"{CRDS_PATH}/patcheds.example.com"
        response = send_body(server, path, json.dumps(patch), "PATCH", "application/json-patch+json")
        assert response.status in (400, 422)
        assert expected in response.json["message"]
