"""Builds discovery entries for resources in the legacy format, and converts them to the aggregated format."""

import base64
import hashlib

from aggregator.catalog.snapshot import READ_ONLY_CRD_API_ORIGIN
from aggregator.core.data import JsonObject
from aggregator.kube.crd.model import ServedVersion

_VERBS = ["delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"]
_TERMINATING_VERBS = ["delete", "deletecollection", "get", "list", "watch"]
_READ_ONLY_VERBS = ["get", "list", "watch"]
_SUBRESOURCE_VERBS = ["get", "patch", "update"]


def build_api_resources(served_version: ServedVersion) -> list[JsonObject]:
    """Build the APIResource entries of `served_version` and its subresources.

    Mirrors the verbs (apiextensions-apiserver pkg/apiserver/customresource_discovery_controller.go, sync) and the hash
    (apiserver pkg/endpoints/discovery/storageversionhash.go, StorageVersionHash).
    """
    crd, names = served_version.crd, served_version.crd.names
    common_fields = {"singularName": "", "namespaced": crd.namespaced, "kind": names.kind, "verbs": _SUBRESOURCE_VERBS}
    resource: JsonObject = {"name": names.plural, **common_fields, "singularName": names.singular}
    resource["verbs"] = _TERMINATING_VERBS if crd.terminating else _VERBS
    if crd.origin == READ_ONLY_CRD_API_ORIGIN:
        resource["verbs"] = _READ_ONLY_VERBS
    resource |= _omit_empty(shortNames=names.short_names, categories=names.categories)
    if crd.storage_version.served:
        storage_hash = hashlib.sha256(f"{crd.group}/{crd.storage_version.name}/{names.kind}".encode())
        resource["storageVersionHash"] = base64.b64encode(storage_hash.digest()[:8]).decode()
    resources = [resource]
    if served_version.version.has_status:
        resources.append({"name": f"{names.plural}/status", **common_fields})
    if served_version.version.has_scale:
        scale = {"group": "autoscaling", "version": "v1", "kind": "Scale"}
        resources.append({"name": f"{names.plural}/scale", **common_fields, **scale})
    return resources


def build_version_discovery(group: str, version: str, resources: list[JsonObject], *, is_custom: bool) -> JsonObject:
    """Convert legacy `resources` to aggregated discovery. `is_custom` is true if they come from CRDs.

    Mirrors kube-apiserver (apiserver pkg/endpoints/installer.go, ConvertGroupVersionIntoToDiscovery).
    """
    entries: dict[str, JsonObject] = {}
    for resource in sorted(resources, key=lambda resource: "/" in resource["name"]):
        name, _, subresource = resource["name"].partition("/")
        # Built-in resources omit the group and version if they equal the enclosing ones.
        defaults = {"group": group, "version": version} if is_custom else {"group": "", "version": ""}
        response_kind = {key: resource.get(key, default) for key, default in (defaults | {"kind": ""}).items()}
        scope = "Namespaced" if resource.get("namespaced") else "Cluster"
        entry = entries.setdefault(name, {"resource": name, "scope": scope, "verbs": []})
        common_fields = {"responseKind": response_kind, "verbs": resource.get("verbs") or []}
        if subresource:
            entry.setdefault("subresources", []).append({"subresource": subresource} | common_fields)
        else:
            entry |= common_fields | {"singularResource": resource.get("singularName", "")}
            entry |= _omit_empty(shortNames=resource.get("shortNames"), categories=resource.get("categories"))
    return {"version": version, "resources": list(entries.values()), "freshness": "Current"}


def _omit_empty(**fields: object) -> JsonObject:
    return {key: value for key, value in fields.items() if value}
