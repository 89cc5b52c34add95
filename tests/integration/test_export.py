"""End-to-end tests of `crd-openapi export`."""

import json
import os
import pty
import subprocess
import sys

import pytest
import yaml

from aggregator.library.export.directory import EXPORT_RECORD_FILE
from tests.builders.crds import CASES_DIRECTORY, make_crd
from tests.harness.api_server import ApiServer
from tests.harness.exports import read_directory, write_export
from tests.harness.generators import read_recipe, run_export, run_shell
from tests.harness.http import wait_until
from tests.harness.product import COMMAND, Server, run_cli


def test_exported_bytes_equal_served_bytes(tmp_path):
    source = CASES_DIRECTORY / "edge"
    schemas = read_directory(run_export("jsonschema", tmp_path / "schemas", source))
    del schemas[EXPORT_RECORD_FILE]
    client_file = run_export("client", tmp_path / "client.json", source, "--group=depot.storage.k8s.io", "--kind=crate")
    with Server(source) as server:
        assert (
            server.get("/views/client.json?group=depot.storage.k8s.io&kind=Crate").content == client_file.read_bytes()
        )
        assert (
            server.get("/views/client.json").content.decode()
            == run_cli("export", source, "--format=client", "-o-").stdout
        )
        assert {name: server.get(f"/jsonschema/{name}").content for name in schemas} == schemas
        assert len(schemas) == 8
        assert server.get("/jsonschema/pottery.example.com/kiln_v2.json").json["reason"] == "NotFound"
        assert "close matches: Kiln" in server.get("/views/client.json?kind=Kilm").json["message"]
        kustomize_file = run_export("kustomize", tmp_path / "kustomize.json", source)
        assert server.get("/views/kustomize.json").content == kustomize_file.read_bytes()


def test_removing_kind_deletes_only_its_file(tmp_path):
    crd_directory, output = tmp_path / "crds", tmp_path / "out"
    crd_directory.mkdir()
    for kind, group in (("Cup", "a.example.com"), ("Jug", "a.example.com"), ("Pot", "b.example.com")):
        (crd_directory / f"{kind}.json").write_text(json.dumps(make_crd(kind, group)))
    run_export("jsonschema", output, crd_directory)
    (output / "a.example.com" / "mine_v1.json").write_text("{}")
    stat_before = (output / "a.example.com" / "cup_v1.json").stat()
    (crd_directory / "Jug.json").unlink()
    (crd_directory / "Pot.json").unlink()
    run_export("jsonschema", output, crd_directory)
    assert sorted(path.name for path in output.rglob("*")) == [
        EXPORT_RECORD_FILE,
        "a.example.com",
        "cup_v1.json",
        "mine_v1.json",
    ]
    assert (output / "a.example.com" / "cup_v1.json").stat().st_mtime_ns == stat_before.st_mtime_ns


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ((CASES_DIRECTORY / "troubled", "--format=v3"), "chart-template.yaml"),
        (("-", "--format=client"), "nothing was written"),
        (("--demo", "--format=client", "--kind=Telescop"), "close matches: Telescope"),
        (("--builtins", "--format=client"), "requires CRDs"),
    ],
)
def test_failed_export_writes_nothing(tmp_path, arguments, expected_message):
    result = run_cli("export", *arguments, "--output", tmp_path / "new" / "out", stdin="")
    assert result.returncode == 1
    assert expected_message in result.stderr
    assert "Traceback" not in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("source", ["crds", "crds/widget.json"])
def test_export_does_not_overwrite_input(tmp_path, source):
    (tmp_path / "crds").mkdir()
    (crd := tmp_path / "crds" / "widget.json").write_text(text := json.dumps(make_crd()))
    (tmp_path / "link.json").symlink_to(crd)
    for output in (crd, tmp_path / "link.json"):
        result = run_cli("export", tmp_path / source, "--format=client", "--output", output)
        assert result.returncode == 1
        assert "is one of the inputs" in result.stderr
        assert crd.read_text() == text


def test_empty_stdin_fails_even_with_cluster_crds(api_server, tmp_path):
    api_server.apply(make_crd())
    api_server.wait_until_published()
    arguments = ("export", "-", "--kubeconfig", api_server.kubeconfig, "--no-builtins", "--format=jsonschema", "-o")
    result = run_cli(*arguments, tmp_path, stdin="")
    assert result.returncode == 1
    assert "is empty" in result.stderr
    assert read_directory(tmp_path) == {}
    assert run_cli(*arguments, tmp_path, stdin=json.dumps(make_crd("Gadget"))).returncode == 0
    assert {"example.com/gadget_v1.json", "example.com/widget_v1.json"} <= set(read_directory(tmp_path))


@pytest.fixture(scope="module")
def empty_cluster(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("empty")) as cluster:
        yield cluster


@pytest.mark.parametrize("builtins", [(), ("--no-builtins",)])
@pytest.mark.parametrize("format_name", ["v2", "v3", "client", "jsonschema", "html"])
def test_cluster_without_crds_preserves_previous_export(empty_cluster, tmp_path, format_name, builtins):
    run_export(format_name, tmp_path / "out", "--demo")
    files_before = read_directory(tmp_path)
    sources = ("--kubeconfig", empty_cluster.kubeconfig, *builtins)
    result = run_cli("export", *sources, "--format", format_name, "--output", tmp_path / "out")
    assert result.returncode == 1
    assert "nothing was written" in result.stderr
    assert read_directory(tmp_path) == files_before


