"""CRD admission returns a result for any manifest, within its work and diagnostic limits."""

import json
from copy import deepcopy
from random import Random

from aggregator.validation.validator import WORK_BUDGET_PER_CRD
from tests.builders.admission import build_default_crd, build_field_crd
from tests.builders.crds import load_crd
from tests.builders.schemas import INTEGER, STRING, build_array
from tests.harness.admission import get_admission_errors
from tests.tables.admission import ACCEPTED_CRDS


def test_all_errors_are_reported():
    crd = build_field_crd(build_array({}, uniqueItems=True))
    crd["spec"] |= {"scope": "Global", "conversion": {}}
    actual = {(diagnostic.path[-1], diagnostic.reason) for diagnostic in get_admission_errors(crd)}
    assert actual == {
        ("scope", "NotSupported"),
        ("strategy", "Required"),
        ("type", "Required"),
        ("uniqueItems", "Forbidden"),
    }


def test_malformed_manifest_is_checked_without_modification():
    rng, crds = Random(1), [*ACCEPTED_CRDS.values()] * 20
    rejected_count = 0
    for crd in crds:
        crd = json.loads(json.dumps(crd))
        locations = list(_iter_locations(crd))
        parent, key = rng.choice(locations)
        parent[key] = rng.choice([None, True, 1, 1e300, "", "a", [], [None], [[]], {}, {"a": None}])
        original = deepcopy(crd)
        errors = get_admission_errors(crd)
        rejected_count += bool(errors)
        assert all(error.cause for error in errors)
        assert crd == original
    assert len(crds) / 2 < rejected_count < len(crds)


def _iter_locations(value):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, member in members:
        yield value, key
        yield from _iter_locations(member)


def test_default_exceeding_work_budget_is_unchecked():
    def build_crd_with_invalid_last_item(length):
        return build_default_crd(build_array(INTEGER | {"allOf": [{"minimum": 0}] * 1000}), [1] * length + [-1])

    assert get_admission_errors(build_crd_with_invalid_last_item(10))
    (diagnostic,) = load_crd(build_crd_with_invalid_last_item(WORK_BUDGET_PER_CRD // 10)).diagnostics
    assert diagnostic.is_unchecked is True
    assert diagnostic.refused is False


def test_diagnostic_limit_applies_per_code():
    fields = {f"f{index}": STRING | {"misspelt": 1} for index in range(200)} | {
        "last": build_array(STRING, uniqueItems=True)
    }
    codes = [
        diagnostic.code.slug
        for diagnostic in load_crd(build_field_crd({"type": "object", "properties": fields})).diagnostics
    ]
    assert codes == ["unknown-keyword"] * 50 + ["inadmissible"]
