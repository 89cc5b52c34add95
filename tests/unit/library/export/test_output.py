"""An export replaces only the files that it wrote, and causes no other data loss."""

import io
import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

import aggregator
from aggregator.catalog.body import Body
from aggregator.catalog.snapshot import Document
from aggregator.core.errors import ExportError
from aggregator.library.export.directory import EXPORT_RECORD_FILE, DirectoryExport
from aggregator.library.export.file import write_file
from tests.builders.archives import build_tgz, build_zip
from tests.builders.crds import make_crd
from tests.builders.files import write_files
from tests.harness.exports import read_directory, write_export
from tests.tables.damaged_files import FAILED_DOWNLOADS, RECOGNIZED_FILES, UNRECOGNIZED_FILES


def test_concurrent_exports_to_one_directory_are_serialized(tmp_path):
    def write_numbered_export(number):
        write_export(tmp_path, {f"{number}/{index}.json": b"1" for index in range(20)}, f"format{number % 4}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write_numbered_export, range(32)))
    recorded_paths = [line.split()[1] for line in (tmp_path / EXPORT_RECORD_FILE).read_text().splitlines()]
    assert len(recorded_paths) == 80
    assert {*recorded_paths, EXPORT_RECORD_FILE} == set(read_directory(tmp_path))


def test_directory_with_staging_prefix_is_not_removed(tmp_path):
    (tmp_path / ".crd-openapi-registry").mkdir()
    write_export(tmp_path, {"a.json": b"1"})
    assert (tmp_path / ".crd-openapi-registry").is_dir()


GADGET_YAML = yaml.safe_dump(make_crd("Gadget"))
DAMAGED_CONTENTS = {
    "truncated after name": GADGET_YAML.partition("spec:")[0],
    "truncated after one line": GADGET_YAML.partition("kind:")[0],
    "error page": "<html><body>502: Bad: Gateway</body></html>",
    "error message": "404: Not Found",
    "empty": "",
    "empty list": "apiVersion: v1\nitems: []\nkind: List\n",
    "blank": "\n",
    "truncated list": yaml.safe_dump({"apiVersion": "v1", "items": [make_crd("Gadget")]}),
    "misspelled served": GADGET_YAML.replace("served", "servd"),
}


@pytest.fixture
def crd_directory(tmp_path):
    (tmp_path / "crds").mkdir()
    (tmp_path / "crds" / "widget.json").write_text(json.dumps(make_crd()))
    (tmp_path / "crds" / "gadget.yaml").write_text(GADGET_YAML)
    return tmp_path / "crds"


@pytest.mark.parametrize("format_name", ["jsonschema", "v2", "v3", "kustomize"])
@pytest.mark.parametrize("pass_files", [False, True], ids=["directory", "explicit files"])
@pytest.mark.parametrize("damage", DAMAGED_CONTENTS)
def test_damaged_file_preserves_previous_export(crd_directory, tmp_path, format_name, pass_files, damage):
    inputs, output = sorted(crd_directory.iterdir()) if pass_files else [crd_directory], tmp_path / "out" / "export"
    aggregator.load(*inputs).export(format_name, output)
    original_files = read_directory(tmp_path / "out")
    (crd_directory / "gadget.yaml").write_text(DAMAGED_CONTENTS[damage])
    with pytest.raises(aggregator.Error):
        aggregator.load(*inputs).export(format_name, output)
    assert read_directory(tmp_path / "out") == original_files


def test_empty_source_directory_preserves_previous_export(crd_directory, tmp_path):
    (tmp_path / "generated").mkdir()
    (crd_directory / "gadget.yaml").rename(tmp_path / "generated" / "gadget.yaml")
    aggregator.load(crd_directory, tmp_path / "generated").export("jsonschema", tmp_path / "out")
    (tmp_path / "generated" / "gadget.yaml").unlink()
    with pytest.raises(ExportError, match="generated contains no usable CRD"):
        aggregator.load(crd_directory, tmp_path / "generated").export("jsonschema", tmp_path / "out")


def test_damaged_only_file_of_directory_preserves_previous_export(crd_directory, tmp_path):
    (crd_directory / "gadgets").mkdir()
    file = (crd_directory / "gadget.yaml").rename(crd_directory / "gadgets" / "crd.yaml")
    aggregator.load(crd_directory).export("jsonschema", tmp_path / "out")
    file.write_text("404: Not Found")
    with pytest.raises(ExportError, match=r"crd\.yaml contains no usable CRD"):
        aggregator.load(crd_directory).export("jsonschema", tmp_path / "out")


def test_failed_download_on_stdin_preserves_previous_export(crd_directory, tmp_path, monkeypatch):
    aggregator.load(crd_directory).export("jsonschema", tmp_path / "out")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"404: Not Found\n")))
    original_files = read_directory(tmp_path / "out")
    with pytest.raises(aggregator.RenderError, match="standard input: no CRD was found"):
        aggregator.load(crd_directory / "widget.json", "-").export("jsonschema", tmp_path / "out")
    assert read_directory(tmp_path / "out") == original_files


