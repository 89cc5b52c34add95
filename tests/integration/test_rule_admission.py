"""Compares CEL rule admission and cost estimates with those of a real kube-apiserver."""

import json
import re
import subprocess
import sys
from random import Random

import pytest
import yaml

import aggregator
from aggregator.cel.compiler import compile_expression
from aggregator.cel.cost.estimate import CostEstimator
from aggregator.cel.cost.sizes import SchemaSizeEstimator
from aggregator.kube.crd.rules.cel_budgets import MAX_ESTIMATED_EXPRESSION_COST
from aggregator.schema.keywords import X_EMBEDDED_RESOURCE, X_INT_OR_STRING, X_PRESERVE_UNKNOWN_FIELDS, X_VALIDATIONS
from tests.builders.admission import build_field_crd, build_root_crd, build_rule_crd
from tests.builders.schemas import INTEGER, STRING, add_rules, build_array, build_map, build_object
from tests.harness.admission import get_admission_errors
from tests.harness.product import run_cli
from tests.integration.registry.client import CrdClient
from tests.tables import cel_costs

UNIQUENESS_RULE = "self.all(x, self.exists_one(y, x == y))"
PAIR_SCHEMA = build_object(a=INTEGER, b=STRING, free={X_PRESERVE_UNKNOWN_FIELDS: True})
SHORT_STRING = STRING | {"maxLength": 10}


def build_crd_with_costs(*costs):
    """Return a CRD whose rules have exactly `costs`. Each rule costs 1 and is in a list with `maxItems=cost`."""
    boolean_schema = add_rules({"type": "boolean"}, "self")
    return build_field_crd(
        build_object(**{f"f{index}": build_array(boolean_schema, maxItems=cost) for index, cost in enumerate(costs)})
    )


def build_crd_with_name_schema(name_schema, **root_keywords):
    """Return a CRD that declares `name_schema` for metadata.name."""
    return build_root_crd(build_object(metadata=build_object(name=name_schema)) | root_keywords)


QUADRATIC_COST_STRING = add_rules(SHORT_STRING, "self.contains(self)")
QUADRATIC_MESSAGE = "self.contains(self) ? 'a' : 'b'"
LONG_RULE = " || ".join(["self.a > 9"] * 25)
WITH_DEFAULTS = build_object(a=INTEGER | {"default": 1}) | {"default": {}}
REJECTED = {
    "syntax": build_rule_crd(rule="self =="),
    "undeclared field": build_rule_crd(PAIR_SCHEMA, rule="self.c == 1"),
    "untyped field": build_rule_crd(PAIR_SCHEMA, rule="has(self.free)"),
    "wrong operand": build_rule_crd(PAIR_SCHEMA, rule="self.a == self.b"),
    "unknown function": build_rule_crd(rule="self.shout()"),
    "function added in this release": build_rule_crd(build_array(INTEGER, maxItems=3), rule="self.sort() == self"),
    "not a bool": build_rule_crd(rule="self"),
    "dyn is not a bool": build_rule_crd({X_INT_OR_STRING: True}, rule="self"),
    "labels of the root": build_root_crd(add_rules(build_object(), "has(self.metadata.labels)")),
    "invalid pattern": build_rule_crd(SHORT_STRING, rule="self.matches('(')"),
    "invalid duration": build_rule_crd(rule="duration('1x') > duration('1s')"),
    "mixed list": build_rule_crd(rule="[1, 'a'].size() > 0"),
    "messageExpression with an undeclared field": build_rule_crd(PAIR_SCHEMA, messageExpression="self.c"),
    "messageExpression that is not a string": build_rule_crd(PAIR_SCHEMA, messageExpression="self.a"),
    "messageExpression with unbounded cost": build_rule_crd(PAIR_SCHEMA, messageExpression="'found ' + string(self.a)"),
    "messageExpression just over the limit": build_rule_crd(
        STRING | {"maxLength": 7906}, messageExpression=QUADRATIC_MESSAGE
    ),
    "invalid default": build_rule_crd(INTEGER | {"default": 0}, rule="self > 0"),
    "default violates a field's rule": build_field_crd(
        build_object(a=add_rules(INTEGER, "self > 0")) | {"default": {"a": 0}}
    ),
    "default violates a transition rule": build_rule_crd(INTEGER | {"default": 1}, rule="self > oldSelf"),
    "default is invalid without oldSelf": build_rule_crd(
        INTEGER | {"default": 1}, rule="oldSelf.hasValue()", optionalOldSelf=True
    ),
    "default without its fields' defaults": build_rule_crd(WITH_DEFAULTS, rule="self.a > 0"),
    "default with a reason": build_rule_crd(
        WITH_DEFAULTS, rule="has(self.a)", reason="FieldValueRequired", fieldPath=".a"
    ),
    "just over the rule limit": build_crd_with_costs(10_000_001),
    "just over the schema limit": build_crd_with_costs(*range(9_999_991, 10_000_001), 46),
    "over the schema limit without an expensive rule": build_crd_with_costs(*[999_999] * 101),
    "over both limits": build_crd_with_costs(150_000_000, 20_000_000, 5),
    "list without bounds": build_rule_crd(build_array(STRING), rule=UNIQUENESS_RULE),
    "in a list without bounds": build_field_crd(build_array(QUADRATIC_COST_STRING)),
    "in a map without bounds": build_field_crd(build_array(build_map(QUADRATIC_COST_STRING), maxItems=1)),
    "small objects in a list": build_field_crd(
        build_array(add_rules(PAIR_SCHEMA | {"required": ["a", "b", "free"]}, LONG_RULE))
    ),
    "root rule hides the bound of metadata.name": build_crd_with_name_schema(
        QUADRATIC_COST_STRING, **{X_VALIDATIONS: [{"rule": "true"}]}
    ),
}
ACCEPTED = {
    "at the rule limit": build_crd_with_costs(10_000_000),
    "at the schema limit": build_crd_with_costs(*[10_000_000] * 10),
    "messageExpression just under the limit": build_rule_crd(
        STRING | {"maxLength": 7905}, messageExpression=QUADRATIC_MESSAGE
    ),
    "messageExpression cost is counted once": build_field_crd(
        build_array(SHORT_STRING | {X_VALIDATIONS: [{"rule": "true", "messageExpression": "self"}] * 99})
    ),
    "messageExpression with format": build_rule_crd(PAIR_SCHEMA, messageExpression="'found %d'.format([self.a])"),
    "name with a bound": build_crd_with_name_schema(QUADRATIC_COST_STRING),
    "embedded resource": build_rule_crd(
        build_object() | {X_EMBEDDED_RESOURCE: True, X_PRESERVE_UNKNOWN_FIELDS: True},
        rule="self.kind != self.metadata.name",
    ),
    "valid default": build_rule_crd(INTEGER | {"default": 1}, rule="self > 0 && self >= oldSelf"),
    "default below a map": build_field_crd(build_map(add_rules(INTEGER | {"default": 0}, "self > 0"))),
}


