"""Measures the time until reference pages are usable in Chromium, starting from a cold render cache."""

import time

from aggregator.views.reference.urls import build_page_path
from benchmarks import report
from benchmarks.processes import wait_until_idle
from benchmarks.report import format_measurement
from tests.harness.browsers import launch_browser
from tests.harness.product import Server

_LOAD_COUNT = 3
# Playwright's wait_for_selector backs off to a 500 ms poll interval, which would inflate the timings.
_WAIT_FOR_SELECTOR_SCRIPT = """async (selector) => {
    while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
}"""
_WAIT_FOR_PAINT_SCRIPT = "new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"


def benchmark_pages(workload, _scratch_directory, _base_directory):
    largest_version = max(
        workload.versions, key=lambda served_version: served_version.version.schema.compressed.uncompressed_size
    )
    actions = {
        "The index": lambda page, site_url: _open_page(page, site_url, "index.html", ".group"),
        "A search for a kind, to its first result": lambda page, _: _search_site(page, workload.kind, "[role=option]"),
        "A search for a field, to its complete results": lambda page, _: _search_site(
            page, "name", "[aria-busy=false]"
        ),
        "A search for words, through all descriptions": lambda page, _: _search_site(
            page, "must be specified", "[aria-busy=false]"
        ),
        "One more search of them all": lambda page, _: _search_site(page, "should be unique", "[aria-busy=false]"),
        f"The largest kind, {largest_version.kind}": lambda page, site_url: _open_page(
            page, site_url, f"{build_page_path(largest_version)}.html", ".outline a"
        ),
        "Pod, which is built in": lambda page, site_url: _open_page(page, site_url, "core/v1/pods.html", ".outline a"),
        "A page that is missing": lambda page, site_url: _open_page(
            page, site_url, f"{workload.group}/v1/missing.html", ".missing"
        ),
    }
    durations_by_label = {label: [] for label in actions}
    with launch_browser("chromium") as browser:
        for _ in range(_LOAD_COUNT):
            with Server(workload.directory, "--builtins") as server, browser.new_context() as context:
                page = context.new_page()
                wait_until_idle()
                for label, action in actions.items():
                    start_time = time.perf_counter()
                    action(page, f"{server.url}/docs/")
                    page.evaluate(_WAIT_FOR_PAINT_SCRIPT)
                    durations_by_label[label].append(time.perf_counter() - start_time)
    report.print_heading(f"Pages, {len(workload.manifests):,} CRDs", f"Usable after, the slowest of {_LOAD_COUNT}")
    for label, durations in durations_by_label.items():
        report.print_row(label, format_measurement(max(durations), "s"))


def _open_page(page, site_url, path, ready_selector):
    page.goto(site_url + path, wait_until="commit")
    page.evaluate(_WAIT_FOR_SELECTOR_SCRIPT, f".has-scripts {ready_selector}")


def _search_site(page, query, ready_selector):
    page.get_by_role("combobox").fill(query)
    page.evaluate(_WAIT_FOR_SELECTOR_SCRIPT, ready_selector)
