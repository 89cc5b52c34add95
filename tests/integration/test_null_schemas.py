"""A null schema produces the same admission result and documents as in kube-apiserver."""

import json

import pytest
import yaml

from tests.builders.crds import CASES_DIRECTORY, build_spec_root, make_crd
from tests.harness.admission import get_admission_errors
from tests.harness.api_server import CRDS_PATH
from tests.harness.comparison import assert_parity
from tests.harness.product import Server

OBJECT = {"type": "object", "properties": {"a": {"type": "string"}}}
ARRAY = {"type": "array", "items": {"type": "string"}}
ACCEPTED = [
    *(OBJECT | {junctor: [None]} for junctor in ("allOf", "anyOf", "oneOf")),
    *(OBJECT | {junctor: [{"properties": {"a": None}}, {"anyOf": [None]}]} for junctor in ("allOf", "anyOf", "oneOf")),
    OBJECT | {"not": {"properties": {"a": None}}},
    OBJECT | dict.fromkeys(("not", "allOf", "additionalProperties", "additionalItems", "items", "definitions")),
    OBJECT | {"required": ["a", None]},
    ARRAY | {"allOf": [{"items": None}]},
    {"type": "array", "items": OBJECT | {"oneOf": [None]}},
    {"type": "object", "additionalProperties": OBJECT | {"oneOf": [None]}},
]
REJECTED = [
    None,
    {"type": "object", "properties": {"a": None}},
    {"type": "array", "items": None},
    {"type": "array", "items": [None]},
    ARRAY | {"allOf": [{"items": [None]}]},
    OBJECT | {"patternProperties": {"a": None}},
    OBJECT | {"definitions": {"a": None}},
    OBJECT | {"x-kubernetes-validations": [None]},
    {"type": "array", "items": OBJECT, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [None]},
]


@pytest.mark.parametrize("schema", ACCEPTED + REJECTED, ids=json.dumps)
def test_admission_result_matches_api_server(api_server, schema):
    crd = make_crd("Gadget", schema=build_spec_root(field=schema))
    response = api_server.request(f"{CRDS_PATH}?dryRun=All", "POST", crd)
    assert response.status == (201 if schema in ACCEPTED else 422), response.content
    assert bool(get_admission_errors(crd)) == (schema in REJECTED)


def test_documents_match_api_server(api_server, tmp_path):
    crds = [
        yaml.safe_load((CASES_DIRECTORY / "admission" / "null-property-in-oneof.yaml").read_text()),
        make_crd(schema=build_spec_root(**{f"field{index}": schema for index, schema in enumerate(ACCEPTED)})),
    ]
    for index, crd in enumerate(crds):
        assert get_admission_errors(crd) == []
        (tmp_path / f"{index}.json").write_text(json.dumps(crd))
    api_server.create(tmp_path)
    with Server(tmp_path) as server:
        assert assert_parity(api_server, server) == 2
