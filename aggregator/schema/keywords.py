"""Schema keyword names and keyword sets."""

from aggregator.core.data import JsonObject

type Schema = JsonObject

X_GVK = "x-kubernetes-group-version-kind"
X_PRESERVE_UNKNOWN_FIELDS = "x-kubernetes-preserve-unknown-fields"
X_EMBEDDED_RESOURCE = "x-kubernetes-embedded-resource"
X_INT_OR_STRING = "x-kubernetes-int-or-string"
X_LIST_TYPE = "x-kubernetes-list-type"
X_LIST_MAP_KEYS = "x-kubernetes-list-map-keys"
X_MAP_TYPE = "x-kubernetes-map-type"
X_VALIDATIONS = "x-kubernetes-validations"

SCHEMA_TYPES = ("array", "boolean", "integer", "number", "object", "string")
SIZE_SUFFIX_BY_TYPE = {"string": "Length", "array": "Items", "object": "Properties"}
"""The suffix of the `min` and `max` size keywords, for each type that has a size."""
SIZE_KEYWORDS = frozenset(f"{prefix}{suffix}" for prefix in ("min", "max") for suffix in SIZE_SUFFIX_BY_TYPE.values())
EXCLUSIVE_BOUND_KEYWORDS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
RESOURCE_FIELDS = ("apiVersion", "kind", "metadata")
ANNOTATION_KEYWORDS = ("example", "externalDocs")

INT_OR_STRING_BRANCHES = [{"type": "integer"}, {"type": "string"}]
V3_REF_PREFIX = "#/components/schemas/"
V2_REF_PREFIX = "#/definitions/"

ELEMENT_KEYWORDS = ("items", "additionalProperties")
LIST_JUNCTORS = ("allOf", "anyOf", "oneOf")
JUNCTORS = (*LIST_JUNCTORS, "not")
