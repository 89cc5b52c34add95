"""Compile and evaluate the rules of one schema node."""

from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from aggregator.cel.ast import CompileError, Expr, UnsupportedError
from aggregator.cel.compiler import CompiledExpression, compile_expression
from aggregator.cel.cost.actual import MAX_OBJECT_COST, measure_size_bounds
from aggregator.cel.engine.binding import UNTYPED_OLD_SELF
from aggregator.cel.engine.inputs import InputConverter, build_input_converter, to_untyped_input
from aggregator.cel.engine.runtime import get_engine
from aggregator.cel.engine.values import INVALID_VALUE_PREFIX
from aggregator.cel.expression import EvaluationInput, EvaluationResult, Expression
from aggregator.cel.schema_pruning import prune_unreferenced_fields
from aggregator.cel.types import BOOL, DYN, STRING, CelType, get_schema_type
from aggregator.core import limits
from aggregator.core.cache import bounded_cache
from aggregator.core.data import JsonObject, decode_json
from aggregator.core.nesting import count_values_by_level
from aggregator.schema.keywords import X_VALIDATIONS, Schema

_MAX_CACHED_INPUTS = 1024
_MAX_CACHED_INPUT_BYTES = 1024
_MAX_SHARED_RULE_BYTES = 2048
"""The JSON size limit for a rule with its pruned schema. Larger rules seldom recur, and each entry is a copy."""
_INVALID_VALUE_MARKER = INVALID_VALUE_PREFIX.encode()
_encode_json = msgspec.json.Encoder().encode


class RuleResult(msgspec.Struct, frozen=True):
    """The result of one rule for one value."""

    rule: JsonObject
    evaluation: EvaluationResult
    is_transition: bool = False
    message_evaluation: EvaluationResult | None = None
    """The result of the messageExpression, if the rule has one and evaluates to a value other than true."""


class NodeRuleResults(msgspec.Struct, frozen=True):
    """The results of a node's rules for one value."""

    results: list[RuleResult]
    cost: int
    all_passed: bool


class _CompiledRule(NamedTuple):
    definition: JsonObject
    expression: Expression | str
    """The compiled expression, or the reason why it is unavailable."""
    message: Expression | str | None
    is_transition: bool


class _RuleSet(msgspec.Struct, frozen=True):
    """The rules that apply to a create, or those that apply to an update."""

    rules: list[_CompiledRule]
    convert: InputConverter
    """Converts the fields of a value that these rules read to CEL input."""
    needs_engine: bool


class NodeRules:
    """Compiles a node's rules, and caches their results for small values. Thread-safe."""

    def __init__(self, node: Schema, *, is_resource: bool) -> None:
        self._node = node
        self._is_resource = is_resource
        rules = [self._compile_rule(rule) for rule in node[X_VALIDATIONS] if rule.get("rule", "").strip()]
        self._reads_old_self = any(rule.is_transition for rule in rules)
        self._reads_untyped_old_self = any(
            isinstance(rule.expression, Expression) and rule.expression.untyped_old_self_tree for rule in rules
        )
        self._create_rules = self._build_rule_set(
            [rule for rule in rules if not rule.is_transition or rule.definition.get("optionalOldSelf")]
        )
        self._update_rules = self._build_rule_set(rules) if self._reads_old_self else self._create_rules
        self._evaluate_cached = bounded_cache(_MAX_CACHED_INPUTS, key=_get_cache_key)(_evaluate_rule_set)

    def evaluate(self, value: Any, old: Any, *, is_metered: bool) -> NodeRuleResults:
        """Evaluate the applicable rules on `value`. `old` is None if there is no old value."""
        has_old = old is not None and self._reads_old_self
        rule_set = self._update_rules if has_old else self._create_rules
        convert = rule_set.convert
        try:
            variables = {"self": convert(value), "oldSelf": convert(old)} if has_old else {"self": convert(value)}
            if has_old and self._reads_untyped_old_self:
                variables[UNTYPED_OLD_SELF] = to_untyped_input(old, self._node)
            key = _encode_json((variables, is_metered))
            # Each value encodes to at least one byte, so a shorter key cannot exceed the limit.
            if len(key) > limits.MAX_RULE_INPUT_VALUES:
                _check_input_size(variables)
        except UnsupportedError as error:
            unchecked = [
                RuleResult(rule.definition, EvaluationResult(unsupported_reason=str(error))) for rule in rule_set.rules
            ]
            return NodeRuleResults(unchecked, 0, not unchecked)
        return self._evaluate_cached(key, rule_set, variables, is_metered)

    def _build_rule_set(self, rules: list[_CompiledRule]) -> _RuleSet:
        self_type = get_schema_type(self._node, is_resource=self._is_resource) or DYN
        trees = _list_expression_trees(rules)
        return _RuleSet(rules, build_input_converter(self_type, self._node, trees), bool(trees))

    def _compile_rule(self, rule: JsonObject) -> _CompiledRule:
        with suppress(RecursionError):  # the compilation below reports the error
            pruned_schema = prune_unreferenced_fields(
                self._node, *filter(None, (rule["rule"], rule.get("messageExpression")))
            )
            if len(encoded := _encode_json((pruned_schema, rule))) <= _MAX_SHARED_RULE_BYTES:
                return _compile_shared_rule(encoded, self._is_resource)
        return _compile_rule(self._node, rule, self._is_resource)


