"""The routes of the views, generated from the view table."""

import time
from functools import partial

from flask import Flask, Response, request
from werkzeug.http import http_date

from aggregator.core.data import JSON_MEDIA_TYPE
from aggregator.core.errors import FilterError
from aggregator.core.filters import MATCH_ALL, GvkFilter
from aggregator.server.context import get_current_snapshot, get_server_context
from aggregator.server.responses import negotiate_media_type, send_document
from aggregator.views import table
from aggregator.views.view import DirectoryView, FileView, RenderRequest, View

LINT_PREFIX = "/lint"
_YEAR_SECONDS = 365 * 24 * 3600


def add_routes(app: Flask) -> None:
    """Add the routes of every view to `app`, and again under /lint for views with `has_lint_route`."""
    for view in table.VIEWS:
        if isinstance(view, FileView):
            routes, handler = [view.route], partial(_serve_file_view, view)
        else:
            routes = [view.route, view.index_route]
            handler = partial(_serve_directory_view, view)
        for prefix in ("", LINT_PREFIX) if view.has_lint_route else ("",):
            for route in filter(None, routes):
                app.add_url_rule(prefix + route, prefix + route, handler)


def _serve_file_view(view: FileView) -> Response:
    return send_document(
        view.render(_build_render_request(view, _negotiate_view_media_type(view), _parse_gvk_filter())), view.headers
    )


def _parse_gvk_filter() -> GvkFilter:
    preferred = request.args.get("preferred", "false")
    if preferred not in ("true", "false"):
        raise FilterError("preferred must be true or false")
    return GvkFilter.from_terms(*map(request.args.getlist, ("group", "version", "kind")), preferred=preferred == "true")


def _serve_directory_view(view: DirectoryView, **path_parameters: str) -> Response:
    # Redirects are relative, to preserve a proxy's path prefix.
    last_segment = request.path.rpartition("/")[2]
    if f"{request.path}/" == view.index_route:
        return Response(None, 302, {"Location": f"{last_segment}/"})
    # For `hash`, see kube-openapi pkg/handler3/handler.go, HandleGroupVersion.
    path = "/".join(path_parameters.values())
    render_request = _build_render_request(view, _negotiate_view_media_type(view) if path else JSON_MEDIA_TYPE)
    document = view.find_document(render_request, path) if view.find_document else view.render(render_request).get(path)
    requested_hash = request.args.get("hash")
    if document is None or not requested_hash or not path or not view.has_hashed_urls:
        return send_document(document, view.headers)
    if requested_hash == document.etag:
        expires = http_date(time.time() + _YEAR_SECONDS)
        return send_document(document, {**view.headers, "Cache-Control": "public, immutable", "Expires": expires})
    # no-store, because reverting a CRD makes the old hash valid again.
    return Response(None, 301, {"Location": f"{last_segment}?hash={document.etag}", "Cache-Control": "no-store"})


def _build_render_request(view: View, media_type: str, gvk_filter: GvkFilter = MATCH_ALL) -> RenderRequest:
    render_request = RenderRequest(
        get_current_snapshot(),
        gvk_filter,
        table.list_view_links(),
        lint=request.path.startswith(f"{LINT_PREFIX}/"),
        media_type=media_type,
        options=get_server_context().view_options,
    )
    return view.prepare_request(render_request)


def _negotiate_view_media_type(view: View) -> str:
    if not view.media_types:
        return JSON_MEDIA_TYPE
    available = " or ".join(dict.fromkeys(view.media_types.values()))
    return negotiate_media_type(lambda media_type, _: view.media_types.get(media_type), available)
