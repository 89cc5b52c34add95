"""Navigation and search in a site of public operators and the built-in kinds, in Chromium and Firefox."""

import re
import zlib

import pytest

from tests.harness.browsers import search_site
from tests.harness.http import wait_until
from tests.harness.product import Server

CERTIFICATE_PAGE = "cert-manager.io/v1/certificates.html"
PROMETHEUS_PAGE = "monitoring.coreos.com/v1/prometheuses.html"
VIRTUAL_SERVICE_PAGE = "networking.istio.io/v1/virtualservices.html"
DESKTOP_VIEWPORT, PHONE_VIEWPORT = {"width": 1366, "height": 620}, {"width": 360, "height": 640}
# Defers loading the search scripts whose URL matches `pattern` until `release()` is called.
DEFER_SCRIPTS_FUNCTION = """pattern => {
  const held = [], append = document.head.append.bind(document.head);
  document.head.append = (script) => (new RegExp(pattern).test(script.src) ? held.push(script) : append(script));
  window.release = () => { document.head.append = append; append(...held); };
}"""


@pytest.fixture(scope="module")
def site_url(corpus):
    with Server(corpus("operators"), "--builtins") as server:
        yield f"{server.url}/docs/"


@pytest.fixture
def visit_page(open_page, site_url):
    return lambda path, viewport=DESKTOP_VIEWPORT: open_page(site_url, site_url + path, viewport=viewport)


def locate_by_id(page, anchor):
    return page.locator(f'[id="{anchor}"]')


def get_top_offset(page, anchor):
    return locate_by_id(page, anchor).evaluate("found => found.getBoundingClientRect().top")


def scroll_to(page, anchor, top_offset):
    """Scroll until the element with the ID `anchor` is `top_offset` pixels below the top of the viewport."""
    locate_by_id(page, anchor).evaluate(
        """async (found, height) => {
          for (let step = 0; step < 4; step++) {
            scrollBy(0, found.getBoundingClientRect().top - height);
            await new Promise(requestAnimationFrame);
          }
        }""",
        top_offset,
    )


def wait_for_top_offset(page, anchor, top_offset):
    script = "([anchor, top]) => Math.abs(document.getElementById(anchor)?.getBoundingClientRect().top - top) < 3"
    wait_until(lambda: page.evaluate(script, [anchor, top_offset]), 10)
    page.wait_for_timeout(150)
    assert get_top_offset(page, anchor) == pytest.approx(top_offset, abs=3), f"#{anchor} moved after scrolling"


def click_without_scrolling(page, link):
    """Click `link` by its coordinates, because Playwright's `Locator.click` may scroll first."""
    box = link.bounding_box()
    page.mouse.click(box["x"] + 8, box["y"] + box["height"] / 2)


def expand_field_path(page, path):
    segments = path.split(".")
    for depth in range(len(segments)):
        details = locate_by_id(page, ".".join(segments[: depth + 1])).locator("> details")
        if details.get_attribute("open") is None:
            details.locator("> summary").click()


@pytest.mark.parametrize("viewport", [DESKTOP_VIEWPORT, PHONE_VIEWPORT])
def test_kind_version_and_field_path_stay_in_viewport(visit_page, expect, viewport):
    page, path = visit_page(PROMETHEUS_PAGE, viewport), "spec.remoteWrite.oauth2.tlsConfig.serverName"
    page.get_by_role("button", name="Expand all").click()
    scroll_to(page, path, page.locator(".bar").bounding_box()["height"] + 10)
    breadcrumb = page.get_by_role("navigation", name="Current field")
    expect(breadcrumb).to_have_text(path)
    for element in (breadcrumb.get_by_role("link").last, page.locator(".trail .kind"), page.locator("[aria-current]")):
        expect(element).to_be_in_viewport(ratio=0.9)
    expect(page.get_by_role("button", name="Copy path")).to_be_in_viewport()


@pytest.mark.parametrize("viewport", [DESKTOP_VIEWPORT, PHONE_VIEWPORT])
def test_outline_link_navigates_to_field(visit_page, expect, viewport):
    page = visit_page("apps/v1/deployments.html", viewport)
    outline = page.get_by_role("navigation", name="Outline")
    if viewport is PHONE_VIEWPORT:
        page.get_by_role("button", name="Outline").click()
    outline.get_by_role("button", name="Fields of strategy").click()
    outline.get_by_role("link", name="rollingUpdate").click()
    expect(locate_by_id(page, "spec.strategy.rollingUpdate").locator("> .head")).to_be_in_viewport()
    expect(page.locator(".outline .here")).to_have_text("rollingUpdate")
    expect(outline).to_be_visible(visible=viewport is DESKTOP_VIEWPORT)


def test_version_switch_preserves_manually_expanded_field(visit_page, expect):
    page, path = visit_page(VIRTUAL_SERVICE_PAGE), "spec.http.route.destination.port"
    expand_field_path(page, path)
    click_without_scrolling(page, page.get_by_role("link", name="v1beta1"))
    expect(page.locator("[aria-current]")).to_contain_text("v1beta1")
    expect(page.locator(".current")).to_have_id(path)
    expect(locate_by_id(page, f"{path}.number")).to_be_in_viewport()


