"""The example manifest on the reference page of a kind."""

import pytest
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from aggregator.admission.examples import build_minimal_manifest
from aggregator.admission.kind_registry import KindRegistry
from aggregator.admission.validator import ManifestValidator
from tests.builders.crds import build_catalog, build_spec_root, make_crd
from tests.builders.schemas import INTEGER, STRING, build_required_spec_root
from tests.harness.examples import get_page_manifest
from tests.harness.pages import ParsedPage, render_widget_page

_NAMES = ["a", "b-c", "namespace"]
_CEL_NAMES = st.sampled_from(["a", "b__dash__c", "__namespace__"])
_RULES = st.builds(
    str.format,
    st.sampled_from(["has(self.{})", "!has(self.{})", "has(self.{}) != has(self.{})"]),
    _CEL_NAMES,
    _CEL_NAMES,
)


def _build_object_strategy(child):
    required = st.lists(st.sampled_from(_NAMES), unique=True, max_size=2)
    constraints = {
        "required": required,
        "minProperties": st.integers(0, 2),
        "anyOf": required.map(lambda names: [{"required": names}]),
        "x-kubernetes-validations": _RULES.map(lambda rule: [{"rule": rule}]),
    }
    fields = st.fixed_dictionaries(dict.fromkeys(_NAMES, child))
    return st.fixed_dictionaries({"type": st.just("object"), "properties": fields}, optional=constraints)


@settings(max_examples=80)
@given(st.recursive(st.sampled_from([STRING, INTEGER | {"default": 3}]), _build_object_strategy, max_leaves=9))
def test_page_has_valid_manifest_whenever_minimal_manifest_exists(field):
    snapshot = build_catalog(make_crd(schema=build_required_spec_root({"field": field}))).get_snapshot()
    (served_version,) = snapshot.list_served_versions()
    text = get_page_manifest(served_version, snapshot).yaml
    assert bool(text) == bool(
        build_minimal_manifest(served_version.api_version, served_version.kind, served_version.version.schema.to_dict())
    )
    assume(text)
    assert not ManifestValidator(KindRegistry.from_snapshot(snapshot)).validate_manifest(yaml.safe_load(text)).errors


@pytest.mark.parametrize("suffix", ["html", "md"])
def test_page_reports_missing_manifest(suffix):
    text = ParsedPage(
        render_widget_page(build_required_spec_root({"field": INTEGER | {"minimum": 2, "maximum": 1}}), suffix)
    ).text
    assert "No manifest was found" in text
    assert "name: example" not in text


def test_optional_name_and_embedded_kind_satisfy_their_schemas():
    def build_object_schema(**fields):
        return {"type": "object", "properties": fields}

    embedded_resource = build_object_schema(kind=STRING | {"enum": ["Secret"]}) | {
        "x-kubernetes-embedded-resource": True
    }
    schema = build_required_spec_root({"inner": embedded_resource})
    schema["properties"]["metadata"] = build_object_schema(name=STRING | {"enum": ["cluster"]})
    assert "name: cluster spec: inner: apiVersion: v1 kind: Secret" in ParsedPage(render_widget_page(schema)).text


def test_manifest_rejected_by_scale_validation_is_omitted():
    crd = make_crd(schema=build_required_spec_root({"size": INTEGER | {"maximum": -1}}))
    scale = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
    crd["spec"]["versions"][0]["subresources"] = {"scale": scale}
    snapshot = build_catalog(crd).get_snapshot()
    assert not get_page_manifest(*snapshot.list_served_versions(), snapshot).yaml


def test_manifest_follows_non_structural_schema():
    schema = build_spec_root(size={"minimum": 3, "type": "integer"}, untyped={})
    schema["properties"]["spec"]["required"] = ["size"]
    assert "spec: size: 3" in ParsedPage(render_widget_page(schema)).text


def _build_manifests_by_kind(schema):
    snapshot = build_catalog(*(make_crd(kind=kind, schema=schema) for kind in ("Gadget", "Widget"))).get_snapshot()
    return {
        served_version.kind: yaml.safe_load(get_page_manifest(served_version, snapshot).yaml)
        for served_version in snapshot.list_served_versions()
    }


def test_kinds_with_equal_schemas_get_separate_manifests():
    manifests = _build_manifests_by_kind(build_required_spec_root({"size": INTEGER}))
    assert [(manifest["apiVersion"], manifest["kind"]) for manifest in manifests.values()] == [
        ("example.com/v1", "Gadget"),
        ("example.com/v1", "Widget"),
    ]


def test_kind_dependent_rule_yields_different_manifests():
    rule = {"rule": "self.kind != 'Widget' || has(self.spec.size)"}
    manifests = _build_manifests_by_kind(build_spec_root(size=INTEGER) | {"x-kubernetes-validations": [rule]})
    assert {kind: list(manifest["spec"]) for kind, manifest in manifests.items()} == {"Gadget": [], "Widget": ["size"]}
