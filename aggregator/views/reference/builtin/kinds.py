"""Represents the built-in kinds as CRDs, so that the same code renders their pages."""

from collections import defaultdict
from functools import lru_cache

from aggregator.core.data import JsonObject, encode_json
from aggregator.kube.builtins import BuiltinApi, Builtins
from aggregator.kube.crd.model import Crd, Origin, ServedVersion, get_version_sort_key
from aggregator.kube.crd.spec import Names, ScaleSubresource, StatusSubresource, StoredSchema, Subresources, Version
from aggregator.kube.definitions import BuiltinKind, list_builtin_kinds
from aggregator.schema import name_patterns
from aggregator.schema.keywords import X_PRESERVE_UNKNOWN_FIELDS
from aggregator.views.reference.builtin.schemas import expand_kind_schemas

_BUILTIN_ORIGIN = Origin("cluster", "the built-in APIs")


def is_builtin(served_version: ServedVersion) -> bool:
    """Return whether `served_version` comes from `list_builtin_versions`."""
    return served_version.crd.origin is _BUILTIN_ORIGIN


@lru_cache(maxsize=1)
def list_builtin_versions(builtins: Builtins) -> list[ServedVersion]:
    """List every version of every built-in kind, each kind's preferred version first."""
    versions_by_kind: dict[tuple[str, str], list[tuple[JsonObject, Version]]] = defaultdict(list)
    for api in sorted(builtins.apis.values(), key=lambda api: get_version_sort_key(api.version)):
        schemas = expand_kind_schemas(api)
        for builtin in list_builtin_kinds(api):
            if resource := _find_resource(builtin):
                schema = StoredSchema(
                    encode_json(schemas.get(builtin.kind, {X_PRESERVE_UNKNOWN_FIELDS: True})), is_structural=True
                )
                versions = versions_by_kind[api.group, builtin.kind]
                version = Version(
                    api.version,
                    served=True,
                    storage=not versions,  # required for a CRD, but absent from discovery and not displayed
                    schema=schema,
                    subresources=_build_subresources(api, resource["name"]),
                )
                versions.append((resource, version))
    crds = (
        _build_crd(group, versions[0][0], [version for _, version in versions])
        for (group, _), versions in versions_by_kind.items()
    )
    return [ServedVersion(crd, version) for crd in crds for version in crd.versions]


def _find_resource(builtin: BuiltinKind) -> JsonObject | None:
    """Return the discovery resource of `builtin`, or None if it has no plural that is safe in a file name."""
    resources = (resource for resource in builtin.api.resources if resource["kind"] == builtin.kind)
    return next(
        (resource for resource in resources if name_patterns.DNS_1035_LABEL_REGEX.fullmatch(resource["name"])), None
    )


def _build_subresources(api: BuiltinApi, plural: str) -> Subresources:
    resource_names = {resource["name"] for resource in api.resources}
    return Subresources(
        StatusSubresource() if f"{plural}/status" in resource_names else None,
        ScaleSubresource() if f"{plural}/scale" in resource_names else None,
    )


def _build_crd(group: str, resource: JsonObject, versions: list[Version]) -> Crd:
    kind_names = Names(
        plural=resource["name"],
        kind=resource["kind"],
        list_kind=f"{resource['kind']}List",
        short_names=tuple(map(str, resource.get("shortNames") or ())),
        categories=tuple(map(str, resource.get("categories") or ())),
    )
    scope = "Namespaced" if resource.get("namespaced") else "Cluster"
    return Crd(names=kind_names, group=group, scope=scope, versions=tuple(versions), origin=_BUILTIN_ORIGIN)
