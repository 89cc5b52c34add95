"""The registry of views, which drives the HTTP routes, `export`, the Python API and the links on reference pages."""

from aggregator.views import client, jsonschema, kustomize, reference
from aggregator.views.openapi import v2, v3
from aggregator.views.view import View, ViewLink

VIEWS: list[View] = [
    v2.VIEW,
    v3.VIEW,
    client.VIEW,
    kustomize.VIEW,
    jsonschema.VIEW,
    reference.HTML_VIEW,
    reference.MARKDOWN_VIEW,
]


def list_view_links() -> tuple[ViewLink, ...]:
    """Return the links from a kind's reference page to the other views."""
    return tuple(view.link for view in VIEWS if view.link)
