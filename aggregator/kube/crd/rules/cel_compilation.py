"""Compile the CEL rules of a schema, and reject those that kube-apiserver rejects when a CRD is written."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from aggregator.cel.ast import CompileError, Expr, UnsupportedError
from aggregator.cel.compiler import compile_expression
from aggregator.cel.cost.estimate import CostEstimator
from aggregator.cel.schema_pruning import prune_for_type_check
from aggregator.cel.types import BOOL, STRING, get_schema_type
from aggregator.core.data import FieldPath, JsonObject, decode_json, encode_sorted_json
from aggregator.core.diagnostics import Code, Diagnostic, build_inadmissible
from aggregator.kube.crd.rules.cel_budgets import EstimatedExpression, check_expression_budget, check_schema_budget
from aggregator.kube.crd.rules.cel_defaults import check_defaults
from aggregator.kube.crd.rules.rule_nodes import RuleNode, iter_rule_nodes
from aggregator.schema.keywords import X_VALIDATIONS

_RESULT_TYPES = {"rule": BOOL, "messageExpression": STRING}
_COMPILE_HINT = (
    "Correct the expression. It can read only the fields that the schema declares with a type, "
    "and call only the functions that a new CRD may use."
)
_RESULT_TYPE_HINTS = {
    "rule": "Write a boolean expression, such as a comparison.",
    "messageExpression": "Write a string expression; string() converts other types.",
}


def check_compiled_rules(schema_json: bytes, path: FieldPath) -> Iterator[Diagnostic]:
    """Check the syntax, types and cost of a structural schema's rules, and evaluate them on its defaults."""
    # Rules are usually near the root, so counting them lets the traversal stop early.
    max_node_count = schema_json.count(f'"{X_VALIDATIONS}":'.encode())
    all_nodes = islice(iter_rule_nodes(decode_json(schema_json)), max_node_count)
    # `check_cel_rules` rejects the nodes that have no CEL type.
    rule_nodes = [rule_node for rule_node in all_nodes if get_schema_type(rule_node.self_schema)]
    expressions: list[EstimatedExpression] = []
    uncompiled_nodes: list[RuleNode] = []
    for rule_node in rule_nodes:
        for index, rule in enumerate(rule_node.schema[X_VALIDATIONS]):
            for result in _compile_rule(rule_node, rule, (*path, *rule_node.schema_path, X_VALIDATIONS, index)):
                if isinstance(result, Diagnostic):
                    uncompiled_nodes.append(rule_node)
                    yield result
                else:
                    expressions.append(result)
                    yield from check_expression_budget(result)
    yield from check_schema_budget(expressions, path)
    yield from check_defaults(rule_nodes, uncompiled_nodes, path)


def _compile_rule(rule_node: RuleNode, rule: JsonObject, path: FieldPath) -> Iterator[EstimatedExpression | Diagnostic]:
    for key, expected_type in _RESULT_TYPES.items():
        source = rule.get(key, "")
        expression_path = (*path, key)
        if not source.strip():
            continue
        pruned_schema_json = encode_sorted_json(
            prune_for_type_check(rule_node.self_schema, source, is_resource=rule_node.is_resource)
        )
        match _build_estimator(pruned_schema_json, source, rule_node.is_resource, bool(rule.get("optionalOldSelf"))):
            case UnsupportedError() as error:
                yield Diagnostic(Code.UNCHECKED_RULE, f"is unchecked: {error}", expression_path)
            case CompileError() as error:
                yield build_inadmissible(
                    expression_path, f"compilation failed: {_format_compile_error(error)}", hint=_COMPILE_HINT
                )
            case CostEstimator(tree=Expr(type=result_type)) if result_type != expected_type:
                yield build_inadmissible(
                    expression_path,
                    f"must evaluate to a {expected_type}, not {result_type}",
                    hint=_RESULT_TYPE_HINTS[key],
                )
            case CostEstimator() as estimator:
                yield EstimatedExpression(rule_node, expression_path, estimator)


@lru_cache(maxsize=1024)
def _build_estimator(
    pruned_schema_json: bytes, source: str, is_resource: bool, optional_old_self: bool
) -> CostEstimator | Exception:
    try:
        compiled = compile_expression(
            decode_json(pruned_schema_json), source, is_resource=is_resource, optional_old_self=optional_old_self
        )
    except (CompileError, UnsupportedError) as error:
        return error.with_traceback(None)
    return CostEstimator(compiled.tree)


def _format_compile_error(error: CompileError) -> str:
    """Format `error` on one line: keep each problem's line and column, and drop the source excerpts."""
    problems = [line for line in str(error).split("\n") if not line.startswith(" | ")]
    return "; ".join(problem.removeprefix("ERROR: <input>:") for problem in problems)
