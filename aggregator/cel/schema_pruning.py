"""Pruning of a schema to what a rule depends on, so that different schemas can share one compiled rule.

There are two variants. Loading a CRD only type-checks its rules, so that variant keeps less and does not parse them.
Using the variant for evaluation there makes compilation measurably slower.
"""

import re

from aggregator.cel.references import ValueAccess, find_value_accesses
from aggregator.cel.types import unescape_field_name
from aggregator.schema.keywords import (
    ELEMENT_KEYWORDS,
    RESOURCE_FIELDS,
    X_EMBEDDED_RESOURCE,
    X_INT_OR_STRING,
    X_VALIDATIONS,
    Schema,
)

_NON_TYPE_KEYWORDS = (X_VALIDATIONS, "description", "required", "default")
_TYPE_KEYWORDS = ("type", "format", X_INT_OR_STRING, X_EMBEDDED_RESOURCE)
_STANDARD_FIELDS = frozenset((*RESOURCE_FIELDS, "name", "generateName"))


def prune_unreferenced_fields(node: Schema, *expressions: str) -> Schema:
    """Return a schema against which `expressions` compile and evaluate as they do against `node`."""
    return _keep_accessed_fields(
        node, [access for expression in expressions for access in find_value_accesses(expression)]
    )


def prune_for_type_check(node: Schema, expression: str, *, is_resource: bool) -> Schema:
    """Return only the type keywords of `node` and of the fields whose names occur as words in `expression`."""
    return _keep_named_types(node, frozenset(map(unescape_field_name, re.findall(r"\w+", expression))), is_resource)


def _keep_accessed_fields(node: Schema, accesses: list[ValueAccess]) -> Schema:
    pruned = {key: value for key, value in node.items() if key not in _NON_TYPE_KEYWORDS}
    if "properties" in node and all(access.path or access.kind == "presence" for access in accesses):
        pruned["properties"] = {}
        for name, field in node["properties"].items():
            if name in RESOURCE_FIELDS:  # the types of the standard fields depend on whether all are declared
                pruned["properties"][name] = field
            elif field_accesses := [ValueAccess(path[1:], kind) for path, kind in accesses if path[:1] == (name,)]:
                pruned["properties"][name] = _keep_accessed_fields(field, field_accesses)
    return pruned


def _keep_named_types(node: Schema, names: frozenset[str], is_resource: bool) -> Schema:
    pruned = {keyword: node[keyword] for keyword in _TYPE_KEYWORDS if keyword in node}
    if is_resource or X_EMBEDDED_RESOURCE in node:
        names |= _STANDARD_FIELDS
    if fields := node.get("properties"):
        pruned["properties"] = {name: _keep_named_types(fields[name], names, False) for name in fields.keys() & names}
    for key in ELEMENT_KEYWORDS:
        if type(node.get(key)) is dict:
            pruned[key] = _keep_named_types(node[key], names, False)
    return pruned
