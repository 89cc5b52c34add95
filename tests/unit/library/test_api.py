"""The public Python API."""

import inspect
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import aggregator
from tests.builders.crds import CASES_DIRECTORY, DEMO_DIRECTORY, make_crd
from tests.harness.exports import read_directory


@pytest.fixture(scope="module")
def crds():
    return aggregator.load(DEMO_DIRECTORY)


def test_public_names_are_stable():
    error_names = [
        "Error",
        "ExportError",
        "FilterError",
        "InputError",
        "MissingEngineError",
        "RenderError",
        "SourceError",
    ]
    names = sorted(
        ["Crd", "CrdSet", "Diagnostic", "Exported", "Problem", "Report", "Result", "Validation", "load", *error_names]
    )
    names = sorted([*names, "Acceptance", "Change", "Diff", "Update", "diff"])
    assert sorted(aggregator.__all__) == [name for name in dir(aggregator) if not name.startswith("_")] == names
    assert [getattr(aggregator, name).__name__ for name in names] == names
    assert all(issubclass(getattr(aggregator, name), aggregator.Error) for name in error_names)
    members = {name for name in dir(aggregator.CrdSet) if not name.startswith("_")}
    methods = {"check", "validate", "validate_files", "render", "render_files", "export"}
    assert members == {"crds", "diagnostics", "input_diagnostics", *methods}


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        (["missing.yaml"], {}, "missing.yaml"),
        ([], {}, "no source"),
        ([], {"base": "missing"}, "no built-in API"),
    ],
)
def test_unreadable_source_raises_source_error(tmp_path, monkeypatch, sources, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(aggregator.SourceError, match=message):
        aggregator.load(*sources, **options)


@pytest.mark.parametrize(
    ("method", "format_name", "message"),
    [
        ("render", "v4", "unknown format"),
        ("render_files", "v4", "unknown format"),
        ("render", "jsonschema", "is a directory format"),
        ("render_files", "client", "is a single-file format"),
    ],
)
def test_unsupported_format_raises_render_error(crds, method, format_name, message):
    with pytest.raises(aggregator.RenderError, match=message):
        getattr(crds, method)(format_name)


@pytest.mark.parametrize(
    "terms", [{"kind": "Telescop"}, {"group": ["nowhere"]}, {"version": "v9"}, {"kind": list(map(str, range(5000)))}]
)
def test_invalid_filter_raises_filter_error(crds, terms):
    with pytest.raises(aggregator.FilterError):
        crds.render("client", **terms)


@pytest.mark.parametrize(
    ("format_name", "output"),
    [("client", "file/out"), ("jsonschema", "file/out"), ("jsonschema", "file"), ("client", "."), ("client", "")],
)
def test_unwritable_output_raises_export_error(crds, tmp_path, monkeypatch, format_name, output):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text("mine")
    with pytest.raises(aggregator.ExportError):
        crds.export(format_name, output)
    assert read_directory(tmp_path) == {"file": b"mine"}


def test_invalid_file_is_diagnostic_until_render_raises():
    invalid_crds = aggregator.load(CASES_DIRECTORY / "troubled")
    assert not invalid_crds.check().passed()
    with pytest.raises(aggregator.RenderError) as raised:
        invalid_crds.render("v2")
    assert raised.value.diagnostics
    assert all(diagnostic in invalid_crds.diagnostics for diagnostic in raised.value.diagnostics)


def test_crd_set_is_thread_safe(crds, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        shared_crds = pool.submit(aggregator.load, DEMO_DIRECTORY).result()
        renders = [pool.submit(shared_crds.render, "client") for _ in range(4)]
        exported = pool.submit(shared_crds.export, "jsonschema", tmp_path)
        assert pool.submit(shared_crds.check).result() == crds.check()
    assert {render.result() for render in renders} == {crds.render("client")}
    assert json.loads(renders[0].result())["paths"]
    exported_files = {name: (tmp_path / name).read_bytes() for name in exported.result().changed}
    assert exported_files == crds.render_files("jsonschema")


def test_kustomize_warns_about_crd_shadowed_by_bundled_apis(tmp_path, caplog):
    (tmp_path / "crd.json").write_text(json.dumps(make_crd(group="rbac.authorization.k8s.io")))
    crds = aggregator.load(tmp_path / "crd.json")
    for _ in range(2):
        crds.export("kustomize", tmp_path / "schema.json")
    assert "builtin-group" in caplog.text


def test_jsonschema_includes_index_when_builtins_are_requested():
    assert "all.json" in aggregator.load(demo=True, builtins=True).render_files("jsonschema", kind="Telescope")


def test_diagnostic_exposes_message_and_hint_as_cause_and_cure(tmp_path):
    (tmp_path / "broken.yaml").write_text("kind: [")
    diagnostic = aggregator.load(tmp_path / "broken.yaml").diagnostics[0]
    assert diagnostic.cause.startswith("not valid YAML")
    assert diagnostic.cure.startswith("Correct the file")


@pytest.mark.parametrize(
    "function", [aggregator.load, aggregator.diff, aggregator.RenderError, aggregator.CrdSet.export]
)
def test_public_signature_can_be_inspected(function):
    assert inspect.signature(function).parameters
