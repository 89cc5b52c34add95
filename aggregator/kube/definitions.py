"""Convert the definitions of a built-in API to CRD-style schemas, so that one validator handles both.

The API server decodes these kinds into Go types, which enforces constraints that their OpenAPI does not declare.
"""

from typing import NamedTuple

from aggregator.kube.builtins import BuiltinApi
from aggregator.kube.crd.model import build_api_version, build_schema_file_name
from aggregator.kube.formats import INT32_BOUNDS, narrow_bounds
from aggregator.schema import name_patterns
from aggregator.schema.keywords import ELEMENT_KEYWORDS, X_GVK, X_PRESERVE_UNKNOWN_FIELDS, Schema
from aggregator.schema.walker import get_reference_target, list_ref_nodes

X_GO_TYPE = "x-go-type"
"""In a resolved schema: the name of the definition that a node was copied from."""
QUANTITY_SUFFIX = ".api.resource.Quantity"
INT_OR_STRING_SUFFIX = ".intstr.IntOrString"
"""The name suffixes of the two definitions that accept both a number and a string."""
_QUANTITY_UNIT = "([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)"
QUANTITY_PATTERN = rf"^ *[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+){_QUANTITY_UNIT}?|{_QUANTITY_UNIT}) *$"
"""A unit without a number parses as zero (apimachinery pkg/api/resource/quantity.go, parseQuantityString)."""
_BASE64_DIGIT = r"([A-Za-z0-9+/][\r\n]*)"
BASE64_PATTERN = rf"^[\r\n]*({_BASE64_DIGIT}{{4}})*({_BASE64_DIGIT}{{2}}=[\r\n]*=|{_BASE64_DIGIT}{{3}}=)?[\r\n]*$"
"""Unlike the `byte` format of a CRD, Go's base64 decoder accepts line breaks and the empty string."""
_COPIED_KEYWORDS = ("description", "type", "required", "enum", "default", "nullable", X_PRESERVE_UNKNOWN_FIELDS)
_OPTIONAL_FIELDS = {
    "ControllerRevision": ("revision",),
    "Counter": ("value",),
    "CSIDriver": ("spec",),
    "CSINode": ("spec",),
    "CSINodeSpec": ("drivers",),
    "CustomResourceDefinitionVersion": ("served", "storage"),
    "DeviceCapacity": ("value",),
    "DeviceClass": ("spec",),
    "EndpointSlice": ("endpoints",),
    "Event": ("involvedObject",),
    "HTTPHeader": ("value",),
    "ISCSIPersistentVolumeSource": ("lun",),
    "ISCSIVolumeSource": ("lun",),
    "LimitRangeSpec": ("limits",),
    "PodFailurePolicy": ("rules",),
    "PodFailurePolicyOnPodConditionsPattern": ("status",),
    "PreferredSchedulingTerm": ("preference",),
    "PriorityClass": ("value",),
    "ResourceClaim": ("spec",),
    "ResourceClaimTemplate": ("spec",),
    "ResourceClaimTemplateSpec": ("spec",),
    "ResourcePool": ("generation",),
    "RoleRef": ("apiGroup",),
    "ScaleIOPersistentVolumeSource": ("secretRef",),
    "ScaleIOVolumeSource": ("secretRef",),
    "SleepAction": ("seconds",),
    "Sysctl": ("value",),
    "TokenRequest": ("audience",),
    "TokenRequestSpec": ("audiences",),
}
"""Fields that OpenAPI marks as required, although the API server defaults them or accepts their zero value."""


class BuiltinKind(NamedTuple):
    """One kind of a built-in API."""

    api: BuiltinApi
    kind: str

    @property
    def api_version(self) -> str:
        """The `apiVersion` of this kind's manifests."""
        return build_api_version(self.api.group, self.api.version)

    @property
    def file_name(self) -> str:
        """The relative path in a JSON Schema catalog."""
        return build_schema_file_name(self.api.group, self.api.version, self.kind)


def list_builtin_kinds(api: BuiltinApi) -> list[BuiltinKind]:
    """Return the kinds of `api`, except those whose names do not match KIND_REGEX and are unsafe in file names."""
    return [BuiltinKind(api, kind) for kind in sorted(api.kinds) if name_patterns.KIND_REGEX.fullmatch(kind)]


