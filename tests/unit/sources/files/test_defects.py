"""An input from which no CRD could be read is never treated as an input that omits the CRD."""

import io
import json

import pytest
from click.testing import CliRunner

import aggregator
from aggregator.cli.validate import validate
from tests.builders.archives import build_tgz
from tests.builders.files import build_crd_yaml, write_files
from tests.tables.damaged_files import FAILED_DOWNLOADS, GLOB_SIBLINGS, RECOGNIZED_FILES, UNRECOGNIZED_FILES

WIDGET_FILES = {"widget.yaml": build_crd_yaml("Widget")}
WIDGET = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}}


def get_error_sources(raised):
    return [diagnostic.source for diagnostic in raised.value.diagnostics]


def diff_directories(tmp_path, old_files, new_files, exclude=()):
    old, new = write_files(tmp_path / "old", old_files), write_files(tmp_path / "new", new_files)
    changes = aggregator.diff(aggregator.load(old, exclude=exclude), aggregator.load(new, exclude=exclude)).changes
    return [change.code for change in changes]


@pytest.mark.parametrize("content", [*FAILED_DOWNLOADS.values(), '{"reason": "unknown"}'])
def test_explicit_file_without_crds_is_error_even_with_other_sources(tmp_path, content):
    write_files(tmp_path, WIDGET_FILES | {"download.yaml": content})
    with pytest.raises(aggregator.RenderError) as raised:
        aggregator.load(*tmp_path.iterdir()).validate(WIDGET)
    assert get_error_sources(raised) == [str(tmp_path / "download.yaml")]


@pytest.mark.parametrize("content", [*FAILED_DOWNLOADS.values(), "kind: Role"])
@pytest.mark.parametrize("demo", [False, True])
def test_standard_input_without_crds_is_error(monkeypatch, content, demo):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    crds = aggregator.load("-", demo=demo)
    assert [error.code.slug for error in crds.diagnostics].count("no-crds") <= 1
    with pytest.raises(aggregator.RenderError) as raised:
        crds.validate(WIDGET)
    assert get_error_sources(raised) == ["standard input"]


def test_glob_may_match_other_manifests(tmp_path):
    crds = aggregator.load(*write_files(tmp_path, WIDGET_FILES | GLOB_SIBLINGS).iterdir())
    assert crds.diagnostics == ()
    assert crds.validate(WIDGET).verdict == "valid"
    assert aggregator.diff(aggregator.load(tmp_path / "widget.yaml"), crds).changes == ()


@pytest.mark.parametrize("source", [".", "role.json"])
def test_validation_requires_crd_in_file_sources(tmp_path, source):
    with pytest.raises(aggregator.RenderError, match="no CRD was found"):
        aggregator.load(write_files(tmp_path, GLOB_SIBLINGS) / source).validate(WIDGET)


@pytest.mark.parametrize("files", [{}, {"a.yaml": "404: Not Found"}])
def test_explicit_directory_without_manifests_stops_validation(tmp_path, files):
    with pytest.raises(aggregator.RenderError) as raised:
        aggregator.load(write_files(tmp_path, files), demo=True).validate(WIDGET)
    assert get_error_sources(raised) == [str(tmp_path)]


@pytest.fixture
def gadget_path(tmp_path):
    manifest = "apiVersion: other.example.com/v1\nkind: Gadget\nmetadata: {name: a}"
    return write_files(tmp_path, {"a.yaml": manifest}) / "a.yaml"


@pytest.mark.parametrize("case", ["empty", "lfs pointer", "html"])
def test_damaged_file_stops_skip_unknown_only_if_kind_is_skipped(tmp_path, gadget_path, case):
    crds = aggregator.load(write_files(tmp_path / "crds", WIDGET_FILES | {"sub/gadget.yaml": FAILED_DOWNLOADS[case]}))
    with pytest.raises(aggregator.RenderError) as raised:
        crds.validate_files(gadget_path, skip_unknown=True)
    assert get_error_sources(raised) == [str(tmp_path / "crds/sub/gadget.yaml")]
    assert crds.validate_files(gadget_path, skip_unknown=True, allow_unchecked=True)
    assert crds.validate_files(gadget_path, skip_unknown=True, skip_kind="Gadget")
    assert crds.validate_files(tmp_path / "crds/widget.yaml", skip_unknown=True)


def test_other_files_do_not_stop_skip_unknown(tmp_path, gadget_path):
    crds = aggregator.load(write_files(tmp_path / "crds", WIDGET_FILES | RECOGNIZED_FILES | UNRECOGNIZED_FILES))
    assert crds.validate_files(gadget_path, skip_unknown=True)


