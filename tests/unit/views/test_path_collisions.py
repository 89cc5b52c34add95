"""No two files of a directory export have the same path, even on a case-insensitive file system."""

import json
from pathlib import PurePosixPath

import pytest
from jsonschema import Draft7Validator

from aggregator.kube.builtins import Builtins
from aggregator.kube.documents import parse_builtin_api
from aggregator.kube.types import load_bundled_types
from aggregator.schema.keywords import X_GVK
from aggregator.views import table
from aggregator.views.view import DirectoryView
from tests.builders.crds import build_catalog, build_spec_root, make_crd, render_view
from tests.harness.views import InProcessServer

DIRECTORY_FORMATS = [view.name for view in table.VIEWS if isinstance(view, DirectoryView)]
CRD_KINDS = [
    ("example.com", "Foo", "foos"),
    ("example.com", "FOO", "bigfoos"),
    ("example.com", "Index", "index"),
    *((group, "Foo", "foos") for group in ("all.json", "index.html", "index.md", "changes.html", "changes.md")),
]
AGGREGATED_KINDS = {"": {"Foo": "foos"}, "core": {"Foo": "foos"}, "metrics.io": {"Foo": "foos", "FOO": "bigfoos"}}
ALL_KINDS = [
    *CRD_KINDS,
    *((group, kind, plural) for group, kinds in AGGREGATED_KINDS.items() for kind, plural in kinds.items()),
]


def get_marker(group, kind):
    """Return the name of a field that only this kind has."""
    return f"marker{[entry[:2] for entry in ALL_KINDS].index((group, kind)):02}"


def build_crd(group, kind, plural):
    names = {"kind": kind, "plural": plural, "singular": f"one-{plural}"}
    crd = make_crd(kind, group, build_spec_root(**{get_marker(group, kind): {"type": "string"}}), names=names)
    return crd | {"metadata": {"name": f"{plural}.{group}"}}


def build_api(group, kinds):
    schemas, paths = {}, {}
    for kind, plural in kinds.items():
        gvk = {"group": group, "version": "v1", "kind": kind}
        schemas[f"{group}.{kind}"] = build_spec_root(**{get_marker(group, kind): {"type": "string"}}) | {X_GVK: [gvk]}
        prefix = f"/apis/{group}" if group else "/api"
        paths[f"{prefix}/v1/{plural}"] = {"get": {"responses": {}, X_GVK: gvk, "x-kubernetes-action": "list"}}
    document = {"openapi": "3.0.0", "info": {"title": "Example"}, "paths": paths, "components": {"schemas": schemas}}
    resources = [{"name": plural, "kind": kind, "namespaced": False, "verbs": []} for kind, plural in kinds.items()]
    return parse_builtin_api(group, "v1", json.dumps(document).encode(), resources)


@pytest.fixture(scope="module")
def catalog():
    catalog = build_catalog(*(build_crd(*entry) for entry in CRD_KINDS))
    apis = [build_api(group, kinds) for group, kinds in AGGREGATED_KINDS.items()]
    catalog.set_builtins(Builtins.from_apis(apis, load_bundled_types(), None, ()))
    assert catalog.get_snapshot().diagnostics == ()
    return catalog


def render_files(catalog, format_name):
    return {
        path: document.get_body().read() for path, document in render_view(format_name, catalog.get_snapshot()).items()
    }


@pytest.mark.parametrize("format_name", DIRECTORY_FORMATS)
def test_paths_are_distinct_and_every_kind_is_exported(catalog, format_name):
    files = render_files(catalog, format_name)
    paths = {PurePosixPath(path.casefold()) for path in files}
    assert len(paths) == len(files)
    assert not paths & {directory for path in paths for directory in path.parents}
    kind_files = [content for path, content in files.items() if format_name != "html" or path.endswith(".html")]
    markers = [get_marker(group, kind) for group, kind, _ in ALL_KINDS]
    assert [marker for marker in markers if not any(marker.encode() in content for content in kind_files)] == []


def test_html_attachment_contains_both_kinds_with_colliding_paths(catalog):
    files = render_files(catalog, "html")
    for path in ("jsonschema/example.com/foo_v1.json", "client/example.com/foo_v1.json"):
        assert [get_marker("example.com", kind).encode() in files[path] for kind in ("Foo", "FOO")] == [True, True]


def test_served_json_schemas_equal_exported_files(catalog):
    files, server = render_files(catalog, "jsonschema"), InProcessServer(catalog)
    assert {path: server.get(f"/jsonschema/{path}").content for path in files} == files


def test_json_schema_index_maps_each_kind_to_schema_accepting_only_its_fields(catalog):
    files = render_files(catalog, "jsonschema")
    paths = {}
    for conditional in json.loads(files["all.json"])["allOf"]:
        type_meta = {key: schema["const"] for key, schema in conditional["if"]["properties"].items()}
        group, path = type_meta["apiVersion"].rpartition("/")[0], conditional["then"]["$ref"]
        validator = Draft7Validator(json.loads(files[path]))
        markers = [get_marker(*entry[:2]) for entry in ALL_KINDS]
        manifests = {marker: type_meta | {"metadata": {"name": "a"}, "spec": {marker: "a"}} for marker in markers}
        accepted_markers = [marker for marker, manifest in manifests.items() if validator.is_valid(manifest)]
        assert accepted_markers == [get_marker(group, type_meta["kind"])]
        paths[group, type_meta["kind"]] = path
    assert len(paths) == len(ALL_KINDS)
    assert paths["example.com", "Foo"] == "example.com/foo_v1.foos.json"
    assert paths["example.com", "FOO"] == "example.com/foo_v1.bigfoos.json"
