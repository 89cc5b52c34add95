"""One immutable state of the catalog. A request reads exactly one."""

import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

from aggregator.catalog.body import Body
from aggregator.catalog.cache import RenderCache
from aggregator.catalog.groups import Group, GroupVersion, build_group
from aggregator.core.data import JSON_MEDIA_TYPE, compute_digest
from aggregator.core.diagnostics import Diagnostic
from aggregator.core.filters import MATCH_ALL, GvkFilter
from aggregator.kube.builtins import Builtins
from aggregator.kube.bundled import load_bundled_builtins
from aggregator.kube.crd.model import Origin, ServedVersion, get_version_sort_key
from aggregator.kube.routes.operation_ids import find_duplicate_operation_ids

READ_ONLY_CRD_API_ORIGIN = Origin("own API", "server")
"""The origin of the CRD API's description in a server without a registry."""


@dataclass(frozen=True, slots=True)
class Document:
    """A document to serve or export. Its ETag is known without rendering, so a 304 needs no render."""

    etag: str
    get_body: Callable[[], Body]
    get_cached_body: Callable[[], Body | None] = lambda: None
    """Returns the body if it is available without rendering, otherwise None."""
    media_type: str = JSON_MEDIA_TYPE
    status: int = 200
    """The HTTP status code of the response: 404 for a not-found page."""

    @classmethod
    def from_bytes(cls, content: bytes, media_type: str = JSON_MEDIA_TYPE) -> Document:
        """Create a document from the already rendered `content`."""
        get_body = partial(Body.from_bytes, content)
        return cls(compute_digest(content), get_body, get_body, media_type)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The published CRDs and built-in APIs at one revision, with the render cache."""

    groups: Mapping[str, Group]
    """The CRD groups, by name."""
    builtins: Builtins
    source_diagnostics: tuple[Diagnostic, ...]
    cache: RenderCache
    skipped_kinds: tuple[str, ...] = ()
    """If there is no CRD: the other kinds in the files, listed once per file that contains them."""
    is_empty: bool = True
    """Whether no source has a CRD, and there is no registry that could receive one."""
    parent_digest: str = ""
    """The digest of the snapshot that this one is derived from, if any. Both use it, so they share cache entries."""

    @cached_property
    def group_versions(self) -> Mapping[str, GroupVersion]:
        """The group-versions of CRDs, by path."""
        return {version.path: version for name in sorted(self.groups) for version in self.groups[name].versions}

    @cached_property
    def hidden_versions(self) -> list[ServedVersion]:
        """The served versions that a built-in group-version hides."""
        return [served_version for name in sorted(self.groups) for served_version in self.groups[name].hidden_versions]

    @cached_property
    def digest(self) -> str:
        """A digest that changes whenever anything published does."""
        version_digests = (version.digest for version in self.group_versions.values())
        return self.parent_digest or compute_digest(
            self.builtins.digest, *version_digests, *(served_version.digest for served_version in self.hidden_versions)
        )

    @cached_property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """The diagnostics of the sources and of conflicts between CRDs, by file and line."""
        conflicts = [diagnostic for group in self.groups.values() for diagnostic in group.diagnostics]
        diagnostics = (*self.source_diagnostics, *conflicts, *self.builtins.diagnostics)
        return tuple(
            sorted(diagnostics, key=lambda diagnostic: (diagnostic.source, diagnostic.line or 0, str(diagnostic)))
        )

    @cached_property
    def duplicate_operation_ids(self) -> tuple[Diagnostic, ...]:
        """The diagnostics of the served versions that share an operationId."""
        return tuple(find_duplicate_operation_ids(self.list_served_versions(), self.builtins.types))

    @cached_property
    def crd_count(self) -> int:
        """The number of CRDs from sources that have a published version."""
        return len({served_version.crd.name for served_version in self.list_served_versions()})

    @cached_property
    def source_files(self) -> set[str]:
        """The files and streams that a served CRD was read from."""
        origins = (
            served_version.crd.origin for served_version in (*self.list_served_versions(), *self.hidden_versions)
        )
        return {origin.name for origin in origins if origin.type == "file"}

    @cached_property
    def with_builtins(self) -> Snapshot:
        """This snapshot, with the bundled built-in APIs if it has neither a cluster nor a base."""
        if self.builtins.apis or self.builtins.version_info:
            return self
        builtins = load_bundled_builtins()
        groups = {name: build_group([group.list_crds()], builtins, Group()) for name, group in self.groups.items()}
        return replace(self, groups=groups, builtins=builtins, parent_digest=self.digest)

    def list_served_versions(
        self, gvk_filter: GvkFilter = MATCH_ALL, *, include_crd_api: bool = False
    ) -> list[ServedVersion]:
        """List the CRD versions that match `gvk_filter`. `include_crd_api` adds the server's own CRD API."""
        versions = (
            served_version
            for group_version in self.group_versions.values()
            for served_version in group_version.served_versions
        )
        included = (
            served_version
            for served_version in versions
            if include_crd_api or served_version.crd.origin.type != "own API"
        )
        return [served_version for served_version in included if served_version.is_selected(gvk_filter)]

    def resolve_filter(self, gvk_filter: GvkFilter, *, include_builtins: bool = True) -> GvkFilter:
        """Return `gvk_filter` with `preferred` resolved to the preferred versions of this snapshot.

        Raises NoMatchError if a term matches no CRD and, with `include_builtins`, no built-in kind.
        """
        if not gvk_filter:
            return gvk_filter
        served_versions = self.list_served_versions(include_crd_api=include_builtins)
        available = [
            (served_version.group, served_version.version.name, served_version.kind)
            for served_version in served_versions
        ]
        if include_builtins:
            apis = self.builtins.apis.values()
            available += [(api.group, api.version, kind) for api in apis for kind in sorted(api.kinds)]
        gvk_filter.check_terms_match(available)
        return gvk_filter.select_preferred(available, get_version_sort_key) if gvk_filter.preferred else gvk_filter

    def build_document(
        self,
        owner: str,
        format_name: str,
        key: Hashable,
        render: Callable[[], Body],
        *,
        media_type: str = JSON_MEDIA_TYPE,
        transient: bool = False,
    ) -> Document:
        """Build a document that is rendered once, on demand, and cached while `owner` is published.

        The parameters are those of `RenderCache.get`. The ETag depends on the repr of `key`.
        """
        etag = compute_digest(compute_package_digest(), self.builtins.types.digest, owner, format_name, repr(key))
        get_body = partial(self.cache.get, owner, format_name, etag, render, transient=transient)
        return Document(etag, get_body, partial(self.cache.peek, owner, format_name, etag), media_type)


@cache
def compute_package_digest() -> str:
    """Return a digest of every file in the package, so that no list of rendering modules needs maintaining."""
    contents: list[bytes] = []
    for directory, subdirectories, file_names in os.walk(Path(__file__).parent.parent):
        subdirectories[:] = sorted(name for name in subdirectories if name != "__pycache__")
        contents += (Path(directory, name).read_bytes() for name in sorted(file_names))
    return compute_digest(*contents)
