"""Traverses an old and a new schema together, and compares the fields of their objects."""

from collections.abc import Iterator

from aggregator.admission.examples.checker import is_valid_value
from aggregator.core.data import EACH_ITEM, EACH_VALUE, encode_json
from aggregator.diffing.schemas.ancestors import find_ancestor_constraints
from aggregator.diffing.schemas.constraints import compare_junctors, compare_rules
from aggregator.diffing.schemas.keywords import compare_keywords
from aggregator.diffing.schemas.list_types import compare_merge_types
from aggregator.diffing.schemas.pairs import (
    ANY_VALUE_SCHEMA,
    CounterexampleQuery,
    SchemaDifference,
    SchemaPair,
    format_json_value,
    get_allowed_types,
    get_child_schema,
    get_undeclared_key_schema,
)
from aggregator.diffing.schemas.prover import is_constraint_implied
from aggregator.diffing.schemas.stored_values import compare_default, compare_nullable, compare_type
from aggregator.schema.keywords import RESOURCE_FIELDS, X_EMBEDDED_RESOURCE, X_PRESERVE_UNKNOWN_FIELDS
from aggregator.validation.correlation import NO_OLD_VALUE

_EXAMPLE_RESOURCE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "example"}}
_TYPE_META_CONSTRAINT = {"required": ["apiVersion", "kind"], "properties": {"kind": {"minLength": 1}}}


def iter_differences(pair: SchemaPair) -> Iterator[SchemaDifference]:
    """Yield the differences in `pair` and its descendants."""
    # True == 1 in Python, but they are different defaults, so compare the JSON too.
    if pair.old == pair.new and encode_json(pair.old) == encode_json(pair.new):
        return
    yield from compare_type(pair)
    shared_types = get_allowed_types(pair.old) & get_allowed_types(pair.new)
    if not shared_types or (
        pair.old is ANY_VALUE_SCHEMA and len(shared_types) < len(get_allowed_types(ANY_VALUE_SCHEMA))
    ):
        return  # the type change makes other differences irrelevant
    for compare in (compare_nullable, compare_default, compare_keywords, compare_merge_types):
        yield from compare(pair)
    yield from compare_junctors(pair)
    yield from compare_rules(pair)
    if "object" in shared_types:
        yield from _compare_fields(pair)
        yield from _compare_undeclared_keys(pair)
    if "array" in shared_types and ("items" in pair.old or "items" in pair.new):
        old, new = (get_child_schema(node, EACH_ITEM) or {} for node in (pair.old, pair.new))
        yield from iter_differences(pair.build_child(EACH_ITEM, old, new))


def _compare_fields(pair: SchemaPair) -> Iterator[SchemaDifference]:
    old, new = pair.old, pair.new
    names = {*old.get("properties", ()), *new.get("properties", ()), *old.get("required", ()), *new.get("required", ())}
    if pair.has_changed(X_EMBEDDED_RESOURCE):
        yield _compare_embedded_resource(pair)
        names -= set(RESOURCE_FIELDS)
    for name in sorted(names):
        old_schema = get_child_schema(old, name)
        new_schema = get_child_schema(new, name)
        field = pair.build_child(name, old_schema or {}, new_schema or {})
        if old_schema is None:
            if new_schema is not None or name in new.get("required", ()):
                yield from _compare_added_field(field, pair)
        elif new_schema is None:
            yield SchemaDifference(field, "breaking", "field-removed", "was removed", CounterexampleQuery(field))
        else:
            yield from _compare_required(field, pair)
            yield from (
                _compare_undeclared_field(field)
                if new_schema is ANY_VALUE_SCHEMA and old_schema is not ANY_VALUE_SCHEMA
                else iter_differences(field)
            )


