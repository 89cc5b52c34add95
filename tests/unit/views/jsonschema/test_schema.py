"""Validation behavior of the JSON Schema view."""

import json

import pytest
from jsonschema import Draft7Validator

from aggregator.views import jsonschema
from aggregator.views.view import RenderRequest
from tests.builders.crds import CASES_DIRECTORY, build_catalog, build_spec_root, load_snapshot, make_crd
from tests.harness.json_schemas import build_validators


def test_kinds_differing_only_in_case_keep_their_schemas():
    mixed_case_crd = make_crd("Url", schema=build_spec_root(a={"type": "integer"}))
    upper_case_crd = make_crd("Link", schema=build_spec_root(b={"type": "integer"}))
    upper_case_crd["spec"]["names"] |= {"kind": "URL", "singular": "link"}
    snapshot = build_catalog(mixed_case_crd, upper_case_crd).get_snapshot()
    validator = build_validators(snapshot)["example.com/url_v1.json"]
    base_manifest = {"apiVersion": "example.com/v1", "metadata": {"name": "one"}}
    pairs = [(kind, field) for kind in ("Url", "URL") for field in "ab"]
    valid_pairs = [
        (kind, field) for kind, field in pairs if validator.is_valid(base_manifest | {"kind": kind, "spec": {field: 1}})
    ]
    assert valid_pairs == [("Url", "a"), ("URL", "b")]
    document = jsonschema.find_document(RenderRequest(snapshot), "example.com/url_v1.json")
    assert json.loads(document.get_body().read()) == validator.schema
    single_kind_request = RenderRequest(build_catalog(upper_case_crd).get_snapshot())
    assert document.etag != jsonschema.find_document(single_kind_request, "example.com/url_v1.json").etag


def test_case_crds_render_valid_schemas():
    validators = build_validators(load_snapshot(*(CASES_DIRECTORY / name for name in ("edge", "kcp", "legacy"))))
    for validator in validators.values():
        Draft7Validator.check_schema(validator.schema)
    assert "core/service_v1.json" in validators
    assert "stock-room.example.com/urn_v1alpha1.json" not in validators


@pytest.mark.parametrize(("kind", "is_valid"), [("Blob", True), ("Heap", True), ("Index", True), ("Search", False)])
def test_unknown_fields_are_valid_if_legacy_crd_preserves_them(kind, is_valid):
    validator = build_validators(load_snapshot(CASES_DIRECTORY / "legacy"))[f"old.example.com/{kind.lower()}_v1.json"]
    manifest = {"apiVersion": "old.example.com/v1", "kind": kind, "metadata": {"name": "a"}, "spec": {"version": "1"}}
    assert validator.is_valid(manifest)
    assert validator.is_valid(manifest | {"spec": {"version": "1", "other": 1}}) == is_valid