def _check_input_size(variables: JsonObject) -> None:
    if any(count > limits.MAX_RULE_INPUT_VALUES for count in accumulate(count_values_by_level(variables))):
        raise UnsupportedError(f"the rule's input exceeds the limit of {limits.MAX_RULE_INPUT_VALUES:,} values")


@lru_cache(maxsize=512)
def _compile_shared_rule(node_and_rule: bytes, is_resource: bool) -> _CompiledRule:
    node, rule = decode_json(node_and_rule)
    return _compile_rule(node, rule, is_resource)


def _compile_rule(node: Schema, rule: JsonObject, is_resource: bool) -> _CompiledRule:
    is_optional = bool(rule.get("optionalOldSelf"))

    def compile_source(source: str, expected_type: CelType) -> CompiledExpression | str:
        try:
            compiled_source = compile_expression(
                node, source, is_resource=is_resource, optional_old_self=is_optional, is_stored_rule=True
            )
        except CompileError as error:
            first_line = str(error).partition("\n")[0]
            return f"it does not compile: {first_line}"
        except UnsupportedError as error:
            return str(error)
        return (
            compiled_source
            if compiled_source.result_type == expected_type
            else f"it must evaluate to a {expected_type}"
        )

    compiled = compile_source(rule["rule"], BOOL)
    if isinstance(compiled, str):
        return _CompiledRule(rule, compiled, None, False)
    expression = Expression(
        compiled.tree, optional_old_self=is_optional, untyped_old_self_tree=compiled.untyped_old_self_tree
    )
    message = compile_source(rule["messageExpression"], STRING) if rule.get("messageExpression") else None
    if isinstance(message, CompiledExpression):
        return _CompiledRule(rule, expression, Expression(message.tree), compiled.uses_old_self)
    return _CompiledRule(rule, expression, message, compiled.uses_old_self)


def _get_cache_key(encoded_input: bytes, *_: object) -> bytes | None:
    return encoded_input if len(encoded_input) <= _MAX_CACHED_INPUT_BYTES else None


def _evaluate_rule_set(
    encoded_input: bytes, rule_set: _RuleSet, variables: JsonObject, is_metered: bool
) -> NodeRuleResults:
    """Evaluate `rule_set`. `encoded_input` is the JSON of `variables` and `is_metered`, which determine it."""
    activation = get_engine().create_activation(variables) if rule_set.needs_engine else None
    evaluation_input = EvaluationInput(
        activation,
        measure_size_bounds(variables),
        "oldSelf" in variables,
        _INVALID_VALUE_MARKER in encoded_input,
        is_metered,
    )
    results = []
    cost = 0
    all_passed = True
    for rule in rule_set.rules:
        result = _evaluate_expression(rule.expression, evaluation_input)
        message = None
        if result.value not in (True, None) and rule.message:
            message = _evaluate_expression(rule.message, evaluation_input)
        results.append(RuleResult(rule.definition, result, rule.is_transition, message))
        cost += result.cost
        all_passed = all_passed and result.value is True
        if result.exceeds_cost_limit or (is_metered and cost > MAX_OBJECT_COST):
            break
    return NodeRuleResults(results, cost, all_passed)


def _list_expression_trees(rules: list[_CompiledRule]) -> list[Expr]:
    return [
        expression.tree
        for rule in rules
        for expression in (rule.expression, rule.message)
        if isinstance(expression, Expression)
    ]


def _evaluate_expression(expression: Expression | str, evaluation_input: EvaluationInput) -> EvaluationResult:
    return (
        EvaluationResult(unsupported_reason=expression)
        if isinstance(expression, str)
        else expression.evaluate(evaluation_input)
    )
