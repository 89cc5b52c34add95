"""Installation outside the checkout: the README's command, pip on Python 3.15, and pre-commit."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.builders.crds import REPOSITORY_ROOT, build_spec_root, make_crd
from tests.harness.product import Server
from tests.harness.remote import run_git

SCRIPTS_DIRECTORY = Path(sys.executable).parent
CONSTRAINTS = REPOSITORY_ROOT / "requirements/runtime.txt"
INSTALL_COMMAND = re.search(r"(?m)^uv tool install .*$", (REPOSITORY_ROOT / "README.md").read_text())[0]
RULE = {"rule": "self % 2 == 0", "message": "must be even"}


def _run_command(*command, cwd=None, check=True, **variables):
    process = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert not check or process.returncode == 0, process.stdout + process.stderr
    return process


def _write_widget(path, size):
    manifest = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": {"size": size}}
    path.write_text(json.dumps(manifest))


def _assert_serves_demo(command):
    with Server("--demo", command=command) as server:
        assert "apertureMillimetres" in server.kubectl("explain", "telescopes.spec").stdout
        for path in ("/docs/", "/views/client.json", "/diagnostics", "/metrics"):
            assert server.get(path).status == 200, path


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A new repository with the working tree's files, so that uncommitted changes are tested too."""
    copy = tmp_path_factory.mktemp("repository")
    for directory in ("aggregator", "schemas"):
        shutil.copytree(REPOSITORY_ROOT / directory, copy / directory, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(REPOSITORY_ROOT / file, copy)
    run_git(copy, "init", "--quiet")
    run_git(copy, "add", ".")
    run_git(copy, "commit", "--message=test")
    return copy


@pytest.fixture
def project(tmp_path):
    """A user's directory: a CRD with a CEL rule, its previous release, and a manifest that violates the rule."""
    directory = tmp_path / "project"
    for name, rules in (("crds", [RULE]), ("previous", [])):
        (directory / name).mkdir(parents=True)
        schema = build_spec_root(size={"type": "integer", "x-kubernetes-validations": rules})
        (directory / name / "widgets.json").write_text(json.dumps(make_crd(schema=schema)))
    _write_widget(directory / "widget.json", size=3)
    return directory


@pytest.fixture(scope="module")
def command_without_engine(repository, tmp_path_factory):
    """The command that `pip install .` creates on Python 3.15."""
    venv = tmp_path_factory.mktemp("python-3.15")
    _run_command(SCRIPTS_DIRECTORY / "uv", "venv", "--no-project", "--python", "3.15", venv)
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python")
    _run_command(*pip, "install", "--no-compile", "--constraint", CONSTRAINTS, ".", cwd=repository)
    return venv / "bin/crd-openapi"


def test_wheel_built_from_sdist_has_type_marker_and_data(repository, tmp_path):
    _run_command(sys.executable, "-m", "build", "--outdir", tmp_path, repository)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"aggregator/py.typed", "aggregator/schemas/builtins.json"} <= set(archive.namelist())


def test_readme_command_installs_server_and_cel_engine(repository, project, tmp_path):
    program, *arguments = INSTALL_COMMAND.split()
    directories = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    _run_command(SCRIPTS_DIRECTORY / program, *arguments, cwd=repository, UV_CONSTRAINT=str(CONSTRAINTS), **directories)
    command = tmp_path / "bin/crd-openapi"
    _assert_serves_demo(command)
    process = _run_command(command, "validate", "widget.json", "--crds", "crds", cwd=project, check=False)
    assert process.returncode == 1
    assert "must be even" in process.stdout


def test_server_runs_without_cel_engine(command_without_engine):
    _assert_serves_demo(command_without_engine)


@pytest.mark.parametrize("format_name", ["v2", "v3", "client", "jsonschema", "kustomize", "html", "markdown"])
def test_export_runs_without_cel_engine(command_without_engine, project, format_name):
    _run_command(command_without_engine, "export", "crds", "--format", format_name, "--output", "output", cwd=project)
    files = [path for path in (project / "output", *(project / "output").rglob("*")) if path.is_file()]
    assert any(b"Widget" in file.read_bytes() for file in files)


@pytest.mark.parametrize("arguments", ["validate widget.json --crds crds", "check crds", "diff previous crds"])
def test_rule_without_cel_engine_exits_2_with_install_command(command_without_engine, project, arguments):
    process = _run_command(command_without_engine, *arguments.split(), cwd=project, check=False)
    assert process.returncode == 2
    (line,) = (process.stdout + process.stderr).splitlines()
    assert INSTALL_COMMAND in line


def test_pre_commit_hooks_evaluate_cel_rules(repository, project, tmp_path):
    hooks = [
        {"id": "crd-openapi-validate", "args": ["--crds", "crds"]},
        {"id": "crd-openapi-check", "args": ["crds"]},
    ]
    revision = _run_command("git", "rev-parse", "HEAD", cwd=repository).stdout.strip()
    config = {"repos": [{"repo": str(repository), "rev": revision, "hooks": hooks}]}
    (project / ".pre-commit-config.yaml").write_text(json.dumps(config))
    (project / "package.json").write_text('{"name": "not a manifest"}')
    shutil.rmtree(project / "previous")
    run_git(project, "init", "--quiet")
    run_git(project, "add", ".")
    variables = {"PRE_COMMIT_HOME": str(tmp_path / "home"), "PIP_CONSTRAINT": str(CONSTRAINTS)}

    process = _run_command(
        SCRIPTS_DIRECTORY / "pre-commit", "run", "--all-files", cwd=project, check=False, **variables
    )
    assert process.returncode == 1
    assert "must be even" in process.stdout

    _write_widget(project / "widget.json", size=4)
    assert (
        _run_command(SCRIPTS_DIRECTORY / "pre-commit", "run", "--all-files", cwd=project, **variables).stdout.count(
            "Passed"
        )
        == 2
    )
