"""One browser for each file of tests."""

import pytest

from harness.browser import open_tab, resize

LAPTOP = {"width": 1180, "height": 720}


@pytest.fixture(scope="module")
def browser_tab():
    with open_tab() as tab:
        yield tab


@pytest.fixture
def tab(browser_tab):
    """Anything on the console, or a request for anything but the page, fails the test."""
    noticed = []

    def on_request(sent):
        is_page = sent.is_navigation_request() and sent.url.startswith("file:")
        if not is_page and not sent.url.startswith("data:"):
            noticed.append(sent.url)

    listeners = {
        "console": lambda message: noticed.append(message.text),
        "pageerror": lambda error: noticed.append(error.stack),
        "request": on_request,
    }
    for event, listener in listeners.items():
        browser_tab.on(event, listener)
    resize(browser_tab, LAPTOP)
    yield browser_tab
    for event, listener in listeners.items():
        browser_tab.remove_listener(event, listener)
    assert noticed == []
