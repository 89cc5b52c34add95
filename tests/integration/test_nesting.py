"""Each input that is nested too deeply gets an error that names the limit."""

import json

import pytest

from tests.builders.crds import make_crd
from tests.harness.product import Server, run_cli

pytestmark = pytest.mark.parametrize("depth", [500, 2000, 20_000, 1_000_000])


def write_nested_json(path, document, depth):
    """Write `document`, with `depth` nested arrays in place of the string "NESTED"."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document).replace('"NESTED"', "[" * depth + "]" * depth))
    return path


def assert_nesting_error(result, file_name):
    output = result.stdout + result.stderr
    assert result.returncode in (1, 2)
    assert "400 levels" in output
    assert file_name in output
    assert "Traceback" not in output


@pytest.mark.parametrize("command", [["check"], ["validate", "--demo"]])
def test_deep_json_file_reports_nesting_limit(tmp_path, depth, command):
    path = write_nested_json(tmp_path / "deep.json", make_crd(unknown="NESTED"), depth)
    assert_nesting_error(run_cli(*command, path), "deep.json")


def test_deep_yaml_file_reports_nesting_limit(tmp_path, depth):
    (tmp_path / "deep.yaml").write_text("apiVersion: v1\nkind: Pod\nspec: " + "[" * depth + "]" * depth)
    assert_nesting_error(run_cli("validate", "--demo", tmp_path / "deep.yaml"), "deep.yaml")


def test_deep_yaml_aliases_report_nesting_limit(tmp_path, depth):
    anchors = (f"a{index + 1}: &a{index + 1} {'[' * 250}*a{index}{']' * 250}\n" for index in range(depth // 250))
    (tmp_path / "deep.yaml").write_text("apiVersion: v1\nkind: Pod\na0: &a0 1\n" + "".join(anchors))
    assert_nesting_error(run_cli("validate", "--demo", tmp_path / "deep.yaml"), "deep.yaml")


def test_deep_keep_names_file_reports_nesting_limit(tmp_path, depth):
    path = write_nested_json(tmp_path / "deep.json", {"components": {"schemas": {"A": {"enum": "NESTED"}}}}, depth)
    assert_nesting_error(
        run_cli("export", "--demo", "--format=client", "--output=-", "--keep-names", path), "deep.json"
    )


def test_deep_base_document_reports_nesting_limit(tmp_path, depth):
    document = {"info": {"title": "Kubernetes"}, "paths": {}, "components": {"schemas": {"A": {"default": "NESTED"}}}}
    write_nested_json(tmp_path / "apis/apps/v1.json", document, depth)
    assert_nesting_error(run_cli("check", "--base", tmp_path), "v1.json")


def test_deep_base_discovery_reports_nesting_limit(tmp_path, depth):
    write_nested_json(tmp_path / ".discovery.json", {"version": {"a": "NESTED"}}, depth)
    assert_nesting_error(run_cli("check", "--base", tmp_path), "discovery.json")


def test_registry_recovery_reports_nesting_limit(tmp_path, depth):
    write_nested_json(tmp_path / "widgets.example.com.json", make_crd(unknown="NESTED"), depth)
    with Server("--registry", tmp_path) as server:
        assert b"400 levels" in server.get("/diagnostics").content
        assert "Traceback" not in server.log
