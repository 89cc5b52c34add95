"""Convert value constraints, as opposed to types and fields, to JSON Schema draft 7."""

from collections.abc import Callable
from fractions import Fraction

from aggregator.core.data import encode_sorted_json
from aggregator.schema.formats import get_string_format
from aggregator.schema.keywords import EXCLUSIVE_BOUND_KEYWORDS, LIST_JUNCTORS, SIZE_KEYWORDS, X_LIST_TYPE, Schema
from aggregator.schema.walker import walk_schema
from aggregator.validation.validator import SchemaValidator, WorkBudgetError
from aggregator.views.jsonschema.patterns import translate_pattern

NULL_SCHEMA: Schema = {"type": "null"}
_NO_FINAL_LINE_FEED: Schema = {"not": {"type": "string", "pattern": r"\n$"}}
_NUMERIC_KEYWORDS = frozenset((*EXCLUSIVE_BOUND_KEYWORDS, "multipleOf"))
_STRUCTURAL_KEYWORDS = frozenset(("type", "description", "properties", "items", "required"))
"""Most nodes have only these keywords."""


def merge_constraints(schema: Schema, constraints: Schema) -> None:
    """Add `constraints` to `schema`, using allOf if their keywords overlap."""
    if schema.keys().isdisjoint(constraints):
        schema |= constraints
    elif constraints != _NO_FINAL_LINE_FEED or schema["not"] != constraints["not"]:
        schema["allOf"] = [*schema.get("allOf", ()), constraints]


def add_value_constraints(schema: Schema, node: Schema, *, negated: bool = False) -> None:
    """Add the size, enum, pattern, format and numeric constraints of `node` to `schema`.

    `negated` is true inside a `not`, where an overly permissive schema would reject a valid manifest.
    """
    if _STRUCTURAL_KEYWORDS.issuperset(node):
        return
    for keyword, value in node.items():
        if keyword in SIZE_KEYWORDS:
            schema[keyword] = max(value, 0)
        elif keyword == "enum":
            schema[keyword] = list({encode_sorted_json(member): member for member in value}.values())
        elif keyword == "uniqueItems" or (keyword == X_LIST_TYPE and value == "set"):
            schema["uniqueItems"] = True
    if "pattern" in node:
        _add_pattern(schema, node["pattern"], negated=negated)
    if node.get("type", "string") == "string" and (pattern := get_string_format(node.get("format", "")).pattern):
        _add_pattern(schema, pattern, negated=negated)
    if not _NUMERIC_KEYWORDS.isdisjoint(node):
        number_bounds = _convert_bounds(node, lambda bound: bound)
        integer_bounds = _convert_bounds(node, int)
        # The API server truncates the bounds to integers when it validates an integer (kube-openapi
        # pkg/validation/validate/values.go, MaximumNativeType).
        merge_constraints(
            schema,
            number_bounds
            if number_bounds == integer_bounds
            else {"if": {"type": "integer"}, "then": integer_bounds, "else": number_bounds},
        )


def _convert_bounds(node: Schema, convert_bound: Callable[[float], float]) -> Schema:
    bounds: Schema = {
        exclusive_keyword if node.get(exclusive_keyword) else keyword: convert_bound(node[keyword])
        for keyword, exclusive_keyword in EXCLUSIVE_BOUND_KEYWORDS.items()
        if keyword in node
    }
    if "multipleOf" in node:
        factor = convert_bound(node["multipleOf"])
        if factor <= 0:
            bounds["not"] = {"type": "number"}
        # Skip a factor that is inexact in binary: validators would reject 0.3 as a multiple of 0.1.
        elif Fraction(repr(factor)) == factor or factor % 1 == 0:
            bounds["multipleOf"] = factor
    return bounds


def _add_pattern(schema: Schema, pattern: str, *, negated: bool) -> None:
    translation = translate_pattern(pattern)
    if translation is None:
        schema["$comment"] = f"Not checked here: the Go pattern {pattern}"
        if negated:
            merge_constraints(schema, {"not": {"type": "string"}})
        return
    merge_constraints(schema, {"pattern": translation.pattern})
    if negated and translation.false_positive_patterns:
        merge_constraints(schema, {"not": {"type": "string", "pattern": "|".join(translation.false_positive_patterns)}})
    elif translation.needs_newline_guard:
        merge_constraints(schema, _NO_FINAL_LINE_FEED)


def convert_junctors(node: Schema, field_schema: Schema, *, negated: bool = False) -> Schema:
    """Convert the allOf, anyOf, oneOf and not of `node`. `field_schema` is the schema that they constrain."""
    junctors: Schema = {
        keyword: [_convert_branch(branch, field_schema, negated=negated) for branch in node[keyword]]
        for keyword in LIST_JUNCTORS
        if keyword in node
    }
    if "not" in node:
        junctors["not"] = _convert_branch(node["not"], field_schema, negated=not negated)
    if not all(map(_has_exact_patterns, node.get("oneOf", ()))):
        # With an inexact pattern, a valid value could match two branches, so oneOf cannot be enforced.
        branches = junctors.pop("oneOf")
        merge_constraints(junctors, {"not": {}} if negated else {"anyOf": branches})
    return junctors


def _has_exact_patterns(branch: Schema) -> bool:
    translations = (
        translate_pattern(node["pattern"])
        for node, _ in walk_schema(branch, include_branches=True)
        if "pattern" in node
    )
    return all(translation and translation.is_exact for translation in translations)


def _convert_branch(node: Schema, field_schema: Schema, *, negated: bool) -> Schema:
    """Convert one junctor branch.

    The API server prunes nulls and applies defaults before validation, but a JSON Schema validator does neither
    (apiextensions-apiserver pkg/apiserver/schema/defaulting, PruneNonNullableNullsWithoutDefaults and Default).
    """
    schema = convert_junctors(node, field_schema, negated=negated)
    if "type" in node:
        schema["type"] = node["type"]
    add_value_constraints(schema, node, negated=negated)
    if "items" in node:
        schema["items"] = _convert_branch(node["items"], field_schema.get("items", {}), negated=negated)
    field_constraints = node.get("properties", {})
    required_names = node.get("required", ())
    fields, required = {}, []
    for name in dict.fromkeys((*field_constraints, *required_names)):
        field = field_schema.get("properties", {}).get(name, {})
        constraint = field_constraints.get(name, {})
        is_required = (
            not _satisfies_constraint(constraint, field["default"]) if "default" in field else name in required_names
        )
        if is_required:
            required.append(name)
        fields[name] = _convert_branch(constraint, field, negated=negated)
        if is_required and not field.get("nullable"):
            merge_constraints(fields[name], {"not": NULL_SCHEMA})
        elif fields[name]:
            fields[name] = {"anyOf": [NULL_SCHEMA, fields[name]]}
    if fields:
        schema["properties"] = fields
    if required:
        schema["required"] = required
    return schema


def _satisfies_constraint(constraint: Schema, value: object) -> bool:
    try:
        return not any(SchemaValidator().validate(value, constraint, ()))
    except WorkBudgetError:
        return True
