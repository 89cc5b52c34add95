"""A minimal view for tests, which lists the served kinds."""

from aggregator.catalog.snapshot import Document
from aggregator.views.view import FileView, ViewLink


def _render_kind_list(served_versions):
    return Document.from_bytes(
        "".join(f"{served_version.kind}\n" for served_version in served_versions).encode(), "text/plain"
    )


VIEW = FileView(
    name="kinds",
    summary="One kind a line",
    route="/views/kinds.txt",
    render=lambda request: _render_kind_list(request.iter_served_versions()),
    link=ViewLink(
        "Kind list",
        build_url=lambda served_version: f"views/kinds.txt?kind={served_version.kind}",
        build_attachment=lambda _request, served_version: (
            f"kinds/{served_version.kind}.txt",
            _render_kind_list([served_version]),
        ),
    ),
)
