"""Build references to named types."""

from aggregator.schema.keywords import V3_REF_PREFIX, Schema


def build_reference(name: str) -> Schema:
    """Return a `$ref` to the type `name`."""
    return {"$ref": V3_REF_PREFIX + name}
