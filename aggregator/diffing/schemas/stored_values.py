"""Compares the keywords that determine the stored value: type, nullable and default."""

from collections.abc import Iterator
from typing import Any

from aggregator.core.data import EACH_ITEM, EACH_VALUE, FieldPath, encode_sorted_json, format_path, get_at_path
from aggregator.diffing.schemas.ancestors import find_ancestor_constraints
from aggregator.diffing.schemas.pairs import (
    ANY_VALUE_SCHEMA,
    CounterexampleQuery,
    SchemaDifference,
    SchemaPair,
    describe_change,
    format_json_value,
    get_allowed_types,
    get_child_schema,
)
from aggregator.schema.keywords import X_INT_OR_STRING, Schema
from aggregator.validation.correlation import NO_OLD_VALUE
from aggregator.validation.defaults import copy_with_defaults
from aggregator.validation.prune import prune_unknown_fields

_SAMPLES_BY_TYPE: dict[str, Any] = {
    "string": "example",
    "integer": 1,
    "number": 1.5,
    "boolean": True,
    "object": {},
    "array": [],
}


def compare_type(pair: SchemaPair) -> Iterator[SchemaDifference]:
    """Compare the allowed value types."""
    old_types = get_allowed_types(pair.old)
    new_types = get_allowed_types(pair.new)
    if old_types == new_types:
        return
    message = describe_change("the type", _get_type_name(pair.old), _get_type_name(pair.new))
    if pair.old is ANY_VALUE_SCHEMA:
        message = f"was kept whatever its type, and must now be of type {_get_type_name(pair.new)}"
    if removed_types := old_types - new_types:
        seed_values = tuple(sample for name, sample in _SAMPLES_BY_TYPE.items() if name in removed_types)
        query = CounterexampleQuery(
            pair, seed_values, constraint={"anyOf": [{"type": name} for name in sorted(new_types)]}
        )
        yield SchemaDifference(pair, "risky" if old_types & new_types else "breaking", "type-changed", message, query)
    else:
        yield escalate_if_read_by_rule(SchemaDifference(pair, "safe", "type-changed", message))


def escalate_if_read_by_rule(difference: SchemaDifference) -> SchemaDifference:
    """Mark the safe type or format `difference` as risky if a rule reads the value, since its CEL type changes."""
    if not difference.schema_pair.is_read_by_rule():
        return difference
    return difference._replace(level="risky", message=f"{difference.message}, and a rule reads the value")


def compare_nullable(pair: SchemaPair) -> Iterator[SchemaDifference]:
    """Compare `nullable`. A null in a non-nullable field is treated as unset."""
    if not pair.has_changed("nullable"):
        return
    query = CounterexampleQuery(pair, (None,), allow_search=False)
    if "nullable" in pair.old:
        # An enum rejects null even if null is a member
        # (kube-openapi pkg/validation/validate/validator.go, basicCommonValidator.Validate).
        if "enum" in pair.old:
            yield SchemaDifference(
                pair, "safe", "nullable-changed", "is no longer nullable, which its enum never allowed"
            )
        else:
            yield SchemaDifference(pair, "risky", "nullable-changed", "is no longer nullable", query)
    elif "default" in pair.old or _can_reject_null(pair):
        yield SchemaDifference(
            pair, "risky", "nullable-changed", "is now nullable, so null no longer means unset", query
        )
    else:
        yield SchemaDifference(pair, "safe", "nullable-changed", "is now nullable")


def _can_reject_null(pair: SchemaPair) -> bool:
    """Return whether a null that the old schema pruned may be rejected now that it is preserved."""
    if not pair.parent or pair.path[-1] == EACH_ITEM:
        return False  # null list items are never pruned
    return "enum" in pair.new or any(find_ancestor_constraints(pair, "null"))


def compare_default(pair: SchemaPair) -> Iterator[SchemaDifference]:
    """Compare the default values."""
    old_default, new_default = (node.get("default") for node in (pair.old, pair.new))
    if encode_sorted_json(old_default) == encode_sorted_json(new_default) or not pair.parent:
        return
    message = _describe_defaults(old_default, new_default)
    segment = pair.path[-1]
    was_always_set = old_default is None and (segment == EACH_ITEM or segment in pair.parent.old.get("required", ()))
    if was_always_set or _has_equivalent_defaults(pair):
        yield SchemaDifference(pair, "safe", "default-changed", f"{message}, which changes no object that was valid")
    else:
        unset_value = None if segment in (EACH_ITEM, EACH_VALUE) else NO_OLD_VALUE
        yield SchemaDifference(
            pair, "risky", "default-changed", message, CounterexampleQuery(pair, (unset_value,), allow_search=False)
        )


def _describe_defaults(old_default: Any, new_default: Any) -> str:
    """Describe the change of default. For two objects or lists, describe only the first nested difference."""
    path = []
    while (
        type(old_default) is type(new_default)
        and type(old_default) in (dict, list)
        and len(old_default) == len(new_default)
    ):
        segments = list(old_default) if type(old_default) is dict else range(len(old_default))
        if type(old_default) is dict and old_default.keys() != new_default.keys():
            break
        segment = next(
            segment
            for segment in segments
            if encode_sorted_json(old_default[segment]) != encode_sorted_json(new_default[segment])
        )
        path.append(segment)
        old_default, new_default = old_default[segment], new_default[segment]
    subject = f"the default's {format_path(path)}" if path else "the default"
    return describe_change(
        subject, *(None if value is None else format_json_value(value) for value in (old_default, new_default))
    )


def _has_equivalent_defaults(pair: SchemaPair) -> bool:
    """Return whether both defaults are equal after nested defaulting, except in new, unconstrained fields."""
    if "default" not in pair.old or "default" not in pair.new:
        return False
    old_default, new_default = (copy_with_defaults(node["default"], node) for node in (pair.old, pair.new))
    pruned = prune_unknown_fields(new_default, pair.old)
    if encode_sorted_json(old_default) != encode_sorted_json(pruned.value):
        return False
    # A field that gets its value from its own default is checked as an added field.
    old_default_with_new_fields = copy_with_defaults(pair.old["default"], pair.new)
    return not any(
        any(find_ancestor_constraints(_get_descendant(pair, path), "ancestor default"))
        for path in pruned.unknown_paths
        if get_at_path(new_default, path, NO_OLD_VALUE) != get_at_path(old_default_with_new_fields, path, NO_OLD_VALUE)
    )


def _get_descendant(pair: SchemaPair, value_path: FieldPath) -> SchemaPair:
    """Return the schemas of the value at `value_path`, which the old schema may lack."""
    for segment in value_path:
        schema_segment = segment if type(segment) is str else EACH_ITEM
        old, new = (get_child_schema(node, schema_segment) or {} for node in (pair.old, pair.new))
        pair = pair.build_child(schema_segment, old, new)
    return pair


def _get_type_name(node: Schema) -> str:
    return "int-or-string" if node.get(X_INT_OR_STRING) else str(node.get("type", "any"))
