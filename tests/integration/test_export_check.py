"""`export --check` reports whether the output is out of date, and writes nothing."""

import pytest

import aggregator
from tests.builders.crds import make_crd
from tests.builders.files import save_crds
from tests.harness.product import run_cli

WIDGET_SCHEMA_PATH = "example.com/widget_v1.json"


@pytest.fixture
def project(tmp_path):
    """Return a directory with two CRDs and an up-to-date export per format, named after the format."""
    save_crds(tmp_path / "crds.yaml", make_crd(), make_crd("Gadget"))
    for format_name in ("client", "jsonschema"):
        aggregator.load(tmp_path / "crds.yaml").export(format_name, tmp_path / format_name)
    return tmp_path


def run_export_check(project, format_name, output=None):
    """Run `export --check`, assert that no file changed, and return the exit code and the listed differences."""

    def read_file_states():
        paths = [project, *project.rglob("*")]
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}

    states_before = read_file_states()
    result = run_cli(
        "export", "crds.yaml", "--check", "--format", format_name, "-o", output or format_name, cwd=project
    )
    assert read_file_states() == states_before
    assert result.stderr == ""
    return result.returncode, [line for line in result.stdout.splitlines() if line.startswith("would")]


@pytest.mark.parametrize("format_name", ["client", "jsonschema"])
def test_check_passes_for_up_to_date_export(project, format_name):
    assert run_export_check(project, format_name) == (0, [])


@pytest.mark.parametrize(
    "modify_file", [lambda path: path.write_text("{}"), lambda path: path.unlink()], ids=["changed", "missing"]
)
@pytest.mark.parametrize(
    ("format_name", "relative_path"), [("client", "client"), ("jsonschema", f"jsonschema/{WIDGET_SCHEMA_PATH}")]
)
def test_check_fails_for_changed_or_missing_file(project, format_name, relative_path, modify_file):
    modify_file(project / relative_path)
    assert run_export_check(project, format_name) == (1, [f"would write {relative_path.removeprefix('jsonschema/')}"])


def test_check_fails_for_stale_file(project):
    save_crds(project / "crds.yaml", make_crd("Gadget"))
    exit_code, differences = run_export_check(project, "jsonschema")
    assert exit_code == 1
    assert differences[-1] == f"would remove {WIDGET_SCHEMA_PATH}"


def test_check_ignores_file_not_written_by_export(project):
    (project / "jsonschema" / "README.md").write_text("mine")
    assert run_export_check(project, "jsonschema") == (0, [])


@pytest.mark.parametrize("format_name", ["client", "jsonschema"])
def test_check_fails_for_missing_directory_without_creating_it(project, format_name):
    assert run_export_check(project, format_name, "new/output")[0] == 1
