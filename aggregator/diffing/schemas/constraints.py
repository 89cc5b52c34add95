"""Compares the constraints that can relate several values: junctors and CEL rules."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from aggregator.admission.examples.referenced_paths import find_rule_paths, select_related_rules
from aggregator.core.data import JsonObject, encode_sorted_json
from aggregator.diffing.schemas.pairs import (
    COMPATIBLE_SUFFIX,
    CounterexampleQuery,
    SchemaDifference,
    SchemaPair,
    truncate_line,
)
from aggregator.diffing.schemas.prover import is_constraint_implied, is_rule_implied
from aggregator.diffing.schemas.prover.canonical import canonicalize_rule
from aggregator.schema.keywords import (
    INT_OR_STRING_BRANCHES,
    JUNCTORS,
    LIST_JUNCTORS,
    X_INT_OR_STRING,
    X_VALIDATIONS,
    Schema,
)

_UNORDERED_KEYWORDS = (*LIST_JUNCTORS, "required", "enum")
_MAX_COMPARED_CHARACTERS = 300
_MAX_COMPARED_RULES = 4


def compare_junctors(pair: SchemaPair) -> Iterator[SchemaDifference]:
    """Compare allOf, anyOf, oneOf and not."""
    for keyword in filter(pair.has_changed, JUNCTORS):
        constraint = {keyword: pair.new.get(keyword)}
        message = f"{keyword} changed" if keyword in pair.old else f"{keyword} was added"
        if keyword not in pair.new:
            yield SchemaDifference(pair, "safe", "junctor-changed", f"{keyword} was removed")
        elif _sort_unordered_lists(constraint) == _sort_unordered_lists({keyword: pair.old.get(keyword)}):
            yield SchemaDifference(pair, "safe", "junctor-changed", f"{keyword} was reordered")
        elif _restates_int_or_string(pair.new, keyword) or is_constraint_implied(pair, constraint):
            yield SchemaDifference(pair, "safe", "junctor-changed", f"{message}, {COMPATIBLE_SUFFIX}")
        else:
            yield SchemaDifference(
                pair, "risky", "junctor-changed", message, CounterexampleQuery(pair, constraint=constraint)
            )


def _restates_int_or_string(node: Schema, keyword: str) -> bool:
    return X_INT_OR_STRING in node and node[keyword] in (INT_OR_STRING_BRANCHES, [{"anyOf": INT_OR_STRING_BRANCHES}])


def _sort_unordered_lists(value: Any) -> Any:
    """Return `value` with the lists of `_UNORDERED_KEYWORDS` sorted recursively."""
    if type(value) is not dict:
        return value
    ordered = {key: _sort_unordered_lists(member) for key, member in value.items()}
    for key in _UNORDERED_KEYWORDS:
        if type(value.get(key)) is list:
            ordered[key] = sorted(
                value[key] if key == "enum" else map(_sort_unordered_lists, value[key]), key=encode_sorted_json
            )
    return ordered


def compare_rules(pair: SchemaPair) -> Iterator[SchemaDifference]:
    """Compare the CEL rules, ignoring their order, formatting and variable names."""
    if not pair.has_changed(X_VALIDATIONS):
        return
    old_rules, new_rules = (node.get(X_VALIDATIONS, []) for node in (pair.old, pair.new))
    removed_rules = [rule for rule in old_rules if rule not in new_rules]
    added_rules = [rule for rule in new_rules if rule not in old_rules]
    rules_by_canonical_form = {canonicalize_rule(rule): rule for rule in removed_rules}
    counterparts = [rules_by_canonical_form.get(canonicalize_rule(rule)) for rule in added_rules]
    removed_rules = [rule for rule in removed_rules if rule not in counterparts]
    for rule, counterpart in zip(added_rules, counterparts, strict=True):
        if counterpart:
            changed_aspect = "how it reports" if counterpart["rule"] == rule["rule"] else "its wording"
            yield SchemaDifference(
                pair, "safe", "rule-changed", f"a rule changed only {changed_aspect}: {_format_rule(rule)}"
            )
            continue
        if previous_rule := _find_previous_rule(rule, removed_rules):
            removed_rules.remove(previous_rule)
        yield _build_rule_difference(pair, rule, is_rewritten=bool(previous_rule))
    for rule in removed_rules:
        yield SchemaDifference(pair, "safe", "rule-removed", f"a rule was removed: {_format_rule(rule)}")


def _build_rule_difference(pair: SchemaPair, rule: JsonObject, *, is_rewritten: bool) -> SchemaDifference:
    difference = SchemaDifference(
        pair, "risky", "rule-changed", "a rule was rewritten", CounterexampleQuery(pair, rule=rule)
    )
    if not is_rewritten:
        difference = difference._replace(code="rule-added", message="a rule was added")
    if is_rule_implied(pair, rule):
        difference = difference._replace(level="safe", message=f"{difference.message}, {COMPATIBLE_SUFFIX}", query=None)
    return difference._replace(message=f"{difference.message}: {_format_rule(rule)}")


def _find_previous_rule(rule: JsonObject, removed_rules: list[JsonObject]) -> JsonObject | None:
    """Return the member of `removed_rules` that `rule` most likely replaces, or None."""
    if same_message := [
        candidate for candidate in removed_rules if "message" in rule and candidate.get("message") == rule["message"]
    ]:
        return same_message[0]
    candidates = select_related_rules(removed_rules, find_rule_paths(rule["rule"]), _MAX_COMPARED_RULES)
    rules_by_prefix = {candidate["rule"][:_MAX_COMPARED_CHARACTERS]: candidate for candidate in candidates}
    close_matches = get_close_matches(rule["rule"][:_MAX_COMPARED_CHARACTERS], rules_by_prefix, n=1, cutoff=0.7)
    return rules_by_prefix[close_matches[0]] if close_matches else None


def _format_rule(rule: JsonObject) -> str:
    return truncate_line(rule.get("message") or rule["rule"])
