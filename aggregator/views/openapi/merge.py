"""Merge the schemas of several documents, renaming types that share a name but differ.

Modeled on kube-openapi pkg/aggregator/aggregator.go, mergeSpecs.
"""

from itertools import count

from aggregator.core.data import JsonObject
from aggregator.kube.operations import iter_body_schemas
from aggregator.schema.keywords import X_GVK, Schema
from aggregator.schema.walker import collect_ref_names, list_ref_nodes


def merge_schemas(merged: dict[str, Schema], schemas: dict[str, Schema], paths: JsonObject) -> None:
    """Add `schemas` to `merged`. A conflicting schema is renamed to NAME_v2, including its references in `paths`."""
    if renames := _compute_renames(merged, schemas):
        ref_nodes = {
            id(node): node for root in (*schemas.values(), *iter_body_schemas(paths)) for node in list_ref_nodes(root)
        }
        for node in ref_nodes.values():
            prefix, _, name = node["$ref"].rpartition("/")
            node["$ref"] = f"{prefix}/{renames.get(name, name)}"
    for name, schema in schemas.items():
        existing = merged.setdefault(renames.get(name, name), schema)
        if existing is not schema and existing.get(X_GVK) != schema.get(X_GVK):
            gvks = {
                (gvk["group"], gvk["version"], gvk["kind"]): gvk
                for gvk in (*existing.get(X_GVK, ()), *schema.get(X_GVK, ()))
            }
            existing[X_GVK] = [gvks[key] for key in sorted(gvks)]


def _compute_renames(merged: dict[str, Schema], schemas: dict[str, Schema]) -> dict[str, str]:
    common_names = schemas.keys() & merged.keys()
    differing = {name for name in common_names if schemas[name] | {X_GVK: None} != merged[name] | {X_GVK: None}}
    # A type that references a renamed type must be renamed too, even if its schema is identical.
    newly_differing = differing
    while newly_differing:
        newly_differing = {
            name for name in common_names - differing if collect_ref_names(schemas[name]) & newly_differing
        }
        differing = differing | newly_differing
    return {
        name: next(
            candidate
            for number in count(2)
            if (candidate := f"{name}_v{number}") not in merged and candidate not in schemas
        )
        for name in differing
    }