@pytest.fixture(scope="module")
def fetch_server_causes(api_server):
    """Return a function that lists the field, reason and cost factors of each cause in a CRD's dry-run response."""

    def fetch_causes(crd):
        response = CrdClient(api_server).send("POST", "?dryRun=All", crd)
        assert response.status in (201, 422), response.content
        causes = response.json["details"]["causes"] if response.status == 422 else []
        return sorted(
            (_normalize_field_path(cause["field"]), cause["reason"], _parse_cost_factors(cause["message"]))
            for cause in causes
        )

    return fetch_causes


def get_local_causes(crd):
    return sorted(
        (error.field, f"FieldValue{error.reason}", _parse_cost_factors(error.cause))
        for error in get_admission_errors(crd)
    )


def _normalize_field_path(server_field):
    """Convert to a v1 path. The API server uses the v1beta1 path for a shared schema, and brackets property names."""
    v1_field = server_field.replace("spec.validation.", "spec.versions[0].schema.")
    return re.sub(r"properties\[(\w+)\]", r"properties.\1", v1_field)


def _parse_cost_factors(message):
    return re.findall(r"by factor of (.*?x)", message)


@pytest.mark.parametrize("name", REJECTED)
def test_rejection_matches_api_server_fields_reasons_and_factors(fetch_server_causes, name):
    assert get_local_causes(REJECTED[name]) == fetch_server_causes(REJECTED[name]) != []


@pytest.mark.parametrize("name", ACCEPTED)
def test_acceptance_matches_api_server(fetch_server_causes, name):
    assert get_local_causes(ACCEPTED[name]) == fetch_server_causes(ACCEPTED[name]) == []


def test_compile_error_suppresses_optional_old_self_error(fetch_server_causes):
    crd = build_rule_crd(rule="self == oldSelf", optionalOldSelf=True)
    optional_old_self_cause, rule_cause = fetch_server_causes(crd)
    assert optional_old_self_cause[0].endswith("optionalOldSelf")
    assert get_local_causes(crd) == [rule_cause]


