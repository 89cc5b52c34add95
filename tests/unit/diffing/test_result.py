"""Rejected CRDs, unchecked input and the exit code of a `Diff`."""

import json

import pytest

import aggregator
from tests.builders.crds import CASES_DIRECTORY, build_spec_root, make_crd
from tests.builders.schemas import INTEGER, STRING, build_rules
from tests.builders.upgrades import build_crd_with_field
from tests.tables.schema_changes import ATOMIC_MAP, OBJECT_AB

DEEP_RULE = build_rules(" + ".join(["self"] * 40) + " > 0")
UNCOMPILABLE_RULE = build_rules("self.missing > 0")
NOT_STRUCTURAL = {"maximum": 5}
DESCRIPTION = {"description": "d"}


@pytest.fixture
def diff_crds(tmp_path):
    def run_diff(old, new, **options):
        paths = tmp_path / "old.json", tmp_path / "new.json"
        for path, crds in zip(paths, (old, new), strict=True):
            path.write_text(json.dumps(crds))
        return aggregator.diff(*map(aggregator.load, paths), **options)

    return run_diff


@pytest.mark.parametrize(
    ("case", "code"),
    [
        ("new-crd-rejected", "crd-rejected"),
        ("field-not-in-storage-version", "field-not-stored"),
        ("default-under-max-properties", "field-added"),
    ],
)
def test_case_has_expected_breaking_change(case, code):
    result = aggregator.diff(
        *(aggregator.load(CASES_DIRECTORY / "diff" / case / name) for name in ("old.yaml", "new.yaml"))
    )
    assert {change.code for change in result.changes if change.level == "breaking"} == {code}
    assert not result
    assert result.get_exit_code() == 1


@pytest.mark.parametrize(
    "schema", [INTEGER | UNCOMPILABLE_RULE, NOT_STRUCTURAL, INTEGER | {"default": "a"}, INTEGER | {"maximun": 1}]
)
def test_changed_or_added_crd_rejected_by_api_server_is_breaking(diff_crds, schema):
    for old in (build_crd_with_field(INTEGER), make_crd("Other")):
        rejection = diff_crds(old, build_crd_with_field(schema)).changes[0]
        assert (rejection.level, rejection.code, rejection.crd) == ("breaking", "crd-rejected", "widgets.example.com")
    assert diff_crds(build_crd_with_field(schema), build_crd_with_field(schema)).to_json()["changes"] == []


def test_downgrade_to_v1beta1_is_rejected(diff_crds):
    legacy_crd = make_crd(preserveUnknownFields=False) | {"apiVersion": "apiextensions.k8s.io/v1beta1"}
    assert [change.code for change in diff_crds(make_crd(), legacy_crd).changes] == ["crd-rejected"]
    assert diff_crds(legacy_crd, make_crd()).changes == ()


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (INTEGER, INTEGER | DEEP_RULE, "unchecked-rule"),
        (INTEGER | UNCOMPILABLE_RULE, INTEGER | UNCOMPILABLE_RULE | DESCRIPTION, "unchecked-rule"),
        (INTEGER | DEEP_RULE, INTEGER | {"maximum": 5}, "unchecked-rule"),
        (NOT_STRUCTURAL, {"maximum": 4}, "not-structural"),
        (NOT_STRUCTURAL, INTEGER, "not-structural"),
    ],
)
def test_unchecked_rule_or_schema_does_not_pass(diff_crds, old, new, code):
    result = diff_crds(build_crd_with_field(old), build_crd_with_field(new))
    assert [entry["code"] for entry in result.to_json()["unchecked"]] == [code]
    assert not result
    assert result.get_exit_code() == 2
    assert result.get_exit_code("never") == 2
    assert diff_crds(build_crd_with_field(old), build_crd_with_field(new), allow_unchecked=True)


def test_irrelevant_unchecked_rule_passes(diff_crds):
    assert diff_crds(build_crd_with_field(INTEGER | DEEP_RULE), build_crd_with_field(INTEGER | DEEP_RULE))
    assert diff_crds(build_crd_with_field(INTEGER | UNCOMPILABLE_RULE), build_crd_with_field(INTEGER))


def test_breaking_change_takes_precedence_over_unchecked_rule(diff_crds):
    result = diff_crds(make_crd(schema=build_spec_root(x=INTEGER, y=STRING)), build_crd_with_field(INTEGER | DEEP_RULE))
    assert result.get_exit_code() == 1
    assert len(result.unchecked) == 1


def test_accepted_non_structural_schema_passes(diff_crds, tmp_path):
    (accept_path := tmp_path / "accept.yaml").write_text("- {code: schema-not-structural, reason: r}")
    assert diff_crds(build_crd_with_field(NOT_STRUCTURAL), build_crd_with_field(INTEGER), accept=accept_path)


def test_unchecked_object_does_not_pass(diff_crds, tmp_path):
    manifest = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": {"x": "a\0"}}
    (manifest_path := tmp_path / "widget.json").write_text(json.dumps(manifest))
    crd = build_crd_with_field(STRING | build_rules("self != 'b'"))
    result = diff_crds(crd, crd, manifests=manifest_path)
    assert result.get_exit_code() == 2
    assert [entry["name"] for entry in result.to_json()["uncheckedObjects"]] == ["a"]
    assert diff_crds(crd, crd, manifests=manifest_path, allow_unchecked=True)


def test_unknown_fail_on_raises_value_error(diff_crds):
    for new in (OBJECT_AB, OBJECT_AB | ATOMIC_MAP):
        with pytest.raises(ValueError, match="fail_on must be 'breaking', 'risky' or 'never', not 'x'"):
            diff_crds(build_crd_with_field(OBJECT_AB), build_crd_with_field(new)).passed("x")
