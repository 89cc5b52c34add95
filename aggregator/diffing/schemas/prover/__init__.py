"""Proves that a new constraint rejects no value that the old schema accepts.

The prover is sound but incomplete: True is a proof, and after False the caller searches for a counterexample.

`is_constraint_implied` handles schema keywords, and `is_rule_implied` CEL rules. The former first tries shortcuts: it
validates each member of an old enum, or searches the old patterns for a violating string (`strings`). Otherwise both
split cases:

1. A `ProofCase` (`cases`) is a set of assumptions about a value, such as "field a is present" or "size(b) is in 0..3".
   The first case assumes only what the old schema guarantees.
2. The new constraint is evaluated symbolically in that case: keywords by `branches`, CEL by `rules`. When it needs an
   undecided fact, the case raises an exception, and `evaluate_subcases` restarts the evaluation per alternative.
3. The proof holds if, in every case, the new constraint passes or an old rule or junctor fails. Old constraints see
   the value without the defaults of new fields.

An expression that is not modelled is an uninterpreted term: true, false or an error, but the same wherever its
`canonical` form occurs. This can add impossible cases, and never drops a possible one. The limits on the number of
cases and of old rules likewise cost only completeness.
"""

from collections.abc import Callable
from contextlib import suppress

from aggregator.admission.examples.checker import ValueChecker
from aggregator.admission.examples.referenced_paths import (
    ReferencedPaths,
    find_branch_paths,
    find_rule_paths,
    select_related_rules,
)
from aggregator.cel.references import try_parse
from aggregator.core.data import JsonObject
from aggregator.diffing.schemas.pairs import SchemaPair, get_allowed_types
from aggregator.diffing.schemas.prover.branches import is_branch_satisfied
from aggregator.diffing.schemas.prover.cases import SELF_PATH, ProofCase, TooManyCasesError
from aggregator.diffing.schemas.prover.rules import RuleClause, SymbolicEvaluator, split_rule_clauses
from aggregator.diffing.schemas.prover.strings import search_violating_strings
from aggregator.schema.keywords import JUNCTORS, X_VALIDATIONS, Schema
from aggregator.validation.defaults import copy_with_defaults
from aggregator.validation.validator import WorkBudgetError

_MAX_OLD_RULES = 16
"""The maximum number of old rules in a proof. Each multiplies the case count, and omitting one is sound."""
_KEYWORDS_BY_TYPE = {
    "string": {"pattern", "minLength", "maxLength"},
    "integer": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
}


def is_constraint_implied(pair: SchemaPair, constraint: Schema) -> bool:
    """Return whether every value that `pair.old` accepts provably satisfies `constraint`."""
    if "enum" in pair.old:
        with suppress(WorkBudgetError):
            checker = ValueChecker()
            valid_members = (member for member in pair.old["enum"] if checker.is_valid(pair.old, member))
            return all(
                checker.is_schema_valid(constraint, copy_with_defaults(member, pair.new)) for member in valid_members
            )
    # If the type was widened to int-or-string, the new keywords may apply only to the added type.
    old_types = get_allowed_types(pair.old)
    if any(name not in old_types and constraint.keys() <= keywords for name, keywords in _KEYWORDS_BY_TYPE.items()):
        return True
    can_reject_non_strings = "enum" in constraint and (old_types != {"string"} or "nullable" in pair.old)
    if not can_reject_non_strings and any(
        result.is_exact and result.text is None for result in search_violating_strings(pair.old, constraint)
    ):
        return True
    paths = find_branch_paths(pair.old | {"allOf": [constraint]})
    return _is_implied(
        pair,
        _select_old_clauses(pair, paths, is_update=False),
        lambda case: is_branch_satisfied(constraint, SELF_PATH, case),
    )


def is_rule_implied(pair: SchemaPair, rule: JsonObject) -> bool:
    """Return whether every value and update that `pair.old` accepts provably passes `rule`."""
    if try_parse(rule["rule"]) is None:
        return False
    clauses = split_rule_clauses(rule)
    old_clauses = _select_old_clauses(
        pair, find_rule_paths(rule["rule"]), is_update=any(clause.is_transition_rule for clause in clauses)
    )
    return all(_is_implied(pair, old_clauses, _build_clause_predicate(clause, old_clauses)) for clause in clauses)


def _build_clause_predicate(clause: RuleClause, old_clauses: list[RuleClause]) -> Callable[[ProofCase], bool]:
    return lambda case: SymbolicEvaluator(case, old_clauses).evaluate_condition(clause.expression, clause.scope) is True


def _select_old_clauses(pair: SchemaPair, paths: ReferencedPaths, *, is_update: bool) -> list[RuleClause]:
    rules = select_related_rules(pair.old.get(X_VALIDATIONS, ()), paths, _MAX_OLD_RULES)
    clauses = (clause for rule in rules for clause in split_rule_clauses(rule))
    return [clause for clause in clauses if is_update or not clause.is_transition_rule]


def _is_implied(pair: SchemaPair, old_clauses: list[RuleClause], is_satisfied: Callable[[ProofCase], bool]) -> bool:
    junctors = {keyword: pair.old[keyword] for keyword in JUNCTORS if keyword in pair.old}

    def is_rejected_by_old_schema(case: ProofCase) -> bool:
        return not is_branch_satisfied(junctors, SELF_PATH, case) or not all(
            _build_clause_predicate(clause, [])(case) for clause in old_clauses
        )

    try:
        return all(
            ProofCase.from_schema_pair(pair).evaluate_subcases(
                lambda case: is_satisfied(case) or is_rejected_by_old_schema(case.copy_without_new_defaults())
            )
        )
    except TooManyCasesError, RecursionError:
        return False
