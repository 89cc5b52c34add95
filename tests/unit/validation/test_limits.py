"""The error list and the nesting depth of one object are bounded."""

import copy
import json

import pytest

import aggregator
from aggregator.schema.keywords import X_VALIDATIONS
from aggregator.validation.error_list import ErrorList
from aggregator.validation.errors import FieldError
from tests.builders.crds import build_spec_root, make_crd
from tests.builders.schemas import STRING, build_array


def build_widget(**spec):
    return {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": spec}


@pytest.fixture(scope="module")
def crds(tmp_path_factory):
    schema = build_spec_root(
        strings=build_array(STRING),
        objects=build_array({"type": "object"}),
        unique=build_array(STRING, **{"x-kubernetes-list-type": "set"}),
        branches=build_array(STRING, anyOf=[{"items": {"minLength": 1}}]),
        ruled=build_array(STRING | {X_VALIDATIONS: [{"rule": "self == 'a'"}]}),
        tail={"type": "integer", "maximum": 1, "default": 0, X_VALIDATIONS: [{"rule": "self >= 0"}]},
    )
    path = tmp_path_factory.mktemp("crds") / "crd.json"
    path.write_text(json.dumps(make_crd(schema=schema)))
    return aggregator.load(path)


@pytest.mark.parametrize(
    "spec",
    [
        {"strings": [1] * 1500},
        {"objects": [{"unknown": 1}] * 1500},
        {"unique": [str(index // 2) for index in range(3000)]},
        {"branches": [""] * 1500},
        {"ruled": ["b"] * 1500},
    ],
    ids=lambda spec: next(iter(spec)),
)
def test_truncated_error_list_is_marked_and_invalid(crds, spec):
    manifest = build_widget(**spec)
    original = copy.deepcopy(manifest)
    result = crds.validate(manifest)
    assert result.verdict == "invalid"
    assert len(result.errors) == 1001
    assert result.errors[-1].reason == "Truncated"
    assert manifest == original


def test_error_list_at_limit_is_complete(crds):
    errors = crds.validate(build_widget(ruled=["b"] * 1000)).errors
    assert [error.reason for error in errors] == ["FieldValueInvalid"] * 1000


@pytest.mark.parametrize(("spec", "tail"), [({"strings": [1] * 1500}, 2), ({"ruled": ["b"] * 1500}, -1)])
def test_ratcheted_errors_hide_no_later_error(crds, spec, tail):
    old = build_widget(**spec)
    assert crds.validate(old, old).verdict == "valid"
    assert [error.field for error in crds.validate(build_widget(**spec, tail=tail), old).errors] == ["spec.tail"]


def test_error_list_stops_consuming_at_limit():
    source, errors = iter([FieldError((), "Required")] * 5000), ErrorList()
    errors.extend(source)
    assert len(list(source)) == 5000 - 1001


def test_long_field_and_message_are_truncated(crds):
    (error,) = crds.validate(build_widget(**{"k" * 100_000: 1})).errors
    assert len(error.field) == 16_384
    assert len(error.message) == 16_384


@pytest.mark.parametrize("depth", [500, 2000, 20_000, 1_000_000])
def test_deep_dict_is_invalid(crds, depth):
    nested = []
    for _ in range(depth):
        nested = [nested]
    for arguments in ([build_widget(strings=nested)], [build_widget(), build_widget(strings=nested)]):
        (error,) = crds.validate(*arguments).errors
        assert "400 levels" in error.message


def test_cyclic_dict_is_invalid(crds):
    manifest = build_widget()
    manifest["spec"]["objects"] = [manifest, manifest]
    assert "400 levels" in crds.validate(manifest).errors[0].message
