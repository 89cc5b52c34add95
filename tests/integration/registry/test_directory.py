"""The registry directory: acknowledged writes are durable, and external files are preserved."""

import http.client
import itertools
import json
import os
import random
import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from tests.builders.crds import STORED_V1_DIRECTORY, build_spec_root, make_crd
from tests.harness.http import wait_until
from tests.harness.product import Server, run_cli
from tests.integration.registry.client import MERGE_PATCH_TYPE, CrdClient, get_conditions, get_crd_name

WIDGET_CRD_NAME = "widgets.example.com"


def build_large_crd(kind, marker, field_count=1500):
    return make_crd(
        kind,
        schema=build_spec_root(
            **{f"f{index}": {"type": "string", "description": marker} for index in range(field_count)}
        ),
    )


def get_marker(crd):
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    (marker,) = {field["description"] for field in schema["properties"]["spec"]["properties"].values()}
    return marker


class Writer:
    """Creates, patches and deletes one CRD in a loop. A marker of None means that the CRD does not exist."""

    def __init__(self, kind):
        self.kind, self.name = kind, f"{kind.lower()}s.example.com"
        self.acknowledged = self.in_flight = None
        self.write_count = 0
        self._markers = map(str, itertools.count())

    def write_until_killed(self, crds):
        with suppress(OSError, http.client.HTTPException):
            while True:
                if self.acknowledged is not None and self.write_count % 5 == 4:
                    self.in_flight = None
                    response = crds.send("DELETE", f"/{self.name}")
                else:
                    self.in_flight = next(self._markers)
                    crd = build_large_crd(self.kind, self.in_flight)
                    request = (
                        ("POST", "", crd)
                        if self.acknowledged is None
                        else ("PATCH", f"/{self.name}", crd, MERGE_PATCH_TYPE)
                    )
                    response = crds.send(*request)
                assert response.status in (200, 201), response.content
                self.acknowledged, self.write_count = self.in_flight, self.write_count + 1

    def assert_recovered(self, crds):
        stored_crd = crds.get(self.name)
        marker = stored_crd and get_marker(stored_crd)
        assert marker in (self.acknowledged, self.in_flight)
        self.acknowledged = self.in_flight = marker


def test_sigkill_loses_no_acknowledged_write_and_corrupts_no_file(tmp_path):
    writers, rng = [Writer(f"Kind{letter}") for letter in "ABC"], random.Random(0)
    for kill_count in range(21):
        with ThreadPoolExecutor() as executor, Server("--registry", tmp_path) as server:
            crds = CrdClient(server)
            for writer in writers:
                writer.assert_recovered(crds)
            assert "error" not in server.log
            assert {file.name for file in tmp_path.iterdir()} == {
                ".lock",
                *(f"{name}.json" for name in crds.list_names()),
            }
            if kill_count == 20:
                break
            target_count = sum(writer.write_count for writer in writers) + 4
            futures = [executor.submit(writer.write_until_killed, crds) for writer in writers]
            wait_until(
                lambda target_count=target_count: sum(writer.write_count for writer in writers) >= target_count,
                poll_interval=0.005,
            )
            time.sleep(rng.uniform(0, 0.05))
            os.killpg(server.process.pid, signal.SIGKILL)
            for future in futures:
                future.result()
        for file in tmp_path.glob("*.json"):
            assert get_marker(json.loads(file.read_bytes())).isdecimal()


def test_concurrent_writers_lose_no_update(tmp_path):
    writer_count, round_count = 6, 10
    barrier = threading.Barrier(writer_count)

    def run_writer(writer_index):
        barrier.wait()
        create_status = crds.send("POST", "", make_crd()).status
        for round_index in range(round_count):
            crds.merge_patch(WIDGET_CRD_NAME, {"metadata": {"labels": {f"w{writer_index}-{round_index}": "x"}}})
            status = 409
            while status == 409:
                crd = crds.get(WIDGET_CRD_NAME)
                annotations = crd["metadata"].setdefault("annotations", {})
                annotations["count"] = str(int(annotations.get("count", 0)) + 1)
                status = crds.send("PUT", f"/{WIDGET_CRD_NAME}", crd).status
            assert status == 200
        return create_status

    with Server("--registry", tmp_path) as server, ThreadPoolExecutor(writer_count) as executor:
        crds = CrdClient(server)
        assert sorted(executor.map(run_writer, range(writer_count))) == [201] + [409] * (writer_count - 1)
    metadata = json.loads((tmp_path / f"{WIDGET_CRD_NAME}.json").read_bytes())["metadata"]
    assert len(metadata["labels"]) == writer_count * round_count
    assert metadata["annotations"]["count"] == str(writer_count * round_count)


def test_restart_and_file_source_serve_same_documents(tmp_path):
    long_name_crd = make_crd(group=".".join(["a" * 60] * 4))
    with Server("--registry", tmp_path) as server:
        crds = CrdClient(server)
        crds.create(long_name_crd)
        crds.create(make_crd("Zebra"))
        crds.create(make_crd("Ass", names={"kind": "Zebra", "plural": "asss", "singular": "ass"}))
        latest_resource_version = crds.create(make_crd())["metadata"]["resourceVersion"]
        crds.send("DELETE", f"/{WIDGET_CRD_NAME}")
        state_before = crds.send("GET").json["items"], server.get("/openapi/v2").content
    with Server("--registry", tmp_path) as server:
        crds = CrdClient(server)
        assert (crds.send("GET").json["items"], server.get("/openapi/v2").content) == state_before
        assert int(crds.create(make_crd())["metadata"]["resourceVersion"]) > int(latest_resource_version) + 1
        crds.send("DELETE", "/asss.example.com")
        index = server.get("/openapi/v3").json["paths"]
    with Server(tmp_path) as file_server:
        files_index = file_server.get("/openapi/v3").json["paths"]
        del index["apis/apiextensions.k8s.io/v1"], files_index["apis/apiextensions.k8s.io/v1"]
        assert files_index == index
        assert len(index) == 2
        assert "warning" not in file_server.log


