"""Check the estimated cost of CEL rules against kube-apiserver's two budgets, and suggest bounds that meet them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from aggregator.cel.cost.estimate import CostEstimator
from aggregator.cel.cost.factors import MAX_UINT64
from aggregator.cel.cost.sizes import SchemaSizeEstimator, get_max_cardinality
from aggregator.core.data import FieldPath, MapKey, format_path
from aggregator.core.diagnostics import Diagnostic, build_inadmissible
from aggregator.core.limits import MAX_REQUEST_BYTES
from aggregator.kube.crd.rules.rule_nodes import RuleNode

MAX_ESTIMATED_EXPRESSION_COST = 10_000_000
MAX_ESTIMATED_SCHEMA_COST = 100_000_000
_MAX_REPORTED_CONTRIBUTORS = 4
_MAX_SEARCHED_BOUNDS = 40
_MAX_SEARCHED_EXPRESSIONS = 200
"""These two limit the search for a hint, which re-estimates each expression for each bound."""
_SIMPLIFY_HINT = (
    "No maxItems, maxProperties or maxLength would meet the budget. Simplify the expression: the estimator treats"
    " the size of most computed values, such as string(1) or the result of split(), as unbounded."
)
_STANDARD_FIELDS_HINT = (
    "Declare apiVersion, kind, metadata.name and metadata.generateName, and set maxLength on those that it reads."
    " Their bounds count only if all four are declared."
)

type BoundOverrides = Mapping[FieldPath, int]
"""Values for maxItems, maxProperties and maxLength, by the path from the schema's root to the keyword."""


class EstimatedExpression:
    """A rule or a messageExpression with its estimated cost."""

    def __init__(self, rule_node: RuleNode, path: FieldPath, estimator: CostEstimator) -> None:
        """`path` is the path of the expression from the manifest root."""
        self.path = path
        self._rule_node = rule_node
        self._estimator = estimator
        # Upstream multiplies a rule's cost by its cardinality, but counts a messageExpression once
        # (apiextensions-apiserver pkg/apis/apiextensions/validation/validation.go,
        # ValidateCustomResourceDefinitionOpenAPISchema).
        self._is_repeated = path[-1] == "rule"
        self._enclosing_bounds = rule_node.get_enclosing_bounds() if self._is_repeated else {}
        size_estimator = SchemaSizeEstimator(rule_node.self_schema, is_resource=rule_node.is_resource)
        self.cost = self._estimate_cost(size_estimator, {})
        is_declared = rule_node.self_schema is rule_node.schema
        self.reads_standard_field = size_estimator.has_read_standard_field or not is_declared
        consulted_bounds = size_estimator.consulted_bounds if is_declared else {}
        self.bounds = self._enclosing_bounds | {
            rule_node.schema_path + bound_path: value for bound_path, value in consulted_bounds.items()
        }
        """The bounds on which the cost may depend, each with its value in the schema."""

    def estimate_with_bounds(self, bounds: BoundOverrides) -> int:
        """Return the estimated cost with `bounds` overriding those of the schema."""
        if self.bounds.keys().isdisjoint(bounds):
            return self.cost
        rule_node = self._rule_node
        depth = len(rule_node.schema_path)
        relative_bounds = {
            bound_path[depth:]: value
            for bound_path, value in bounds.items()
            if bound_path[:depth] == rule_node.schema_path
        }
        return self._estimate_cost(
            SchemaSizeEstimator(
                rule_node.self_schema, is_resource=rule_node.is_resource, bound_overrides=relative_bounds
            ),
            bounds,
        )

    def _estimate_cost(self, size_estimator: SchemaSizeEstimator, bounds: BoundOverrides) -> int:
        cost = self._estimator.estimate_cost(size_estimator)
        if not self._is_repeated:
            return cost
        counts = [bounds.get(bound_path, value) for bound_path, value in self._enclosing_bounds.items()]
        if None in counts:
            cardinality = get_max_cardinality(self._rule_node.self_schema, is_resource=self._rule_node.is_resource)
        else:
            cardinality = math.prod(max(count or 0, 0) for count in counts)
        return min(cost * cardinality, MAX_UINT64)


def check_expression_budget(expression: EstimatedExpression) -> Iterator[Diagnostic]:
    """Reject `expression` if its cost exceeds MAX_ESTIMATED_EXPRESSION_COST."""
    if expression.cost > MAX_ESTIMATED_EXPRESSION_COST:
        message = (
            f"estimated {expression.path[-1]} cost {_format_excess(expression.cost, MAX_ESTIMATED_EXPRESSION_COST)}"
        )
        hint = _suggest_bounds(
            expression.bounds, lambda bounds: expression.estimate_with_bounds(bounds) <= MAX_ESTIMATED_EXPRESSION_COST
        )
        fallback_hint = _STANDARD_FIELDS_HINT if expression.reads_standard_field else _SIMPLIFY_HINT
        yield build_inadmissible(expression.path, message, "Forbidden", hint or fallback_hint)


