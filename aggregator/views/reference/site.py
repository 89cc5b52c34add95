"""The reference pages of a snapshot, as files by relative path. Used by both the server and the exports."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal

from aggregator.catalog.body import Body
from aggregator.catalog.snapshot import Document, Snapshot
from aggregator.core.compressed import CompressedChunk
from aggregator.core.data import compute_digest
from aggregator.core.filters import MATCH_ALL, GvkFilter, get_group_label
from aggregator.core.text import escape_unprintable
from aggregator.kube.crd.model import ServedVersion
from aggregator.views.reference import html, markdown, pages, summaries
from aggregator.views.reference.assets import ASSETS, JAVASCRIPT_MEDIA_TYPE, load_asset
from aggregator.views.reference.builtin.kinds import is_builtin
from aggregator.views.reference.changes.recent import RecentChanges
from aggregator.views.reference.contents import SiteContents
from aggregator.views.reference.diagnostics import SiteDiagnostics
from aggregator.views.reference.not_found import build_not_found_page
from aggregator.views.reference.pages import DocumentLink, IndexEntry, IndexPage, PageContext
from aggregator.views.reference.search_index import build_search_renderers
from aggregator.views.view import ViewOptions

type PageSuffix = Literal["html", "md"]

_MEDIA_TYPES = {"html": "text/html; charset=utf-8", "md": "text/markdown; charset=utf-8"}
_DEFAULT_TITLE = "API reference"


@dataclass(frozen=True)
class ReferenceSite:
    """All the pages of the selected kinds, in one format."""

    snapshot: Snapshot
    suffix: PageSuffix = "html"
    gvk_filter: GvkFilter = MATCH_ALL
    options: ViewOptions = field(default_factory=ViewOptions)
    links: Callable[[ServedVersion], Sequence[DocumentLink]] = lambda served_version: ()
    include_builtins: bool = False
    exported: bool = False

    @cached_property
    def contents(self) -> SiteContents:
        """The kinds that have pages."""
        return SiteContents(self.snapshot, self.gvk_filter, self.include_builtins)

    def build_files(self) -> dict[str, Document]:
        """Return all files, by path."""
        kind_documents = {
            f"{path}.{self.suffix}": self._build_kind_document(served_version)
            for path, served_version in self.contents.pages.items()
        }
        # The slowest files come first, so that they do not delay the end of a parallel export.
        return {path: build_document() for path, build_document in self._shared_files.items()} | kind_documents

    def find_file(self, path: str) -> Document | None:
        """Return the file at `path`, or None."""
        stem, _, suffix = path.rpartition(".")
        if suffix == self.suffix and (served_version := self.contents.pages.get(stem)):
            return self._build_kind_document(served_version)
        build_document = self._shared_files.get(path)
        return build_document() if build_document else None

    def build_not_found_document(self, path: str) -> Document:
        """Return the HTML 404 page for `path`."""
        page = html.render_not_found_page(
            build_not_found_page(self.contents, self._title, path), root_url="../" * path.count("/")
        )
        return replace(Document.from_bytes(page.encode(), _MEDIA_TYPES["html"]), status=404)

    @cached_property
    def _shared_files(self) -> dict[str, Callable[[], Document]]:
        files: dict[str, Callable[[], Document]] = {f"index.{self.suffix}": self._build_index_document}
        if self._recent_changes:
            files[f"changes.{self.suffix}"] = partial(self._build_changes_document, self._recent_changes)
        if self.suffix == "html":
            files |= {f"assets/{name}": partial(load_asset, name) for name in ASSETS}
            for path, render in build_search_renderers(self.contents).items():
                files[path] = partial(
                    self._build_site_wide_document, "reference-search", path, render, JAVASCRIPT_MEDIA_TYPE
                )
        return files

    @cached_property
    def _title(self) -> str:
        return escape_unprintable(" ".join((self.options.title or "").split())) or _DEFAULT_TITLE

    @cached_property
    def _diagnostics(self) -> SiteDiagnostics:
        return SiteDiagnostics(self.snapshot, include_directories=not self.exported)

    @cached_property
    def _recent_changes(self) -> RecentChanges | None:
        return RecentChanges(self.contents, self.options.since) if self.options.since else None

    def _build_kind_document(self, served_version: ServedVersion) -> Document:
        context = PageContext(
            title=self._title,
            versions=self.contents.list_version_tabs(served_version),
            diagnostics=self._diagnostics.list_for_page(served_version),
            is_last_good=self._diagnostics.is_last_good(served_version.crd),
            links=self.links(served_version),
        )
        previous_version = self.contents.find_previous_version(served_version)
        recent_changes = self._recent_changes
        render_page = html.render_kind_page if self.suffix == "html" else markdown.render_kind_page

        def render() -> Body:
            changes = recent_changes.list_changes(served_version) if recent_changes else None
            return Body.from_bytes(
                render_page(
                    pages.build_kind_page(served_version, context, self.snapshot.builtins, previous_version, changes)
                ).encode()
            )

        key = compute_digest(
            served_version.digest,
            repr(
                (
                    context,
                    previous_version and previous_version.digest,
                    recent_changes and recent_changes.get_digest(served_version),
                )
            ),
        )
        return self._build_document(
            self.contents.get_cache_owner(served_version), "reference-page", key, render, _MEDIA_TYPES[self.suffix]
        )

    def _build_index_document(self) -> Document:
        kinds = [versions[0] for versions in self.contents.kinds]
        errors = self._diagnostics.list_errors(
            {served_version.crd.name for served_version in kinds} if self.gvk_filter else None
        )

        def render() -> Body:
            groups = defaultdict(list)
            for served_version in kinds:
                entry = IndexEntry(
                    served_version, self._get_summary(served_version), self.contents.list_version_tabs(served_version)
                )
                groups[get_group_label(served_version.group)].append(entry)
            builtin_groups = groups.keys() - {
                get_group_label(served_version.group) for served_version in kinds if not is_builtin(served_version)
            }
            render_page = html.render_index_page if self.suffix == "html" else markdown.render_index_page
            return Body.from_bytes(
                render_page(
                    IndexPage(self._title, dict(groups), builtin_groups, errors, bool(self._recent_changes))
                ).encode()
            )

        key = compute_digest(repr((self._title, errors, bool(self._recent_changes))))
        return self._build_site_wide_document("reference-index", key, render, _MEDIA_TYPES[self.suffix])

    def _build_changes_document(self, recent_changes: RecentChanges) -> Document:
        render_page = html.render_changes_page if self.suffix == "html" else markdown.render_changes_page

        def render() -> Body:
            return Body.from_bytes(render_page(recent_changes.build_page(self._title)).encode())

        key = compute_digest(self._title, recent_changes.get_digest())
        return self._build_site_wide_document("reference-changes-page", key, render, _MEDIA_TYPES[self.suffix])

    def _get_summary(self, served_version: ServedVersion) -> str:
        def render() -> CompressedChunk:
            return CompressedChunk.from_bytes(summaries.get_kind_summary(served_version).encode())

        compressed = self.snapshot.cache.get(
            self.contents.get_cache_owner(served_version), "reference-summary", served_version.digest, render
        )
        return compressed.decompress().decode()

    def _build_site_wide_document(
        self, name: str, key: Hashable, render: Callable[[], Body], media_type: str
    ) -> Document:
        """Build a document that depends on all kinds, and is therefore invalidated when any of them changes."""
        key = (self.gvk_filter, self.include_builtins, key)
        return self._build_document(self.snapshot.digest, name, key, render, media_type)

    def _build_document(
        self, owner: str, name: str, key: Hashable, render: Callable[[], Body], media_type: str
    ) -> Document:
        # An export reads each file once, so caching has no benefit.
        key = (self.suffix, key)
        return self.snapshot.build_document(owner, name, key, render, media_type=media_type, transient=self.exported)
