"""Reduces a schema to the subset that affects a minimal manifest.

That subset is small and often identical across kinds, which then share their compiled CEL rules.
"""

from aggregator.core.data import encode_json
from aggregator.schema.keywords import ELEMENT_KEYWORDS, JUNCTORS, LIST_JUNCTORS, RESOURCE_FIELDS, X_VALIDATIONS, Schema

_FIELD_REFERENCING_KEYWORDS = frozenset((X_VALIDATIONS, *JUNCTORS, "default", "example", "enum"))
_IMPLICIT_FIELDS = (*RESOURCE_FIELDS, "name", "spec")
"""A manifest or an embedded resource has these fields even if its schema does not require them."""


def reduce_manifest_schema(root: Schema) -> Schema:
    """Return a subset of `root` that validates identically for every manifest that has only the subset's fields.

    It has no descriptions, and no `$ref` or tuple-form `items`, both of which a cluster rejects.
    """
    return _reduce_node(root, "")


def _reduce_node(node: Schema, referencing_text: str) -> Schema:
    """Reduce `node`. `referencing_text` is the JSON of its ancestors' rules and values, which may name its fields."""
    reduced = {key: value for key, value in node.items() if key not in ("description", "items", "$ref")}
    referencing_text += "".join(encode_json(node[key]).decode() for key in node if key in _FIELD_REFERENCING_KEYWORDS)
    if "properties" in node:
        fields = node["properties"]
        retained_names = (
            fields
            if "minProperties" in node or "minProperties" in referencing_text
            else {*_IMPLICIT_FIELDS, *node.get("required", ())}
        )
        reduced["properties"] = {
            name: _reduce_node(field, referencing_text)
            for name, field in fields.items()
            if name in retained_names or "default" in field or _may_be_referenced(name, referencing_text)
        }
    for key in (*ELEMENT_KEYWORDS, "not"):
        if type(node.get(key)) is dict:
            reduced[key] = _reduce_node(node[key], referencing_text)
    for key in LIST_JUNCTORS:
        if key in node:
            reduced[key] = [_reduce_node(branch, referencing_text) for branch in node[key]]
    return reduced


def _may_be_referenced(name: str, referencing_text: str) -> bool:
    # CEL and JSON escape some characters, so a substring search cannot find a non-alphanumeric name.
    return name in referencing_text or bool(referencing_text and not name.isalnum())
