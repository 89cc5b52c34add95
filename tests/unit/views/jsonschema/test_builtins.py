"""JSON Schemas of built-in kinds, and behavior that depends on the Kubernetes version."""

import json
from dataclasses import replace

import pytest
from jsonschema import Draft7Validator

import aggregator
from aggregator.kube.builtins import Builtins
from aggregator.kube.types import load_bundled_types
from aggregator.kube.version import KubernetesVersion
from tests.builders.crds import build_catalog, build_spec_root, make_crd, render_view


@pytest.fixture(scope="module")
def quota_validator():
    files = aggregator.load(builtins=True).render_files("jsonschema", kind="ResourceQuota")
    return Draft7Validator(json.loads(files["core/resourcequota_v1.json"]))


def render_widget_schema(crd, minor=34):
    catalog = build_catalog(crd)
    catalog.set_builtins(Builtins(types=replace(load_bundled_types(), kubernetes_version=KubernetesVersion(minor))))
    return json.loads(render_view("jsonschema", catalog.get_snapshot())["example.com/widget_v1.json"].get_body().read())


@pytest.mark.parametrize(
    ("quantity", "is_valid"),
    [
        (1, True),
        (0.5, True),
        ("500m", True),
        ("1Gi", True),
        ("1e3", True),
        ("1GB", False),
        ("1 Gi", False),
        ([], False),
    ],
)
def test_quantity_syntax_is_validated(quota_validator, quantity, is_valid):
    manifest = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "a"},
        "spec": {"hard": {"a": quantity}},
    }
    assert quota_validator.is_valid(manifest) == is_valid


@pytest.mark.parametrize(
    ("type_name", "format_name", "valid_value", "invalid_value", "min_minor"),
    [
        ("string", "k8s-short-name", "a-b", "a.b", 35),
        ("string", "k8s-long-name", "a.b", "A", 35),
        ("integer", "int32", 2**31 - 1, 2**31, 36),
        ("number", "float", -1e38, -1e39, 36),
    ],
)
def test_format_is_enforced_from_its_kubernetes_version(type_name, format_name, valid_value, invalid_value, min_minor):
    crd = make_crd(schema=build_spec_root(value={"type": type_name, "format": format_name}))
    base_manifest = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}}
    for minor in (34, 35, 36):
        validator = Draft7Validator(render_widget_schema(crd, minor))
        assert [
            validator.is_valid(base_manifest | {"spec": {"value": value}}) for value in (valid_value, invalid_value)
        ] == [True, minor < min_minor]


def test_deprecated_version_is_marked():
    crd = make_crd()
    assert "deprecated" not in render_widget_schema(crd)
    crd["spec"]["versions"][0] |= {"deprecated": True, "deprecationWarning": "Use v2."}
    schema = render_widget_schema(crd)
    field = schema["properties"]["apiVersion"]
    assert schema["deprecated"] is True
    assert field["deprecated"] is True
    assert field["description"] == "Use v2."