@pytest.mark.parametrize("anchor", ["", "#spec.gateways"])
def test_kind_page_restores_scroll_position(visit_page, expect, anchor):
    page, field = visit_page(VIRTUAL_SERVICE_PAGE + anchor), "spec.http.route.headers.request.set"
    expand_field_path(page, field.rpartition(".")[0])
    scroll_to(page, field, 300)
    page.reload()
    wait_for_top_offset(page, field, 300)

    scroll_to(page, field, 200)
    click_without_scrolling(page, page.locator(".brand"))
    expect(page.get_by_role("heading", name="API reference")).to_be_visible()
    page.go_back()
    wait_for_top_offset(page, field, 200)

    search_site(page, "virtualservice corsPolicy.allowOrigins")
    page.keyboard.press("Enter")
    expect(page.locator(".current")).to_have_id("spec.http.corsPolicy.allowOrigins")
    page.evaluate("history.back()")  # in Firefox, page.go_back() can miss a same-document navigation
    wait_for_top_offset(page, field, 200)


def test_index_page_restores_scroll_position(visit_page, expect):
    page, group = visit_page("index.html"), "networking.istio.io"
    scroll_to(page, group, -50)
    page.reload()
    wait_for_top_offset(page, group, -50)
    click_without_scrolling(page, page.get_by_role("link", name="VirtualService"))
    expect(page.get_by_role("heading", name="VirtualService")).to_be_visible()
    page.go_back()
    wait_for_top_offset(page, group, -50)


def test_unknown_field_anchor_shows_alert(visit_page, expect):
    page = visit_page(f"{PROMETHEUS_PAGE}#spec.retension")
    expect(page.get_by_role("alert")).to_have_text("v1 has no field spec.retension. This is its nearest parent.")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.locator(".current")).to_have_count(0)
    page.evaluate("location.hash = 'spek'")
    expect(page.get_by_role("alert")).to_have_text("v1 has no field spek.")
    page.evaluate("location.hash = 'spec.retention'")
    expect(page.locator(".current")).to_have_id("spec.retention")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_search_ranks_exact_phrase_first_and_highlights_only_word_prefixes(visit_page):
    page = visit_page("core/v1/pods.html")
    assert "must be specified" in search_site(page, "must be specified")[0].lower()
    assert "DNS_LABEL" in search_site(page, "pod containers.name be unique")[0]
    marks = page.locator(".excerpt mark").all_inner_texts()
    assert "unique" in marks
    assert "BE" not in marks


def test_search_accepts_common_query_formats(visit_page):
    page = visit_page("index.html")
    expected = {
        "http route": "HTTPRoute gateway.networking.k8s.io/v1",
        "Cluster Role": "ClusterRole rbac.authorization.k8s.io/v1",
        "kind: Certificate": "Certificate cert-manager.io/v1",
        "apiVersion: apps/v1 kind: Deployment": "Deployment apps/v1",
        "gateway-api": "Gateway gateway.networking.k8s.io/v1",
        "pod spec.containers[0].image": "spec.containers.image Pod · core/v1",
        "spec.containers[0].image": "spec.containers.image Pod · core/v1",
        "password for pkcs12": "spec.keystores.pkcs12.password Certificate · cert-manager.io/v1",
    }
    assert {query: search_site(page, query)[0] for query in expected} == expected


def test_description_results_rank_below_and_do_not_block_name_results(visit_page, expect):
    page = visit_page(CERTIFICATE_PAGE)
    page.evaluate(DEFER_SCRIPTS_FUNCTION, "descriptions")
    page.get_by_role("combobox").fill("certificate renewal")
    expect(page.get_by_role("status")).to_have_text("Searching descriptions…")
    name_results = page.get_by_role("option").all_inner_texts()
    page.evaluate("release()")
    results = search_site(page, "certificate renewal")
    assert results[: len(name_results)] == [" ".join(text.split()) for text in name_results] != []
    assert page.locator(".excerpt").count() == len(results) - len(name_results) > 0
    assert search_site(page, "renew certificate expiry")[0].startswith("spec.renewBefore Certificate")


def test_enter_waits_for_top_search_result(visit_page, expect):
    page = visit_page(CERTIFICATE_PAGE)
    # Defer the index shard that contains the top result.
    page.evaluate(DEFER_SCRIPTS_FUNCTION, f"fields-{zlib.crc32(b'prometheuses.monitoring.coreos.com') % 8}")
    page.get_by_role("combobox").fill("prometheus retention")
    expect(page.get_by_role("option").first).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("Searching…")
    page.evaluate("release()")
    expect(page).to_have_url(re.compile(f"{PROMETHEUS_PAGE}#spec.retention$"))


@pytest.mark.parametrize("width", [360, 900, 1366])
def test_group_navigation_is_reachable_by_keyboard(visit_page, expect, width):
    page = visit_page("index.html", {"width": width, "height": 640})
    for key in ("Tab", "Tab", "Tab", "Tab") if width == 1366 else ("Tab", "Tab", "Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    groups = page.get_by_role("navigation", name="Groups")
    expect(groups.get_by_role("link").first).to_be_focused()
    groups.get_by_role("link", name="keda.sh").last.press("Enter")
    expect(page.get_by_role("heading", name="keda.sh", exact=True)).to_be_in_viewport()


def test_document_links_fit_in_small_desktop_viewport(visit_page, expect):
    page = visit_page("gateway.networking.k8s.io/v1/httproutes.html")
    documents = page.get_by_role("navigation", name="Documents")
    expect(documents).to_be_in_viewport(ratio=1)
    expect(documents).to_contain_text("Client view This kind, for code generators")
