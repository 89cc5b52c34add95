"""The reference pages in headless Chromium and Firefox: live, behind a path prefix, and exported."""

import json
import subprocess
from urllib.request import urlopen

import pytest

from aggregator.core import limits
from tests.builders.crds import CASES_DIRECTORY, DEMO_DIRECTORY, build_spec_root, make_crd
from tests.builders.schemas import build_nested_root
from tests.harness import tools
from tests.harness.browsers import search_site
from tests.harness.http import fetch, find_free_ports, wait_until
from tests.harness.product import Server, run_cli

TELESCOPE_PAGE = "observatory.example.com/v1/telescopes.html"
KILN_PAGE = "pottery.example.com/v1/kilns.html"
UNUSUAL_FIELD_NAME = '<img src=x> a.b "窯"'
INJECTION_TEMPLATE = """<script>document.title = "ran"</script> <img src="{0}/img" onerror="document.title = 'ran'">
![image]({0}/image) [label]({0}/label) [script](javascript:document.title='ran') {0}/"onmouseover="alert(1)

- `<iframe src="{0}/frame">`
- <link rel="stylesheet" href="{0}/style">

| <style>@import "{0}/import"</style> |
| </td></table><h1>heading</h1> |
"""
NGINX_CONFIG_TEMPLATE = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
user root;  # ignored unless root runs the tests
events {{}}
http {{
  access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  types {{ text/html html; text/css css; text/javascript js; image/svg+xml svg; application/json json; }}
  server {{
    listen 127.0.0.1:{port};
    location /team/crds/ {{ proxy_pass {upstream}/; proxy_redirect off; }}
    location /some/site/ {{ alias {site}/; }}
  }}
}}
"""
# Playwright cannot set the clipboard's permissions, the color scheme or JavaScript in an unpatched Firefox.
chromium_only = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


@pytest.fixture(scope="module")
def entry_urls(tmp_path_factory):
    """The entry URL of the site for each hosting mode."""
    directory, (port,) = tmp_path_factory.mktemp("pages"), find_free_ports(1)
    injection = {"description": INJECTION_TEMPLATE.format(f"http://127.0.0.1:{port}/elsewhere")}
    nested_schema = build_nested_root(limits.MAX_SCHEMA_DEPTH, "storey")
    innermost_schema = nested_schema
    while "properties" in innermost_schema["properties"]["storey"]:
        innermost_schema = innermost_schema["properties"]["storey"]
    innermost_schema["properties"]["attic"] = {"type": "string"}
    crds = [
        make_crd("Tower", schema=nested_schema),
        make_crd("Oddity", schema=build_spec_root(**{UNUSUAL_FIELD_NAME: {"type": "string"}})),
    ]
    crds.append(make_crd("Trap", schema=build_spec_root(bait={"type": "string"} | injection) | injection))
    (directory / "crds.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": crds}))
    sources, site = (DEMO_DIRECTORY, CASES_DIRECTORY / "edge", directory / "crds.json"), directory / "my site"
    assert run_cli("export", *sources, "--format=html", f"--output={site}").returncode == 0
    (directory / "site").symlink_to(site)
    with Server(*sources) as server:
        (directory / "nginx.conf").write_text(
            NGINX_CONFIG_TEMPLATE.format(port=port, upstream=server.url, site=directory / "site")
        )
        with subprocess.Popen([tools.install_nginx(), "-p", directory, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
            try:
                proxy_url = f"http://127.0.0.1:{port}"
                wait_until(lambda: fetch(f"{proxy_url}/some/site/").status == 200, 30)
                yield {
                    "live": f"{server.url}/",
                    "prefix": f"{proxy_url}/team/crds/",
                    "sub-path": f"{proxy_url}/some/site/",
                    "file": f"{site.as_uri()}/index.html",
                }
            finally:
                nginx.kill()


@pytest.fixture
def visit_page(open_page, entry_urls):
    def open_path(path="", hosting_mode="live", **options):
        site = entry_urls[hosting_mode].removesuffix("index.html")
        pages_url = site if hosting_mode in ("sub-path", "file") else f"{site}docs/"
        return open_page(site, pages_url + path if path else entry_urls[hosting_mode], **options)

    return open_path


@pytest.mark.parametrize("hosting_mode", ["live", "prefix", "sub-path", "file"])
def test_search_navigation_reload_and_version_switch(visit_page, expect, hosting_mode):
    page = visit_page(hosting_mode=hosting_mode, viewport={"width": 1200, "height": 500})
    expect(page.get_by_role("heading", name="observatory.example.com")).to_be_visible()
    assert search_site(page, "nanomet") == ["spec.filters.centreNanometres Telescope · observatory.example.com/v1"]
    page.get_by_role("option").click()
    page.wait_for_url(f"**/{TELESCOPE_PAGE}#spec.filters.centreNanometres")
    field = page.get_by_text("The middle of the band that it passes.")
    expect(field).to_be_in_viewport()
    page.get_by_role("button", name="Collapse all").click()
    expect(field).to_be_hidden()
    search_site(page, "nanomet")
    page.keyboard.press("Enter")
    expect(field).to_be_in_viewport()
    page.get_by_role("button", name="Collapse all").click()
    page.reload()
    expect(field).to_be_in_viewport()

    page.get_by_role("link", name="v1beta1 deprecated").click()
    expect(page.get_by_text("which measures in millimetres")).to_be_visible()
    expect(page.locator("[aria-current]")).to_have_text("v1beta1 deprecated")
    expect(page.locator("#spec > .absent")).to_contain_text("v1beta1 has no field spec.filters.centreNanometres.")

    assert search_site(page, "kl")[0] == "Kiln pottery.example.com/v1"
    page.keyboard.press("Enter")
    expect(page.locator(".title .text")).to_contain_text('<b>Markup</b> & "quotes" stay text: 窯 🔥')
    for name in ("OpenAPI v3", "Client view", "JSON Schema"):
        url = page.get_by_role("link", name=name).evaluate("link => link.href")
        with urlopen(url) as response:
            assert b"Kiln" in response.read()


def test_search_filters_and_ranks_results(visit_page):
    page = visit_page()
    assert search_site(page, "telescope")[:2] == [
        "Telescope observatory.example.com/v1",
        "spec.telescope Observation · observatory.example.com/v1",
    ]
    assert search_site(page, "Kiln status.shelves") == ["status.shelves Kiln · pottery.example.com/v1"]
    assert search_site(page, ".spec.filters[].name") == ["spec.filters.name Telescope · observatory.example.com/v1"]
    assert search_site(page, "inches") == ["spec.apertureInches Telescope · observatory.example.com/v1beta1"]
    assert search_site(page, "weather.example.com") == ["Station weather.example.com/v1alpha1"]
    assert search_site(page, "spec")[0].startswith("spec ")
    assert search_site(page, "pottery kiln")[0] == "Kiln pottery.example.com/v1"
    assert search_site(page, "(*") == []
    assert page.get_by_role("status").inner_text() == "No results"
    assert search_site(visit_page(KILN_PAGE), "name")[0].endswith("Kiln · pottery.example.com/v1")


def test_search_preserves_scroll_position(visit_page, expect):
    page = visit_page(f"{KILN_PAGE}#spec.labels")
    expect(page.get_by_role("main").get_by_role("link", name="labels")).to_be_in_viewport()
    scroll_offset = page.evaluate("scrollY")
    page.keyboard.type("/name")
    expect(page.get_by_role("listbox")).to_have_attribute("aria-busy", "false")
    page.keyboard.press("ArrowUp")
    assert page.evaluate("scrollY") == scroll_offset > 0


@chromium_only
def test_page_is_operable_by_keyboard(visit_page, expect):
    page = visit_page(TELESCOPE_PAGE, permissions=["clipboard-read", "clipboard-write"])
    page.keyboard.press("/")
    page.keyboard.type("telescope filters")
    expect(page.get_by_role("option")).to_have_count(1)
    page.keyboard.press("Escape")
    expect(page.get_by_role("listbox")).to_be_hidden()
    assert search_site(page, "aperture")[1].startswith("spec.apertureInches")
    for key in ("ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("main").get_by_role("link", name="apertureMillimetres")).to_be_focused()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("main").get_by_role("link", name="centreNanometres")).to_be_hidden()
    page.get_by_role("button", name="Copy", exact=True).press("Enter")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").endswith("spec:\n  apertureMillimetres: 50\n")
    page.get_by_role("button", name="Copy path").press("Enter")
    expect(page.locator(".trail").get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "spec.filters"


@pytest.mark.parametrize(("query", "name"), [("attic", "attic"), ("img 窯", UNUSUAL_FIELD_NAME)])
def test_search_finds_deeply_nested_and_unusually_named_fields(visit_page, expect, query, name):
    page = visit_page()
    page.get_by_role("combobox").fill(query)
    page.keyboard.press("Enter")
    expect(page.locator(".current > .head a")).to_have_text(name)
    expect(page.locator(".current > .head")).to_be_in_viewport()


@pytest.mark.parametrize("path", ["", KILN_PAGE, "stock-room.example.com/v1/urns.html", "example.com/v1/towers.html"])
def test_narrow_viewport_has_no_horizontal_overflow(visit_page, path):
    page = visit_page(path, viewport={"width": 320, "height": 640})
    page.evaluate("document.querySelector('[data-open=true]')?.click()")
    search_site(page, "storey")
    assert page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth") == 0


@chromium_only
def test_background_follows_preferred_color_scheme(visit_page):
    def get_background_color(scheme):
        return visit_page(color_scheme=scheme).evaluate("getComputedStyle(document.body).backgroundColor")

    assert get_background_color("light") == "rgb(255, 255, 255)"
    assert get_background_color("dark") == "rgb(15, 19, 27)"


@chromium_only
def test_field_anchor_works_without_javascript(visit_page, expect):
    page = visit_page(f"{KILN_PAGE}#spec.burners.watts", java_script_enabled=False)
    expect(page.get_by_role("link", name="watts")).to_be_in_viewport()
    expect(page.get_by_role("combobox")).to_be_hidden()


@pytest.mark.parametrize("hosting_mode", ["live", "file"])
def test_crd_text_runs_no_script_and_loads_no_resource(visit_page, expect, hosting_mode):
    page = visit_page("example.com/v1/traps.html#<img src=x>", hosting_mode)
    expect(page.get_by_role("alert")).to_contain_text("<img src=x>")
    assert '/elsewhere/img" onerror="document.title' in search_site(page, "bait onerror")[0]
    assert page.title() == "Trap · example.com/v1 · API reference"
    # The two expected elements are the icon and the kind's heading.
    assert page.locator("body :is(script, img, iframe, link, style, h1, [onmouseover])").count() == 2
    links = page.locator(".text a").evaluate_all("links => links.map(link => [link.getAttribute('href'), link.text])")
    assert len(links) == 2 * 6
    assert all(url == label for url, label in links)


def test_not_found_page_works_behind_path_prefix(visit_page, expect):
    page = visit_page("pottery.example.com/v1/more/kiln.html", "prefix")
    expect(page.get_by_role("heading", name="No such page")).to_be_visible()
    assert search_site(page, "telescope")[0] == "Telescope observatory.example.com/v1"
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Kiln").click()
    expect(page.get_by_role("heading", name="Kiln")).to_be_visible()


def test_static_page_csp_blocks_inline_scripts(browser, entry_urls):
    page = browser.new_page()
    page.goto(entry_urls["file"])
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert page.evaluate("window.ran") is None
    page.close()
