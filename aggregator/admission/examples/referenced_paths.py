"""Finds the paths that a CEL rule or a junctor references. A search needs to vary only those."""

from collections.abc import Iterable
from functools import lru_cache
from heapq import nlargest
from itertools import islice
from typing import Any

from aggregator.admission.examples.patterns import find_matching_string
from aggregator.admission.examples.scalars import infer_value_type, iter_candidate_values
from aggregator.cel.ast import Call, Comprehension, Expr, Ident, ListLiteral, Literal, Select, list_child_nodes
from aggregator.cel.references import try_parse
from aggregator.cel.types import unescape_field_name
from aggregator.core.data import SCALAR_TYPES, FieldPath, JsonObject
from aggregator.schema.keywords import SIZE_KEYWORDS, Schema
from aggregator.schema.walker import list_branches

type ReferencedPaths = dict[FieldPath, tuple[Any, ...] | None]
"""For each path below a value, the constants with which it is compared, or None if only its presence matters."""

ANY_ELEMENT = 0
"""The path segment for any list item or map entry."""
ROOT_REFERENCE: ReferencedPaths = {(): ()}

_LOGICAL_OPERATORS = ("_&&_", "_||_", "!_", "_?_:_")
_PASS_THROUGH_FUNCTIONS = ("value", "orValue", "dyn")


def merge_referenced_paths(*path_maps: ReferencedPaths) -> ReferencedPaths:
    """Return the union of `path_maps`."""
    merged: ReferencedPaths = {}
    for paths in path_maps:
        for path, constants in paths.items():
            _record_path(merged, path, constants)
    return merged


def select_child_paths(paths: ReferencedPaths, *segments: str | int) -> ReferencedPaths:
    """Return the `paths` that start with any of `segments`, without that first segment."""
    child_paths = ({path[1:]: constants} for path, constants in paths.items() if path and path[0] in segments)
    return merge_referenced_paths(*(entry for entry in child_paths if entry != {(): None}))


@lru_cache(maxsize=1024)
def find_rule_paths(expression: str) -> ReferencedPaths:
    """Return the paths that the CEL `expression` references. The caller must not mutate the result."""
    if (tree := try_parse(expression)) is None:
        return ROOT_REFERENCE
    paths: ReferencedPaths = {}
    try:
        _collect_expression_paths(tree, {"self": (), "oldSelf": ()}, (), paths)
    except RecursionError:
        return ROOT_REFERENCE
    return paths


def select_related_rules(rules: Iterable[JsonObject], paths: ReferencedPaths, max_count: int) -> list[JsonObject]:
    """Return up to `max_count` of `rules`, in descending order of the overlap of their paths with `paths`."""

    def compute_overlap(rule: JsonObject) -> float:
        rule_paths = find_rule_paths(rule["rule"]).keys()
        return len(rule_paths & paths.keys()) / (len(rule_paths | paths.keys()) or 1)

    return nlargest(max_count, rules, key=compute_overlap)


def find_branch_paths(node: Schema) -> ReferencedPaths:
    """Return the paths that the allOf, anyOf, oneOf and not of `node` reference."""
    paths: ReferencedPaths = {}
    for branch, _ in list_branches(node):
        _collect_branch_paths(branch, node, (), paths)
    return paths


def _record_path(paths: ReferencedPaths, path: FieldPath, constants: tuple[Any, ...] | None) -> None:
    if constants is None:
        paths.setdefault(path, None)
    else:
        paths[path] = tuple(dict.fromkeys((*(paths.get(path) or ()), *constants)))


