"""Unchecked input does not pass in `validate`, `check`, the library or the registry."""

import json
from xml.etree import ElementTree

import pytest

import aggregator
from tests.builders.crds import CASES_DIRECTORY, build_spec_root, make_crd
from tests.builders.schemas import INTEGER, STRING, add_rules
from tests.harness.product import Server, run_cli
from tests.integration.registry.client import CrdClient

RULE_CRD = make_crd(schema=build_spec_root(size=INTEGER, text=add_rules(STRING, "self != 'a'", "self != 'b'")))
DEEP_RULE_CRD = make_crd(schema=build_spec_root(size=add_rules(INTEGER, " + ".join(["self"] * 40) + " > 0")))
INSTALL_COMMAND = "uv tool install --python 3.14 ."


def make_widget(**spec):
    return {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": spec}


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


@pytest.fixture(params=["uncompilable rule", "not structural", "null character", "CRD among manifests", "check"])
def unchecked_command(request, tmp_path):
    def build_validate_command(crd, manifest):
        return "validate", write_json(tmp_path / "a.json", manifest), "--crds", write_json(tmp_path / "crd.json", crd)

    match request.param:
        case "uncompilable rule":
            directory = CASES_DIRECTORY / "admission" / "uncompilable-rule"
            return "validate", directory / "bell.yaml", "--crds", directory / "crd.yaml"
        case "not structural":
            return build_validate_command(make_crd(schema=build_spec_root(size={"maximum": 5})), make_widget(size=9))
        case "null character":
            return build_validate_command(RULE_CRD, make_widget(text="a\0"))
        case "CRD among manifests":
            return "validate", write_json(tmp_path / "crd.json", DEEP_RULE_CRD)
    return "check", write_json(tmp_path / "crd.json", DEEP_RULE_CRD)


def test_unchecked_input_exits_with_2_unless_allowed(unchecked_command):
    for options, exit_code in (([], 2), (["--allow-unchecked"], 0), (["--strict", "--allow-unchecked"], 1)):
        assert run_cli(*unchecked_command, *options).returncode == exit_code


FAILURE_PREDICATES = {
    "text": lambda report: "error[unchecked-rule]" in report,
    "json": lambda report: json.loads(report).get("passed") is False or json.loads(report).get("errors") == 1,
    "markdown": lambda report: "**Error**" in report,
    "github": lambda report: report.startswith("::error "),
    "junit": lambda report: ElementTree.fromstring(report).find(".//failure") is not None,
    "sarif": lambda report: json.loads(report)["runs"][0]["results"][0]["level"] == "error",
}


@pytest.mark.parametrize("format_name", FAILURE_PREDICATES)
@pytest.mark.parametrize("command", ["validate", "check"])
def test_reports_agree_with_exit_code(command, format_name, tmp_path):
    crd_path = write_json(tmp_path / "crd.json", DEEP_RULE_CRD)
    for options, exit_code in (([], 2), (["--allow-unchecked"], 0)):
        process = run_cli(command, crd_path, "--format", format_name, *options)
        assert process.returncode == exit_code
        assert FAILURE_PREDICATES[format_name](process.stdout) == (exit_code != 0)


def test_findings_take_precedence_over_unchecked_rules(tmp_path):
    write_json(tmp_path / "deep.json", DEEP_RULE_CRD)
    write_json(tmp_path / "rejected.json", make_crd("Gadget", schema=build_spec_root(untyped={})))
    assert [run_cli(command, tmp_path).returncode for command in ("validate", "check")] == [1, 1]


def test_library_results_are_falsy_unless_passed(tmp_path):
    crds = aggregator.load(write_json(tmp_path / "crd.json", RULE_CRD))
    for text, allow_unchecked, expected in (
        ("c", False, True),
        ("a", True, False),
        ("\0", False, False),
        ("\0", True, True),
    ):
        manifest = make_widget(text=text)
        manifest_path = write_json(tmp_path / "a.json", manifest)
        assert bool(crds.validate(manifest, allow_unchecked=allow_unchecked)) is expected
        assert bool(crds.validate_files(manifest_path, allow_unchecked=allow_unchecked)) is expected
    deep_crds = aggregator.load(write_json(tmp_path / "deep.json", DEEP_RULE_CRD))
    assert crds.check()
    assert not deep_crds.check()
    assert deep_crds.check(allow_unchecked=True)


def test_registry_rejects_crd_with_unchecked_rule(tmp_path):
    with Server("--registry", tmp_path) as server:
        response = CrdClient(server).send("POST", "", DEEP_RULE_CRD)
        assert response.status == 422
        assert CrdClient(server).list_names() == []
    assert "is unchecked: the expression exceeds the nesting depth limit of 32" in response.json["message"]


@pytest.fixture
def environment_without_engine(tmp_path_factory):
    directory = tmp_path_factory.mktemp("modules")
    (directory / "cel_expr_python.py").write_text("raise ImportError")
    return {"PYTHONPATH": str(directory)}


def test_commands_without_cel_engine_print_install_command(environment_without_engine, tmp_path):
    crd_path = write_json(tmp_path / "crd.json", RULE_CRD)
    manifest_path = write_json(tmp_path / "a.json", make_widget(text="a"))
    for arguments in (("validate", manifest_path, "--crds", crd_path), ("validate", crd_path), ("check", crd_path)):
        process = run_cli(*arguments, env=environment_without_engine)
        (line,) = process.stderr.splitlines()
        assert process.returncode == 2
        assert process.stdout == ""
        assert INSTALL_COMMAND in line
        assert run_cli(*arguments, "--allow-unchecked", env=environment_without_engine).returncode == 0


def test_input_without_rules_and_exports_need_no_cel_engine(environment_without_engine, tmp_path):
    crd_path = write_json(tmp_path / "crd.json", make_crd())
    for arguments in (
        ("validate", crd_path, write_json(tmp_path / "a.json", make_widget(size=1))),
        ("check", crd_path),
        ("export", write_json(tmp_path / "rules.json", RULE_CRD), "--demo", "--format=html", "-o", tmp_path / "site"),
    ):
        process = run_cli(*arguments, env=environment_without_engine)
        assert process.returncode == 0, process.stderr


def test_registry_without_cel_engine_admits_only_crds_without_rules(environment_without_engine, tmp_path):
    with Server("--registry", tmp_path, env=environment_without_engine) as server:
        response = CrdClient(server).send("POST", "", RULE_CRD)
        assert response.status == 501
        assert INSTALL_COMMAND in response.json["message"]
        assert CrdClient(server).send("POST", "", make_crd()).status == 201
