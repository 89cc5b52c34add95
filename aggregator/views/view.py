"""View declarations and render requests."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from aggregator.catalog.cache import Cacheable
from aggregator.catalog.snapshot import Document, Snapshot
from aggregator.core.data import JSON_MEDIA_TYPE, compute_digest
from aggregator.core.errors import InputError
from aggregator.core.filters import MATCH_ALL, GvkFilter
from aggregator.core.parallel import ProgressCallback, get_worker_count, parallel_map
from aggregator.core.text import escape_surrogates, escape_unprintable
from aggregator.kube.crd.model import ServedVersion, count_schema_bytes

_REQUIRED_BUILTIN_KINDS = {
    "api/v1": {"Pod", "Service"},
    "apis/apps/v1": {"Deployment", "StatefulSet"},
    "apis/batch/v1": {"Job"},
}
"""If one of these kinds is missing, the built-in APIs come from a filtered export and are incomplete."""


class BuiltinPolicy(Enum):
    """When a view includes built-in kinds in addition to the CRDs."""

    NEVER = auto()
    WHEN_NAMED = auto()
    """Only those whose group or kind the filter specifies."""
    WHEN_REQUESTED = auto()
    """All of them if `RenderRequest.all_builtins` is true, otherwise as for `WHEN_NAMED`."""
    WHEN_PRESENT = auto()
    REQUIRED = auto()
    """All of them. Without a cluster or a base, the bundled APIs are used."""


class PreviousExport(NamedTuple):
    """The file name and content of a previous export."""

    name: str
    content: bytes


@dataclass(frozen=True)
class ViewOptions:
    """User options other than the filter. Each view reads those that apply to it."""

    title: str | None = None
    keep_names: PreviousExport | None = None
    """A previous export of the client view, whose type and operation names are preserved."""
    renames: tuple[tuple[str, str], ...] = ()
    """Pairs of a schema path and the new name of the type or operation at that path."""
    since: Snapshot | None = None
    """The baseline CRDs against which reference pages show changes."""

    def __post_init__(self) -> None:
        if self.title and escape_surrogates(self.title) != self.title:
            raise InputError(f"`title` has bytes that are not UTF-8: {escape_unprintable(self.title)}")

    @property
    def naming_key(self) -> Hashable:
        """The options that affect naming in the client view, for use in a cache key or an ETag."""
        return self.renames, self.keep_names and compute_digest(self.keep_names.content)


@dataclass(frozen=True)
class RenderRequest:
    """The input to a view's `render` function."""

    snapshot: Snapshot
    gvk_filter: GvkFilter = MATCH_ALL
    links: tuple[ViewLink, ...] = ()
    """The links of all views, for reference pages."""
    lint: bool = False
    """Whether to omit the `fieldValidation` parameter, so that kubectl and Helm validate client-side."""
    media_type: str = JSON_MEDIA_TYPE
    progress: ProgressCallback = iter
    all_builtins: bool = True
    """False if the built-in APIs were not requested, but only loaded along with a cluster's CRDs."""
    options: ViewOptions = field(default_factory=ViewOptions)

    def iter_served_versions(self, *, include_crd_api: bool = False) -> Iterable[ServedVersion]:
        """Iterate over the selected CRD versions, reporting progress for each."""
        return self.progress(self.snapshot.list_served_versions(self.gvk_filter, include_crd_api=include_crd_api))

    def render_fragments[FragmentT: Cacheable](
        self, key: Hashable, render: Callable[[ServedVersion], FragmentT], *, include_crd_api: bool = False
    ) -> list[FragmentT]:
        """Return the cached fragment of each selected version, rendering cache misses in parallel.

        `render` must be picklable, and `key` must cover all of its inputs other than the version.
        """
        served_versions = self.snapshot.list_served_versions(self.gvk_filter, include_crd_api=include_crd_api)
        versions_by_digest = {served_version.digest: served_version for served_version in served_versions}

        def render_missing(digests: list[str]) -> list[FragmentT]:
            missing_versions = [versions_by_digest[digest] for digest in digests]
            worker_count = get_worker_count(
                count_schema_bytes(served_version.version for served_version in missing_versions), picklable=True
            )
            return parallel_map(render, missing_versions, worker_count, self.progress)

        return self.snapshot.cache.get_many(
            [served_version.digest for served_version in served_versions], "fragment", key, render_missing
        )