def _collect_branch_paths(branch: Schema, node: Schema, path: FieldPath, paths: ReferencedPaths) -> None:
    """Add each path that `branch` references to `paths`. `node` is the schema of the value at `path`."""
    for name in branch.get("required", ()):
        _record_path(paths, (*path, name), None)
    if limits := [branch[key] for key in (*sorted(SIZE_KEYWORDS), "minimum", "maximum") if key in branch]:
        _record_path(paths, path, tuple(limits))
    if infer_value_type(node) not in ("object", "array"):
        _record_path(
            paths,
            path,
            tuple(value for value in islice(iter_candidate_values(node | branch), 20) if type(value) in SCALAR_TYPES),
        )
    for name, field in branch.get("properties", {}).items():
        _collect_branch_paths(field, node.get("properties", {}).get(name, {}), (*path, name), paths)
    if type(branch.get("items")) is dict and type(node.get("items")) is dict:
        _collect_branch_paths(branch["items"], node["items"], (*path, ANY_ELEMENT), paths)
    for nested_branch, _ in list_branches(branch):
        _collect_branch_paths(nested_branch, node, path, paths)


def _collect_expression_paths(
    expr: Expr, variables: dict[str, FieldPath], constants: tuple[Any, ...], paths: ReferencedPaths
) -> None:
    """Add each path that `expr` references to `paths`, with the `constants` from the enclosing calls."""
    if (path := _resolve_path(expr, variables)) is not None:
        _record_path(paths, path, None if isinstance(expr, Select) and expr.test_only else constants)
    elif isinstance(expr, Comprehension):
        is_binding = expr.macro == "bind"
        source = expr.accumulator_init if is_binding else expr.iter_range
        _collect_expression_paths(
            source, variables, tuple(constant for constant in constants if type(constant) is int), paths
        )
        body_variables = {name: path for name, path in variables.items() if name not in expr.variables}
        if (path := _resolve_range_path(source, variables)) is not None:
            body_variables |= (
                {expr.accumulator: path} if is_binding else dict.fromkeys(expr.variables, (*path, ANY_ELEMENT))
            )
        for child in [expr.result] if is_binding else expr.arguments:
            _collect_expression_paths(child, body_variables, _get_constants(source), paths)
    else:
        if isinstance(expr, Call):
            constants = () if expr.function in _LOGICAL_OPERATORS else constants + _get_call_constants(expr)
        for child in list_child_nodes(expr):
            _collect_expression_paths(child, variables, constants, paths)


def _resolve_path(expr: Expr, variables: dict[str, FieldPath]) -> FieldPath | None:
    """Return the path that an expression such as `self.a[0].?b` selects, or None for any other expression."""
    segment: str | int
    match expr:
        case Ident(name=name):
            return variables.get(name)
        case Select(operand=operand, field=name):
            segment = unescape_field_name(name)
        case Call(function="_?._", args=[operand, Literal(value=str(name))]):
            segment = unescape_field_name(name)
        case Call(function="_[_]" | "_[?_]", args=[operand, Literal(value=key)]):
            segment = key if type(key) is str else ANY_ELEMENT
        case Call(function=function, operands=[operand, *_]) if function in _PASS_THROUGH_FUNCTIONS:
            return _resolve_path(operand, variables)
        case _:
            return None
    parent_path = _resolve_path(operand, variables)
    return None if parent_path is None else (*parent_path, segment)


def _resolve_range_path(expr: Expr, variables: dict[str, FieldPath]) -> FieldPath | None:
    """Return the path of the list that a comprehension iterates over, ignoring any `filter` calls."""
    while isinstance(expr, Comprehension) and expr.macro == "filter":
        expr = expr.iter_range
    return _resolve_path(expr, variables)


def _get_call_constants(call: Call) -> tuple[Any, ...]:
    constants = tuple(constant for operand in call.operands for constant in _get_constants(operand))
    if call.function in ("matches", "find", "findAll"):
        samples = (find_matching_string(pattern, min_length=1).text for pattern in constants if type(pattern) is str)
        return tuple(filter(None, samples))
    return constants


def _get_constants(expr: Expr) -> tuple[Any, ...]:
    match expr:
        case Literal(value=value) if type(value) in SCALAR_TYPES:
            return (value,)
        case ListLiteral(items=elements) | Call(function="duration" | "timestamp" | "quantity", args=elements):
            return tuple(constant for element in elements for constant in _get_constants(element))
    return ()
