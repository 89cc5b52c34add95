"""Finds the constraints of a field's ancestors that may reject an object once it is stored with that field.

A new default and a null that is no longer dropped both add a key to objects that were valid without it. They cannot
create duplicates in a set or a map list: items that differed without the key still differ with it.
"""

from collections.abc import Iterator
from typing import Literal

from aggregator.admission.examples.referenced_paths import ANY_ELEMENT, ReferencedPaths
from aggregator.cel.references import ValueAccess, find_value_accesses
from aggregator.core.data import EACH_ITEM, EACH_VALUE, FieldPath
from aggregator.diffing.schemas.pairs import CounterexampleQuery, SchemaPair, get_undeclared_key_schema
from aggregator.schema.keywords import JUNCTORS, X_VALIDATIONS, Schema
from aggregator.schema.walker import list_branches

type KeySource = Literal["field default", "ancestor default", "null"]
"""What adds the key: the default of a new field, the default of one of its ancestors, or a null in the manifest."""


def find_ancestor_constraints(field: SchemaPair, source: KeySource) -> Iterator[CounterexampleQuery]:
    """Yield a query for each set of keywords and each rule in the new schema that may depend on `field` being set."""
    if (parent := field.parent) is None:
        return
    for ancestor in parent.iter_self_and_ancestors():
        path = field.path[len(ancestor.path) :]
        parent_path = tuple(ANY_ELEMENT if segment == EACH_VALUE else segment for segment in path[:-1])
        siblings: ReferencedPaths = {(*parent_path, name): () for name in parent.old.get("properties", ())} or {
            parent_path: ()
        }
        if keywords := _select_dependent_keywords(ancestor.new, path):
            max_count = ancestor.old.get("maxProperties") if ancestor is parent else None
            search_bounds = {"minProperties": max_count} if max_count else None
            seed_values = tuple(ancestor.old.get("enum", ()))
            yield CounterexampleQuery(
                ancestor, seed_values, search_bounds=search_bounds, constraint=keywords, extra_paths=siblings
            )
        for rule in ancestor.new.get(X_VALIDATIONS, ()):
            if any(_is_access_dependent(access, path, source) for access in find_value_accesses(rule["rule"])):
                yield CounterexampleQuery(ancestor, rule=rule, extra_paths=siblings)


def _select_dependent_keywords(node: Schema, path: FieldPath) -> Schema:
    """Return the keywords of `node` that may reject a value because it has a key at `path`."""
    keywords = {key: node[key] for key in ("enum", *JUNCTORS) if key in node}
    keywords = {key: value for key, value in keywords.items() if _is_branch_dependent({key: value}, path)}
    has_key_limit = len(path) == 1 and "maxProperties" in node
    if has_key_limit and (
        get_undeclared_key_schema(node) is not None or node["maxProperties"] < len(node.get("properties", ()))
    ):
        keywords["maxProperties"] = node["maxProperties"]
    return keywords


def _is_branch_dependent(branch: Schema, path: FieldPath) -> bool:
    """Return whether a key at `path` may change the result of `branch`. Below `not` and `oneOf`, any change counts."""
    if not path or "enum" in branch:
        return True
    segment, remaining_path = path[0], path[1:]
    if not remaining_path:
        is_required = any(segment in (name, EACH_VALUE) for name in branch.get("required", ()))
        if is_required or "minProperties" in branch or "maxProperties" in branch:
            return True
    child_branches = [child for name, child in branch.get("properties", {}).items() if segment in (name, EACH_VALUE)]
    if segment == EACH_ITEM and type(branch.get("items")) is dict:
        child_branches.append(branch["items"])
    return any(_is_branch_dependent(child, remaining_path) for child in child_branches) or any(
        _is_branch_dependent(nested_branch, path) for nested_branch, _ in list_branches(branch)
    )


def _is_access_dependent(access: ValueAccess, path: FieldPath, source: KeySource) -> bool:
    """Return whether a key at `path` may change the result of `access`."""
    if not access.overlaps(path):
        return False
    if len(access.path) >= len(path):
        # A rule that names a new field is new too, and its own proof includes that field's default.
        # CEL treats a null field as absent, but a null map value as present.
        return source == "ancestor default" or (source == "null" and path[-1] == EACH_VALUE)
    if access.kind == "container":
        return len(access.path) == len(path) - 1
    if access.kind == "comparison":
        return source != "field default"  # Both operands get that default, even `oldSelf`.
    return access.kind == "value"
