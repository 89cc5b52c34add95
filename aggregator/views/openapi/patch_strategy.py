"""Infer strategic merge patch extensions from list types."""

from aggregator.schema.keywords import X_LIST_MAP_KEYS, X_LIST_TYPE, Schema

PATCH_STRATEGY = "x-kubernetes-patch-strategy"
PATCH_MERGE_KEY = "x-kubernetes-patch-merge-key"


def infer_patch_strategy(node: Schema) -> None:
    """Set the merge strategy on `node`: a map list merges by its first key, a set by value, an atomic list never."""
    list_type = node.get(X_LIST_TYPE)
    if list_type == "set":
        node[PATCH_STRATEGY] = "merge"
    elif list_type == "map" and node.get(X_LIST_MAP_KEYS):
        node[PATCH_STRATEGY] = "merge"
        node[PATCH_MERGE_KEY] = node[X_LIST_MAP_KEYS][0]
