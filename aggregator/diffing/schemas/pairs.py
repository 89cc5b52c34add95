"""The old and new schema at one path, and the differences between them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from aggregator.admission.examples.referenced_paths import ReferencedPaths, find_rule_paths
from aggregator.core.data import EACH_ITEM, EACH_VALUE, FieldPath, JsonObject, encode_json
from aggregator.core.text import truncate_text
from aggregator.diffing.model import ChangeCode, ChangeLevel
from aggregator.schema.keywords import SCHEMA_TYPES, X_INT_OR_STRING, X_PRESERVE_UNKNOWN_FIELDS, X_VALIDATIONS, Schema
from aggregator.schema.walker import get_field_schema

ANY_VALUE_SCHEMA: Schema = {X_PRESERVE_UNKNOWN_FIELDS: True, "nullable": True}
"""The implicit schema of an undeclared field that is preserved."""
_ANY_SCALAR_SCHEMA: Schema = {"nullable": True}
"""The implicit schema for `additionalProperties: true`. The fields of object values are pruned."""
COMPATIBLE_SUFFIX = "which refuses nothing that was valid"
_MAX_LINE_LENGTH = 200
_MAX_LISTED_ITEMS = 5


class SchemaPair(NamedTuple):
    """The old and the new schema of one field, of a list's items or of a map's values."""

    old: Schema
    new: Schema
    parent: SchemaPair | None = None
    path: FieldPath = ()

    def build_child(self, segment: str | int, old: Schema, new: Schema) -> SchemaPair:
        """Return the child pair at `segment`: a field name, EACH_ITEM or EACH_VALUE."""
        return SchemaPair(old, new, self, (*self.path, segment))

    def find_descendant(self, segments: FieldPath) -> SchemaPair | None:
        """Return the pair at the relative path `segments`, or None if the old schema prunes the value there."""
        pair = self
        for segment in segments:
            if (old := get_child_schema(pair.old, segment)) is None:
                return None
            pair = pair.build_child(segment, old, get_child_schema(pair.new, segment) or {})
        return pair

    def iter_self_and_ancestors(self) -> Iterator[SchemaPair]:
        """Yield this pair, then each ancestor up to the root."""
        pair: SchemaPair | None = self
        while pair:
            yield pair
            pair = pair.parent

    def has_changed(self, *keywords: str) -> bool:
        """Return whether any of `keywords` differs between `old` and `new`."""
        return any(self.old.get(keyword) != self.new.get(keyword) for keyword in keywords)

    def is_read_by_rule(self) -> bool:
        """Return whether a CEL rule of the new schema reads this value, directly or as part of an ancestor."""
        for ancestor in self.iter_self_and_ancestors():
            relative_path = self.path[len(ancestor.path) :]
            for rule in ancestor.new.get(X_VALIDATIONS, ()):
                read_paths = (
                    path for path, constants in find_rule_paths(rule["rule"]).items() if constants is not None
                )
                if any(all(map(_can_segments_match, path, relative_path, strict=False)) for path in read_paths):
                    return True
        return False


class CounterexampleQuery(NamedTuple):
    """The parameters of a search for a value that the old schema accepts and one difference affects."""

    schema_pair: SchemaPair
    seed_values: tuple[Any, ...] = ()
    """The values to try first. NO_OLD_VALUE omits the field."""
    allow_search: bool = True
    """Whether to try values other than `seed_values`."""
    search_bounds: Schema | None = None
    """Keywords that override those of the old schema during the search."""
    constraint: Schema | None = None
    """The new keywords that the value must violate."""
    rule: JsonObject | None = None
    """The new rule that the value must violate."""
    extra_paths: ReferencedPaths | None = None
    """The paths to vary in addition to those that `constraint` or `rule` references."""


class SchemaDifference(NamedTuple):
    """One difference between two schemas."""

    schema_pair: SchemaPair
    level: ChangeLevel
    """The level without a counterexample. A counterexample raises it to breaking."""
    code: ChangeCode
    message: str
    query: CounterexampleQuery | None = None


def get_child_schema(node: Schema, segment: str | int) -> Schema | None:
    """Return the declared or implicit schema of the child of `node` at `segment`, or None if the child is pruned."""
    declared = get_field_schema(node, segment) if type(segment) is str else node.get("items")
    if declared is None and node.get(X_PRESERVE_UNKNOWN_FIELDS):
        return ANY_VALUE_SCHEMA
    if declared is None:
        return _ANY_SCALAR_SCHEMA if segment == EACH_ITEM else None
    if isinstance(declared, bool):
        return _ANY_SCALAR_SCHEMA if declared else None
    # List items inherit x-kubernetes-preserve-unknown-fields (apiextensions-apiserver
    # pkg/apiserver/schema/pruning/algorithm.go, skipPrune).
    return (
        declared | {X_PRESERVE_UNKNOWN_FIELDS: True}
        if segment == EACH_ITEM and node.get(X_PRESERVE_UNKNOWN_FIELDS)
        else declared
    )


def get_undeclared_key_schema(node: Schema) -> Schema | None:
    """Return the schema for the keys that `node` does not declare, or None if they are pruned."""
    return get_child_schema(
        {key: node[key] for key in ("additionalProperties", X_PRESERVE_UNKNOWN_FIELDS) if key in node}, EACH_VALUE
    )


def get_allowed_types(node: Schema) -> frozenset[str]:
    """Return the value types that `node` allows. In the result, `number` means a non-integer number."""
    if node.get(X_INT_OR_STRING):
        return frozenset(("integer", "string"))
    if "type" not in node:
        return frozenset(SCHEMA_TYPES)
    return frozenset(("integer", "number") if node["type"] == "number" else (node["type"],))


def format_json_value(value: Any) -> str:
    """Format `value` as truncated JSON for a message."""
    return truncate_line(encode_json(value).decode())


def truncate_line(text: str) -> str:
    """Collapse the whitespace in `text`, and truncate it to `_MAX_LINE_LENGTH` characters."""
    return truncate_text(" ".join(text.split()), _MAX_LINE_LENGTH)


def format_truncated_list(items: list[str]) -> str:
    """Join the first `_MAX_LISTED_ITEMS` of `items`, and append the count of the rest."""
    suffix = f" and {len(items) - _MAX_LISTED_ITEMS} more" if len(items) > _MAX_LISTED_ITEMS else ""
    return ", ".join(items[:_MAX_LISTED_ITEMS]) + suffix


def describe_change(keyword: str, old: str | None, new: str | None) -> str:
    """Describe the change of `keyword` from `old` to `new`. None means unset."""
    if old is None:
        return f"{keyword} {new} was added"
    return f"{keyword} {old} was removed" if new is None else f"{keyword} went from {old} to {new}"


def _can_segments_match(rule_segment: str | int, segment: str | int) -> bool:
    return rule_segment in (segment, EACH_ITEM) or segment == EACH_VALUE
