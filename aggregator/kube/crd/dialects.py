"""Convert v1beta1 CRDs and kcp's APIResourceSchema to v1 CRDs."""

from copy import deepcopy
from typing import Any

from aggregator.core.data import FieldPath, JsonObject
from aggregator.schema.keywords import X_PRESERVE_UNKNOWN_FIELDS

CRD_V1 = "apiextensions.k8s.io/v1"
CRD_V1BETA1 = "apiextensions.k8s.io/v1beta1"
KCP_V1ALPHA1 = "apis.kcp.io/v1alpha1"
CRD_KIND = "CustomResourceDefinition"
API_VERSIONS_BY_KIND = {CRD_KIND: (CRD_V1, CRD_V1BETA1), "APIResourceSchema": (KCP_V1ALPHA1,)}

_PER_VERSION_FIELDS = ("subresources", "selectableFields", "additionalPrinterColumns")


def convert_to_v1(manifest: JsonObject) -> JsonObject:
    """Return `manifest` in the v1 layout. Values of the wrong type are left for the parser to report."""
    spec = manifest.get("spec")
    if manifest["apiVersion"] == CRD_V1 or not isinstance(spec, dict):
        return manifest
    spec = {key: value for key, value in spec.items() if value is not None}
    is_kcp = manifest["apiVersion"] == KCP_V1ALPHA1
    if not is_kcp:
        spec.setdefault("preserveUnknownFields", True)
        spec["scope"] = spec.get("scope") or "Namespaced"
        if spec.get("version") and not spec.get("versions"):
            spec["versions"] = [{"name": spec["version"], "served": True, "storage": True}]
        match spec:
            case {"conversion": {"webhookClientConfig": config} as conversion}:
                review_versions = conversion.get("conversionReviewVersions") or ["v1beta1"]
                spec["conversion"] = conversion | {
                    "webhook": {"clientConfig": config, "conversionReviewVersions": review_versions}
                }
    if isinstance(spec.get("versions"), list):
        convert_version = _convert_kcp_version if is_kcp else _convert_v1beta1_version
        spec["versions"] = [
            convert_version(version, spec) if isinstance(version, dict) else version for version in spec["versions"]
        ]
    return manifest | {"spec": spec}


def get_schema_path(manifest: JsonObject, index: int) -> FieldPath:
    """Return the path of the schema of version `index` in the unconverted `manifest`, even if it is absent."""
    path = ("spec", "versions", index, "schema")
    if manifest["apiVersion"] == KCP_V1ALPHA1:
        return path
    versions = manifest["spec"].get("versions")
    if manifest["apiVersion"] == CRD_V1BETA1 and not (versions and versions[index].get("schema")):
        return "spec", "validation", "openAPIV3Schema"
    return *path, "openAPIV3Schema"


def _convert_kcp_version(version: JsonObject, _spec: JsonObject) -> JsonObject:
    return version | {"schema": {"openAPIV3Schema": version.get("schema") or None}}


def _convert_v1beta1_version(version: JsonObject, spec: JsonObject) -> JsonObject:
    version = version | {key: spec.get(key) for key in _PER_VERSION_FIELDS if version.get(key) in (None, [])}
    version["schema"] = version.get("schema") or spec.get("validation")
    if isinstance(columns := version["additionalPrinterColumns"], list):
        renamed_columns = (
            column | {"jsonPath": column.get("JSONPath")} for column in columns if isinstance(column, dict)
        )
        version["additionalPrinterColumns"] = list(renamed_columns)
    return version


def strip_recursive_schemas(root: Any) -> Any:
    """Copy `root`, the schema of the CRD of CRDs, making its recursive, non-structural fields free-form objects."""
    root = deepcopy(root)
    for path in (
        ("properties", "spec", "properties", "versions", "items", "properties", "schema", "properties"),
        ("properties", "spec", "properties", "validation", "properties"),
    ):
        fields = root
        for segment in path:
            fields = fields.get(segment) if isinstance(fields, dict) else None
        if isinstance(fields, dict) and isinstance(recursive_schema := fields.get("openAPIV3Schema"), dict):
            fields["openAPIV3Schema"] = {
                "type": "object",
                "description": recursive_schema.get("description"),
                X_PRESERVE_UNKNOWN_FIELDS: True,
            }
    return root
