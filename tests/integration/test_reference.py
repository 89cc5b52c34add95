"""Content of the reference pages, served and exported."""

import json
import re
import shutil
import subprocess
import sys
from urllib.parse import urljoin

import pytest

from tests.builders.crds import CASES_DIRECTORY, DEMO_DIRECTORY, make_crd
from tests.builders.files import CRD_A_YAML, CRD_B_YAML, CRD_C_YAML, write_yaml_documents
from tests.harness.http import fetch, wait_until
from tests.harness.pages import ParsedPage, assert_no_dead_links
from tests.harness.product import Server, run_cli

VALID_SOURCES = [DEMO_DIRECTORY, CASES_DIRECTORY / "edge", CASES_DIRECTORY / "legacy", CASES_DIRECTORY / "kcp"]
ESTATE_PAGE = "pottery.example.com/v1/estates.html"
KILN_PAGE = "pottery.example.com/v1/kilns.html"


@pytest.fixture(scope="module")
def server():
    with Server(*VALID_SOURCES, CASES_DIRECTORY / "troubled") as running_server:
        yield running_server


def fetch_page(server, path):
    response = server.get(f"/docs/{path}")
    assert response.status == 200
    return ParsedPage(response.content.decode())


def export_site(directory, format_name, *arguments):
    result = run_cli("export", *arguments, f"--format={format_name}", f"--output={directory}")
    assert result.returncode == 0, result.stderr
    return {str(path.relative_to(directory)): path.read_text() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_root_redirects_to_index_with_relative_url(server, path):
    response = server.get(path)
    assert response.status == 302
    assert response.headers["Location"] == "docs/"


def test_every_served_link_returns_200(server):
    index_url = f"{server.url}/docs/"
    discovered_urls = [index_url]
    for url in discovered_urls:
        response = fetch(url)
        assert response.status == 200, url
        if response.headers["Content-Type"].startswith("text/html"):
            assert response.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
            page = ParsedPage(response.content.decode())
            hrefs = set(page.urls) - {href for href, label in page.links if href == label}
            assert not [href for href in hrefs if re.match(r"/|\w+:", href)]
            discovered_urls += {urljoin(url, href).partition("#")[0] for href in hrefs} - set(discovered_urls)
    for substring in ("/openapi/v3/api/v1", "/views/client.json?group=core&", "/jsonschema/core/", "/docs/core/v1/"):
        assert any(substring in url for url in discovered_urls)


@pytest.mark.parametrize(
    "path", ["example.com/v1/none.html", "assets/../../x.py", f"{KILN_PAGE}/", "index.md", "assets"]
)
def test_unknown_path_returns_404_page(server, path):
    response = server.get(f"/docs/{path}")
    assert response.status == 404
    assert "No such page" in ParsedPage(response.content.decode()).text


@pytest.mark.parametrize(
    ("path", "expected_matches"),
    [
        ("pottery.example.com/v1/kiln.html", [KILN_PAGE]),
        ("potery.example.com/v9/Kilns", [KILN_PAGE]),
        ("kl", [KILN_PAGE]),
        ("pottery.example.com/", [ESTATE_PAGE, KILN_PAGE]),
        ("pottery.example.com", [ESTATE_PAGE, KILN_PAGE]),
        ("pottery.example.com/v1/removed.html", [ESTATE_PAGE, KILN_PAGE]),
        ("observatory.example.com/v1beta1/telescope.html", ["observatory.example.com/v1beta1/telescopes.html"]),
        ("a/b/c/d/%3Cscript%3E%ff" + "x" * 2000, []),
    ],
)
def test_404_page_links_to_close_matches_and_index(server, path, expected_matches):
    index_url = f"{server.url}/docs/"
    response = fetch(index_url + path)
    page = ParsedPage(response.content.decode())
    assert response.status == 404
    assert page.tags.count("script") == 2
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
    linked_paths = [urljoin(index_url + path, href).removeprefix(index_url) for href in page.urls]
    assert {"index.html", "assets/search.js"} <= set(linked_paths)
    assert [href for href in linked_paths if re.fullmatch(r".+/.+/.+\.html", href)] == expected_matches


def test_stale_page_shows_last_good_version_notice(tmp_path):
    def list_stale_pages():
        return [
            name for name in "abc" if "last good version" in fetch_page(server, f"example.com/v1/{name}s.html").text
        ]

    directory = tmp_path / "crds"
    directory.mkdir()
    write_yaml_documents(directory / "ab.yaml", CRD_A_YAML, CRD_B_YAML)
    write_yaml_documents(directory / "c.yaml", CRD_C_YAML)
    with Server(directory) as server:
        assert list_stale_pages() == []
        write_yaml_documents(directory / "ab.yaml", CRD_A_YAML, CRD_B_YAML + "  broken: [")
        wait_until(lambda: list_stale_pages() == ["b"])
        assert "ab.yaml:" in fetch_page(server, "example.com/v1/bs.html").text
        write_yaml_documents(directory / "ab.yaml", CRD_A_YAML, CRD_B_YAML)
        wait_until(lambda: list_stale_pages() == [])
        directory.rename(tmp_path / "away")
        wait_until(lambda: list_stale_pages() == ["a", "b", "c"])
        (tmp_path / "away").rename(directory)
        wait_until(lambda: list_stale_pages() == [])
        (directory / "c.yaml").unlink()
        wait_until(lambda: server.get("/docs/example.com/v1/cs.html").status == 404)


def test_serve_accepts_title_and_since_options(tmp_path):
    write_yaml_documents(tmp_path / "previous.yaml", CRD_A_YAML)
    with Server(DEMO_DIRECTORY, "--title=Night <sky>", "--since", tmp_path / "previous.yaml") as server:
        text = fetch_page(server, "changes.html").text
    assert text.startswith("Recent changes · Night <sky>")
    assert "A 1 change (1 breaking) breaking the CRD was removed" in text


def test_server_startup_does_not_import_markdown_parser():
    code = "import sys, aggregator.server.application, aggregator.views.reference.site; print(*sys.modules)"
    assert "markdown_it" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_unchanged_page_returns_304(server):
    etag = server.get(f"/docs/{KILN_PAGE}").headers["ETag"]
    assert server.get(f"/docs/{KILN_PAGE}", {"If-None-Match": etag}).status == 304


def test_fields_show_constraints(server):
    fields = fetch_page(server, KILN_PAGE).field_texts
    expected = {
        "spec": "spec object required Exactly one of shelves vent "
        "CEL too many shelves !has(self.shelves) || self.shelves < 100 19 fields",
        "metadata.name": "name string Length ≤ 20",
        "spec.fuel": "fuel string required Default gas Allowed gas wood electric",
        "spec.shelves": "shelves integer Format int32 Range ≥ 0 < 9000",
        "spec.serial": "serial integer Format int64 Range ≤ 9223372036854775807",
        "spec.ramp": "ramp number Default 1.5 Multiple of 0.5",
        "spec.glaze": r"glaze string Example matte Pattern ^((?i)matte|gloss)\z Length ≥ 0",
        "spec.lit": "lit boolean Default false",
        "spec.damper": "damper integer or string",
        "spec.flue": "flue integer or string At least one of matches ^[0-9]+%$ ≥ 1",
        "spec.labels": "labels map[string]string Each value Null allowed",
        "spec.burners": "burners []object List type map List keys name 2 fields",
        "spec.burners.name": "name string required",
        "spec.openObject": "openObject object Unknown fields kept 1 field",
    }
    assert {name: fields[name] for name in expected} == expected


def test_kind_page_shows_names_and_versions(server):
    assert "Short nameskl Categoriesall pottery" in fetch_page(server, KILN_PAGE).text
    urn_text = fetch_page(server, "stock-room.example.com/v2beta1/urns.html").text
    assert "v10 v1 storage v2beta1 deprecated v1alpha1 not served nightly" in urn_text
    assert "Deprecated stock-room.example.com/v2beta1 Urn is deprecated." in urn_text
    assert "ScopeCluster" in fetch_page(server, "weather.example.com/v1alpha1/stations.html").text


def test_notice_explains_unpublished_schema(server):
    heap_page = fetch_page(server, "old.example.com/v1/heaps.html")
    assert "Warning not-structural" in heap_page.text
    assert "kubectl explain, show no field" in heap_page.text
    assert "spec.size" in heap_page.ids
    assert "Warning schemaless" in fetch_page(server, "old.example.com/v1/blobs.html").text
    assert "so OpenAPI v2 shows no field" in fetch_page(server, "stock-room.example.com/v1/urns.html").text
    assert "root-collapsed" in fetch_page(server, "stock-room.example.com/v1/urns.html").text
    assert "root-collapsed" not in fetch_page(server, "stock-room.example.com/v10/urns.html").text


def test_index_lists_unpublished_crds(server):
    text = fetch_page(server, "").text
    for substring in (
        "Could not be published",
        "chart-template.yaml:1",
        "helm template",
        "shards.bundle",
        "name-conflict",
    ):
        assert substring in text
    assert "TelescopeA Telescope is an instrument that observations can be scheduled onv1 v1beta1" in text


@pytest.mark.parametrize("format_name", ["html", "markdown"])
def test_export_has_no_dead_links_and_is_independent_of_source_directory(tmp_path, format_name):
    def export_from_copies(directory):
        copies = [shutil.copytree(source, directory / source.name) for source in VALID_SOURCES]
        return export_site(directory / "site", format_name, *copies)

    files = export_from_copies(tmp_path / "first")
    assert files == export_from_copies(tmp_path / "second directory")
    assert assert_no_dead_links(files) > 200
    assert any("v1beta1.yaml:" in text for text in files.values())


@pytest.mark.parametrize("format_name", ["html", "markdown"])
def test_filtered_export_links_only_to_exported_files(tmp_path, format_name):
    files = export_site(tmp_path / "site", format_name, DEMO_DIRECTORY, "--kind=telescope", "--version=v1")
    assert assert_no_dead_links(files) > 10
    assert not [name for name, text in files.items() if re.search("/v1beta1|apertureInches|Station", text)]
    result = run_cli("export", DEMO_DIRECTORY, f"--format={format_name}", f"--output={tmp_path}/no", "--kind=telescop")
    assert "close matches: Telescope" in result.stderr


def test_group_named_index_md_does_not_collide_with_index(tmp_path):
    (tmp_path / "crd.json").write_text(json.dumps(make_crd(group="index.md")))
    assert "index.md_/v1/widgets.md" in export_site(tmp_path / "site", "markdown", tmp_path / "crd.json")
