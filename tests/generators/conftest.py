import pytest

from tests.harness.browsers import BROWSERS, launch_browser


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with launch_browser(request.param) as instance:
        yield instance


@pytest.fixture(scope="module")
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=15_000)
    return expect


@pytest.fixture
def open_page(browser):
    """A function that opens `url`. Teardown fails after a console message, page error or request outside `site_url`."""
    errors, contexts = [], []

    def record_console_message(message):
        if "status of 404" not in message.text or message.location["url"].endswith((".js", ".css", ".svg")):
            errors.append(message.text)

    def open_url(site_url, url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", record_console_message)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: request.url.startswith(site_url) or errors.append(request.url))
        page.goto(url)
        return page

    yield open_url
    for context in contexts:
        context.close()
    assert not errors