@pytest.mark.parametrize(
    ("source", "exit_code"), [("other", 2), ("other/role.json", 2), ("other.tgz", 2), ("crds", 0), ("copy.yaml", 0)]
)
def test_each_crds_option_requires_crd(tmp_path, monkeypatch, caplog, source, exit_code):
    write_files(tmp_path / "crds", WIDGET_FILES)
    write_files(tmp_path / "other", GLOB_SIBLINGS)
    write_files(
        tmp_path,
        {"a.json": json.dumps(WIDGET), "other.tgz": build_tgz(GLOB_SIBLINGS), "copy.yaml": build_crd_yaml("Widget")},
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("aggregator.core.logs.configure_logging", lambda level: None)
    result = CliRunner().invoke(validate, ["a.json", "--crds=crds/widget.yaml", f"--crds={source}"])
    assert result.exit_code == exit_code
    assert (f"{source}: no CRD was found" in caplog.text + result.stderr) == bool(exit_code)


@pytest.mark.parametrize("path", ["gadget.yaml", "gadgets/crd.yaml"])
@pytest.mark.parametrize("content", [*FAILED_DOWNLOADS.values(), build_crd_yaml("Gadget").partition("spec:")[0]])
def test_damaged_file_stops_diff_unless_excluded(tmp_path, path, content):
    common_files = WIDGET_FILES | {"gadgets/kustomization.yaml": "resources: [crd.yaml]"}
    damaged_files, intact_files = common_files | {path: content}, common_files | {path: build_crd_yaml("Gadget")}
    for side, old_files, new_files in (("old", damaged_files, intact_files), ("new", intact_files, damaged_files)):
        with pytest.raises(aggregator.RenderError, match=f"the {side} CRDs have 1 error") as raised:
            diff_directories(tmp_path, old_files, new_files)
        assert get_error_sources(raised) == [str(tmp_path / side / path)]
        assert diff_directories(tmp_path, old_files, new_files, exclude=path) == []


def test_empty_archive_member_stops_since(tmp_path):
    write_files(tmp_path, {"old.tgz": build_tgz(WIDGET_FILES | {"gadget.yaml": ""})})
    with pytest.raises(aggregator.RenderError, match=r"gadget\.yaml: is empty"):
        aggregator.load(demo=True).render_files("markdown", since=aggregator.load(tmp_path / "old.tgz"))


def test_damaged_files_do_not_stop_diff_if_no_crd_is_missing(tmp_path):
    files = WIDGET_FILES | {f"{case}.yaml": content for case, content in FAILED_DOWNLOADS.items()}
    assert diff_directories(tmp_path, WIDGET_FILES, files | {"gadget.yaml": build_crd_yaml("Gadget")}) == ["crd-added"]


def test_recognized_files_and_files_on_both_sides_do_not_stop_diff(tmp_path):
    new_files = (
        WIDGET_FILES | UNRECOGNIZED_FILES | {"gadget.yaml": build_crd_yaml("Gadget"), "settings.json": '{"a": 2}'}
    )
    assert diff_directories(tmp_path, WIDGET_FILES | RECOGNIZED_FILES | UNRECOGNIZED_FILES, new_files) == ["crd-added"]


@pytest.mark.parametrize(
    "new_files",
    [
        {"b/crd.yaml": "", "a/crd.yaml": build_crd_yaml("Gadget")},
        {"a/crd.yaml": "{}", "gadget.yaml": build_crd_yaml("Gadget")},
        {"renamed.yaml": build_crd_yaml("Gadget")},
    ],
)
def test_file_without_counterpart_stops_diff_unless_unchecked_is_allowed(tmp_path, caplog, new_files):
    with pytest.raises(aggregator.RenderError, match=r"crd\.yaml: is empty"):
        diff_directories(tmp_path, WIDGET_FILES | {"a/crd.yaml": ""}, WIDGET_FILES | new_files)
    assert aggregator.diff(aggregator.load(tmp_path / "old"), aggregator.load(tmp_path / "new"), allow_unchecked=True)
    assert "crd.yaml was not checked" in caplog.text


def test_placeholders_on_both_sides_do_not_stop_diff(tmp_path):
    files = WIDGET_FILES | {"placeholder.yaml": "", "testdata/error.json": FAILED_DOWNLOADS["json error"]}
    assert diff_directories(tmp_path, files, files | {"gadget.yaml": build_crd_yaml("Gadget")}) == ["crd-added"]
