"""An invalid or missing source keeps its last good CRDs and reports an error. A deliberate removal takes effect."""

import json
import shutil

import pytest

from aggregator.catalog.store import Catalog
from aggregator.sources.files import source as file_source
from tests.builders.crds import make_crd
from tests.builders.files import CRD_A_YAML, CRD_B_YAML, CRD_C_YAML, write_yaml_documents

INVALID_DOCUMENTS = {
    "garbage": "a: [\n",
    "another kind": "kind: Deployment\nspec: [\n",
    "unparsable CRD": f"{CRD_C_YAML}a: [\n",
    "invalid CRD": CRD_C_YAML.replace("Namespaced", "Nowhere"),
    "template": f"{{{{- if .Values.c }}}}\n{CRD_C_YAML}",
}


@pytest.fixture
def crd_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(file_source, "_DELETION_DEBOUNCE_SECONDS", 0)
    (tmp_path / "crds").mkdir()
    write_yaml_documents(tmp_path / "crds" / "a.yaml", CRD_A_YAML)
    write_yaml_documents(tmp_path / "crds" / "b.yaml", CRD_B_YAML)
    return tmp_path / "crds"


class ManualWatcher:
    """A `FileSource` and its catalog, refreshed by the test instead of a watcher thread."""

    def __init__(self, path):
        self.source = file_source.FileSource([str(path)])
        self.catalog = Catalog()
        self._apply_update(self.source.read())

    def _apply_update(self, update):
        self.catalog.update(self.source.name, update.load_results)
        self.is_complete = not update.is_partial

    def refresh_state(self):
        """Refresh the source, and return the concatenated published kinds and whether there is an error."""
        self._apply_update(self.source.refresh())
        snapshot = self.catalog.get_snapshot()
        kinds = "".join(version.kind for version in snapshot.list_served_versions())
        return kinds, any(diagnostic.is_error for diagnostic in snapshot.diagnostics)


@pytest.mark.parametrize("is_initially_invalid", [True, False])
@pytest.mark.parametrize("case", INVALID_DOCUMENTS)
def test_removed_crd_is_unpublished_despite_other_invalid_document(tmp_path, case, is_initially_invalid):
    write_yaml_documents(
        tmp_path / "all.yaml", CRD_A_YAML, CRD_B_YAML, INVALID_DOCUMENTS[case] if is_initially_invalid else ""
    )
    watcher = ManualWatcher(tmp_path)
    write_yaml_documents(tmp_path / "all.yaml", CRD_A_YAML, INVALID_DOCUMENTS[case])
    assert watcher.refresh_state() == ("A", True)


@pytest.mark.parametrize(
    "invalid_document",
    [
        f"{CRD_B_YAML}a: [\n",
        CRD_B_YAML.replace("bs.example.com", "typo"),
        CRD_B_YAML.replace("bs.example.com", "{{ .Values.name }} x"),
    ],
)
def test_only_invalid_crd_is_retained(tmp_path, invalid_document):
    write_yaml_documents(tmp_path / "all.yaml", CRD_A_YAML, CRD_B_YAML, CRD_C_YAML)
    watcher = ManualWatcher(tmp_path)
    write_yaml_documents(tmp_path / "all.yaml", CRD_A_YAML, invalid_document)
    assert watcher.refresh_state() == ("AB", True)
    write_yaml_documents(tmp_path / "all.yaml", invalid_document)
    assert watcher.refresh_state() == ("B", True)


def test_invalid_crd_without_name_is_retained_but_removed_crd_is_not(tmp_path):
    unnamed_document = "kind: CustomResourceDefinition\nspec: [\n"
    write_yaml_documents(tmp_path / "all.yaml", CRD_A_YAML, CRD_B_YAML, CRD_C_YAML)
    watcher = ManualWatcher(tmp_path)
    write_yaml_documents(tmp_path / "all.yaml", CRD_A_YAML, unnamed_document, CRD_C_YAML)
    assert watcher.refresh_state() == ("ABC", True)
    write_yaml_documents(tmp_path / "all.yaml", CRD_A_YAML, unnamed_document)
    assert watcher.refresh_state() == ("AB", True)


