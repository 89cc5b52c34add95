"""Directory scans ignore non-CRD files, and describe them only if no CRD is found."""

import pytest
import yaml

from aggregator.catalog.report import collect_diagnostics
from aggregator.sources.files import crds
from aggregator.sources.files.scanning import scan_paths
from tests.builders.crds import load_snapshot, make_crd, read_crds
from tests.tables.broken_files import BROKEN_CRDS, CRD_HEADER, CRD_YAML, HELM_TEMPLATE

NON_CRD_FILES = {
    "broken": b"a: [",
    "not text": b"name: caf\xe9",
    "joined": b"apiVersion: v1\nkind: Secret\n" * 2,
    "templated role": f"{HELM_TEMPLATE}rules:\n- apiGroups: [apiextensions.k8s.io]\n".encode(),
    "templated target": b"{{ a }}: [\npatches:\n- target:\n    kind: CustomResourceDefinition\n",
    "assertion": f"{CRD_HEADER}status: {{storedVersions: [v1]}}".encode(),
    "reference": CRD_HEADER.encode(),
    "patch of versions": f"{CRD_HEADER}spec:\n  versions: [{{name: v1, served: false}}]".encode(),
    "deleting patch": f"{CRD_HEADER}$patch: delete".encode(),
}


def load_diagnostics(*paths):
    return collect_diagnostics(load_snapshot(*paths))


@pytest.mark.parametrize("case", NON_CRD_FILES)
def test_file_without_crd_is_not_error(tmp_path, case):
    (tmp_path / "crd.yaml").write_text(CRD_YAML)
    (tmp_path / "other.yaml").write_bytes(NON_CRD_FILES[case])
    assert load_diagnostics(tmp_path) == ()


@pytest.mark.parametrize("case", BROKEN_CRDS)
def test_invalid_file_with_crd_is_error(tmp_path, case):
    (tmp_path / "crd.yaml").write_bytes(BROKEN_CRDS[case])
    assert {diagnostic.source for diagnostic in load_diagnostics(tmp_path) if diagnostic.is_error} >= {
        str(tmp_path / "crd.yaml")
    }


@pytest.mark.parametrize(
    ("content", "declared"),
    [
        (f"{HELM_TEMPLATE}{CRD_YAML}", ("example.com", "Gadget")),
        (CRD_YAML.replace("group: example.com", "group: example.{{ .Values.top }}") + HELM_TEMPLATE, (None, "Gadget")),
        (CRD_YAML + yaml.safe_dump(make_crd()), (None, None)),
    ],
)
def test_unreadable_crd_declares_only_unambiguous_group_and_kind(content, declared):
    (error,) = read_crds(content.encode(), "a").diagnostics
    assert error.declared == (*declared, None)


def test_file_without_crd_marker_is_not_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(crds, "read_documents", None)
    (tmp_path / "role.yaml").write_text("kind: Role")
    assert [diagnostic.cause for diagnostic in load_diagnostics(tmp_path)] == [
        "no CRD was found, only other kinds (Role)"
    ]


@pytest.mark.parametrize(
    ("content", "message", "hint"),
    [
        (HELM_TEMPLATE, "only a chart's templates (1 file)", "helm template"),
        (
            "apiVersion: apiextensions.crossplane.io/v1\nkind: CompositeResourceDefinition",
            "Crossplane XRDs",
            "--cluster",
        ),
        (
            "\n---\n".join(f"apiVersion: v1\nkind: {kind}" for kind in "ABCDEFG"),
            "other kinds (A, B, C, D, E and 2 more)",
            "Specify files",
        ),
    ],
)
def test_no_crds_diagnostic_describes_other_content(tmp_path, content, message, hint):
    (tmp_path / "a.yaml").write_text(content)
    for path in (tmp_path, tmp_path / "a.yaml"):
        diagnostic = load_diagnostics(path)[-1]
        assert diagnostic.code.slug == "no-crds"
        assert message in diagnostic.cause
        assert hint in diagnostic.cure


@pytest.mark.parametrize(
    ("globs", "excluded_names"),
    [
        (["test"], {"test/a.yaml", "config/test/b.yaml"}),
        (["test/"], {"test/a.yaml", "config/test/b.yaml"}),
        (["/test"], {"test/a.yaml"}),
        (["./test"], {"test/a.yaml"}),
        (["repo/test/"], {"test/a.yaml"}),
        (["config/*.yaml"], {"config/a.yaml"}),
        (["config/**/*.yaml"], {"config/a.yaml", "config/test/b.yaml"}),
        (["a.*", "!config/a.yaml"], {"a.yaml", "test/a.yaml"}),
        (["repo", "a.yaml/"], set()),
    ],
)
def test_exclude_follows_gitignore_syntax(tmp_path, monkeypatch, globs, excluded_names):
    names = {"a.yaml", "test/a.yaml", "config/a.yaml", "config/test/b.yaml"}
    for name in names:
        (tmp_path / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "repo" / name).touch()
    monkeypatch.chdir(tmp_path)
    assert set(scan_paths(["repo"], globs).files) == {f"repo/{name}" for name in names - excluded_names}


def test_excluded_directory_is_skipped_but_explicit_file_is_read(tmp_path):
    (tmp_path / "test").mkdir()
    (tmp_path / "test" / "a.yaml").touch()
    scan = scan_paths([str(tmp_path), str(tmp_path / "test" / "a.yaml")], ["test", "*.yaml"])
    assert scan.directories == {str(tmp_path)}
    assert set(scan.files) == {str(tmp_path / "test" / "a.yaml")}
