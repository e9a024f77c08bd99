"""Open exported pages in a real browser, and ask what a reader can see there.

Chromium is the default. With WIRETAPE_TEST_BROWSER=firefox-esr, or the name of another Firefox on
the PATH, the same tests run in that, over WebDriver BiDi. Playwright must not be much newer than
Firefox: 1.61 works with Firefox 153, and 1.66 does not.

    WIRETAPE_TEST_BROWSER=firefox-esr uv run --group test --with 'playwright==1.61.*' \\
        python -m pytest tests/reports/test_viewer*.py

Each overview is driven by mouse at 1,280 px in the light theme, or by keyboard at 390 px in the
dark one. WIRETAPE_TEST_MATRIX=1 tries all eight combinations.
"""

import os
import shutil
from contextlib import contextmanager

import pytest

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    # These only save processor time.
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-site-isolation-trials",
]

# Whether nothing hides the first line of an element or a range.
IS_IN_VIEW = """(thing) => {
    const [box] = thing.getClientRects();
    const owner = thing.startContainer?.parentElement ?? thing;
    return Boolean(box) && owner.contains(document.elementFromPoint(box.x + 3, box.y + 6));
}"""


@contextmanager
def open_tab():
    name = os.environ.get("WIRETAPE_TEST_BROWSER", "chromium")
    program = shutil.which(name)
    if not program:
        pytest.skip(f"{name} is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if "firefox" in name:
            browser = playwright.firefox.launch(executable_path=program, channel="moz-firefox")
        else:
            browser = playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
        tab = browser.new_page()
        tab.set_default_timeout(15_000)
        yield tab
        browser.close()


def resize(tab, size):
    if tab.viewport_size != size:
        tab.set_viewport_size(size)


def on_hash_change(tab, action):
    """Run a script that changes the address, and wait until the page has followed it."""
    tab.evaluate(f"""() => new Promise((done) => {{
        addEventListener("hashchange", () => done(), {{ once: true }});
        {action};
    }})""")


def texts(tab, selector):
    return tab.locator(selector).all_text_contents()


def is_in_view(tab, selector):
    """Tell whether the last element that fits is on the screen, without scrolling."""
    return tab.locator(selector).last.evaluate(IS_IN_VIEW)


def marked_in_view(tab):
    """Return the line around each marked match that is on the screen."""
    return tab.evaluate(f"""() => [...CSS.highlights.get("query")].flatMap((match) => {{
        const range = new Range();
        range.setStart(match.startContainer, match.startOffset);
        range.setEnd(match.endContainer, match.endOffset);
        if (!({IS_IN_VIEW})(range)) return [];
        const text = match.startContainer.data;
        return text.slice(text.lastIndexOf("\\n", match.startOffset) + 1).split("\\n")[0];
    }})""")
