"""ObjectMeta, with the constraints that kube-apiserver enforces in code but omits from its schema.

See apimachinery pkg/api/validation/objectmeta.go, ValidateObjectMetaAccessor.
"""

from aggregator.kube.types import KubeTypes
from aggregator.schema import name_patterns
from aggregator.schema.keywords import Schema
from aggregator.views.jsonschema.constraints import add_value_constraints

_QUALIFIED_NAME_PATTERN = f"^{name_patterns.QUALIFIED_NAME_PATTERN}$"
NAME_CONSTRAINTS: dict[str, Schema] = {
    "name": {"maxLength": 253, "pattern": f"^({name_patterns.SUBDOMAIN_PATTERN})?$"},
    "generateName": {"maxLength": 253, "pattern": f"^({name_patterns.SUBDOMAIN_PATTERN}-*)?$"},
}
NAMESPACE_CONSTRAINT: Schema = {"maxLength": 63, "pattern": f"^({name_patterns.DNS_LABEL_PATTERN})?$"}


def build_object_meta_schema(types: KubeTypes) -> Schema:
    """Return the ObjectMeta schema with patterns for label values and finalizers."""
    root = types.build_object_meta_schema()
    fields = root["properties"]
    fields["labels"]["additionalProperties"]["pattern"] = f"^({name_patterns.NAME_PART_PATTERN})?$"
    fields["finalizers"]["items"]["pattern"] = _QUALIFIED_NAME_PATTERN
    return root


def add_key_constraints(schema: Schema) -> None:
    """Add label and annotation key constraints, which CRD schemas cannot express, to a converted ObjectMeta."""
    for name, pattern in (("labels", _QUALIFIED_NAME_PATTERN), ("annotations", f"(?i){_QUALIFIED_NAME_PATTERN}")):
        add_value_constraints(schema["properties"][name].setdefault("propertyNames", {}), {"pattern": pattern})
