"""Selection of the emulated Kubernetes release, and the /version response."""

import json

import pytest
from kubernetes import client

from aggregator.catalog.store import Catalog
from aggregator.sources.base.source import BaseDirectorySource
from tests.builders.crds import build_catalog, make_crd
from tests.harness.product import Server
from tests.harness.views import InProcessServer


def write_base_document(directory, version="unversioned", pod_fields=()):
    pod = {"type": "object", "properties": {name: {"type": "string"} for name in pod_fields}}
    document = {
        "info": {"version": version},
        "paths": {},
        "components": {"schemas": {"io.k8s.api.core.v1.PodSpec": pod}},
    }
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "apis__apps__v1_openapi.json").write_text(json.dumps(document))


def create_server_with_base(base):
    catalog = build_catalog(make_crd())
    catalog.set_builtins(BaseDirectorySource(base).read().builtins)
    return InProcessServer(catalog)


def test_official_python_client_parses_version():
    with Server("--demo") as server, client.ApiClient(client.Configuration(host=server.url)) as api_client:
        version = client.VersionApi(api_client).get_code()
    assert (version.major, version.minor) == ("1", "34")


def test_version_etag_changes_with_package_version(monkeypatch):
    old_response = InProcessServer(Catalog()).get("/version")
    monkeypatch.setattr("aggregator.server.discovery.__version__", "99.0.0")
    new_response = InProcessServer(Catalog()).get("/version", {"If-None-Match": old_response.headers["ETag"]})
    assert new_response.status == 200
    assert new_response.json["gitVersion"] == "v1.34.0+crd-openapi.99.0.0"


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("v1.30.9", None),
        ("v1.31.5", []),
        ("v1.31.6", None),
        ("v1.31.14-eks-1", None),
        ("v1.32.13", []),
        ("v1.33.0", None),
    ],
)
def test_empty_selectable_fields_depend_on_patch_release(tmp_path, version, expected):
    write_base_document(tmp_path)
    (tmp_path / ".discovery.json").write_text(json.dumps({"version": {"gitVersion": version}}))
    widget = create_server_with_base(tmp_path).get("/openapi/v2").json["definitions"]["com.example.v1.Widget"]
    assert widget.get("x-kubernetes-selectable-fields") == expected


def test_patch_release_changes_etag_only_if_document_changes(tmp_path):
    def get_etag(version):
        write_base_document(tmp_path, version)
        return create_server_with_base(tmp_path).get("/openapi/v3/apis/example.com/v1").headers["ETag"]

    assert get_etag("v1.31.4") == get_etag("v1.31.5") != get_etag("v1.31.6")


@pytest.mark.parametrize("base_path", [".", "api/openapi-spec/v3"])
@pytest.mark.parametrize(
    ("headings", "pod_fields", "expected"),
    [
        ({"1.9": "v1.9.11", "1.31": "v1.31.5"}, [], "v1.31.6"),
        ({"1.31": "v1.31.0-rc.1"}, [], "v1.31.0"),
        ({"1.33": "v1.33.2"}, ["hostnameOverride"], "v1.34.0"),
        ({}, ["resources"], "v1.32.0"),
    ],
    ids=["patch release tag", "minor release tag", "early in release cycle", "without changelogs"],
)
def test_release_is_detected_from_kubernetes_checkout(tmp_path, base_path, headings, pod_fields, expected):
    write_base_document(tmp_path / "api/openapi-spec/v3", pod_fields=pod_fields)
    (tmp_path / "CHANGELOG").mkdir()
    for minor, latest_version in headings.items():
        text = f"- [{latest_version}](#top)\n\n# {latest_version}\n\n## Downloads\n\n# v{minor}.0-alpha.1\n"
        (tmp_path / "CHANGELOG" / f"CHANGELOG-{minor}.md").write_text(text)
    git_version = create_server_with_base(tmp_path / base_path).get("/version").json["gitVersion"]
    assert git_version.partition("+")[0] == expected