def test_base_export_can_be_refreshed_but_not_from_itself(empty_cluster, tmp_path):
    for _ in range(2):
        run_export("v3", tmp_path, "--kubeconfig", empty_cluster.kubeconfig)
    files_before = read_directory(tmp_path)
    result = run_cli("export", "--base", tmp_path, "--group=apps", "--format=v3", "--output", tmp_path)
    assert result.returncode == 1
    assert "is one of the inputs" in result.stderr
    assert read_directory(tmp_path) == files_before


def test_export_does_not_overwrite_kubeconfig_or_token_file(empty_cluster, tmp_path):
    config = yaml.safe_load(empty_cluster.kubeconfig.read_text())
    user = config["users"][0]["user"]
    (tmp_path / "token").write_text(user.pop("token"))
    user["tokenFile"] = "token"
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    files_before = read_directory(tmp_path)
    for name in files_before:
        result = run_cli("export", "--kubeconfig", tmp_path / "config", "--format=v2", "--output", tmp_path / name)
        assert result.returncode == 1
        assert "is one of the inputs" in result.stderr
        assert read_directory(tmp_path) == files_before


@pytest.mark.parametrize("format_name", ["v2", "v3"])
def test_unavailable_aggregated_api_preserves_previous_export(empty_cluster, tmp_path, format_name):
    group, output = f"down-{format_name}.example.com", tmp_path / "out"
    sources = ("--kubeconfig", empty_cluster.kubeconfig, "--demo")
    (tmp_path / "crd.json").write_text(json.dumps(make_crd(group=group)))  # puts the group in the previous export
    run_export(format_name, output, *sources, tmp_path / "crd.json")
    files_before = read_directory(tmp_path)
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100}
    spec["service"] = {"name": "absent", "namespace": "default"}  # no such Service, so no connection is made
    service = {"metadata": {"name": f"v1.{group}"}, "spec": spec}
    assert empty_cluster.request("/apis/apiregistration.k8s.io/v1/apiservices", "POST", service).status == 201
    wait_until(lambda: group in run_cli("check", *sources).stdout)
    result = run_cli("export", *sources, "--format", format_name, "--output", output)
    assert result.returncode == 1
    assert "is unavailable" in result.stderr
    assert read_directory(tmp_path) == files_before
    run_export(format_name, tmp_path / "first", *sources)


def test_empty_input_fails_even_with_other_sources(tmp_path):
    (tmp_path / "generated.yaml").touch()
    for source in ("-", tmp_path / "generated.yaml"):
        result = run_cli("export", "--demo", source, "--format=v2", "--output=-", stdin="\n")
        assert result.returncode == 1
        assert "is empty" in result.stderr


@pytest.mark.parametrize(
    ("filters", "expected_exit_code"),
    [
        (["--kind=Telescope"], 0),
        (["--group=weather.example.com"], 0),
        (["--version=v1alpha1"], 0),
        (["--version=v1"], 1),
        (["--kind=Telescope", "--kind=Widget"], 1),
        ([], 1),
    ],
)
def test_crd_error_fails_export_only_if_filter_may_match(filters, expected_exit_code):
    invalid_crd = json.dumps(make_crd(scope="Nowhere"))
    result = run_cli("export", "--demo", "-", *filters, "--format=client", "--output=-", stdin=invalid_crd)
    assert result.returncode == expected_exit_code
    assert ("the input has 1 error" in result.stderr) == bool(expected_exit_code)


def test_export_removes_temporary_file_of_killed_export(tmp_path):
    script = (
        "import os, sys; from aggregator.library.export.directory import DirectoryExport; "
        "from aggregator.catalog.snapshot import Document; "
        "DirectoryExport(sys.argv[1], 'v3', {'a.json': Document('', lambda: os._exit(9))}).write()"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path], check=False).returncode == 9
    assert len(os.listdir(tmp_path)) == 1
    write_export(tmp_path, {"a.json": b"1"})
    assert sorted(os.listdir(tmp_path)) == [EXPORT_RECORD_FILE, "a.json"]


def test_output_symlink_to_stdout_appends(tmp_path):
    (tmp_path / "stdout").symlink_to("/proc/self/fd/1")
    run_shell("echo first > log; crd-openapi export --demo --format v2 --output stdout >> log", tmp_path)
    assert (tmp_path / "log").read_text().startswith('first\n{"swagger"')


def test_progress_is_printed_only_on_terminal(tmp_path):
    master_fd, slave_fd = pty.openpty()
    arguments = ("export", "--demo", "--format=client", "--output", tmp_path / "client.json")
    subprocess.run([COMMAND, *arguments], stderr=slave_fd, check=True)
    terminal_output = os.read(master_fd, 65536).decode()
    os.close(master_fd)
    os.close(slave_fd)
    assert all(text in terminal_output for text in ("Rendering client", "100%", "Wrote "))
    assert run_cli(*arguments).stderr == ""


def test_documented_export_example_runs(tmp_path):
    assert int(run_shell(read_recipe("export.md", "Exporting"), tmp_path)) > 10_000
    assert list(tmp_path.glob("schemas/*/telescope_v1.json"))


def test_input_error_names_option_instead_of_parameter():
    stderr = run_cli("export", "--demo", "--format=client", "--output=-", "--keep-names=").stderr
    assert "--keep-names is an empty path" in stderr
