"""Adding a view requires only its module and an entry in `table.VIEWS`."""

import pytest

import aggregator
from aggregator.views import table
from tests.builders.crds import build_catalog, make_crd
from tests.builders.files import save_crds
from tests.harness.pages import ParsedPage
from tests.harness.views import InProcessServer
from tests.unit.views import kind_list

CRDS = make_crd("Gadget"), make_crd()


@pytest.fixture(autouse=True)
def _register_kind_list_view(monkeypatch):
    monkeypatch.setattr(table, "VIEWS", [*table.VIEWS, kind_list.VIEW])


@pytest.fixture
def crds(tmp_path):
    save_crds(tmp_path / "crds.yaml", *CRDS)
    return aggregator.load(tmp_path / "crds.yaml")


def test_new_view_is_served_with_filters_and_etag():
    server = InProcessServer(build_catalog(*CRDS))
    response = server.get("/views/kinds.txt")
    assert response.status == 200
    assert response.content == b"Gadget\nWidget\n"
    assert server.get("/views/kinds.txt", {"If-None-Match": response.headers["ETag"]}).status == 304
    assert server.get("/views/kinds.txt?kind=Widget").content == b"Widget\n"


def test_library_renders_and_exports_new_view(crds, tmp_path):
    crds.export("kinds", tmp_path / "kinds.txt")
    assert crds.render("kinds") == (tmp_path / "kinds.txt").read_bytes() == b"Gadget\nWidget\n"


def test_served_page_links_to_new_view():
    page = ParsedPage(InProcessServer(build_catalog(*CRDS)).get("/docs/example.com/v1/widgets.html").content.decode())
    assert "Kind list" in page.text
    assert "../../../views/kinds.txt?kind=Widget" in page.urls


def test_exported_page_links_to_attachment_of_new_view(crds):
    site = crds.render_files("html")
    assert "../../kinds/Widget.txt" in ParsedPage(site["example.com/v1/widgets.html"].decode()).urls
    assert site["kinds/Widget.txt"] == b"Widget\n"
