"""Headless browsers, driven by Playwright."""

import shutil
from contextlib import contextmanager

_EXECUTABLE_NAMES = {"chromium": ("chromium",), "firefox": ("firefox-esr", "firefox")}
BROWSERS = tuple(_EXECUTABLE_NAMES)
_FIREFOX_OPTIONS = {
    "channel": "moz-firefox",  # without this channel, Playwright supports only its patched build
    # Playwright loses track of a page that returns from the back-forward cache.
    "firefox_user_prefs": {"browser.sessionhistory.max_total_viewers": 0},
}


@contextmanager
def launch_browser(name):
    """Launch the browser `name`, one of `BROWSERS`, from PATH."""
    from playwright.sync_api import sync_playwright

    options = _FIREFOX_OPTIONS if name == "firefox" else {}
    executable = next(filter(None, map(shutil.which, _EXECUTABLE_NAMES[name])), None)
    assert executable, f"{_EXECUTABLE_NAMES[name][0]} was not found on PATH"
    with sync_playwright() as playwright:
        browser = getattr(playwright, name).launch(executable_path=executable, **options)
        yield browser
        browser.close()


def search_site(page, query):
    """Search a reference site for `query`, wait for completion, and return the text of each result."""
    page.get_by_role("combobox").fill(query)
    page.wait_for_selector("[role=listbox][aria-busy=false]", state="attached")
    return [" ".join(text.split()) for text in page.get_by_role("option").all_inner_texts()]
