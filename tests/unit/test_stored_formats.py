"""Files written by previous releases still load without data loss."""

import json
import shutil

import aggregator
from aggregator.library.export.directory import EXPORT_RECORD_FILE
from tests.builders.crds import STORED_V1_DIRECTORY, build_spec_root, make_crd
from tests.builders.files import save_crds
from tests.builders.schemas import INTEGER
from tests.harness.exports import read_directory

STORED_V2_DIRECTORY = STORED_V1_DIRECTORY.with_name("v2")


def test_format_1_base_round_trips_documents_discovery_and_version():
    base, stored_files = (
        aggregator.load(base=STORED_V1_DIRECTORY / "base"),
        read_directory(STORED_V1_DIRECTORY / "base"),
    )
    del stored_files[EXPORT_RECORD_FILE]
    assert len(stored_files) == 3
    assert base.input_diagnostics == ()
    assert base.render_files("v3") == stored_files
    definitions = json.loads(base.render("v2"))["definitions"]
    assert definitions["com.example.garden.v1.Shed"]["description"] == "A painted shed."
    assert definitions["com.example.harbour.v1.Buoy"]["description"] == "A painted buoy."


def test_export_manages_every_file_of_format_1_export(tmp_path):
    output_directory = shutil.copytree(STORED_V1_DIRECTORY / "export", tmp_path / "export")
    (output_directory / "mine.md").write_bytes(b"mine")
    save_crds(tmp_path / "crds.yaml", make_crd(scope="Cluster"))
    crds = aggregator.load(tmp_path / "crds.yaml")
    result = crds.export("markdown", output_directory)
    assert sorted(result.changed) == ["example.com/v1/widgets.md", "index.md"]
    assert result.removed == ("example.com/v1/gadgets.md",)
    expected_record = b"markdown example.com/v1/widgets.md\nmarkdown index.md\n"
    assert read_directory(output_directory) == crds.render_files("markdown") | {
        "mine.md": b"mine",
        EXPORT_RECORD_FILE: expected_record,
    }


def _load_widget(path, **spec_fields):
    save_crds(path, make_crd(schema=build_spec_root(**spec_fields)))
    return aggregator.load(path)


def test_format_2_base_round_trips_with_group_documents():
    expected = read_directory(STORED_V2_DIRECTORY / "base")
    del expected[EXPORT_RECORD_FILE]
    assert "groups/garden.example.com.json" in expected
    assert aggregator.load(base=STORED_V2_DIRECTORY / "base").render_files("v3") == expected


def test_format_2_client_export_keeps_every_type_name(tmp_path):
    previous_path = STORED_V2_DIRECTORY / "client" / "widget.json"
    crds = _load_widget(tmp_path / "crd.yaml", size=INTEGER, limit={"type": "object", "properties": {"count": INTEGER}})
    schemas = json.loads(crds.render("client", keep_names=previous_path))["components"]["schemas"]
    assert "Quota" in schemas
    assert schemas.keys() >= json.loads(previous_path.read_bytes())["components"]["schemas"].keys()


def test_format_2_accept_file_accepts_listed_changes(tmp_path):
    old = _load_widget(tmp_path / "old.yaml", size=INTEGER, limit=INTEGER)
    new = _load_widget(tmp_path / "new.yaml", size=INTEGER | {"maximum": 5})
    diff = aggregator.diff(old, new, accept=STORED_V2_DIRECTORY / "accepted.yaml")
    assert {change.code: change.accepted for change in diff.changes} == {
        "field-removed": "No controller reads it.",
        "limit-tightened": "The largest size in use is 3.",
    }
    assert diff.passed()