@pytest.mark.parametrize("sibling", ["kustomization.yaml", "role.yaml"])
@pytest.mark.parametrize("content", [*FAILED_DOWNLOADS.values(), DAMAGED_CONTENTS["truncated after name"]])
def test_damaged_file_with_siblings_does_not_remove_schema(crd_directory, tmp_path, sibling, content):
    (crd_directory / "gadget.yaml").unlink()
    write_files(crd_directory / "gadgets", {"crd.yaml": GADGET_YAML, sibling: "kind: Other"})
    aggregator.load(crd_directory).export("jsonschema", tmp_path / "out")
    write_files(crd_directory / "gadgets", {"crd.yaml": content})
    with pytest.raises(ExportError, match=r"crd\.yaml contains no usable CRD"):
        aggregator.load(crd_directory).export("jsonschema", tmp_path / "out")
    assert "example.com/gadget_v1.json" in read_directory(tmp_path / "out")


def test_unrecognized_files_prevent_only_schema_removal(crd_directory):
    output = crd_directory / "out"
    write_files(crd_directory / "misc", UNRECOGNIZED_FILES)
    for _ in range(2):
        aggregator.load(crd_directory).export("v3", output)
    (crd_directory / "gadget.yaml").unlink()
    with pytest.raises(ExportError, match=r"dashboard\.json contains no usable CRD.*`exclude`"):
        aggregator.load(crd_directory).export("v3", output)
    assert aggregator.load(crd_directory, exclude="misc").export("v3", output).changed


def test_recognized_files_do_not_prevent_schema_removal(crd_directory, tmp_path):
    write_files(crd_directory, RECOGNIZED_FILES)
    aggregator.load(crd_directory).export("jsonschema", tmp_path / "out")
    (crd_directory / "gadget.yaml").unlink()
    assert aggregator.load(crd_directory).export("jsonschema", tmp_path / "out").removed == (
        "example.com/gadget_v1.json",
    )


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize(
    "content",
    [
        GADGET_YAML.encode(),
        GADGET_YAML.encode("utf-16"),
        json.dumps(make_crd()).encode(),
        build_tgz({"a.yaml": GADGET_YAML}),
        build_zip({"a": ""}),
    ],
    ids=["yaml", "utf-16", "json", "tgz", "zip"],
)
def test_export_does_not_replace_possible_stdin_source(tmp_path, monkeypatch, content, link):
    output = write_files(tmp_path, {"in": content}) / "in"
    if link:
        link(tmp_path / "in", output := tmp_path / "link")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(GADGET_YAML.encode())))
    with pytest.raises(ExportError, match="may be one of the inputs"):
        aggregator.load("-").export("v2", output)
    assert output.read_bytes() == content


@pytest.mark.parametrize("format_name", ["v2", "client"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "",
        lambda text: json.dumps(json.loads(text), indent=2, sort_keys=True),
        lambda text: f"<<<<<<< HEAD\n{text}\n=======\n{text}\n>>>>>>> main\n",
    ],
    ids=["emptied", "reformatted", "merge conflict"],
)
def test_export_replaces_edited_export(crd_directory, format_name, edit):
    output = crd_directory / "api.json"
    aggregator.load(crd_directory).export(format_name, output)
    expected = output.read_text()
    output.write_text(edit(expected))
    aggregator.load(crd_directory).export(format_name, output)
    assert output.read_text() == expected


def test_export_does_not_replace_file_in_input_directory(crd_directory):
    write_files(crd_directory, {"values.yaml": "replicas: 1"})
    with pytest.raises(ExportError, match="is one of the inputs"):
        aggregator.load(crd_directory).export("v2", crd_directory / "values.yaml")


