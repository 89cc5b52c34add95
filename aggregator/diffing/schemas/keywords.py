"""Compares the keywords that constrain one value: enum, size, bounds, pattern, format and description."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from aggregator.admission.examples.scalars import iter_boundary_values
from aggregator.core.data import encode_sorted_json
from aggregator.diffing.model import ChangeCode
from aggregator.diffing.schemas.pairs import (
    COMPATIBLE_SUFFIX,
    CounterexampleQuery,
    SchemaDifference,
    SchemaPair,
    describe_change,
    format_json_value,
    format_truncated_list,
    get_allowed_types,
    get_undeclared_key_schema,
    truncate_line,
)
from aggregator.diffing.schemas.prover import is_constraint_implied
from aggregator.diffing.schemas.stored_values import escalate_if_read_by_rule
from aggregator.kube.formats import NUMERIC_FORMAT_BOUNDS
from aggregator.schema.formats import StringFormat, get_string_format
from aggregator.schema.keywords import ANNOTATION_KEYWORDS, EXCLUSIVE_BOUND_KEYWORDS, SIZE_KEYWORDS, Schema

_DOCUMENTATION_KEYWORDS = ("description", "title", *ANNOTATION_KEYWORDS)
_FORBIDDEN_KEYWORDS = (
    "uniqueItems",
    "patternProperties",
    "dependencies",
    "definitions",
    "additionalItems",
    "id",
    "$schema",
    "$ref",
)
_TYPED_FORMATS = ("byte", "date", "date-time", "duration")
"""The string formats that CEL maps to a non-string type."""


def compare_keywords(pair: SchemaPair) -> Iterator[SchemaDifference]:
    """Yield the differences in the single-value keywords of `pair`."""
    if pair.has_changed("enum"):
        yield from _compare_enum(pair)
    yield from (_compare_size(pair, keyword) for keyword in sorted(SIZE_KEYWORDS) if pair.has_changed(keyword))
    for keyword, exclusive_keyword in EXCLUSIVE_BOUND_KEYWORDS.items():
        if pair.has_changed(keyword, exclusive_keyword) and (keyword in pair.old or keyword in pair.new):
            yield _compare_bound(pair, keyword)
    if pair.has_changed("multipleOf"):
        yield _compare_multiple_of(pair)
    if pair.has_changed("pattern"):
        yield _compare_pattern(pair)
    if pair.has_changed("format"):
        yield _compare_format(pair)
    for keyword in filter(pair.has_changed, _DOCUMENTATION_KEYWORDS):
        yield SchemaDifference(pair, "safe", "description-changed", f"the {keyword} changed")
    for keyword in filter(pair.has_changed, _FORBIDDEN_KEYWORDS):
        message = f"{keyword} changed, a keyword for which a cluster refuses the CRD"
        yield SchemaDifference(pair, "risky" if keyword in pair.new else "safe", "keyword-changed", message)


def _build_tightened_difference(
    pair: SchemaPair, code: ChangeCode, message: str, query: CounterexampleQuery
) -> SchemaDifference:
    """Build the difference for a stricter keyword. It is safe if the old schema implies `query.constraint`."""
    if is_constraint_implied(pair, query.constraint or {}):
        return SchemaDifference(pair, "safe", code, f"{message}, {COMPATIBLE_SUFFIX}")
    return SchemaDifference(pair, "risky", code, message, query)


def _describe_keyword_change(pair: SchemaPair, keyword: str) -> str:
    return describe_change(keyword, *(str(node[keyword]) if keyword in node else None for node in (pair.old, pair.new)))


def _compare_enum(pair: SchemaPair) -> Iterator[SchemaDifference]:
    if "enum" not in pair.new:
        yield SchemaDifference(pair, "safe", "enum-widened", "the enum was removed")
        return
    query = CounterexampleQuery(pair, constraint={"enum": pair.new["enum"]})
    if "enum" not in pair.old:
        yield _build_tightened_difference(
            pair, "enum-narrowed", f"is now limited to {_format_members(pair.new['enum'])}", query
        )
        return
    if removed_members := _subtract_members(pair.old["enum"], pair.new["enum"]):
        query = query._replace(seed_values=tuple(removed_members), allow_search=False)
        yield _build_tightened_difference(
            pair, "enum-narrowed", f"no longer allows {_format_members(removed_members)}", query
        )
    if added_members := _subtract_members(pair.new["enum"], pair.old["enum"]):
        yield SchemaDifference(pair, "safe", "enum-widened", f"now also allows {_format_members(added_members)}")


def _subtract_members(members: list[Any], others: list[Any]) -> list[Any]:
    encoded_others = set(map(encode_sorted_json, others))
    return [member for member in members if encode_sorted_json(member) not in encoded_others]


def _format_members(members: list[Any]) -> str:
    return format_truncated_list([format_json_value(member) for member in members])


def _compare_size(pair: SchemaPair, keyword: str) -> SchemaDifference:
    is_maximum = keyword.startswith("max")
    old_limit, new_limit = (node.get(keyword, math.inf if is_maximum else 0) for node in (pair.old, pair.new))
    is_looser = new_limit >= old_limit if is_maximum else new_limit <= old_limit
    if is_looser:
        return SchemaDifference(pair, "safe", "limit-loosened", _describe_keyword_change(pair, keyword))
    if keyword.endswith("Properties") and _is_field_count_within_limit(pair, new_limit, is_maximum=is_maximum):
        return SchemaDifference(
            pair, "safe", "limit-tightened", f"{_describe_keyword_change(pair, keyword)}, {COMPATIBLE_SUFFIX}"
        )
    # A new minimum needs no search bounds, because the search starts with the smallest value.
    search_bounds = {keyword.replace("max", "min"): new_limit + 1} if is_maximum else None
    seed_values = tuple(iter_boundary_values(pair.old, [new_limit])) if keyword.endswith("Length") else ()
    query = CounterexampleQuery(pair, seed_values, search_bounds=search_bounds, constraint={keyword: new_limit})
    return _build_tightened_difference(pair, "limit-tightened", _describe_keyword_change(pair, keyword), query)


def _is_field_count_within_limit(pair: SchemaPair, limit: int, *, is_maximum: bool) -> bool:
    """Return whether the declared or required fields of `pair` guarantee that the field count satisfies `limit`."""
    if not is_maximum:
        return len(set(pair.old.get("required", ()))) >= limit
    declared = {*pair.old.get("properties", ()), *pair.new.get("properties", ())}
    return get_undeclared_key_schema(pair.old) is None and len(declared) <= limit


def _compare_bound(pair: SchemaPair, keyword: str) -> SchemaDifference:
    exclusive_keyword = EXCLUSIVE_BOUND_KEYWORDS[keyword]
    sign = 1 if keyword == "minimum" else -1

    def get_strictness(node: Schema, convert: Callable[[float], float]) -> tuple[float, bool]:
        return (sign * convert(node[keyword]), exclusive_keyword in node) if keyword in node else (-math.inf, False)

    def format_bound(node: Schema) -> str | None:
        return f"{node[keyword]}{' (exclusive)' if exclusive_keyword in node else ''}" if keyword in node else None

    message = describe_change(keyword, format_bound(pair.old), format_bound(pair.new))
    # The API server truncates the bound for an integer value (kube-openapi pkg/validation/validate/values.go,
    # MinimumNativeType and MaximumNativeType).
    if all(get_strictness(pair.new, convert) <= get_strictness(pair.old, convert) for convert in (float, int)):
        return SchemaDifference(pair, "safe", "limit-loosened", message)
    bound = pair.new[keyword]
    constraint = {key: pair.new[key] for key in (keyword, exclusive_keyword) if key in pair.new}
    seed_values = (*iter_boundary_values(pair.old, [bound, int(bound)]), pair.old.get(keyword, bound))
    search_bounds = {"maximum" if keyword == "minimum" else "minimum": bound}
    return _build_tightened_difference(
        pair,
        "limit-tightened",
        message,
        CounterexampleQuery(pair, seed_values, search_bounds=search_bounds, constraint=constraint),
    )


def _compare_multiple_of(pair: SchemaPair) -> SchemaDifference:
    old_factor = pair.old.get("multipleOf", 1 if get_allowed_types(pair.old) == {"integer"} else None)
    new_factor = pair.new.get("multipleOf")
    # The API server truncates the factor for an integer value, so divisibility is reliable only for integer factors
    # (kube-openapi pkg/validation/validate/values.go, MultipleOfNativeType).
    if new_factor is None or (
        type(old_factor) is int and type(new_factor) is int and new_factor > 0 and old_factor % new_factor == 0
    ):
        return SchemaDifference(pair, "safe", "limit-loosened", _describe_keyword_change(pair, "multipleOf"))
    return _build_tightened_difference(
        pair,
        "limit-tightened",
        _describe_keyword_change(pair, "multipleOf"),
        CounterexampleQuery(pair, constraint={"multipleOf": new_factor}),
    )


def _compare_pattern(pair: SchemaPair) -> SchemaDifference:
    old_pattern = pair.old.get("pattern")
    new_pattern = pair.new.get("pattern")
    if new_pattern is None:
        return SchemaDifference(pair, "safe", "pattern-changed", "the pattern was removed")
    message = (
        f"must now match {truncate_line(new_pattern)}"
        if old_pattern is None
        else f"the pattern changed to {truncate_line(new_pattern)}"
    )
    return _build_tightened_difference(
        pair, "pattern-changed", message, CounterexampleQuery(pair, ("example",), constraint={"pattern": new_pattern})
    )


def _compare_format(pair: SchemaPair) -> SchemaDifference:
    old_format = pair.old.get("format", "")
    new_format = pair.new.get("format", "")
    difference = SchemaDifference(pair, "safe", "format-changed", _describe_keyword_change(pair, "format"))
    if bounds := NUMERIC_FORMAT_BOUNDS.get((pair.new.get("type", ""), new_format)):
        if _is_within_bounds(pair, bounds):
            return difference
        # Only newer Kubernetes versions reject an out-of-range number, so only they yield a counterexample.
        query = CounterexampleQuery(pair, (2 * bounds[1], 2 * bounds[0]), allow_search=False)
        return difference._replace(
            level="risky", message=f"{difference.message}, so clients cannot read larger numbers", query=query
        )
    if pair.new.get("type", "string") == "string" and get_string_format(new_format) not in (
        get_string_format(old_format),
        StringFormat(),
    ):
        difference = _build_tightened_difference(
            pair, "format-changed", difference.message, CounterexampleQuery(pair, constraint={"format": new_format})
        )
    return (
        escalate_if_read_by_rule(difference)
        if difference.level == "safe" and (old_format in _TYPED_FORMATS or new_format in _TYPED_FORMATS)
        else difference
    )


def _is_within_bounds(pair: SchemaPair, bounds: tuple[float, float]) -> bool:
    """Return whether the new minimum and maximum, or else the old schema, restrict the number to `bounds`."""
    minimum, maximum = bounds
    if minimum <= pair.new.get("minimum", -math.inf) and pair.new.get("maximum", math.inf) <= maximum:
        return True
    return is_constraint_implied(pair, {"minimum": minimum, "maximum": maximum})
