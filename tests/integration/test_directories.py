"""CLI handling of directories that also contain non-CRD files."""

import json

from tests.builders.crds import CASES_DIRECTORY
from tests.harness.product import run_cli
from tests.tables.broken_files import BROKEN_CRDS, CRD_YAML


def test_export_skips_non_crd_files():
    result = run_cli("export", CASES_DIRECTORY / "files" / "stray-files", "--format=v2", "--output=-")
    assert result.returncode == 0
    assert result.stderr == ""
    assert "com.example.lab.v1.Plain" in json.loads(result.stdout)["definitions"]


def test_exclude_is_read_from_option_and_environment(tmp_path):
    (tmp_path / "crd.yaml").write_text(CRD_YAML)
    for name in ("a.yaml", "b.yaml"):
        (tmp_path / name).write_bytes(BROKEN_CRDS["syntax"])
    arguments = ("export", tmp_path, "--format=v2", "--output=-")
    assert run_cli(*arguments, "--exclude=a.yaml").returncode == 1
    assert run_cli(*arguments, "--exclude=a.yaml", "--exclude=b.*").returncode == 0
    assert run_cli(*arguments, env={"CRD_OPENAPI_EXCLUDE": "a.yaml b.yaml"}).returncode == 0
    assert run_cli(*arguments, "--exclude=a\\").stderr.startswith("Error: invalid exclude glob")
