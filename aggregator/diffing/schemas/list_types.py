"""Compares list and map types, which determine uniqueness and how server-side apply merges."""

from collections.abc import Iterator

from aggregator.diffing.schemas.pairs import CounterexampleQuery, SchemaDifference, SchemaPair, describe_change
from aggregator.schema.keywords import X_LIST_MAP_KEYS, X_LIST_TYPE, X_MAP_TYPE, Schema


def compare_merge_types(pair: SchemaPair) -> Iterator[SchemaDifference]:
    """Compare the list type and the map type."""
    if pair.has_changed(X_LIST_TYPE, X_LIST_MAP_KEYS):
        yield _compare_list_type(pair)
    if pair.has_changed(X_MAP_TYPE):
        old_type, new_type = (node.get(X_MAP_TYPE, "granular") for node in (pair.old, pair.new))
        if old_type == new_type:
            yield SchemaDifference(pair, "safe", "map-type-changed", f"is still {new_type}, in other words")
        else:
            effect = "replaces it whole" if new_type == "atomic" else "merges its fields"
            yield SchemaDifference(
                pair, "risky", "map-type-changed", f"is now {new_type}, so server-side apply {effect}"
            )


def _compare_list_type(pair: SchemaPair) -> SchemaDifference:
    old_type = _describe_list_type(pair.old)
    new_type = _describe_list_type(pair.new)
    if old_type == new_type:
        return SchemaDifference(pair, "safe", "list-type-changed", f"the list type is still {new_type}, in other words")
    message = describe_change("the list type", old_type, new_type)
    if new_type == "atomic":
        return SchemaDifference(
            pair, "risky", "list-type-changed", f"{message}, so server-side apply replaces it whole"
        )
    constraint = {keyword: pair.new[keyword] for keyword in (X_LIST_TYPE, X_LIST_MAP_KEYS) if keyword in pair.new}
    query = CounterexampleQuery(
        pair, search_bounds={"minItems": max(2, pair.old.get("minItems", 0))}, constraint=constraint
    )
    return SchemaDifference(pair, "risky", "list-type-changed", message, query)


def _describe_list_type(node: Schema) -> str:
    name: str = node.get(X_LIST_TYPE, "atomic")
    return f"map by {' and '.join(sorted(node.get(X_LIST_MAP_KEYS, ())))}" if name == "map" else name
