"""Traverse a schema. This is the only module that defines which keywords contain subschemas.

Only schema positions are visited, so a field that is named like a keyword, or a default that looks like a schema, is
not mistaken for one.
"""

from collections.abc import Callable, Iterator

from aggregator.core.data import FieldPath
from aggregator.schema.keywords import ELEMENT_KEYWORDS, LIST_JUNCTORS, V2_REF_PREFIX, V3_REF_PREFIX, Schema

type SchemaEditor = Callable[[Schema], object]
"""Modifies one schema node in place."""

_PARENT_KEYS = frozenset(("properties", *ELEMENT_KEYWORDS))


def list_child_schemas(node: Schema, path: FieldPath = ()) -> list[tuple[Schema, FieldPath]]:
    """Return the schemas of the fields, items and map values of `node`, each with its path."""
    fields = node.get("properties")
    children = [(child, (*path, "properties", name)) for name, child in fields.items()] if fields else []
    for key in ELEMENT_KEYWORDS:
        if type(child := node.get(key)) is dict:
            children.append((child, (*path, key)))
    return children


def get_field_schema(node: Schema, name: str) -> Schema | bool | None:
    """Return the schema of the field `name` from `properties` or `additionalProperties` of `node`, or None."""
    field: Schema | bool | None = node.get("properties", {}).get(name, node.get("additionalProperties"))
    return field


def list_branches(node: Schema, path: FieldPath = ()) -> list[tuple[Schema, FieldPath]]:
    """Return the schemas under allOf, anyOf, oneOf and not of `node`, each with its path."""
    branches: list[tuple[Schema, FieldPath]] = [
        (branch, (*path, key, index)) for key in LIST_JUNCTORS for index, branch in enumerate(node.get(key, ()))
    ]
    if "not" in node:
        branches.append((node["not"], (*path, "not")))
    return branches


def walk_schema(
    root: Schema, path: FieldPath = (), *, include_branches: bool = False
) -> Iterator[tuple[Schema, FieldPath]]:
    """Iterate over every node of `root` with its path, breadth-first."""
    nodes = [(root, path)]
    for node, node_path in nodes:
        if not _PARENT_KEYS.isdisjoint(node):
            nodes += list_child_schemas(node, node_path)
        if include_branches:
            nodes += list_branches(node, node_path)
    return iter(nodes)


def edit_schema_in_place(root: Schema, edit: SchemaEditor) -> None:
    """Call `edit` on each node of `root`, and then on the fields, items and map values that remain after the edit.

    Schemas are stored as bytes, so each caller has a private tree to modify.
    """
    nodes = [root]
    for node in nodes:
        edit(node)
        if "properties" in node:
            nodes += node["properties"].values()
        if "items" in node and type(node["items"]) is dict:
            nodes.append(node["items"])
        if "additionalProperties" in node and type(node["additionalProperties"]) is dict:
            nodes.append(node["additionalProperties"])


def list_ref_nodes(root: Schema) -> list[Schema]:
    """Return the nodes of `root` that have a `$ref`."""
    return [node for node, _ in walk_schema(root, include_branches=True) if "$ref" in node]


def get_ref_name(reference: str) -> str:
    """Return the definition name in a v2 or v3 `reference`. `sanitize_definition_names` has removed all escapes."""
    return reference.removeprefix(V3_REF_PREFIX).removeprefix(V2_REF_PREFIX)


def get_reference_target(node: Schema) -> str:
    """Return the definition name that `node` refers to, directly or through an `allOf` of one member, or ""."""
    members = node.get("allOf", ())
    reference = members[0] if len(members) == 1 else node
    return get_ref_name(reference["$ref"]) if "$ref" in reference else ""


def collect_ref_names(root: Schema) -> set[str]:
    """Return the names of the definitions that `root` references directly."""
    return {get_ref_name(node["$ref"]) for node in list_ref_nodes(root)}


def collect_reachable_definitions(roots: set[str], definitions: dict[str, Schema]) -> dict[str, Schema]:
    """Return the `definitions` reachable from `roots`, by name. Raise KeyError for a dangling reference."""
    visited: set[str] = set()
    pending = set(roots)
    while pending:
        visited.add(name := pending.pop())
        pending |= collect_ref_names(definitions[name]) - visited
    return {name: definitions[name] for name in sorted(visited)}
