"""Discovery: the documents at /api, /apis and /version."""

from collections.abc import Callable

import msgspec

from aggregator import __version__
from aggregator.catalog.body import Body
from aggregator.catalog.snapshot import Document, Snapshot
from aggregator.core.data import JsonObject, encode_json
from aggregator.kube.crd.model import build_api_path, build_api_version
from aggregator.server.discovery.resources import build_api_resources, build_version_discovery

_BUILD_FIELDS = ("gitCommit", "gitTreeState", "buildDate", "goVersion", "compiler", "platform")
"""Fields of a Go build, left empty. The official Python client rejects a /version response without them."""


def build_version_info(snapshot: Snapshot) -> Document:
    """Build /version: the cluster's response, or else the emulated Kubernetes version."""
    minor, patch = snapshot.builtins.types.kubernetes_version
    emulated = {"major": "1", "minor": str(minor), "gitVersion": f"v1.{minor}.{patch}+crd-openapi.{__version__}"}
    return Document.from_bytes(
        encode_json(emulated | dict.fromkeys(_BUILD_FIELDS, "") | (snapshot.builtins.version_info or {}))
    )


def build_legacy_discovery(snapshot: Snapshot, *, is_core: bool) -> Document:
    """Build legacy discovery: the versions at /api if `is_core`, otherwise the groups at /apis."""

    def build_content() -> JsonObject:
        groups = _list_versions_by_group(snapshot)
        if is_core:
            return {"kind": "APIVersions", "versions": groups.get("", []), "serverAddressByClientCIDRs": []}
        entries = [_build_group_entry(group, versions) for group, versions in groups.items() if group]
        return {"kind": "APIGroupList", "apiVersion": "v1", "groups": entries}

    return _build_json_document(snapshot, snapshot.digest, f"root {is_core}", build_content)


def build_aggregated_discovery(snapshot: Snapshot, format_version: str, *, is_core: bool) -> Document:
    """Build aggregated discovery, which includes every resource: /api if `is_core`, otherwise /apis."""

    def build_content() -> JsonObject:
        items: list[JsonObject] = []
        for group, versions in _list_versions_by_group(snapshot).items():
            if is_core == (group == ""):
                version_entries = [
                    msgspec.Raw(_build_aggregated_version(snapshot, group, version).get_body().read())
                    for version in versions
                ]
                items.append({"metadata": {"name": group} if group else {}, "versions": version_entries})
        if is_core and not items:  # kubectl rejects `kind: List` unless it discovers v1
            items.append({"metadata": {}, "versions": [build_version_discovery("", "v1", [], is_custom=False)]})
        type_meta = {"kind": "APIGroupDiscoveryList", "apiVersion": f"apidiscovery.k8s.io/{format_version}"}
        return type_meta | {"metadata": {}, "items": items}

    return _build_json_document(snapshot, snapshot.digest, f"aggregated {format_version} {is_core}", build_content)


def build_api_group(snapshot: Snapshot, group: str) -> Document | None:
    """Build /apis/GROUP, or return None if `group` is not served."""
    if versions := _list_versions_by_group(snapshot).get(group):
        type_meta = {"kind": "APIGroup", "apiVersion": "v1"}
        return _build_json_document(
            snapshot, snapshot.digest, f"group {group}", lambda: type_meta | _build_group_entry(group, versions)
        )
    return None


def build_resource_list(snapshot: Snapshot, group: str, version: str) -> Document | None:
    """Build /apis/GROUP/VERSION, or return None if the group-version is not served."""
    path = build_api_path(group, version)

    def build_content() -> JsonObject:
        # The core group's list predates the apiVersion field.
        type_meta = {"kind": "APIResourceList"} | ({"apiVersion": "v1"} if group else {})
        return type_meta | {
            "groupVersion": build_api_version(group, version),
            "resources": _list_resources(snapshot, path),
        }

    owner = _get_owner_digest(snapshot, path)
    return _build_json_document(snapshot, owner, "resources", build_content) if owner else None


def _build_aggregated_version(snapshot: Snapshot, group: str, version: str) -> Document:
    path = build_api_path(group, version)

    def build_content() -> JsonObject:
        return build_version_discovery(
            group, version, _list_resources(snapshot, path), is_custom=path in snapshot.group_versions
        )

    return _build_json_document(snapshot, _get_owner_digest(snapshot, path), "aggregated", build_content)


def _get_owner_digest(snapshot: Snapshot, path: str) -> str:
    """Return the digest that owns the cache entries of the group-version at `path`, or "" if it is not served."""
    if group_version := snapshot.builtins.apis.get(path) or snapshot.group_versions.get(path):
        return group_version.digest
    return ""


def _build_group_entry(group: str, versions: list[str]) -> JsonObject:
    version_entries = [{"groupVersion": build_api_version(group, version), "version": version} for version in versions]
    return {"name": group, "versions": version_entries, "preferredVersion": version_entries[0]}


def _list_resources(snapshot: Snapshot, path: str) -> list[JsonObject]:
    if api := snapshot.builtins.apis.get(path):
        return api.resources
    return [
        resource
        for served_version in snapshot.group_versions[path].served_versions
        for resource in build_api_resources(served_version)
    ]


def _list_versions_by_group(snapshot: Snapshot) -> dict[str, list[str]]:
    """Map each group to its versions. Built-in groups come first; within a group, CRD versions come first."""
    builtin_apis = snapshot.builtins.apis.values()
    groups: dict[str, list[str]] = {api.group: [] for api in builtin_apis}
    for group_version in snapshot.group_versions.values():
        groups.setdefault(group_version.group, []).append(group_version.version)
    for api in builtin_apis:
        groups[api.group].append(api.version)
    return groups


def _build_json_document(
    snapshot: Snapshot, owner: str, name: str, build_content: Callable[[], JsonObject]
) -> Document:
    return snapshot.build_document(owner, "discovery", name, lambda: Body.from_bytes(encode_json(build_content())))
