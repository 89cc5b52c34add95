"""A parsed CRD, its origin, and the served versions that are rendered from it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import FieldPath, compute_digest
from aggregator.core.diagnostics import Code, DeclaredGvk, Diagnostic
from aggregator.core.filters import GvkFilter, get_group_label
from aggregator.kube.crd.dialects import CRD_V1
from aggregator.kube.crd.ownership import UNKNOWN_OWNER, CrdOwner
from aggregator.kube.crd.spec import CrdSpec, Version

CRD_OF_CRDS = "customresourcedefinitions.apiextensions.k8s.io"
BUILTIN_STYLE_GROUPS = frozenset(("", "apps", "batch", "extensions", "policy"))
"""Groups whose built-in resources kcp supplies as CRDs."""
HELM_TEMPLATE_KIND = "a chart's template"
"""The entry in `LoadResult.skipped_kinds` for a file whose kinds are unknown until it is rendered."""
_EMPTY_SKELETON = CompressedChunk.from_bytes(b"")


class Origin(NamedTuple):
    """The source of a CRD."""

    type: Literal["file", "cluster", "registry", "own API"]
    """The type "own API" marks an API that this server implements and describes as a CRD."""
    name: str
    """The source name in diagnostics, such as a file path."""
    line: int | None = None


class Crd(CrdSpec, frozen=True, kw_only=True):
    """A complete CRD, with the API server's defaults applied."""

    origin: Origin
    owner: CrdOwner = UNKNOWN_OWNER
    terminating: bool = False
    stored_versions: tuple[str, ...] = ()
    """Every version in which a cluster has stored objects. Empty unless the manifest has a status."""
    source_api_version: str = CRD_V1
    """The apiVersion of the source manifest."""
    compressed_skeleton: CompressedChunk = _EMPTY_SKELETON
    """For a CRD from a file: the JSON of its labels, annotations and v1 spec, without schemas."""
    is_last_good: bool = False
    """Whether this is the last valid revision of a CRD whose file is now invalid."""

    @property
    def name(self) -> str:
        """The CRD's `metadata.name`: PLURAL.GROUP."""
        return f"{self.names.plural}.{self.group or 'core'}"

    @property
    def namespaced(self) -> bool:
        """Whether the scope is Namespaced."""
        return self.scope == "Namespaced"

    @property
    def storage_version(self) -> Version:
        """The version that has `storage: true`."""
        return next(version for version in self.versions if version.storage)

    def build_diagnostic(self, code: Code, message: str, path: FieldPath = ()) -> Diagnostic:
        """Build a diagnostic for the field at `path`, with this CRD's name and origin."""
        declared = DeclaredGvk(self.group, self.names.kind, tuple(version.name for version in self.versions))
        return Diagnostic(code, message, path, self.name, self.origin.name, self.origin.line, declared=declared)


