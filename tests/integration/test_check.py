"""`crd-openapi check` and /diagnostics."""

import json
import os

import pytest
import yaml

from tests.builders.admission import build_field_crd
from tests.builders.crds import CASES_DIRECTORY, make_crd
from tests.builders.schemas import STRING, build_array
from tests.harness.http import wait_until
from tests.harness.product import Server, run_cli
from tests.tables.admission import ACCEPTED_CRDS, REJECTED_CRDS


def run_check(*arguments, **options):
    process = run_cli("check", "--json", *arguments, **options)
    assert process.stderr == ""
    return process.returncode, json.loads(process.stdout)


def list_locations(result):
    return [
        (
            os.path.basename(diagnostic["source"]),
            diagnostic["line"],
            diagnostic["code"],
            diagnostic["crd"],
            diagnostic["path"],
        )
        for diagnostic in result["diagnostics"]
    ]


@pytest.mark.parametrize(("name", "crd_count"), [("operators", 90), ("aws", 2065)])
def test_corpus_crds_have_no_diagnostics(corpus, name, crd_count):
    assert run_check("--strict", corpus(name)) == (
        0,
        {"crds": crd_count, "errors": 0, "warnings": 0, "diagnostics": []},
    )


def test_invalid_files_report_errors_with_locations():
    exit_code, result = run_check(CASES_DIRECTORY / "troubled")
    assert exit_code == 1
    assert result["crds"] == 1
    assert result["errors"] == 4
    assert list_locations(result) == [
        ("chart-template.yaml", 1, "unreadable", None, None),
        ("install-bundle.yaml", 15, "invalid-crd", "shards.bundle.example.com", "spec.names.kind"),
        ("install-bundle.yaml", 16, "invalid-crd", "shards.bundle.example.com", "spec.versions"),
        ("same-kind-twice.yaml", 1, "name-conflict", "otherwheels.bundle.example.com", "spec.names"),
    ]
    template, *_, conflict = result["diagnostics"]
    assert "helm template" in template["cure"]
    assert "install-bundle.yaml" in conflict["cause"]


def test_legacy_files_fail_only_with_strict():
    exit_code, result = run_check(CASES_DIRECTORY / "legacy")
    schema = "spec.validation.openAPIV3Schema"
    assert exit_code == 0
    assert result["crds"] == 4
    assert result["warnings"] == 4
    assert list_locations(result) == [
        ("v1beta1.yaml", 6, "schemaless", "blobs.old.example.com", schema),
        ("v1beta1.yaml", 17, "root-collapsed", "indexes.old.example.com", "spec.preserveUnknownFields"),
        ("v1beta1.yaml", 70, "not-structural", "heaps.old.example.com", f"{schema}.type"),
        ("v1beta1.yaml", 72, "not-structural", "heaps.old.example.com", f"{schema}.properties.spec.type"),
    ]
    assert run_check("--strict", CASES_DIRECTORY / "legacy") == (1, result)


def test_check_reports_every_crd_that_cluster_rejects(tmp_path):
    for directory_name, crds in (
        ("refused", [crd for _, crd, _ in REJECTED_CRDS.values()]),
        ("accepted", ACCEPTED_CRDS.values()),
    ):
        (tmp_path / directory_name).mkdir()
        for index, crd in enumerate(crds):
            (tmp_path / directory_name / f"{index}.json").write_text(json.dumps(crd))
    _, result = run_check(".", cwd=tmp_path)
    rejected_files = {
        os.path.normpath(diagnostic["source"]) for diagnostic in result["diagnostics"] if diagnostic["refused"]
    }
    assert rejected_files == {f"refused/{index}.json" for index in range(len(REJECTED_CRDS))}


