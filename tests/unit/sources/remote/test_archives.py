import tarfile

import pytest

import aggregator
from aggregator.core import limits
from tests.builders.archives import build_chart_files, build_tgz, build_zip
from tests.builders.files import build_crd_yaml, write_files
from tests.tables.broken_files import HELM_TEMPLATE

FILES = {
    "b/widget.yaml": build_crd_yaml("Widget"),
    "b-later/widget.YML": build_crd_yaml("Widget", scope="Cluster"),
    "b/deep/gadget.json": build_crd_yaml("Gadget"),
    "b/values.yaml": "a: [",
    "b/notes.txt": build_crd_yaml("Note"),
    ".hidden/secret.yaml": build_crd_yaml("Hidden"),
    "broken.yaml": build_crd_yaml("Broken") + "a: [",
}
parametrize_archive_formats = pytest.mark.parametrize(
    ("name", "build_archive"), [("a.tgz", build_tgz), ("a.zip", build_zip)]
)


def list_kinds(crds):
    return [crd.names.kind for crd in crds.crds]


@parametrize_archive_formats
@pytest.mark.parametrize("exclude", [[], ["deep"], ["/b/*.yaml"], ["b/", "!gadget.json"], ["*.yaml", "!widget.yaml"]])
def test_archive_loads_like_equivalent_directory(tmp_path, name, build_archive, exclude):
    write_files(tmp_path, {name: build_archive(dict(reversed(FILES.items())))})

    def load_summary(path):
        crds = aggregator.load(path, exclude=exclude)
        messages = [str(diagnostic).replace(str(path), "") for diagnostic in crds.diagnostics]
        return [(crd.name, crd.scope) for crd in crds.crds], messages

    assert load_summary(tmp_path / name) == load_summary(write_files(tmp_path / "directory", FILES))


def test_nothing_outside_archive_is_read_or_written(tmp_path):
    archive = build_tgz(
        {"./a.yaml": build_crd_yaml("A"), "../up.yaml": build_crd_yaml("Up")}, {"link.yaml": tmp_path / "out.yaml"}
    )
    write_files(tmp_path, {"in/a.tgz": archive, "out.yaml": build_crd_yaml("Out")})
    assert list_kinds(aggregator.load(tmp_path / "in/a.tgz")) == ["A"]
    assert {path.name for path in tmp_path.rglob("*")} == {"in", "a.tgz", "out.yaml"}


@parametrize_archive_formats
def test_links_within_archive_are_followed(tmp_path, name, build_archive):
    files = {
        "a.txt": build_crd_yaml("A"),
        "crds/..2024/b.yaml": build_crd_yaml("B"),
        "crds/c.yaml": build_crd_yaml("C"),
    }
    links = {
        "crds/a.yaml": "../a.txt",
        "crds/..data": "..2024",
        "crds/b.yaml": "..data/b.yaml",
        "crds/copy.yaml": "c.yaml",
        "crds/root": "..",
        "latest": "crds/",
    }
    crds = aggregator.load(write_files(tmp_path, {name: build_archive(files, links)}) / name)
    assert [crd.origin.name for crd in crds.crds] == [f"{tmp_path / name}/crds/{stem}.yaml" for stem in "abc"]
    assert aggregator.diff(crds, crds).changes == ()


def test_hard_link_target_is_relative_to_archive_root(tmp_path):
    archive = build_tgz({"src/a.txt": build_crd_yaml("A")}, {"crds/v1/a.yaml": "./src/a.txt"}, tarfile.LNKTYPE)
    assert list_kinds(aggregator.load(write_files(tmp_path, {"a.tgz": archive}) / "a.tgz")) == ["A"]


@parametrize_archive_formats
@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("b.yaml", "absent.yaml"),
        ("b.yaml", "../a.yaml"),
        ("b.yaml", "/a.yaml"),
        ("b.yaml", "b.yaml"),
        ("more", "../more"),
        ("more", ".hidden"),
    ],
)
def test_unreadable_link_stops_diff_unless_excluded(tmp_path, name, build_archive, link, target):
    archive = build_archive({"a.yaml": build_crd_yaml("A"), ".hidden/b.yaml": build_crd_yaml("B")}, {link: target})
    write_files(tmp_path, {name: archive, "new/a.yaml": build_crd_yaml("A"), "new/b.yaml": build_crd_yaml("B")})
    new = aggregator.load(tmp_path / "new")
    with pytest.raises(aggregator.RenderError) as raised:
        aggregator.diff(aggregator.load(tmp_path / name), new)
    (error,) = raised.value.diagnostics
    assert str(error).startswith(f"{tmp_path / name / link}: is a link")
    changes = aggregator.diff(aggregator.load(tmp_path / name, exclude=link), new).changes
    assert [change.code for change in changes] == ["crd-added"]