def drop_zero_default(node: Schema) -> None:
    """Remove a `default` that is Go's zero value, which Kubernetes publishes for a field that has no default."""
    if not node.get("default"):
        node.pop("default", None)


class BuiltinDefinitions:
    """The definitions of one built-in API."""

    def __init__(self, api: BuiltinApi) -> None:
        self._api = api
        self._schemas: dict[str, Schema] = api.load_document().get("components", {}).get("schemas", {})

    def build_root_schema(self, kind: str) -> Schema:
        """Return the schema for manifests of `kind`. If the API has no definition for it, any field is allowed."""
        gvk = {"group": self._api.group, "version": self._api.version, "kind": kind}
        name = next((name for name, schema in self._schemas.items() if gvk in schema.get(X_GVK, ())), None)
        root: Schema = self.build_definition(name) if name else {X_PRESERVE_UNKNOWN_FIELDS: True}
        if "status" in root.get("properties", ()):
            # The API server discards the status, and `kubectl get` prints null for some required status fields.
            root["properties"]["status"] = {
                "description": "What the cluster has observed.",
                X_PRESERVE_UNKNOWN_FIELDS: True,
            }
        return root

    def build_resolved_schema(self, kind: str) -> Schema:
        """Return the root schema of `kind` with each `$ref` inlined. A recursive type makes the result cyclic."""
        definitions: dict[str, Schema] = {}
        root = self.build_root_schema(kind)
        pending = list_ref_nodes(root)
        for node in pending:
            if (name := node.pop("$ref")) not in definitions:
                definitions[name] = self.build_definition(name)
                pending += list_ref_nodes(definitions[name])
            node |= definitions[name] | node
            node[X_GO_TYPE] = name
        return root

    def build_definition(self, name: str) -> Schema:
        """Return the definition `name`. A field of a struct type has that type's definition name as its `$ref`."""
        schema = self._convert_node(self._schemas[name])
        if name.startswith("io.k8s.") and "required" in schema:
            optional_names = _OPTIONAL_FIELDS.get(name.rpartition(".")[2], ())
            schema["required"] = [key for key in schema["required"] if key not in optional_names]
        return schema

    def _convert_node(self, node: Schema, *, required: bool = True) -> Schema:
        schema = {key: node[key] for key in _COPIED_KEYWORDS if node.get(key)}  # also drops zero defaults
        if definition := get_reference_target(node):
            return self._convert_reference(definition) | schema
        if "properties" in node:
            required_names = node.get("required", ())
            fields = node["properties"].items()
            schema["properties"] = {
                name: self._convert_node(field, required=name in required_names) for name, field in fields
            }
        for key in ELEMENT_KEYWORDS:
            if type(node.get(key)) is dict:
                # Go decodes null as the zero value.
                schema[key] = self._convert_node(node[key]) | {"nullable": True}
        if node.get("additionalProperties") is True or schema.keys().isdisjoint(("properties", *ELEMENT_KEYWORDS)):
            schema[X_PRESERVE_UNKNOWN_FIELDS] = True
        if "enum" in schema and schema.get("type") == "string" and not required:
            schema["enum"] = [*schema["enum"], ""]  # in Go, "" is the same as an omitted field
        _apply_format(schema, node.get("format"))
        return schema

    def _convert_reference(self, name: str) -> Schema:
        target = self._schemas[name]
        if name.endswith(QUANTITY_SUFFIX):
            return {"type": ["number", "string"], "pattern": QUANTITY_PATTERN}
        if name.endswith(INT_OR_STRING_SUFFIX):
            return {"type": ["integer", "string"]}
        is_leaf = target.keys().isdisjoint(("properties", "$ref", "allOf", *ELEMENT_KEYWORDS))
        return self._convert_node(target) if is_leaf else {"$ref": name}


def _apply_format(schema: Schema, format_name: str | None) -> None:
    if format_name == "int32":
        narrow_bounds(schema, INT32_BOUNDS)
    elif format_name == "byte":
        schema["pattern"] = BASE64_PATTERN
    elif format_name == "date-time":
        schema["format"] = format_name
