"""CEL expressions compile and evaluate as kube-apiserver did in the recording, tests/tables/cel_results.json."""

import pytest

from aggregator.cel.ast import CompileError
from aggregator.cel.compiler import compile_expression
from aggregator.cel.types import BOOL
from aggregator.validation.rules.evaluator import RuleEvaluator
from tests.builders.schemas import build_object
from tests.harness.cel_results import build_probe_schema, load_recorded_results, summarize_errors
from tests.tables.cel_expressions import COMPILED_EXPRESSIONS, EVALUATED_EXPRESSIONS, SPEC_SCHEMA, SPEC_VALUE

_RECORDED_RESULTS = load_recorded_results()


@pytest.mark.parametrize("expression", EVALUATED_EXPRESSIONS)
def test_expression_evaluates_to_recorded_result(expression):
    result = RuleEvaluator(build_object(spec=build_probe_schema(expression))).evaluate({"spec": SPEC_VALUE})
    errors = [(error.reason, error.message) for error in result.errors]

    assert result.unchecked == []
    assert {error.field for error in result.errors} == {"spec"}
    assert summarize_errors(errors) == _RECORDED_RESULTS["evaluation"][expression], errors


@pytest.mark.parametrize("expression", COMPILED_EXPRESSIONS)
def test_rule_compiles_only_if_server_accepted_it(expression):
    try:
        is_accepted = compile_expression(SPEC_SCHEMA, expression).result_type == BOOL
    except CompileError:
        is_accepted = False

    assert ("accepted" if is_accepted else "rejected") == _RECORDED_RESULTS["compilation"][expression]
