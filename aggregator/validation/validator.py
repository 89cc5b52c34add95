"""Validate a value against a structural schema, with kube-apiserver's keyword semantics and messages."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from aggregator.core.cache import bounded_cache
from aggregator.core.data import FieldPath, JsonObject, format_path
from aggregator.schema.go_numbers import to_go_number
from aggregator.schema.keywords import LIST_JUNCTORS, Schema
from aggregator.validation import keywords
from aggregator.validation.correlation import NO_OLD_VALUE, correlate_old_items, get_old_field, is_unchanged
from aggregator.validation.error_list import ErrorList
from aggregator.validation.errors import NIL_FIELD, FieldError
from aggregator.validation.metadata import prune_metadata
from aggregator.validation.prepared_schema import PreparedSchema, prepare_schema

_CACHED_TYPES = frozenset((str, int))
WORK_BUDGET_PER_CRD = 200_000
"""Without a budget, validating long defaults against many branches or enum members takes quadratic time."""

_PATTERN_COST = 50
_BASE_MATCH_COUNTS = {bool: 4, str: 5, dict: 5, int: 6, float: 6, list: 6}
"""The MatchCount that upstream's validator adds for any schema, by value type."""


class WorkBudgetError(Exception):
    """Raised when validating or building values exceeds the work budget."""


class SchemaValidator:
    """Validates values against schemas. Raises WorkBudgetError once all calls together exceed `work_budget`."""

    def __init__(self, work_budget: float = WORK_BUDGET_PER_CRD, *, cache_scalars: bool = False) -> None:
        """`cache_scalars` saves a tenth of the time on objects that repeat values, which then consume no budget."""
        self._remaining_budget = work_budget
        self._is_limited = work_budget < math.inf
        self._is_valid_scalar = bounded_cache()(_is_valid_scalar) if cache_scalars else None

    def validate(
        self, value: Any, schema: Schema | PreparedSchema, path: FieldPath = (), old: Any = NO_OLD_VALUE
    ) -> list[FieldError]:
        """Return the errors of `value` at `path` against `schema`, up to the limit of an ErrorList.

        On an update, `old` is the stored value, and ratcheting drops the errors of unchanged values.
        """
        errors = ErrorList()
        self._validate(value, prepare_schema(schema), path, old, errors)
        return errors

    def _validate(self, value: Any, node: PreparedSchema, path: FieldPath, old: Any, errors: ErrorList) -> None:
        """Append the errors of `value` to `errors`, which is not truncated yet."""
        if self._is_limited:
            self._consume_budget(value, node.schema)
        previous_count = len(errors)
        go_value = to_go_number(value) if type(value) is int else value
        for check in node.checks[type(go_value)]:
            if check_errors := check(go_value, node.schema, path):
                errors.extend(check_errors)
        if type(value) is dict:
            if node.is_resource and "metadata" in value:
                value = value | {"metadata": prune_metadata(value["metadata"])}
            self._validate_fields(value, node, path, old, errors)
        elif type(value) is list and node.items:
            for index, old_item in enumerate(correlate_old_items(value, old, node.schema)):
                if errors and errors.is_truncated:
                    break
                self._validate(value[index], node.items, (*path, index), old_item, errors)
        if node.branches and value is not None:
            errors.extend(_deduplicate_errors(self._validate_branches(value, node, path)))
        if old is not NO_OLD_VALUE and len(errors) > previous_count and is_unchanged(value, old, node.schema):
            del errors[previous_count:]

    def _consume_budget(self, value: Any, node: Schema) -> None:
        size = len(value) if type(value) in (str, dict) else 0
        comparisons = size + len(node.get("enum", ())) + len(node.get("required", ()))
        self._remaining_budget -= 1 + comparisons // 16 + (_PATTERN_COST if "pattern" in node else 0)
        if self._remaining_budget < 0:
            raise WorkBudgetError

    def _validate_fields(
        self, value: JsonObject, node: PreparedSchema, path: FieldPath, old: Any, errors: ErrorList
    ) -> None:
        is_valid_scalar = self._is_valid_scalar
        for name, member in value.items():
            field = node.fields[name]
            if field is None:
                continue
            if is_valid_scalar and type(member) in _CACHED_TYPES and is_valid_scalar(field, member):
                continue
            if errors and errors.is_truncated:
                return
            old_member = old if old is NO_OLD_VALUE else get_old_field(old, name)
            self._validate(member, field, (*path, name), old_member, errors)

    def _validate_branches(self, value: Any, node: PreparedSchema, path: FieldPath) -> Iterator[FieldError]:
        def build_error(requirement: str) -> FieldError:
            return FieldError(path, "Invalid", f'"{format_path(path)}" must {requirement}', "", NIL_FIELD)

        for key in LIST_JUNCTORS:
            branches = node.branches.get(key, ())
            valid_count = 0
            best_errors: list[FieldError] = []
            max_match_count = -1
            for branch in branches:
                if not (branch_errors := self.validate(value, branch, path)):
                    valid_count += 1
                elif key == "allOf":
                    yield from branch_errors
                elif not valid_count and (match_count := _count_matches(value, branch.schema)) > max_match_count:
                    max_match_count, best_errors = match_count, branch_errors
            if key == "allOf" and valid_count < len(branches):
                yield build_error(f"validate all the schemas (allOf){'' if valid_count else '. None validated'}")
            elif key == "oneOf" and valid_count > 1:
                yield build_error(f"validate one and only one schema (oneOf). Found {valid_count} valid alternatives")
            elif branches and not valid_count:
                one_of_requirement = "validate one and only one schema (oneOf). Found none valid"
                yield build_error(one_of_requirement if key == "oneOf" else "validate at least one schema (anyOf)")
                yield from best_errors
        if any(not self.validate(value, branch, path) for branch in node.branches.get("not", ())):
            yield build_error("not validate the schema (not)")


def _deduplicate_errors(errors: Iterable[FieldError]) -> Iterator[FieldError]:
    seen = set()
    for error in errors:
        if (key := (error.field, error.message)) not in seen:
            seen.add(key)
            yield error


def _count_matches(value: Any, branch: Schema) -> int:
    """Return upstream's MatchCount of `value` against `branch`.

    Of several failing branches, the API server reports the one with the highest count (kube-openapi
    pkg/validation/validate/schema_props.go, schemaPropsValidator.Validate).
    """
    has_type_check = "type" in branch or "format" in branch
    count = int(has_type_check and keywords.has_allowed_type(value, branch))
    if value is None:
        return count if has_type_check else 1
    count += _BASE_MATCH_COUNTS[type(value)] + has_type_check + (type(value) is str and "format" in branch)
    count += sum(_count_matches(value, nested_branch) for nested_branch in branch.get("allOf", ()))
    for key in ("anyOf", "oneOf"):
        count += max((_count_matches(value, nested_branch) for nested_branch in branch.get(key, ())), default=0)
    if type(value) is dict:
        fields = branch.get("properties", {}).items()
        count += sum(_count_matches(value[name], field) for name, field in fields if name in value)
    elif type(value) is list and "items" in branch:
        count += sum(_count_matches(item, branch["items"]) for item in value)
    return count


def _is_valid_scalar(node: PreparedSchema, value: str | int) -> bool:
    """Return whether `node` has no junctor and its keywords accept `value`."""
    go_value = to_go_number(value) if isinstance(value, int) else value
    return not node.branches and not any(any(check(go_value, node.schema, ())) for check in node.checks[type(go_value)])