@dataclass(frozen=True, slots=True)
class LoadResult:
    """The result of loading one file or one cluster object."""

    crds: tuple[Crd, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    invalid_crd_names: tuple[str, ...] = ()
    """The CRD name of each invalid document in a file, or "" where the name is unknown."""
    skipped_kinds: tuple[str, ...] = ()
    """The non-CRD kinds in a file."""

    @property
    def has_errors(self) -> bool:
        """Whether any diagnostic is an error."""
        return any(diagnostic.is_error for diagnostic in self.diagnostics)


class ServedVersion:
    """One served version of a CRD: the unit that is rendered and cached."""

    def __init__(self, crd: Crd, version: Version, reserved_names: frozenset[str] = frozenset()) -> None:
        """`reserved_names` contains the definition names of the built-in types."""
        self.crd = crd
        self.version = version
        self.group = crd.group
        self.kind = crd.names.kind
        self.api_version = build_api_version(crd.group, version.name)
        self.api_path = build_api_path(crd.group, version.name)
        self.file_name = build_schema_file_name(crd.group, version.name, self.kind)
        """The relative path in a JSON Schema catalog."""
        self.definition_name = _build_definition_name(crd.group, version.name, crd.names.kind, reserved_names)
        """The name of the kind's schema in OpenAPI documents."""
        self.list_definition_name = _build_definition_name(crd.group, version.name, crd.names.list_kind, reserved_names)
        storage_version = crd.storage_version
        # The digest omits the conversion, so that rotating a CA bundle does not invalidate every client's cache.
        resource = (crd.group, crd.names, crd.scope, crd.preserve_unknown_fields, crd.terminating)
        routes = (version.name, version.has_status, version.has_scale, self.definition_name, self.list_definition_name)
        self.routes_digest = compute_digest(repr((resource, routes)))
        cross_version_state = (
            storage_version.name,
            storage_version.served,
            version.deprecated and self.deprecation_warning,
        )
        self.digest = compute_digest(self.routes_digest, repr((version, cross_version_state)))

    @property
    def gvk(self) -> dict[str, str]:
        """The group, kind and version, as an entry of x-kubernetes-group-version-kind."""
        return {"group": self.group, "kind": self.kind, "version": self.version.name}

    @property
    def deprecation_warning(self) -> str:
        """The API server's warning for a deprecated version.

        The default names the preferred newer version (apiextensions-apiserver pkg/apiserver/customresource_handler.go,
        defaultDeprecationWarning).
        """
        if self.version.deprecation_warning:
            return self.version.deprecation_warning
        current_names = (version.name for version in self.crd.versions if version.served and not version.deprecated)
        preferred = min((self.version.name, *current_names), key=get_version_sort_key)
        suggestion = (
            "" if preferred == self.version.name else f"; use {build_api_version(self.group, preferred)} {self.kind}"
        )
        return f"{self.api_version} {self.kind} is deprecated{suggestion}"

    def is_selected(self, gvk_filter: GvkFilter) -> bool:
        """Return whether `gvk_filter` is empty or matches this version."""
        return not gvk_filter or gvk_filter.matches(self.group, self.version.name, self.kind)


def count_schema_bytes(versions: Iterable[Version]) -> int:
    """Return the total size of the schemas of `versions`, as JSON."""
    return sum(version.schema.compressed.uncompressed_size for version in versions)


def build_api_version(group: str, version: str) -> str:
    """Join `group` and `version` into an `apiVersion`."""
    return f"{group}/{version}" if group else version


def build_api_path(group: str, version: str) -> str:
    """Return a group-version's key in the v3 index, which is also the prefix of its paths."""
    return f"apis/{group}/{version}" if group else f"api/{version}"


def build_schema_file_name(group: str, version: str, kind: str) -> str:
    """Return the relative path of `kind` in a JSON Schema catalog: GROUP/kind_VERSION.json."""
    # These two would collide with the index of all schemas, and with the directory of the empty group.
    directory = f"{group}_" if group in ("all.json", "core") else get_group_label(group)
    return f"{directory}/{kind.lower()}_{version}.json"


def get_version_sort_key(name: str) -> tuple[int, int, int, str]:
    """Return a sort key for version priority: GA, beta, alpha, higher numbers first, then all other names.

    Mirrors Kubernetes' order (apimachinery pkg/version/helpers.go, CompareKubeAwareVersionStrings).
    """
    if match := re.fullmatch(r"v(\d{1,18})(?:(alpha|beta)(\d{1,18}))?", name):
        major, stage, minor = match.groups()
        return (None, "beta", "alpha").index(stage), -int(major), -int(minor or 0), name
    return 3, 0, 0, name


_COLLIDING_GROUPS = frozenset(f"{group or 'core'}.api.k8s.io" for group in BUILTIN_STYLE_GROUPS)


def _build_definition_name(group: str, version: str, kind: str, reserved_names: frozenset[str]) -> str:
    if group in BUILTIN_STYLE_GROUPS:
        name = f"io.k8s.api.{group or 'core'}.{version}.{kind}"
    else:
        name = ".".join((*reversed(group.split(".")), version, kind))
        if group in _COLLIDING_GROUPS:
            name += "_crd"
    return f"{name}_crd" if name in reserved_names else name