def _compare_added_field(field: SchemaPair, parent: SchemaPair) -> Iterator[SchemaDifference]:
    if "default" in field.new:
        message = f"was added, with the default {format_json_value(field.new['default'])}"
        if query := _find_new_default_query(field, parent):
            yield SchemaDifference(
                field, "risky", "field-added", f"{message}, which another keyword or a rule may reject", query
            )
        else:
            yield SchemaDifference(field, "safe", "field-added", message)
    elif field.path[-1] in parent.new.get("required", ()):
        yield SchemaDifference(
            field, "breaking", "required-added", "was added, and is required", CounterexampleQuery(parent)
        )
    else:
        yield SchemaDifference(field, "safe", "field-added", "was added")


def _find_new_default_query(field: SchemaPair, parent: SchemaPair) -> CounterexampleQuery | None:
    """Return a query for a keyword or rule that may reject an object with the default of the new `field`."""
    # The API server validates a default as written, but objects receive it with nested defaults applied
    # (apiextensions-apiserver pkg/apiserver/schema/defaulting/validation.go, ValidateDefaults).
    if type(default := field.new["default"]) in (dict, list) and not is_valid_value(field.new, default):
        return CounterexampleQuery(parent)
    queries = find_ancestor_constraints(field, "field default")
    return next(
        (
            query
            for query in queries
            if not (query.constraint and is_constraint_implied(query.schema_pair, query.constraint))
        ),
        None,
    )


def _compare_required(field: SchemaPair, parent: SchemaPair) -> Iterator[SchemaDifference]:
    name = field.path[-1]
    was_required, is_required = (name in node.get("required", ()) for node in (parent.old, parent.new))
    if was_required and not is_required:
        yield SchemaDifference(field, "safe", "required-removed", "is no longer required")
    elif is_required and not was_required:
        if "default" in field.new:
            yield SchemaDifference(field, "safe", "required-added", "is now required, and has a default")
        elif "default" not in field.old and is_constraint_implied(parent, {"required": [name]}):
            yield SchemaDifference(field, "safe", "required-added", "is now required, as a rule already had it")
        else:
            yield SchemaDifference(
                field,
                "risky",
                "required-added",
                "is now required",
                CounterexampleQuery(field, (NO_OLD_VALUE,), allow_search=False),
            )


def _compare_undeclared_field(field: SchemaPair) -> Iterator[SchemaDifference]:
    yield SchemaDifference(field, "safe", "field-removed", "left the schema, but is still kept as an unknown field")
    yield from (
        difference for difference in iter_differences(field) if difference.level != "safe"
    )  # such as a lost default


def _compare_undeclared_keys(pair: SchemaPair) -> Iterator[SchemaDifference]:
    """Compare the handling of undeclared keys: map entries and unknown fields."""
    old_schema = get_undeclared_key_schema(pair.old)
    new_schema = get_undeclared_key_schema(pair.new)
    undeclared_pair = pair.build_child(EACH_VALUE, old_schema or {}, new_schema or {})
    if old_schema is not None and new_schema is not None:
        yield from iter_differences(undeclared_pair)
    elif old_schema is not None:
        yield SchemaDifference(
            pair,
            "breaking",
            "unknown-fields-dropped",
            "no longer keeps undeclared keys",
            CounterexampleQuery(undeclared_pair),
        )
    elif new_schema is not None:
        yield SchemaDifference(pair, "safe", "unknown-fields-kept", "now keeps undeclared keys")


def _compare_embedded_resource(pair: SchemaPair) -> SchemaDifference:
    if pair.new.get(X_EMBEDDED_RESOURCE):
        message = "is now an embedded resource, with a kind, an apiVersion and valid metadata"
        query = CounterexampleQuery(pair, ({}, {"apiVersion": "v1", "kind": ""}), constraint=_TYPE_META_CONSTRAINT)
        return SchemaDifference(pair, "risky", "embedded-resource-changed", message, query)
    message = "is no longer an embedded resource"
    if pair.new.get(X_PRESERVE_UNKNOWN_FIELDS) and pair.new.get("properties", {}).keys().isdisjoint(RESOURCE_FIELDS):
        return SchemaDifference(pair, "safe", "embedded-resource-changed", message)
    query = CounterexampleQuery(pair, (_EXAMPLE_RESOURCE,))
    return SchemaDifference(pair, "risky", "embedded-resource-changed", f"{message}, so its metadata is pruned", query)