def test_unreadable_link_among_manifests_stops_validation(tmp_path):
    archive = build_tgz({"a.yaml": "apiVersion: v1\nkind: Namespace\nmetadata: {name: a}"}, {"b.yaml": "absent.yaml"})
    with pytest.raises(aggregator.SourceError, match=r"b\.yaml is a link"):
        aggregator.load(demo=True).validate_files(write_files(tmp_path, {"a.tgz": archive}) / "a.tgz")


@parametrize_archive_formats
@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"large.bin": bytes(limits.MIB + 1)}, "exceeds the limit of 1 MiB"),
        (dict.fromkeys("abcd", ""), "exceeds the limit of 3 entries"),
        ({"role.yaml": "kind: Role"}, r"no CRD was found, only other kinds \(Role\)"),
    ],
)
def test_unusable_archive_is_rejected_even_with_other_crds(tmp_path, monkeypatch, name, build_archive, files, message):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", limits.MIB)
    monkeypatch.setattr(limits, "MAX_SOURCE_ENTRIES", 3)
    with pytest.raises(aggregator.SourceError, match=f"{name}: .*{message}"):
        aggregator.load(write_files(tmp_path, {name: build_archive(files)}) / name, demo=True)


@parametrize_archive_formats
def test_truncated_archive_is_rejected(tmp_path, name, build_archive):
    archive = build_archive(FILES)
    for length in (*range(0, len(archive), 97), len(archive) - 1):
        with pytest.raises(aggregator.SourceError, match=r"truncated|neither"):
            aggregator.load(write_files(tmp_path, {name: archive[:length]}) / name)


def test_export_does_not_replace_input_archive(tmp_path):
    archive = write_files(tmp_path, {"a.tgz": build_tgz({"a.yaml": build_crd_yaml("A")})}) / "a.tgz"
    with pytest.raises(aggregator.ExportError, match="one of the inputs"):
        aggregator.load(archive).export("v2", archive)


def test_empty_member_does_not_remove_kind_from_previous_export(tmp_path):
    files = {"a.yaml": build_crd_yaml("A"), "b.yaml": build_crd_yaml("B")}
    write_files(tmp_path, {"old.tgz": build_tgz(files), "new.tgz": build_tgz(files | {"b.yaml": ""})})
    aggregator.load(tmp_path / "old.tgz").export("v2", tmp_path / "v2.json")
    with pytest.raises(aggregator.ExportError, match=r"b\.yaml contains no usable CRD"):
        aggregator.load(tmp_path / "new.tgz").export("v2", tmp_path / "v2.json")


def write_chart_directory_and_archive(directory, subchart_files):
    files = {
        "crds/a.yaml": build_crd_yaml("A"),
        "templates/role.yaml": HELM_TEMPLATE,
        "charts/sub-1.0.0.tgz": build_tgz(build_chart_files("sub", subchart_files, "sub/")),
    }
    chart_files = build_chart_files("app", files, "app/")
    write_files(directory, chart_files | {"app.tgz": build_tgz(chart_files)})
    return directory / "app", directory / "app.tgz"


def test_chart_includes_subchart_crds(tmp_path):
    for chart in write_chart_directory_and_archive(tmp_path, {"crds/b.yaml": build_crd_yaml("B")}):
        crds = aggregator.load(chart)
        assert list_kinds(crds) == ["A", "B"]
        assert crds.diagnostics == ()
        assert list_kinds(aggregator.load(chart, exclude="charts")) == ["A"]


def test_templated_crd_hint_names_outermost_chart(tmp_path):
    for chart in write_chart_directory_and_archive(tmp_path, {"templates/b.yaml": HELM_TEMPLATE + build_crd_yaml("B")}):
        (error,) = aggregator.load(chart).diagnostics
        assert f"helm:{chart}," in error.cure
    assert aggregator.load(tmp_path).diagnostics == ()  # Archives are not opened from a chart's parent directory.
    write_files(tmp_path, {"app/templates/c.yaml": HELM_TEMPLATE + build_crd_yaml("C")})
    (error,) = aggregator.load(tmp_path).diagnostics
    assert f"helm:{tmp_path / 'app'}," in error.cure


@pytest.mark.parametrize("name", ["a.tar", "a.tar.xz", "a.yaml.gz"])
def test_unsupported_archive_format_suggests_extraction(tmp_path, name):
    with pytest.raises(aggregator.SourceError, match="Extract it first"):
        aggregator.load(write_files(tmp_path, {name: b"\xfd7zXZ\0"}) / name)
