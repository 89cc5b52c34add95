"""Evaluates a junctor's branch, or other schema keywords, symbolically in one proof case."""

from contextlib import suppress
from itertools import islice
from typing import Any

from aggregator.core.data import FieldPath, encode_sorted_json
from aggregator.diffing.schemas.prover.cases import IntegerVariable, NotModeledError, ProofCase
from aggregator.schema.keywords import EXCLUSIVE_BOUND_KEYWORDS, JUNCTORS, SIZE_SUFFIX_BY_TYPE, Schema


def is_branch_satisfied(branch: Schema, path: FieldPath, case: ProofCase) -> bool:
    """Return whether the value at `path` satisfies every keyword of `branch` in `case`."""
    return all(
        _evaluate_keyword(branch, keyword, path, case)
        for keyword in branch
        if keyword not in EXCLUSIVE_BOUND_KEYWORDS.values()
    )


def _evaluate_keyword(branch: Schema, keyword: str, path: FieldPath, case: ProofCase) -> bool:
    value = branch[keyword]
    is_exclusive = EXCLUSIVE_BOUND_KEYWORDS.get(keyword) in branch
    with suppress(NotModeledError):
        node = case.get_schema(path)
        if keyword in JUNCTORS:
            return _evaluate_junctor(keyword, value, path, case)
        return _evaluate_modeled_keyword(keyword, value, is_exclusive, node, path, case)
    return case.get_assumption(
        (path, keyword, encode_sorted_json(value), is_exclusive, _depends_on_new_defaults(keyword, case)), (False, True)
    )


def _depends_on_new_defaults(keyword: str, case: ProofCase) -> bool:
    """Return whether the defaults of new fields may change the result of `keyword`, which needs its own assumption."""
    depends_on_children = keyword in (
        *JUNCTORS,
        "enum",
        "required",
        "properties",
        "items",
        "minProperties",
        "maxProperties",
    )
    return depends_on_children and case.has_new_defaults


def _evaluate_junctor(keyword: str, value: Any, path: FieldPath, case: ProofCase) -> bool:
    if keyword == "not":
        return not is_branch_satisfied(value, path, case)
    results = (is_branch_satisfied(branch, path, case) for branch in value)
    if keyword == "oneOf":
        return len(list(islice(filter(None, results), 2))) == 1
    return all(results) if keyword == "allOf" else any(results)


def _evaluate_modeled_keyword(
    keyword: str, value: Any, is_exclusive: bool, node: Schema, path: FieldPath, case: ProofCase
) -> bool:
    if keyword == "required":
        return all(case.has_value((*path, name)) for name in value)
    if keyword == "properties":
        return all(
            not case.has_value((*path, name)) or is_branch_satisfied(field, (*path, name), case)
            for name, field in value.items()
        )
    if keyword == "enum":
        return any(case.is_equal(path, member) for member in value)
    if keyword in EXCLUSIVE_BOUND_KEYWORDS and type(value) is int:
        variable = IntegerVariable("value", path)
    elif SIZE_SUFFIX_BY_TYPE.get(node["type"]) == keyword[3:]:
        variable = IntegerVariable("size", path)
    elif keyword in ("pattern", "format", "multipleOf") and node.get(keyword) == value:
        return True
    else:
        raise NotModeledError
    margin = 1 if is_exclusive else 0
    if keyword.startswith("min"):
        return case.is_greater(variable, value + margin - 1)
    return not case.is_greater(variable, value - margin)
