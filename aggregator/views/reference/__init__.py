"""Reference pages in HTML and Markdown.

`site` is imported on first use, because it and Jinja would add 30 ms to every other export.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from aggregator.catalog.snapshot import Document
from aggregator.kube.crd.model import ServedVersion
from aggregator.views.view import BuiltinPolicy, DirectoryView, RenderRequest

if TYPE_CHECKING:
    from aggregator.views.reference.site import PageSuffix, ReferenceSite

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'"
)
MAX_PAGES_WITH_LARGE_LINKS = 500


def render_html(request: RenderRequest) -> Mapping[str, Document]:
    """Return the files of a static site, including a copy of each document that its pages link to."""
    from aggregator.views.reference.pages import DocumentLink

    page_links: dict[ServedVersion, list[DocumentLink]] = defaultdict(list)
    site = _create_site(request, "html", links=page_links.__getitem__, exported=True)
    versions = site.contents.pages.values()
    links = [link for link in request.links if not link.is_large or len(versions) <= MAX_PAGES_WITH_LARGE_LINKS]
    attachments: dict[str, Document] = {}
    for served_version in versions:
        for link in links:
            path, document = link.build_attachment(request, served_version)
            if document:
                attachments[path] = document
                page_links[served_version].append(DocumentLink(link.label, link.purpose, path))
    return site.build_files() | attachments


def render_markdown(request: RenderRequest) -> Mapping[str, Document]:
    """Return the pages as Markdown files, by path."""
    return _create_site(request, "md", exported=True).build_files()


def find_document(request: RenderRequest, path: str) -> Document:
    """Return the live site's file at `path`, or a 404 page."""
    site = _get_live_site(request)
    return site.find_file(path or "index.html") or site.build_not_found_document(path)


@lru_cache(maxsize=1)
def _get_live_site(request: RenderRequest) -> ReferenceSite:
    """Return the site for `request`, cached so that its kind tables are reused while the snapshot is current."""
    from aggregator.views.reference.pages import DocumentLink

    def list_links(served_version: ServedVersion) -> list[DocumentLink]:
        # Relative URLs also work behind a proxy's path prefix.
        return [
            DocumentLink(link.label, link.purpose, f"../{link.build_url(served_version)}") for link in request.links
        ]

    return _create_site(request, "html", links=list_links)


def _create_site(request: RenderRequest, suffix: PageSuffix, **kwargs: Any) -> ReferenceSite:
    from aggregator.views.reference.site import ReferenceSite

    include_builtins = HTML_VIEW.can_include_builtins(request)
    return ReferenceSite(
        request.snapshot, suffix, request.gvk_filter, request.options, include_builtins=include_builtins, **kwargs
    )


HTML_VIEW = DirectoryView(
    name="html",
    summary="A reference site",
    route="/docs/<path:path>",
    index_route="/docs/",
    builtin_policy=BuiltinPolicy.WHEN_REQUESTED,
    supported_options=("since",),
    reads_all_crds=True,
    render=render_html,
    find_document=find_document,
    # Only a header can forbid framing.
    headers={"Content-Security-Policy": f"{CONTENT_SECURITY_POLICY}; frame-ancestors 'self'"},
)
MARKDOWN_VIEW = DirectoryView(
    name="markdown",
    summary="Pages for GitHub and MkDocs",
    route=None,
    builtin_policy=BuiltinPolicy.WHEN_REQUESTED,
    supported_options=("since",),
    reads_all_crds=True,
    render=render_markdown,
)