@pytest.mark.parametrize("length", [0, 5, 300])
def test_truncated_list_retains_all_crds(tmp_path, length):
    text = json.dumps({"kind": "List", "items": [make_crd("A"), make_crd("B")]})
    write_yaml_documents(tmp_path / "all.json", text)
    watcher = ManualWatcher(tmp_path)
    write_yaml_documents(tmp_path / "all.json", text[:length])
    assert watcher.refresh_state() == ("AB", True)


@pytest.mark.parametrize("text", ["\n", "404: Not Found", "Error: chart not found\n", '{"kind": "Status"}'])
def test_file_overwritten_by_failed_command_retains_crds(tmp_path, text):
    write_yaml_documents(tmp_path / "all.yaml", CRD_A_YAML, CRD_B_YAML)
    watcher = ManualWatcher(tmp_path)
    write_yaml_documents(tmp_path / "all.yaml", text)
    assert watcher.refresh_state() == ("AB", True)
    write_yaml_documents(tmp_path / "all.yaml", "apiVersion: v1\nkind: ConfigMap")
    assert watcher.refresh_state() == ("", False)


def test_deleted_explicit_file_retains_crds_until_recreated(crd_directory):
    watcher = ManualWatcher(crd_directory / "a.yaml")
    (crd_directory / "a.yaml").unlink()
    assert watcher.refresh_state() == ("A", True)
    write_yaml_documents(crd_directory / "a.yaml", CRD_C_YAML)
    assert watcher.refresh_state() == ("C", False)


def test_deleted_directory_retains_crds_until_repopulated(crd_directory):
    watcher = ManualWatcher(crd_directory)
    shutil.rmtree(crd_directory)
    assert watcher.refresh_state() == ("AB", True)
    crd_directory.mkdir()
    for _ in range(2):  # Each call refreshes the source, and a second refresh must keep the CRDs too.
        assert watcher.refresh_state() == ("AB", True)
    write_yaml_documents(crd_directory / "a.yaml", CRD_C_YAML)
    assert watcher.refresh_state() == ("C", False)


def test_deleting_directory_does_not_restore_removed_crd(crd_directory):
    watcher = ManualWatcher(crd_directory)
    (crd_directory / "a.yaml").unlink()
    assert watcher.refresh_state() == ("B", False)
    shutil.rmtree(crd_directory)
    assert watcher.refresh_state() == ("B", True)


def test_directory_emptied_between_refreshes_retains_crds(crd_directory):
    watcher = ManualWatcher(crd_directory)
    shutil.rmtree(crd_directory)
    crd_directory.mkdir()
    for _ in range(2):  # Each call refreshes the source, and a second refresh must keep the CRDs too.
        assert watcher.refresh_state() == ("AB", True)


def test_directory_retains_crds_during_regeneration(crd_directory):
    write_yaml_documents(crd_directory / "kustomization.yaml", "kind: Kustomization")
    watcher = ManualWatcher(crd_directory)
    for name in ("a.yaml", "b.yaml"):
        (crd_directory / name).unlink()
    assert watcher.refresh_state() == ("AB", True)
    write_yaml_documents(crd_directory / "c.yaml", CRD_C_YAML)
    assert watcher.refresh_state() == ("C", False)


def test_deleting_files_individually_removes_all_crds(crd_directory):
    watcher = ManualWatcher(crd_directory)
    for name, remaining_kinds in (("a.yaml", "B"), ("b.yaml", "")):
        (crd_directory / name).unlink()
        assert watcher.refresh_state() == (remaining_kinds, False)


def test_source_is_incomplete_until_directory_exists(crd_directory):
    watcher = ManualWatcher(crd_directory.with_name("later"))
    assert not watcher.is_complete
    crd_directory.rename(crd_directory.with_name("later"))
    assert watcher.refresh_state() == ("AB", False)
    assert watcher.is_complete