def test_name_released_while_stopped_is_accepted_on_restart(tmp_path):
    with Server("--registry", tmp_path) as server:
        CrdClient(server).create(make_crd())
        CrdClient(server).create(make_crd("Rival", names={"kind": "Widget", "plural": "rivals"}))
    (tmp_path / f"{WIDGET_CRD_NAME}.json").unlink()
    with Server("--registry", tmp_path) as server:
        assert get_conditions(CrdClient(server).get("rivals.example.com"))["Established"][0] == "True"
        assert server.get("/apis/example.com/v1").json["resources"][0]["name"] == "rivals"


def test_external_files_are_preserved(tmp_path):
    external_files = {
        "gadgets.example.com.json": json.dumps(make_crd("Gadget"), indent=2),
        f"{WIDGET_CRD_NAME}.json": '{"apiVersion": "apiext',
        "misnamed.json": json.dumps(make_crd("Sprocket")),
        "invalids.example.com.json": json.dumps(make_crd("Invalid", scope="Galaxy")),
        "deep.json": "[" * 100_000,
        "bundle.yaml": "kind: ConfigMap",
        "notes.txt": "hello",
    }
    for name, text in external_files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "directory.json").mkdir()
    os.mkfifo(tmp_path / "pipe.json")
    with Server("--registry", tmp_path) as server:
        crds = CrdClient(server)
        assert crds.list_names() == ["gadgets.example.com"]
        assert server.get("/apis/example.com/v1").json["resources"][0]["kind"] == "Gadget"
        reported = {Path(line.split(": ")[1]).name for line in server.log.splitlines() if line.startswith("error")}
        assert reported == {*external_files, "directory.json", "pipe.json"} - {"gadgets.example.com.json", "notes.txt"}
        assert all((tmp_path / name).read_text() == text for name, text in external_files.items())

        crds.create(make_crd())
        (tmp_path / "gadgets.example.com.json").write_text("edited while it ran")
        crds.send("DELETE", "/gadgets.example.com")
    assert {file.read_text() for file in tmp_path.glob(".*.kept")} == {
        external_files[f"{WIDGET_CRD_NAME}.json"],
        "edited while it ran",
    }


def test_v1_storage_format_is_readable(tmp_path):
    stored_path = STORED_V1_DIRECTORY / "registry" / f"{WIDGET_CRD_NAME}.json"
    (tmp_path / stored_path.name).write_bytes(stored_path.read_bytes())
    with Server("--registry", tmp_path) as server:
        assert CrdClient(server).get(WIDGET_CRD_NAME) == json.loads(stored_path.read_bytes())
        assert server.get("/apis/example.com/v1").status == 200


def test_locked_or_unusable_directory_is_rejected(tmp_path):
    with Server("--registry", tmp_path / "new" / "directory") as first_server:
        second_process = run_cli("serve", "--bind=127.0.0.1:0", "--registry", tmp_path / "new" / "directory")
        CrdClient(first_server).create(make_crd())
    non_directory_process = run_cli(
        "serve", "--bind=127.0.0.1:0", "--registry", tmp_path / "new" / "directory" / ".lock" / "x"
    )
    for process, expected_message in (
        (second_process, "another running server"),
        (non_directory_process, "Not a directory"),
    ):
        assert process.returncode != 0
        (error,) = (line for line in process.stderr.splitlines() if not line.startswith("info"))
        assert expected_message in error


def test_directory_overlapping_file_source_is_rejected(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    (file := tmp_path / f"{WIDGET_CRD_NAME}.json").write_text(json.dumps(make_crd()))
    for source, directory in ((tmp_path, tmp_path), (tmp_path / "link", tmp_path / "a" / "b"), (file, tmp_path)):
        process = run_cli("serve", "--bind=127.0.0.1:0", source, "--registry", directory, timeout=120)
        assert process.returncode == 2
        assert "outside the other sources" in process.stderr
    with Server(tmp_path, "--registry", tmp_path / ".hidden") as server:
        CrdClient(server).create(make_crd("Gadget"))


def test_write_over_file_size_limit_changes_nothing(tmp_path):
    with Server("--registry", tmp_path) as server:
        crds = CrdClient(server)
        original_crd = crds.create(build_large_crd("Widget", "small", 10))
        (worker_pid,) = (child.pid for child in psutil.Process(server.process.pid).children())
        _, hard_limit = resource.prlimit(worker_pid, resource.RLIMIT_FSIZE)
        resource.prlimit(worker_pid, resource.RLIMIT_FSIZE, (20_000, hard_limit))
        for request in (
            ("POST", "", build_large_crd("Gadget", "x")),
            ("PATCH", f"/{WIDGET_CRD_NAME}", build_large_crd("Widget", "x"), MERGE_PATCH_TYPE),
        ):
            response = crds.send(*request)
            assert response.status == 507
            assert response.json["reason"] == "InsufficientStorage"
        assert (
            crds.send("GET").json["items"]
            == [original_crd]
            == [json.loads((tmp_path / f"{WIDGET_CRD_NAME}.json").read_bytes())]
        )
        assert sorted(os.listdir(tmp_path)) == [".lock", f"{WIDGET_CRD_NAME}.json"]
        assert b"Gadget" not in server.get("/openapi/v2").content
        resource.prlimit(worker_pid, resource.RLIMIT_FSIZE, (hard_limit, hard_limit))
        assert get_crd_name(crds.create(build_large_crd("Gadget", "x"))) == "gadgets.example.com"
