"""Checks of x-kubernetes-validations that need no compilation."""

import re
from collections.abc import Iterator

from aggregator.core.data import FieldPath, JsonObject
from aggregator.core.diagnostics import Diagnostic, build_inadmissible, build_not_supported
from aggregator.schema.json_paths import find_field_schema
from aggregator.schema.keywords import X_INT_OR_STRING, X_VALIDATIONS, Schema

_REASONS = ("FieldValueDuplicate", "FieldValueForbidden", "FieldValueInvalid", "FieldValueRequired")
# An unterminated string literal extends to the end of the input, so that no text is scanned twice.
_TOKEN_REGEX = re.compile(
    r"""(?sx) //[^\n]*
    | [rR] ('{3}|"{3}|'|") .*? (?:\1|\Z)
    | ('{3}|"{3}|'|") (?:\\.|.)*? (?:\2|\Z)
    | (?:\.\??\s*)? \w+"""
)


def check_cel_rules(node: Schema, path: FieldPath, *, has_old_value: bool) -> Iterator[Diagnostic]:
    """Check the CEL rules of `node`. `has_old_value` is whether an update can correlate it with an old value.

    Mirrors the checks of each rule (apiextensions-apiserver pkg/apis/apiextensions/validation/validation.go,
    ValidateCustomResourceDefinitionOpenAPISchema).
    """
    if not _has_cel_type(node):
        message = "CEL cannot see a value, or the elements of a list or map, without a type"
        yield build_inadmissible((*path, X_VALIDATIONS), message, hint="Add the type, or remove the rules.")
    for index, rule in enumerate(node[X_VALIDATIONS]):
        for key, message in _check_rule(rule, node, has_old_value):
            yield build_inadmissible((*path, X_VALIDATIONS, index, key), message)
        if rule.get("reason", _REASONS[0]) not in _REASONS:
            yield build_not_supported((*path, X_VALIDATIONS, index, "reason"), rule["reason"], _REASONS)


def _check_rule(rule: JsonObject, node: Schema, has_old_value: bool) -> Iterator[tuple[str, str]]:
    for key in ("rule", "message", "messageExpression"):
        if key in rule and not rule[key].strip():
            yield key, "cannot be blank"
    if _has_line_break(rule.get("message", "").strip()):
        yield "message", "must be one line"
    elif "message" not in rule and _has_line_break(rule["rule"].strip()):
        yield "message", "is required, because the rule has several lines"
    if "fieldPath" in rule and (
        _has_line_break(rule["fieldPath"]) or find_field_schema(node, rule["fieldPath"], allow_brackets=True) is None
    ):
        yield "fieldPath", "must lead to a field that is declared below this one, as .name or ['name']"
    if "oldSelf" in rule["rule"] and any(token[0] == "oldSelf" for token in _TOKEN_REGEX.finditer(rule["rule"])):
        if not has_old_value:
            yield "rule", "uses oldSelf inside a list that is not of type map, whose items have no old value"
    elif "optionalOldSelf" in rule:
        yield "optionalOldSelf", "needs a rule that uses oldSelf"


def _has_line_break(text: str) -> bool:
    return "\n" in text or "\r" in text


def _has_cel_type(node: Schema) -> bool:
    if X_INT_OR_STRING in node:
        return True
    element_schema = node.get({"array": "items", "object": "additionalProperties"}.get(node.get("type", ""), ""))
    return _has_cel_type(element_schema) if type(element_schema) is dict else "type" in node
