"""`skip_unknown` skips only the kinds that a missing CRD could explain."""

import json

import pytest

import aggregator
from tests.builders.crds import CASES_DIRECTORY, make_crd


@pytest.fixture(scope="module")
def crds(tmp_path_factory):
    path = tmp_path_factory.mktemp("crds") / "crds.json"
    kinds = {"Certificate": "cert-manager.io", "Application": "argoproj.io", "HTTPRoute": "gateway.example.com"}
    path.write_text(json.dumps([make_crd(kind, group) for kind, group in kinds.items()]))
    return aggregator.load(path)


@pytest.mark.parametrize(("file_name", "object_count"), [("misspelled-kinds.yaml", 4), ("removed-apis.yaml", 6)])
def test_misspelled_kinds_and_removed_versions_fail(crds, file_name, object_count):
    results = crds.validate_files(CASES_DIRECTORY / "builtin" / file_name, skip_unknown=True).results
    assert [error.reason for result in results for error in result.errors] == ["UnknownKind"] * object_count


@pytest.mark.parametrize(
    ("api_version", "kind", "expected"),
    [
        *(("cert-manager.io/v1", kind, "invalid") for kind in ("Certifcate", "Certificates", "Certificaet")),
        *(("cert-manager.io/v1", kind, "invalid") for kind in ("certificate", "Sertificate")),
        ("settings.k8s.io/v1alpha1", "PodPreset", "invalid"),
        ("argoproj.io/v1", "Rollout", "skipped"),
        ("argoproj.io/v1alpha1", "Workflow", "skipped"),
        ("argoproj.io/v1", "ApplicationSet", "skipped"),
        ("gateway.example.com/v1alpha2", "TCPRoute", "skipped"),
        ("serving.knative.dev/v1", "Service", "skipped"),
        ("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "skipped"),
        ("skaffold/v4beta1", "Config", "skipped"),
    ],
)
def test_skip_unknown_classifies_unknown_kind(crds, tmp_path, api_version, kind, expected):
    (tmp_path / "a.json").write_text(json.dumps({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}}))
    (result,) = crds.validate_files(tmp_path, skip_unknown=True).results
    assert result.verdict == expected
    assert crds.validate_files(tmp_path, skip_kind=kind)
