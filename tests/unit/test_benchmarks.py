"""The benchmark accepts any directory of CRDs and rejects incomplete output."""

import json

import pytest

import aggregator
from aggregator.views.table import VIEWS
from benchmarks import inputs
from benchmarks.workload import Workload
from tests.builders.crds import CASES_DIRECTORY, DEMO_DIRECTORY, build_spec_root, make_crd
from tests.builders.files import build_crd_yaml, write_files


@pytest.fixture
def workload(tmp_path):
    list_items = [
        make_crd("Wheel", schema=build_spec_root(size={"type": "string", "default": "small"})),
        make_crd("Axle"),
    ]
    files = {
        "list.json": json.dumps({"apiVersion": "v1", "kind": "List", "items": list_items}),
        "more/legacy.yaml": (CASES_DIRECTORY / "legacy" / "v1beta1.yaml").read_text(),
        "more/unserved.yml": build_crd_yaml("Horn", unserved=["v1"]),
        "no-spec.yaml": build_crd_yaml("Seat", schema={"type": "object"}),
        ".hidden/draft.yaml": build_crd_yaml("Draft"),
        "logo.png": b"\x89PNG\xff",
    }
    return Workload(write_files(tmp_path / "crds", files))


def test_write_changed_copy_breaks_exactly_returned_crds(workload, tmp_path):
    changed_names = {
        served_version.crd.name for served_version in inputs.write_changed_copy(workload, tmp_path / "changed")
    }

    diff = aggregator.diff(aggregator.load(workload.directory), aggregator.load(tmp_path / "changed"))

    assert changed_names >= {"wheels.example.com", "axles.example.com", "seats.example.com"}
    assert {(change.crd, change.level) for change in diff.changes} == {(name, "breaking") for name in changed_names}


def test_build_valid_manifests_passes_validation(workload, tmp_path):
    (tmp_path / "objects.yaml").write_text("---\n".join(inputs.build_valid_manifests(workload).values()))

    results = aggregator.load(workload.directory).validate_files(tmp_path / "objects.yaml").results

    assert {result.kind for result in results} >= {"Wheel", "Axle", "Seat"}
    assert {result.verdict for result in results} == {"valid"}


@pytest.mark.parametrize("format_name", [view.name for view in VIEWS])
def test_is_complete_export_detects_missing_kind(format_name, tmp_path):
    workload, crds = Workload(DEMO_DIRECTORY), aggregator.load(DEMO_DIRECTORY)
    crds.export(format_name, tmp_path / "all")
    crds.export(format_name, tmp_path / "subset", kind=["Telescope", "Station"])

    assert workload.is_complete_export(format_name, tmp_path / "all")
    assert not workload.is_complete_export(format_name, tmp_path / "subset")