@pytest.mark.parametrize("text", [GADGET_YAML, GADGET_YAML.replace("Namespaced", "Nowhere"), "kind: ConfigMap"])
def test_input_is_protected_after_chdir(crd_directory, monkeypatch, text):
    (crd_directory / "gadget.yaml").write_text(text)
    monkeypatch.chdir(crd_directory)
    crds = aggregator.load(".")
    monkeypatch.chdir(crd_directory.parent)
    with pytest.raises(ExportError, match="is one of the inputs"):
        crds.export("v2", crd_directory / "gadget.yaml", kind="Widget")


def test_export_inside_input_directory_can_be_filtered(crd_directory):
    (crd_directory / "Chart.yaml").write_text("apiVersion: v2\nname: shop\n")
    (crd_directory / "package.json").write_text('{\n  "name": "shop"\n}\n')
    aggregator.load(crd_directory).export("v2", crd_directory / "api.json")
    assert aggregator.load(crd_directory).export("v2", crd_directory / "api.json", kind="Widget").changed


def test_check_rejects_same_output_as_export(crd_directory, tmp_path):
    (tmp_path / "out" / "example.com").mkdir(parents=True)
    (tmp_path / "out" / "example.com" / "widget_v1.json").write_text("mine")
    with pytest.raises(ExportError, match="exists and was not written"):
        aggregator.load(crd_directory).export("jsonschema", tmp_path / "out", check=True)


def test_crd_can_be_removed_with_non_crd_files_present(crd_directory, tmp_path):
    (crd_directory / "kustomization.yaml").write_text("resources: [widget.json]")
    (crd_directory / "role.yaml").write_text("apiVersion: rbac.authorization.k8s.io/v1\nkind: Role")
    (tmp_path / "values.yaml").write_text("replicas: 1")
    aggregator.load(tmp_path, exclude="out").export("jsonschema", tmp_path / "out")
    (crd_directory / "gadget.yaml").unlink()
    result = aggregator.load(tmp_path, exclude="out").export("jsonschema", tmp_path / "out")
    assert result.removed == ("example.com/gadget_v1.json",)


def test_failed_export_leaves_directory_unchanged(tmp_path):
    write_export(tmp_path, {"a.json": b"old", "b.json": b"old"})
    original_files = read_directory(tmp_path)

    def raise_disk_full():
        raise OSError("disk full")

    files = {"a.json": Document("", lambda: Body.from_bytes(b"new")), "c.json": Document("", raise_disk_full)}
    with pytest.raises(OSError, match="disk full"):
        DirectoryExport(tmp_path, "v3", files).write()
    assert read_directory(tmp_path) == original_files


def test_unrecorded_file_is_not_replaced(tmp_path):
    (tmp_path / "index.md").write_text("mine")
    with pytest.raises(ExportError, match="was not written by an export"):
        write_export(tmp_path, {"a.md": b"ours", "index.md": b"ours"})
    assert read_directory(tmp_path) == {"index.md": b"mine"}


def test_formats_share_output_directory(tmp_path):
    write_export(tmp_path, {"a.json": b"1"}, "v3")
    write_export(tmp_path, {"b.json": b"2"}, "jsonschema")
    assert write_export(tmp_path, {"c.json": b"3"}, "v3") == 1
    assert sorted(read_directory(tmp_path)) == [EXPORT_RECORD_FILE, "b.json", "c.json"]


def test_edited_record_removes_nothing_outside_output_directory(tmp_path):
    output_directory, outside_file = tmp_path / "out", tmp_path / "kept.json"
    output_directory.mkdir()
    outside_file.write_text("mine")
    (output_directory / "link").symlink_to(tmp_path)
    (output_directory / EXPORT_RECORD_FILE).write_text(
        f"v3 ../kept.json\nv3 {outside_file}\nv3 link/kept.json\nv3 ..\n"
    )
    assert write_export(output_directory, {"a.json": b"1"}) == 0
    assert outside_file.read_text() == "mine"


def test_write_file_preserves_mode_and_symlink(tmp_path):
    target, link = tmp_path / "target.json", tmp_path / "link.json"
    target.touch(0o600)
    link.symlink_to(target)
    write_file(str(link), Body.from_bytes(b"new"))
    assert link.is_symlink()
    assert target.read_bytes() == b"new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_write_file_preserves_fifo(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        read_future = pool.submit(pipe.read_bytes)
        write_file(str(pipe), Body.from_bytes(b"new"))
    assert read_future.result() == b"new"
    assert pipe.is_fifo()
