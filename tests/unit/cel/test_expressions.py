"""CEL rule behavior other than parity with the API server."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from aggregator.cel import library
from aggregator.cel.ast import CompileError
from aggregator.cel.compiler import compile_expression
from aggregator.validation.rules.evaluator import RuleEvaluator
from aggregator.validation.rules.results import RuleErrors
from tests.builders.schemas import INTEGER, STRING, add_rules, build_list, build_map, build_object


def evaluate_rules(node, value, *rules):
    return RuleEvaluator(add_rules(node, *rules), is_resource=False).evaluate(value)


def test_compile_expression_reports_result_type_and_old_self_use():
    non_transition = compile_expression(build_object(a=build_list(INTEGER)), "self.a.map(n, string(n) + 'oldSelf')")
    transition = compile_expression(INTEGER, "oldSelf.orValue(0)", optional_old_self=True)

    assert str(non_transition.result_type) == "list(string)"
    assert non_transition.uses_old_self is False
    assert str(transition.result_type) == "int"
    assert transition.uses_old_self is True


def test_newest_functions_compile_only_in_stored_rules():
    assert compile_expression(build_list(INTEGER), "self.sort()", is_stored_rule=True)
    with pytest.raises(CompileError, match="1:10: undeclared reference to 'sort'"):
        compile_expression(build_list(INTEGER), "self.sort()")


def test_error_in_default_has_path_of_default():
    rules = RuleEvaluator(build_map(add_rules(INTEGER, "self > 0")), is_resource=False)

    (error,) = rules.evaluate({"a": 0}, path=("spec", "default")).errors

    assert (error.path, error.field) == (("spec", "default", "a"), "spec.default[a]")


def test_unchanged_invalid_value_is_warning():
    result = RuleEvaluator(build_object(a=add_rules(INTEGER, "self > 0"))).evaluate({"a": 0}, {"a": 0})

    assert result.errors == []
    assert [warning.field for warning in result.warnings] == ["a"]


@pytest.mark.parametrize(
    ("value", "rule", "expected_detail"),
    [
        ("a", "self.nope()", "does not compile"),
        ("a", "self", "must evaluate to a bool"),
        ("a", "(" * 40 + "true" + ")" * 40, "nesting depth"),
        ("a\0b", "self == 'a'", "U+0000"),
        ("\ud800", "self == 'a'", "surrogate"),
        ("1e999999999", "isQuantity(self) || true", "digits"),
        ("a", "[self]" + ".map(x, [x, x, x, x])" * 12 + ".size() == 1", "more than 1000 copies"),
        ("a" * 20_000, "self.replace('a', self) != ''", "replace() exceeds the limit"),
    ],
    ids=[
        "unknown function",
        "not a bool",
        "deep nesting",
        "null character",
        "surrogate",
        "huge exponent",
        "exponential growth",
        "long result",
    ],
)
def test_unevaluable_rule_is_unchecked(value, rule, expected_detail):
    result = evaluate_rules(STRING, value, rule)

    assert result.errors == []
    assert expected_detail in result.unchecked[0].detail


@pytest.mark.parametrize(
    "rule",
    [
        "self.all(a, self.all(b, self.all(c, a + b + c > 0)))",
        "lists.range(9000000).size() > 0 || true",
        "sets.contains(self, self)",
    ],
)
def test_exceeding_cost_limit_stops_validation(rule):
    (error,) = evaluate_rules(build_list(INTEGER), [1] * 2000, rule, "false").errors

    assert "actual cost limit exceeded" in error.detail


def test_comprehension_may_exceed_engine_iteration_limit():
    rules = ("self.filter(n, n % 2 == 0).size() == 5500", "self.exists(i, n, i == 10999 && n == self[i])")

    assert evaluate_rules(build_list(INTEGER), list(range(11_000)), *rules) == RuleErrors()


def test_rule_evaluator_is_thread_safe():
    rules = RuleEvaluator(add_rules(STRING, "int(self) % 2 == 0", "self.trim() == self"), is_resource=False)

    with ThreadPoolExecutor(4) as pool:
        rejections = list(pool.map(lambda number: bool(rules.evaluate(str(number)).errors), range(400)))

    assert rejections == [False, True] * 200


@pytest.mark.parametrize("rule", ["self.trim() == 'a'", "self.trim() == 'b' || self != ''"])
def test_library_function_exception_is_not_absorbed_by_operators(monkeypatch, rule):
    def raise_key_error(*_):
        raise KeyError("bug")

    monkeypatch.setattr(library, "_resolve_overload", lambda *_: raise_key_error)
    result = evaluate_rules(STRING, "internal error probe", rule)

    assert [error.detail for error in result.errors] == [f"internal error: KeyError('bug') evaluating rule: {rule}"]
    assert result.unchecked == []
