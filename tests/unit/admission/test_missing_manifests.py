"""Validation fails for input that is unreadable or contains no manifest."""

import pytest

import aggregator

CONFIG_MAP = '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}'
NON_MANIFESTS = {
    "empty": "",
    "comment": "# nothing\n",
    "text": "404: Not Found",
    "html": "<!DOCTYPE html>\n<html><body>Sign in</body></html>\n",
    "json error": '{"message": "Not Found"}',
    "status": '{"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "code": 403}',
    "truncated list": "apiVersion: v1\nitems: [",
    "syntax error": "a: [",
    "scalar in array": f"[{CONFIG_MAP}, 1]",
}


@pytest.fixture(scope="module")
def crds():
    return aggregator.load(demo=True)


@pytest.fixture
def valid_path(tmp_path):
    (tmp_path / "valid.json").write_text(CONFIG_MAP)
    return tmp_path / "valid.json"


@pytest.fixture(params=NON_MANIFESTS)
def non_manifest_path(request, tmp_path):
    (tmp_path / "download.yaml").write_text(NON_MANIFESTS[request.param])
    return tmp_path / "download.yaml"


def test_non_manifest_with_valid_objects_exits_2(crds, valid_path, non_manifest_path):
    validation = crds.validate_files(valid_path, non_manifest_path, skip_unknown=True, allow_unchecked=True)
    assert validation.get_exit_code() == 2
    assert [result.source for result in validation.results if result.is_unreadable] == [str(non_manifest_path)]


def test_non_manifest_with_invalid_objects_exits_1(crds, tmp_path, non_manifest_path):
    (tmp_path / "invalid.json").write_text(CONFIG_MAP.replace('"a"', '"A"'))
    assert crds.validate_files(tmp_path / "invalid.json", non_manifest_path).get_exit_code() == 1


def test_non_manifest_in_old_objects_or_diff_manifests_raises_source_error(crds, valid_path, non_manifest_path):
    with pytest.raises(aggregator.SourceError, match=r"the old objects cannot be read: .*download\.yaml"):
        crds.validate_files(valid_path, old=[valid_path, non_manifest_path])
    with pytest.raises(aggregator.SourceError, match=r"download\.yaml") as exc_info:
        aggregator.diff(crds, crds, manifests=[valid_path, non_manifest_path])
    assert str(exc_info.value).count("download.yaml") == 1


def test_old_directory_without_manifests_requires_allow_empty(crds, valid_path, tmp_path):
    (tmp_path / "old").mkdir()
    with pytest.raises(aggregator.SourceError, match="there is no manifest"):
        crds.validate_files(valid_path, old=tmp_path / "old")
    assert crds.validate_files(valid_path, old=tmp_path / "old", allow_empty=True)


@pytest.mark.parametrize("content", ["apiVersion: v1\nitems: []\nkind: List\n", '{"kind": "PodList", "items": []}'])
def test_empty_list_passes_only_for_existing_objects(crds, valid_path, tmp_path, content):
    (path := tmp_path / "list.yaml").write_text(content)
    assert crds.validate_files(valid_path, old=path)
    assert aggregator.diff(crds, crds, manifests=path)
    assert crds.validate_files(valid_path, path).get_exit_code() == 2


def test_directory_without_manifests_fails_despite_other_sources(crds, valid_path, tmp_path):
    (directory := tmp_path / "downloads").mkdir()
    (directory / "a.yaml").write_text(NON_MANIFESTS["text"])
    assert crds.validate_files(valid_path, directory).get_exit_code() == 2
    assert crds.validate_files(valid_path, directory, allow_empty=True)
    with pytest.raises(aggregator.SourceError, match="downloads contains no manifest"):
        crds.validate_files(valid_path, old=[valid_path, directory])


def test_explicit_kustomization_passes_only_with_manifests(crds, valid_path, tmp_path):
    (path := tmp_path / "kustomization.yaml").write_text("resources: [valid.json]")
    assert crds.validate_files(valid_path, path)
    with pytest.raises(aggregator.SourceError, match="there is no manifest"):
        crds.validate_files(path)


def test_unrelated_array_in_directory_is_skipped(crds, valid_path):
    valid_path.with_name("other.json").write_text('["a", {"apiVersion": "2020-01-01"}]')
    assert crds.validate_files(valid_path.parent)
