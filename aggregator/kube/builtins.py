"""The group-versions that are not CRDs: built-in and aggregated APIs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import JsonObject, compute_digest, decode_json, encode_sorted_json
from aggregator.core.diagnostics import Diagnostic
from aggregator.core.filters import GvkFilter
from aggregator.kube.crd.model import build_api_path
from aggregator.kube.reference_names import sanitize_definition_names
from aggregator.kube.types import KubeTypes, load_bundled_types

CRD_DOCUMENT_TITLE = "Kubernetes CRD Swagger"
EXPORT_DISCOVERY_FILE = ".discovery.json"
"""The file of a v3 export with the built-in APIs' discovery data that OpenAPI lacks, such as short names."""


EXPORT_GROUPS_PREFIX = "groups/"
"""The directory of a v3 export for group documents. kubectl-validate treats each entry of apis/ as a directory."""


def get_export_file_name(path: str) -> str:
    """Return the file name in a v3 export for the document at `path`, such as apis/apps/v1."""
    is_group = path.startswith("apis/") and path.count("/") == 1
    return f"{EXPORT_GROUPS_PREFIX}{path.removeprefix('apis/')}.json" if is_group else f"{path}.json"


@dataclass(frozen=True)
class BuiltinApi:
    """One group-version that is not defined by CRDs, with its OpenAPI document and discovery data."""

    group: str
    version: str
    """Empty for a group-level document."""
    digest: str
    compressed_document: CompressedChunk
    """The v3 document as the API server returned it, without the paths of other APIs."""
    resources: list[JsonObject]
    """The resources in the legacy discovery format."""
    kinds: frozenset[str]
    paths: frozenset[str]
    definition_names: frozenset[str]

    @property
    def path(self) -> str:
        """The API path, such as apis/apps/v1."""
        return build_api_path(self.group, self.version).removesuffix("/")

    def is_selected(self, gvk_filter: GvkFilter) -> bool:
        """Return whether `gvk_filter` is empty or matches any kind of this API."""
        return not gvk_filter or any(gvk_filter.matches(self.group, self.version, kind) for kind in self.kinds or [""])

    def load_document(self) -> JsonObject:
        """Return a newly decoded v3 document, with definition names that need no escaping."""
        document: JsonObject = decode_json(self.compressed_document.decompress())
        sanitize_definition_names(document)
        return document


@dataclass(frozen=True, eq=False)
class Builtins:
    """All built-in APIs of a cluster or a base. Without either, it contains only the bundled types."""

    apis: dict[str, BuiltinApi] = field(default_factory=dict)
    """The group-versions by path, in discovery order."""
    types: KubeTypes = field(default_factory=load_bundled_types)
    version_info: JsonObject | None = None
    """The cluster's /version response."""
    diagnostics: tuple[Diagnostic, ...] = ()
    groups: dict[str, BuiltinApi] = field(default_factory=dict)
    """The group-level documents (`/apis/GROUP/`) by path."""

    @classmethod
    def from_apis(
        cls,
        builtin_apis: Iterable[BuiltinApi],
        types: KubeTypes,
        version: JsonObject | None,
        diagnostics: Iterable[Diagnostic],
    ) -> Self:
        """Partition `builtin_apis` into group-version documents and group-level documents."""
        by_path = {api.path: api for api in builtin_apis}
        apis = {path: api for path, api in by_path.items() if api.version}
        groups = {path: by_path[path] for path in sorted(by_path.keys() - apis)}
        return cls(apis, types, version, tuple(diagnostics), groups)

    @cached_property
    def documents(self) -> dict[str, BuiltinApi]:
        """The documents of group-versions and of groups, by path."""
        return self.apis | self.groups

    @cached_property
    def digest(self) -> str:
        """A digest of the types, the version and all documents."""
        return compute_digest(
            self.types.digest, encode_sorted_json(self.version_info), *(api.digest for api in self.documents.values())
        )

    @cached_property
    def definition_names(self) -> frozenset[str]:
        """The names of all definitions, which CRD definitions must not reuse."""
        return frozenset(self.types.schemas).union(*(api.definition_names for api in self.documents.values()))
