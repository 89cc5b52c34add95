"""Serving CRDs from files, and reloading them on change."""

import os
import subprocess

import pytest
import yaml

from aggregator.sources.files import reading
from tests.builders.crds import CASES_DIRECTORY, load_snapshot, make_crd, render_view
from tests.builders.files import GADGET_CRD, VALID_CRDS_YAML, WIDGET_CRD, save_crds
from tests.harness.http import wait_until
from tests.harness.product import Server, run_cli


def fetch_kinds(server):
    definitions = server.get("/openapi/v2").json["definitions"]
    return {name.rpartition(".")[2] for name in definitions if name.startswith("com.") and not name.endswith("List")}


def test_invalid_files_are_logged_and_valid_crds_served_in_any_order():
    files = sorted((CASES_DIRECTORY / "troubled").iterdir())
    for paths in ([CASES_DIRECTORY / "troubled"], files, reversed(files)):
        with Server(*paths) as server:
            wheel = server.get("/openapi/v2").json["definitions"]["com.example.bundle.v1.Wheel"]
            assert "rpm" in wheel["properties"]
            resources = server.get("/apis/bundle.example.com/v1").json["resources"]
            assert [resource["name"] for resource in resources] == ["wheels"]
            assert "chart-template.yaml:1: this is a template" in server.log
            assert "install-bundle.yaml:15: shards.bundle.example.com: spec.names.kind: is required" in server.log
            assert "same-kind-twice.yaml:1: otherwheels.bundle.example.com: spec.names: the kind Wheel" in server.log


def test_stdin_is_served():
    with (
        subprocess.Popen(["echo", VALID_CRDS_YAML], stdout=subprocess.PIPE) as echo,
        Server("-", stdin=echo.stdout) as server,
    ):
        assert fetch_kinds(server) == {"Widget", "Gadget"}


def test_serve_without_source_lists_source_options():
    result = run_cli("serve")
    assert result.returncode == 2
    assert all(option in result.stderr for option in ("PATH...", "--cluster", "--base", "--demo"))


def test_file_changes_are_reloaded(tmp_path):
    file = tmp_path / "crds.yaml"
    save_crds(file, WIDGET_CRD)
    with Server(tmp_path) as server:
        save_crds(tmp_path / "new" / "deeper" / "gadget.yml", GADGET_CRD)
        wait_until(lambda: fetch_kinds(server) == {"Widget", "Gadget"})
        save_crds(tmp_path / ".crds.yaml.swp", make_crd("Renamed"))
        os.replace(tmp_path / ".crds.yaml.swp", file)
        wait_until(lambda: fetch_kinds(server) == {"Renamed", "Gadget"})
        file.unlink()
        wait_until(lambda: fetch_kinds(server) == {"Gadget"})


@pytest.mark.parametrize("invalid_content", ["spec: [", "", yaml.safe_dump(make_crd(scope="Nowhere"))])
def test_invalid_file_keeps_last_good_content(tmp_path, invalid_content):
    file = tmp_path / "crds.yaml"
    save_crds(file, WIDGET_CRD)
    with Server(file) as server:
        response_before = server.get("/openapi/v2")
        file.write_text(invalid_content)
        wait_until(lambda: f"{file}" in server.log)
        assert server.get("/openapi/v2").content == response_before.content
        save_crds(file, GADGET_CRD)
        wait_until(lambda: fetch_kinds(server) == {"Gadget"})


def test_config_map_symlink_swap_is_reloaded_without_duplicates(tmp_path):
    def project_config_map(timestamp_directory, crd):
        save_crds(tmp_path / timestamp_directory / "crd.yaml", crd)
        (tmp_path / "..data_tmp").symlink_to(timestamp_directory)
        os.replace(tmp_path / "..data_tmp", tmp_path / "..data")

    project_config_map("..2027_01", WIDGET_CRD)
    (tmp_path / "crd.yaml").symlink_to("..data/crd.yaml")
    (tmp_path / "loop").symlink_to(".")
    with Server(tmp_path) as server:
        assert fetch_kinds(server) == {"Widget"}
        project_config_map("..2027_02", GADGET_CRD)
        wait_until(lambda: fetch_kinds(server) == {"Gadget"})
        assert "conflict" not in server.log


def test_control_characters_are_escaped_in_log(tmp_path):
    save_crds(tmp_path / "a\nb.yaml", WIDGET_CRD | {"metadata": {"name": "x\nforged: \x1b[2J"}})
    with Server(tmp_path) as server:
        assert "forged" in server.log
        assert "\nforged" not in server.log
        assert "\x1b" not in server.log


def test_parallel_read_equals_serial_read(tmp_path, monkeypatch):
    for index in range(4):
        save_crds(tmp_path / f"{index}.yaml", make_crd(f"Kind{index}"), make_crd(f"Broken{index}", scope="Nowhere"))
    serial_snapshot = load_snapshot(tmp_path)
    in_process_reads, read_crd_file = [], reading.read_crd_file
    monkeypatch.setattr(reading, "get_worker_count", lambda *_, **__: 2)
    monkeypatch.setattr("aggregator.core.parallel.can_fork", lambda: False)
    monkeypatch.setattr(
        reading,
        "read_crd_file",
        lambda *args, **kwargs: in_process_reads.append(args) or read_crd_file(*args, **kwargs),
    )
    parallel_snapshot = load_snapshot(tmp_path)
    assert len(in_process_reads) == 2
    assert parallel_snapshot.diagnostics == serial_snapshot.diagnostics
    assert len(parallel_snapshot.diagnostics) == 4
    assert (
        render_view("v2", parallel_snapshot).get_body().read() == render_view("v2", serial_snapshot).get_body().read()
    )


def test_removed_crd_is_dropped_despite_existing_error(tmp_path):
    invalid_crd = make_crd("Broken", scope="Nowhere")
    save_crds(tmp_path / "crds.yaml", WIDGET_CRD, GADGET_CRD, invalid_crd)
    with Server(tmp_path) as server:
        save_crds(tmp_path / "crds.yaml", WIDGET_CRD, invalid_crd)
        wait_until(lambda: fetch_kinds(server) == {"Widget"})


def test_directory_with_non_utf8_name_is_watched(tmp_path):
    non_utf8_directory = tmp_path / os.fsdecode(b"\xff")
    save_crds(non_utf8_directory / "crd.yaml", WIDGET_CRD)
    with Server(tmp_path) as server:
        save_crds(non_utf8_directory / "crd.yaml", GADGET_CRD)
        wait_until(lambda: fetch_kinds(server) == {"Gadget"})
        assert server.get("/livez").status == 200
