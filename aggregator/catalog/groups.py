"""Decides which of a group's CRDs are published."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Self

from msgspec import to_builtins
from msgspec.structs import replace

from aggregator.core.data import compute_digest
from aggregator.core.diagnostics import Code, Diagnostic
from aggregator.kube.builtins import Builtins
from aggregator.kube.crd.model import Crd, ServedVersion, build_api_path, build_api_version, get_version_sort_key
from aggregator.kube.crd.name_claims import NameClaims
from aggregator.kube.crd.spec import Subresources


@dataclass(frozen=True, slots=True)
class GroupVersion:
    """The CRDs that serve one version of a group."""

    group: str
    version: str
    served_versions: tuple[ServedVersion, ...]
    digest: str
    routes_digest: str
    """A digest that does not depend on the schemas."""

    @classmethod
    def from_served_versions(cls, served_versions: list[ServedVersion]) -> Self:
        """Create a group-version from `served_versions`, which have the same group and version."""
        digest = compute_digest("members", *(served_version.digest for served_version in served_versions))
        routes_digest = compute_digest("routes", *(served_version.routes_digest for served_version in served_versions))
        return cls(
            served_versions[0].group, served_versions[0].version.name, tuple(served_versions), digest, routes_digest
        )

    @property
    def path(self) -> str:
        """The URL path, such as apis/example.com/v1."""
        return build_api_path(self.group, self.version)


@dataclass(frozen=True, slots=True)
class Group:
    """The published versions of one API group, and diagnostics for the CRDs that are not published."""

    versions: tuple[GroupVersion, ...] = ()
    """Sorted by priority, with the preferred version first."""
    diagnostics: tuple[Diagnostic, ...] = ()
    hidden_versions: tuple[ServedVersion, ...] = ()
    """Versions in a built-in group-version. The API server does not serve them, but they affect OpenAPI v2."""
    accepted_crds: tuple[Crd, ...] = ()
    """The CRDs without a conflict, whether or not they have a served version."""

    def iter_served_versions(self) -> Iterator[ServedVersion]:
        """Iterate over the served versions, including the hidden ones."""
        return chain(self.hidden_versions, *(version.served_versions for version in self.versions))

    def list_crds(self) -> list[Crd]:
        """List the CRDs that have a served version."""
        return list(
            {served_version.crd.name: served_version.crd for served_version in self.iter_served_versions()}.values()
        )

    def collect_digests(self) -> set[str]:
        """Return the digests that may own cache entries while this group is published."""
        version_digests = {digest for version in self.versions for digest in (version.digest, version.routes_digest)}
        return version_digests | {served_version.digest for served_version in self.iter_served_versions()}


def build_group(sources: Iterable[list[Crd]], builtins: Builtins, previous: Group) -> Group:
    """Resolve the conflicts among one group's CRDs, and index the accepted ones by version.

    `sources` has an ordered list of CRDs per source. A later source overrides an earlier one's CRD of the same name.
    """
    diagnostics: list[Diagnostic] = []
    crds_by_name: dict[str, Crd] = {}
    for crds in sources:
        crds_by_name |= _deduplicate_by_name([crd for crd in crds if not _is_superseded(crd, builtins)], diagnostics)
    previous_versions = {
        (id(served_version.crd), served_version.version.name): served_version
        for served_version in previous.iter_served_versions()
    }
    by_version: dict[str, list[ServedVersion]] = defaultdict(list)
    hidden_versions: list[ServedVersion] = []
    accepted_crds = sorted(_filter_name_conflicts(crds_by_name, diagnostics), key=lambda crd: crd.name)
    for crd in accepted_crds:
        for version in crd.versions:
            if not version.served:
                continue
            served_version = previous_versions.get((id(crd), version.name)) or ServedVersion(
                crd, version, builtins.definition_names
            )
            if build_api_path(crd.group, version.name) in builtins.apis:
                message = (
                    f"{build_api_version(crd.group, version.name)} is a built-in API, which hides this CRD's version"
                )
                diagnostics.append(crd.build_diagnostic(Code.BUILTIN_GROUP, message))
                hidden_versions.append(served_version)
            else:
                by_version[version.name].append(served_version)
    versions = (
        GroupVersion.from_served_versions(by_version[name]) for name in sorted(by_version, key=get_version_sort_key)
    )
    return Group(tuple(versions), tuple(diagnostics), tuple(hidden_versions), tuple(accepted_crds))


def _deduplicate_by_name(crds: list[Crd], diagnostics: list[Diagnostic]) -> dict[str, Crd]:
    crds_by_name: dict[str, Crd] = {}
    for crd in crds:
        existing = crds_by_name.setdefault(crd.name, crd)
        if existing is not crd and _get_published_fields(crd) != _get_published_fields(existing):
            message = f"a different CRD of this name is in {existing.origin.name}, and that one is published"
            diagnostics.append(crd.build_diagnostic(Code.NAME_CONFLICT, message))
    return crds_by_name


def _get_published_fields(crd: Crd) -> list[object]:
    """Return the fields of `crd` that documents use. Copies may differ in others, such as a conversion webhook."""
    versions = [
        replace(version, additional_printer_columns=(), subresources=Subresources()) for version in crd.versions
    ]
    subresources = [(version.has_status, version.has_scale) for version in crd.versions]
    return [crd.names, crd.scope, crd.preserve_unknown_fields, versions, subresources]


def _filter_name_conflicts(crds: dict[str, Crd], diagnostics: list[Diagnostic]) -> Iterator[Crd]:
    claims = NameClaims()
    for name, crd in crds.items():
        names = to_builtins(crd.names)
        if conflicts := claims.find_conflicts(name, crd.group, names):
            claim, owner = next(iter(conflicts.values()))
            message = f"the {claim.namespace} {claim.name} already belongs to {owner} in {crds[owner].origin.name}"
            diagnostics.append(crd.build_diagnostic(Code.NAME_CONFLICT, message, ("spec", "names")))
        else:
            claims.claim_names(name, crd.group, names)
            yield crd


def _is_superseded(crd: Crd, builtins: Builtins) -> bool:
    """Return whether `crd` is the generated description of the CRD API, and `builtins` has the real one."""
    return crd.origin.type == "own API" and build_api_path(crd.group, crd.storage_version.name) in builtins.apis
