"""Convert rule results to the API server's errors, and track an object's cost budget."""

from typing import Any

import msgspec

from aggregator.cel.cost.actual import MAX_OBJECT_COST
from aggregator.cel.expression import EvaluationResult
from aggregator.cel.library.strings import GO_WHITESPACE
from aggregator.core.data import FieldPath, JsonObject, MapKey, format_path
from aggregator.schema.go_strings import quote_go_string
from aggregator.schema.json_paths import resolve_json_path
from aggregator.schema.keywords import Schema
from aggregator.validation.correlation import NO_OLD_VALUE, is_unchanged
from aggregator.validation.error_list import ErrorList
from aggregator.validation.errors import NIL_FIELD, FieldError
from aggregator.validation.rules.node_rules import RuleResult

_MAX_MESSAGE_BYTES = 5 * 1024
_STOP_MESSAGE = "no further validation rules will be run"
_OUT_OF_BUDGET_MESSAGE = f"failed due to running out of cost budget, {_STOP_MESSAGE}"
_OVER_LIMIT_MESSAGE = f"{_STOP_MESSAGE} due to call cost exceeds limit for"


class RuleErrors(msgspec.Struct):
    """The errors, warnings and unchecked rules for one value."""

    errors: ErrorList = msgspec.field(default_factory=ErrorList)
    warnings: ErrorList = msgspec.field(default_factory=ErrorList)
    """Failures that ratcheting permits, because the update does not change the value."""
    unchecked: ErrorList = msgspec.field(default_factory=ErrorList)
    """Rules that cannot be compiled or evaluated here. `detail` has the reason."""


class ValueLocation(msgspec.Struct):
    """A value inside the validated object, with its schema, old value and parent."""

    parent: ValueLocation | None
    path_segment: str | int
    node: Schema
    value: Any
    old: Any


class StopRulesError(Exception):
    """Raised when the cost limit or the error count limit ends an object's validation."""


class RuleErrorCollector:
    """Collects the rule errors of one object.

    Mirrors upstream's messages and ratcheting (apiextensions-apiserver pkg/apiserver/schema/cel/validation.go,
    validateExpressions).
    """

    def __init__(self, path: FieldPath, *, is_metered: bool) -> None:
        self.rule_errors = RuleErrors()
        self.is_metered = is_metered
        self.remaining_budget = MAX_OBJECT_COST
        self._path = path

    def add_result(self, rule_result: RuleResult, location: ValueLocation) -> None:
        """Record `rule_result` for the value at `location`. Raise StopRulesError if a limit is exceeded."""
        if self.rule_errors.errors.is_truncated:
            raise StopRulesError
        result = rule_result.evaluation
        self.remaining_budget -= result.cost
        if result.value is True and self.remaining_budget >= 0:
            return
        error = self._build_error(location)
        rule_label = _get_trimmed_field(rule_result.rule, "message") or _get_trimmed_field(rule_result.rule, "rule")
        if self.remaining_budget < 0:
            detail = f"validation {_OUT_OF_BUDGET_MESSAGE}"
        elif result.exceeds_cost_limit:
            detail = f"'operation cancelled: actual cost limit exceeded': {_OVER_LIMIT_MESSAGE} rule: {rule_label}"
        elif result.unsupported_reason and result.error is None:
            rule = " ".join(rule_result.rule["rule"].split())
            self.rule_errors.unchecked.append(error._replace(detail=f"{result.unsupported_reason}; rule: {rule}"))
            return
        elif result.error is None:
            self._add_failure(
                rule_result, location, _apply_field_path(error, location.node, rule_result.rule.get("fieldPath", ""))
            )
            return
        elif result.error.startswith("no such overload"):
            mismatch = "call arguments did not match a supported operator, function or macro signature"
            detail = f"'{result.error}': {mismatch} for rule: {rule_label}"
        else:
            detail = f"{result.error} evaluating rule: {rule_label}"
        self.rule_errors.errors.append(error._replace(detail=detail))
        if self.remaining_budget < 0 or result.exceeds_cost_limit:
            raise StopRulesError

    def _add_failure(self, rule_result: RuleResult, location: ValueLocation, error: FieldError) -> None:
        rule = rule_result.rule
        message = rule_result.message_evaluation or EvaluationResult()
        is_ratcheted = not rule_result.is_transition and _is_unchanged(location)
        failures = self.rule_errors.warnings if is_ratcheted else self.rule_errors.errors
        self.remaining_budget -= message.cost
        if self.remaining_budget < 0 or message.exceeds_cost_limit:
            over_limit = (
                f"{_OVER_LIMIT_MESSAGE} messageExpression: {quote_go_string(rule.get('messageExpression', ''))}"
            )
            detail = (
                f"messageExpression evaluation {_OUT_OF_BUDGET_MESSAGE}" if self.remaining_budget < 0 else over_limit
            )
            failures.append(error._replace(detail=detail))
            raise StopRulesError
        text = message.value.strip(GO_WHITESPACE) if type(message.value) is str else ""
        if not text or "\n" in text or len(text.encode()) > _MAX_MESSAGE_BYTES:
            text = _get_trimmed_field(rule, "message") or f"failed rule: {_get_trimmed_field(rule, 'rule')}"
        reason = rule.get("reason", "").removeprefix("FieldValue")
        reason = reason if reason in ("Forbidden", "Required", "Duplicate") else "Invalid"
        failures.append(error._replace(type=reason, detail="" if reason == "Duplicate" else text))

    def _build_error(self, location: ValueLocation) -> FieldError:
        path, segments = [], []
        current = location
        while current.parent:
            path.append(current.path_segment)
            segments.append(
                current.path_segment if "properties" in current.parent.node else MapKey(current.path_segment)
            )
            current = current.parent
        field = format_path((*self._path, *reversed(segments))) or NIL_FIELD
        return FieldError((*self._path, *reversed(path)), "Invalid", "", location.node.get("type", ""), field)


def _apply_field_path(error: FieldError, node: Schema, json_path: str) -> FieldError:
    """Return `error` with its path extended by `json_path`, a rule's fieldPath."""
    segments = resolve_json_path(node, json_path, allow_brackets=True)
    if not segments:
        return error
    relative_path = format_path(MapKey(segment.name) if segment.is_map_key else segment.name for segment in segments)
    formatted_path = f"{error.field}.{relative_path}" if error.path else relative_path
    return error._replace(path=(*error.path, *(segment.name for segment in segments)), formatted_path=formatted_path)


def _is_unchanged(location: ValueLocation) -> bool:
    """Return whether the value at `location` is unchanged. If uncorrelated, use its nearest correlated ancestor."""
    while location.old is NO_OLD_VALUE and location.parent:
        location = location.parent
    return is_unchanged(location.value, location.old, location.node)


def _get_trimmed_field(rule: JsonObject, key: str) -> str:
    return str(rule.get(key, "")).strip(GO_WHITESPACE)