@pytest.mark.parametrize(
    ("crd", "exit_code"),
    [
        (build_field_crd(build_array(STRING, uniqueItems=True)), 1),
        (build_field_crd({"description": "no type"}), 1),
        (build_field_crd(STRING | {"optional": True}), 1),
        (make_crd(colour="red"), 1),
        (make_crd() | {"metadata": {"name": "widgets.example.com", "label": {"a": "b"}}}, 1),
        (make_crd() | {"status": {"colour": "red"}}, 1),
        (make_crd() | {"status": {"acceptedNames": {"kind": "", "plural": ""}, "conditions": None}}, 0),
        (build_field_crd(build_array(STRING | {"optional": True})), 0),
        (build_field_crd({"type": "object", "additionalProperties": STRING | {"optional": True}}), 0),
        (build_field_crd({"type": "object", "properties": {"items": STRING | {"optional": True}}}), 1),
        (make_crd(unserved=("v1",), versions=("v1", "v2")), 0),
        (make_crd(schema={"type": "object", "x-kubernetes-preserve-unknown-fields": True}), 0),
    ],
)
def test_check_matches_kubectl_create_and_export_still_publishes(api_server, crd, exit_code):
    text = json.dumps(crd)
    assert api_server.kubectl("create", "--dry-run=server", "-f-", stdin=text, check=False).returncode == exit_code
    process = run_cli("check", "-", stdin=text)
    assert process.returncode == exit_code
    assert ("reject" in process.stdout) == bool(exit_code)
    assert ".Widget" in run_cli("export", "-", "--format=v2", "--output=-", stdin=text).stdout


def test_text_report_prints_diagnostic_once_and_escapes_control_characters():
    crd = make_crd(schema={"type": "object", "properties": {"a\x1b[2J\n": build_array(STRING, uniqueItems=True)}})
    text = yaml.safe_dump(crd)
    line = text[: text.index("uniqueItems")].count("\n") + 1
    process = run_cli("check", "-", stdin=text)
    assert process.returncode == 1
    assert process.stderr == ""
    assert process.stdout.splitlines() == [
        f"standard input:{line}: warning[inadmissible]: widgets.example.com (a cluster rejects it)",
        r"  field:   spec.versions[0].schema.openAPIV3Schema.properties.a\x1b[2J\n.uniqueItems",
        "  message: cannot be true",
        "  hint:    Write x-kubernetes-list-type: set instead.",
        "",
        "1 CRD published, 0 errors, 1 warning; a cluster would reject 1 CRD",
    ]


def test_source_without_crds_is_error(tmp_path):
    (tmp_path / "namespace.yaml").write_text("{apiVersion: v1, kind: Namespace, metadata: {name: a}}")
    exit_code, result = run_check(tmp_path)
    assert exit_code == 1
    assert [diagnostic["code"] for diagnostic in result["diagnostics"]] == ["no-crds"]


def test_missing_source_fails(tmp_path):
    assert run_cli("check").returncode == 2
    process = run_cli("check", "--kubeconfig", tmp_path / "missing")
    assert process.returncode == 1
    assert process.stdout == ""
    assert len(process.stderr.splitlines()) == 1


def test_diagnostics_endpoint_matches_check(tmp_path):
    (tmp_path / os.fsdecode(b"\xff.yaml")).write_text("kind: CustomResourceDefinition\na: [")
    sources = CASES_DIRECTORY / "troubled", CASES_DIRECTORY / "legacy", tmp_path
    with Server(*sources) as server:
        response = server.get("/diagnostics")
        assert response.json == run_check(*sources)[1]
        assert server.get("/diagnostics", {"If-None-Match": response.headers["ETag"]}).status == 304
        # Deleting the file changes the diagnostics but no published document.
        (tmp_path / os.fsdecode(b"\xff.yaml")).unlink()
        wait_until(lambda: server.get("/diagnostics").json["errors"] == response.json["errors"] - 1)
        assert server.get("/diagnostics", {"If-None-Match": response.headers["ETag"]}).status == 200


@pytest.mark.parametrize(
    ("arguments", "variables", "is_json"),
    [
        (["--format=text"], {"CRD_OPENAPI_JSON": "true"}, False),
        ([], {"CRD_OPENAPI_JSON": "true"}, True),
        (["--json"], {"CRD_OPENAPI_REPORT_FORMAT": "text"}, True),
    ],
)
def test_format_option_overrides_environment_variable(arguments, variables, is_json):
    assert run_cli("check", "--demo", *arguments, env=variables).stdout.startswith("{") == is_json