class ViewLink(NamedTuple):
    """A link from a kind's reference page to the same kind in another view."""

    label: str
    build_url: Callable[[ServedVersion], str]
    """Returns the URL of the document on a server, without the leading slash."""
    build_attachment: Callable[[RenderRequest, ServedVersion], tuple[str, Document | None]]
    """Returns the path and content of the document in an exported site."""
    is_large: bool = False
    """Whether these documents are larger than the pages, so that a large exported site omits them."""
    purpose: str = ""
    """A short description of what the document is for."""


@dataclass(frozen=True, kw_only=True)
class _View:
    name: str
    """The name accepted by `--format` and the Python API."""
    summary: str
    route: str | None
    """A Flask URL rule, or None for an export-only view."""
    builtin_policy: BuiltinPolicy = BuiltinPolicy.NEVER
    supported_options: tuple[str, ...] = ()
    """The supported options among `keep_names`, `rename`, `since` and `verify`. The others are rejected."""
    reads_all_crds: bool = False
    """Whether CRDs outside the selected groups can affect the output, so that an export must load them too."""
    link: ViewLink | None = None
    has_lint_route: bool = False
    """Whether the view is also served under /lint."""
    media_types: Mapping[str, str] = field(default_factory=dict)
    """For content negotiation: maps each acceptable media type to the media type of the response."""
    headers: Mapping[str, str] = field(default_factory=dict)

    def can_include_builtins(self, request: RenderRequest) -> bool:
        """Return whether `request` can select built-in kinds in this view."""
        if self.builtin_policy is BuiltinPolicy.WHEN_REQUESTED and request.all_builtins:
            return True
        if self.builtin_policy in (BuiltinPolicy.WHEN_NAMED, BuiltinPolicy.WHEN_REQUESTED):
            return bool(request.gvk_filter.groups or request.gvk_filter.kinds)
        return self.builtin_policy is not BuiltinPolicy.NEVER

    def prepare_request(self, request: RenderRequest) -> RenderRequest:
        """Return `request` with its filter resolved, and with the bundled APIs if required built-ins are absent.

        Raise FilterError if a filter term matches nothing, or InputError if the built-in APIs are incomplete.
        """
        if self.builtin_policy is BuiltinPolicy.REQUIRED:
            request = replace(request, snapshot=request.snapshot.with_builtins)
            apis = request.snapshot.builtins.apis
            if not all(path in apis and kinds <= apis[path].kinds for path, kinds in _REQUIRED_BUILTIN_KINDS.items()):
                raise InputError(
                    f"the {self.name} view needs all built-in types, or patches would delete containers. "
                    "Leave out `builtins=False`, or use a `base` that was exported without a filter"
                )
        gvk_filter = request.snapshot.resolve_filter(
            request.gvk_filter, include_builtins=self.can_include_builtins(request)
        )
        return replace(request, gvk_filter=gvk_filter)


@dataclass(frozen=True, kw_only=True)
class FileView(_View):
    """A view that consists of one document. Over HTTP, filters are passed as query parameters."""

    render: Callable[[RenderRequest], Document]


@dataclass(frozen=True, kw_only=True)
class DirectoryView(_View):
    """A view that consists of many documents. Over HTTP, the route variables form the path of a document."""

    render: Callable[[RenderRequest], Mapping[str, Document]]
    """Returns all files, keyed by relative path."""
    find_document: Callable[[RenderRequest, str], Document | None] | None = None
    """Returns the document at one path, for views where a lookup in the result of `render` would be slow or wrong."""
    index_route: str | None = None
    """An additional route, for which `find_document` is called with an empty path."""
    has_hashed_urls: bool = False
    """Whether a document can be requested with `?hash=ETAG` and then cached as immutable."""


type View = FileView | DirectoryView