@pytest.mark.parametrize(
    ("expressions", "bounded"),
    [
        pytest.param(cel_costs.EXPRESSIONS, True, id="every function, with bounds"),
        pytest.param(cel_costs.EXPRESSIONS, False, id="every function, without bounds"),
        pytest.param([cel_costs.generate_expression(Random(seed)) for seed in range(250)], True, id="random"),
    ],
)
def test_cost_factor_matches_api_server(fetch_server_causes, expressions, bounded):
    schema, mismatches = cel_costs.build_self_schema(bounded=bounded), []
    for expression in expressions:
        # Just over the budget, the API server prints six decimals, which reveals an off-by-one estimate.
        cost = CostEstimator(compile_expression(schema, expression).tree).estimate_cost(
            SchemaSizeEstimator(schema, is_resource=False)
        )
        crd = build_field_crd(
            build_map(add_rules(schema, expression)) | {"maxProperties": MAX_ESTIMATED_EXPRESSION_COST // cost + 1}
        )
        actual, expected = get_local_causes(crd), fetch_server_causes(crd)
        if actual != expected or not expected:
            mismatches.append((expression, actual, expected))
    assert mismatches == []


@pytest.mark.parametrize(
    ("build_crd", "hint_template"),
    [
        (
            lambda get_bound: build_rule_crd(build_array(INTEGER) | get_bound("maxItems"), rule=UNIQUENESS_RULE),
            "maxItems: {0} on spec.it",
        ),
        (
            lambda get_bound: build_rule_crd(STRING | get_bound("maxLength"), rule="self.contains(self)"),
            "maxLength: {0} on spec.it",
        ),
        (
            lambda get_bound: build_field_crd(build_map(QUADRATIC_COST_STRING) | get_bound("maxProperties")),
            "maxProperties: {0} on spec.it",
        ),
        (
            lambda get_bound: build_rule_crd(
                build_array(INTEGER, maxItems=5000) | get_bound("maxItems"), rule=UNIQUENESS_RULE
            ),
            "maxItems: {0} on spec.it",
        ),
        (
            lambda get_bound: build_rule_crd(
                build_array(STRING | get_bound("maxLength")) | get_bound("maxItems"), rule=UNIQUENESS_RULE
            ),
            "maxLength: {0} on spec.it[*] and maxItems: {0} on spec.it",
        ),
        (
            lambda get_bound: build_field_crd(
                build_array(add_rules(INTEGER, *["self > 1 && self < 9"] * 20)) | get_bound("maxItems")
            ),
            "maxItems: {0} on spec.it",
        ),
    ],
)
def test_hint_names_largest_bounds_accepted_by_api_server(fetch_server_causes, build_crd, hint_template):
    hint = get_admission_errors(build_crd(lambda _: {}))[0].cure
    limit = int(re.search(r"\d+", hint)[0])
    assert hint == f"It would fit with {hint_template.format(limit)}."
    assert fetch_server_causes(build_crd(lambda keyword: {keyword: limit})) == []
    assert fetch_server_causes(build_crd(lambda keyword: {keyword: limit + 1})) != []


def test_hint_for_name_rule_suggests_declaring_standard_fields(fetch_server_causes):
    expression = "self.metadata.name.contains(self.metadata.name)"
    partial_crd = build_root_crd(add_rules(build_object(metadata=build_object(name=SHORT_STRING)), expression))
    assert get_local_causes(partial_crd) == fetch_server_causes(partial_crd)
    assert get_admission_errors(partial_crd)[0].cure.startswith(
        "Declare apiVersion, kind, metadata.name and metadata.generateName"
    )
    standard_schema = build_object(
        apiVersion=STRING, kind=STRING, metadata=build_object(name=SHORT_STRING, generateName=STRING)
    )
    complete_crd = build_root_crd(add_rules(standard_schema, expression))
    assert get_local_causes(complete_crd) == fetch_server_causes(complete_crd) == []


@pytest.mark.parametrize(("call", "is_imported"), [("render('v2')", False), ("check()", True)])
def test_only_check_imports_cel_compiler(tmp_path, call, is_imported):
    (tmp_path / "crd.json").write_text(json.dumps(build_rule_crd(rule="self != ''")))
    script = f"import sys, aggregator; aggregator.load(sys.argv[1]).{call}"
    # -X importtime also logs the imports of forked processes.
    command = [sys.executable, "-X", "importtime", "-c", script, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ("cel_expr_python" in result.stderr.split()) == is_imported


def test_check_reports_rule_line_for_unserved_crd(tmp_path):
    crd = build_rule_crd(rule="self > 1")
    crd["spec"]["versions"][0]["served"] = False
    content = yaml.safe_dump_all([{"kind": "Namespace"}, crd])
    (tmp_path / "crds.yaml").write_text(content)
    crds = aggregator.load(tmp_path)
    assert not any(diagnostic.refused for diagnostic in crds.diagnostics)
    (rejection,) = (diagnostic for diagnostic in crds.check().diagnostics if diagnostic.refused)
    assert (rejection.code.slug, rejection.crd) == ("inadmissible", "widgets.example.com")
    assert "self > 1" in content.split("\n")[rejection.line - 1]
    assert rejection.cause == "compilation failed: 1:6: found no matching overload for '_>_' applied to '(string, int)'"
    stdin_result = run_cli("check", "-", stdin=content)
    assert stdin_result.returncode == 1
    assert f"standard input:{rejection.line}: warning[inadmissible]" in stdin_result.stdout
