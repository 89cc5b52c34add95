"""Schema changes. tests/integration/test_diff_examples.py verifies the same counterexamples on an API server."""

import pytest

from aggregator.diffing import compare_versions
from tests.builders.crds import build_catalog, build_spec_root, make_crd
from tests.builders.schemas import STRING, build_bounded_array, build_bounded_map, build_object, build_rules
from tests.builders.upgrades import build_crd_with_field, diff_crds
from tests.tables.schema_changes import (
    BREAKING_CHANGES,
    BREAKING_ROOT_CHANGES,
    FIELD_OMITTED,
    NESTED_ARRAY,
    RISKY_CHANGES,
    SAFE_CHANGES,
    SUM_RULE_PREFIX,
    UPDATE_ONLY,
)


def diff_field_schemas(old, new):
    return diff_crds(build_crd_with_field(old), build_crd_with_field(new))


@pytest.mark.parametrize("name", SAFE_CHANGES)
def test_compatible_change_is_safe(name):
    old, new, codes = SAFE_CHANGES[name]
    assert [(change.level, change.code) for change in diff_field_schemas(old, new)] == [
        ("safe", code) for code in codes.split()
    ]


@pytest.mark.parametrize("name", RISKY_CHANGES)
def test_undecidable_change_is_risky(name):
    old, new, code = RISKY_CHANGES[name]
    assert [(change.level, change.code, change.example) for change in diff_field_schemas(old, new)] == [
        ("risky", code, None)
    ]


@pytest.mark.parametrize("name", BREAKING_CHANGES)
def test_breaking_change_has_minimal_counterexample(name):
    old, new, code, value = BREAKING_CHANGES[name]
    (change,) = (change for change in diff_field_schemas(old, new) if change.level != "safe")
    assert (change.level, change.code) == ("breaking", code)
    if value is UPDATE_ONLY:
        assert change.example is None
        assert change.update.before["spec"] != change.update.after["spec"]
    else:
        assert change.example["spec"] == ({} if value is FIELD_OMITTED else {"x": value})


@pytest.mark.parametrize("name", BREAKING_ROOT_CHANGES)
def test_breaking_root_or_subresource_change_has_counterexample(name):
    old, new, expected = BREAKING_ROOT_CHANGES[name]
    (change,) = (change for change in diff_crds(old, new) if change.level != "safe")
    assert (change.code, change.path, "example" if change.example else change.update.subresource) == expected


def test_name_constraints_implied_by_dns_subdomain_are_safe():
    constrained_schema = build_object(
        metadata=build_object(name=STRING | {"minLength": 1, "maxLength": 253, "pattern": "^[-.a-z0-9]+$"})
    )
    changes = diff_crds(make_crd(schema=build_object()), make_crd(schema=constrained_schema))
    assert [change.level for change in changes] == ["safe"] * 3


def test_sum_rule_not_implied_by_limits_is_not_safe():
    (change,) = diff_field_schemas(NESTED_ARRAY, NESTED_ARRAY | build_rules(SUM_RULE_PREFIX + "17"))
    assert change.level != "safe"


def test_change_path_traverses_lists_and_maps():
    (change,) = diff_field_schemas(
        *(build_bounded_array(build_object(a=build_bounded_map(leaf))) for leaf in (STRING, STRING | {"enum": ["b"]}))
    )
    assert change.path == "spec.x[*].a.*"
    assert change.example["spec"] == {"x": [{"a": {"key1": "example"}}]}


def test_status_change_has_status_update_counterexample():
    crds = [
        make_crd(schema=build_object(status=build_object(*required, phase=STRING))) for required in ((), ("phase",))
    ]
    for crd in crds:
        crd["spec"]["versions"][0]["subresources"] = {"status": {}}
    (change,) = diff_crds(*crds)
    assert change.level == "breaking"
    assert change.status_only is True
    assert change.example is None
    assert change.update.subresource == "status"
    assert change.update.after["status"] == {}
    assert "status" not in change.update.before


def test_name_length_limit_has_counterexample():
    constrained_schema = build_object(metadata=build_object(name=STRING | {"maxLength": 3}))
    (change,) = diff_crds(
        make_crd(schema=build_object(metadata={"type": "object"})), make_crd(schema=constrained_schema)
    )
    assert change.path == "metadata.name"
    assert change.example["metadata"] == {"name": "aaaa"}


def test_non_structural_schema_is_risky():
    (change,) = diff_field_schemas(STRING, {"pattern": "a"})
    assert (change.level, change.code) == ("risky", "schema-not-structural")


def test_enabling_pruning_is_breaking_for_non_structural_old_schema():
    old = make_crd(schema={"properties": {"spec": {}}}, preserveUnknownFields=True)
    old["apiVersion"] = "apiextensions.k8s.io/v1beta1"
    actual = [(change.level, change.code) for change in diff_crds(old, make_crd())]
    assert actual == [("risky", "schema-not-structural"), ("breaking", "unknown-fields-dropped")]


def test_compare_versions_reports_only_schema_changes():
    crd = make_crd(versions=("v2", "v1"))
    crd["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": build_spec_root(name=STRING)}
    new_version, old_version = build_catalog(crd).get_snapshot().list_served_versions()
    actual = [
        (change.code, change.version, change.path_segments) for change in compare_versions(old_version, new_version)
    ]
    assert actual == [("field-added", "v2", ("spec", "name")), ("field-removed", "v2", ("spec", "size"))]