def check_schema_budget(expressions: Sequence[EstimatedExpression], path: FieldPath) -> Iterator[Diagnostic]:
    """Reject the schema at `path` if `expressions` exceed MAX_ESTIMATED_SCHEMA_COST, and report the costliest."""
    total = sum(expression.cost for expression in expressions)
    if total <= MAX_ESTIMATED_SCHEMA_COST:
        return
    by_cost = sorted(expressions, key=lambda expression: expression.cost, reverse=True)
    searched = by_cost[:_MAX_SEARCHED_EXPRESSIONS]
    remaining_budget = MAX_ESTIMATED_SCHEMA_COST - sum(
        expression.cost for expression in by_cost[_MAX_SEARCHED_EXPRESSIONS:]
    )
    schema_bounds = {bound_path: value for expression in searched for bound_path, value in expression.bounds.items()}
    hint = _suggest_bounds(
        schema_bounds,
        lambda bounds: sum(expression.estimate_with_bounds(bounds) for expression in searched) <= remaining_budget,
    )
    hint = hint or "Simplify or remove the costliest rules, or bound the lists, maps and strings that they read."
    for expression in by_cost[:_MAX_REPORTED_CONTRIBUTORS]:
        if expression.cost >= MAX_ESTIMATED_SCHEMA_COST // 100:
            message = "contributed to estimated rule cost total exceeding cost limit for entire OpenAPIv3 schema"
            yield build_inadmissible(expression.path, message, "Forbidden", hint)
    message = (
        f"estimated rule cost total for entire OpenAPIv3 schema {_format_excess(total, MAX_ESTIMATED_SCHEMA_COST)}"
    )
    yield build_inadmissible(path, message, "Forbidden", hint)


def _format_excess(cost: int, budget: int) -> str:
    """Format the ratio of `cost` to `budget` in the API server's wording, so that the two can be compared.

    See (apiextensions-apiserver pkg/apis/apiextensions/validation/validation.go, getCostErrorMessage).
    """
    factor = cost / budget
    if factor > 100:
        return "exceeds budget by factor of more than 100x"
    decimals = 6 if factor < 1.5 else 1
    return f"exceeds budget by factor of {factor:.{decimals}f}x"


def _suggest_bounds(
    schema_bounds: Mapping[FieldPath, int | None], is_within_budget: Callable[[BoundOverrides], bool]
) -> str:
    """Return a hint with bounds that meet the budget, or "". Prefer adding missing bounds to lowering others."""
    missing_paths = [bound_path for bound_path, value in schema_bounds.items() if value is None]

    def build_overrides(paths: Iterable[FieldPath], limit: int) -> BoundOverrides:
        return {
            bound_path: limit for bound_path in paths if (value := schema_bounds[bound_path]) is None or value > limit
        }

    def find_max_limit(paths: list[FieldPath]) -> int:
        low, high = 0, MAX_REQUEST_BYTES
        while high - low > 1:
            middle = (low + high) // 2
            if is_within_budget(build_overrides(paths, middle)):
                low = middle
            else:
                high = middle
        return low

    for candidates in (missing_paths, list(schema_bounds)):
        paths = candidates[:_MAX_SEARCHED_BOUNDS]
        if limit := find_max_limit(paths):
            for removed_path in paths[::-1]:
                other_paths = [bound_path for bound_path in paths if bound_path != removed_path]
                if is_within_budget(build_overrides(other_paths, limit)):
                    paths = other_paths
            return _format_bounds_hint(build_overrides(paths, max(limit, find_max_limit(paths))))
    return ""


def _format_bounds_hint(bounds: BoundOverrides) -> str:
    settings = [
        f"{bound_path[-1]}: {value} on {_format_field_path(bound_path[:-1])}" for bound_path, value in bounds.items()
    ]
    return f"It would fit with {' and '.join(settings)}."


def _format_field_path(schema_path: FieldPath) -> str:
    """Format `schema_path` as the path of the values that it describes, such as spec.hosts[*]."""
    remaining = iter(schema_path)
    segments = (next(remaining) if keyword == "properties" else MapKey("*") for keyword in remaining)
    return format_path(segments) or "the root"
