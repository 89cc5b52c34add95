"""The 22 CRD pairs from the tests of kubernetes-sigs/crdify, compared with its expected results."""

import json

import aggregator

# Pairs that fail in crdify but have no breaking change, each with the reason.
COMPATIBLE_CASES = {
    "descriptionchanged": "a description affects neither validation nor storage",
    "enumvalueadded": "every previously valid value remains valid",
    "nullableadded": "no stored object has null in the field, and a request with null is still accepted",
    "patternremoved": "every previously valid value remains valid",
    "requiredfieldadded": "the field has a default, so it is never missing",
}


def test_diff_agrees_with_crdify_except_for_compatible_changes(corpus):
    failures_by_case = {}
    for case_directory in (corpus("upgrades") / "crdify").iterdir():
        crdify_fails = '"errors"' in json.dumps(json.loads((case_directory / "expected.json").read_text()))
        result = aggregator.diff(aggregator.load(case_directory / "a.yaml"), aggregator.load(case_directory / "b.yaml"))
        assert all(change.example for change in result.changes if change.level == "breaking")
        assert result.passed() == result.passed("risky")
        failures_by_case[case_directory.name] = crdify_fails, not result.passed()
    assert len(failures_by_case) == 22
    disagreements = {name: pair for name, pair in failures_by_case.items() if pair[0] != pair[1]}
    assert disagreements == dict.fromkeys(COMPATIBLE_CASES, (True, False))


def test_operator_corpus_has_no_diff_against_itself(corpus):
    result = aggregator.diff(aggregator.load(corpus("operators")), aggregator.load(corpus("operators")))
    assert len(result.crds) == 90
    assert result.changes == ()
