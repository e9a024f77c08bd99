"""The pages of suites and experiments, in a real browser."""

import os
from itertools import cycle, product
from pathlib import Path
from typing import get_args

import pytest

from harness.browser import is_in_view, marked_in_view, on_hash_change, resize, texts
from harness.tool_loop import wiretape
from harness.viewer_pages import MARKUP, STDERR, order, save_all, write_pages
from wiretape.replay.reasons.explanation import Reason
from wiretape.reports.html import shelf

# A figure of each overview, how many runs it lists, and what the first of them opens at.
JOURNEYS = {
    "review": ("2 cassettes", 2, "Never"),
    "suite": ("2 runs", 2, "Never"),
    "service": ("1", 1, "Where is my order B52?"),
    "compare": ("6/6", 6, "Address unknown"),
    "bisect": ("3", 3, "The fork went live here"),
    "sweep": ("1 of 5", 5, "Plan a trip"),
    "faults": ("1", 1, "The fault was made here: timeout"),
    "models": ("3 of 3", 3, "Plan a trip"),
}
WAYS = [("mouse", 1280, "light"), ("keyboard", 390, "dark")]
TRIPS = [(kind, *way) for kind, way in zip(JOURNEYS, cycle(WAYS))]
if os.environ.get("WIRETAPE_TEST_MATRIX"):
    WAYS = list(product(("mouse", "keyboard"), (390, 1280), ("light", "dark")))
    TRIPS = [(kind, *way) for kind in JOURNEYS for way in WAYS]

OVERFLOWING = """() => [...document.querySelectorAll("html, #detail, .card, #list")]
    .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.id || each.tagName)"""
WHERE_THE_FOCUS_IS = "(element) => element.compareDocumentPosition(document.activeElement)"
FURTHER_DOWN = 4
COLOUR_AND_SIGN = """(element) => [
    getComputedStyle(element).color.match(/\\d+/g).map(Number),
    getComputedStyle(element, "::before").content,
]"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    return write_pages(tmp_path_factory.mktemp("pages"))


@pytest.fixture
def view(tab, pages):
    def view(kind, at=""):
        if tab.url.split("#")[0] == pages[kind].as_uri():
            tab.goto("about:blank")
        tab.goto(pages[kind].as_uri() + at)
        return tab

    return view


def use(tab, way, selector):
    """Click on an element, or get to it with the Tab key and press Enter."""
    target = tab.locator(selector).first
    if way == "mouse":
        target.click()
        return
    element = target.element_handle()
    for _ in range(60):
        if not (position := element.evaluate(WHERE_THE_FOCUS_IS)):
            tab.keyboard.press("Enter")
            return
        tab.keyboard.press("Shift+Tab" if position & FURTHER_DOWN else "Tab")
    pytest.fail(f"the Tab key does not get to {selector}")


def set_theme(tab, way, theme):
    """Switch from the other theme, and check that the page follows."""
    other = "dark" if theme == "light" else "light"
    tab.evaluate("(theme) => { document.documentElement.dataset.theme = theme }", other)
    if way == "mouse":
        tab.click("#theme")
    else:
        tab.keyboard.press("t")
    colour = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (colour == "rgb(255, 255, 255)") == (theme == "light")


def assert_fits_and_is_text(tab):
    assert tab.evaluate(OVERFLOWING) == []
    assert tab.evaluate("document.images.length") == 0


@pytest.mark.parametrize(("kind", "way", "width", "theme"), TRIPS)
def test_a_figure_leads_to_its_runs_and_a_run_to_its_conversation(
    kind, way, width, theme, tab, view
):
    figure, count, opening = JOURNEYS[kind]
    resize(tab, {"width": width, "height": 800})
    set_theme(view(kind), way, theme)
    assert is_in_view(tab, "#summary h1") and MARKUP in tab.text_content("main")
    assert_fits_and_is_text(tab)

    area = "#summary" if kind in ("service", "faults") else "#detail"
    use(tab, way, f"{area} a.count:has(:text-is('{figure}'))")
    assert tab.locator(".row.entry:visible").count() == count
    assert_fits_and_is_text(tab)
    use(tab, way, ".row.entry")
    assert opening in tab.text_content("#detail")
    assert_fits_and_is_text(tab)

    if tab.is_visible("#detail h2.named a"):  # From a comparison on to the step itself.
        use(tab, way, "#detail h2.named a")
        assert is_in_view(tab, ".tabs")
        on_hash_change(tab, "history.back()")
    tab.reload()
    assert opening in tab.text_content("#detail")
    on_hash_change(tab, "history.back()")
    assert tab.locator(".row.entry:visible").count() == count
    on_hash_change(tab, "history.back()")
    assert tab.is_visible("#detail .report")


@pytest.mark.parametrize(("way", "width", "theme"), WAYS)
def test_a_coding_agent_shows_its_edit_as_a_diff_and_its_command_with_the_output(
    way, width, theme, tab, view
):
    resize(tab, {"width": width, "height": 800})
    set_theme(view("session"), way, theme)
    if way == "mouse":
        tab.click(".row[href='#step=2']")
    else:
        tab.keyboard.type("jjjj")
    assert texts(tab, ".diff .line") == [" def add(a, b):\n", "-    a - b\n", f"+    {MARKUP}\n"]
    assert texts(tab, ".output .call pre") == ["pytest -q", f"1 passed {MARKUP}"]
    assert is_in_view(tab, ".output .command") and "old_string" not in tab.text_content("#detail")
    assert_fits_and_is_text(tab)


def test_every_link_of_every_overview_leads_somewhere_and_shows_only_text(view):
    visit_all = """() => {
        const seen = new Set([""]);
        const problems = [];
        for (const hash of seen) {
            show(parseAddress(hash));
            if (!byId("problem").hidden || document.images.length) problems.push(hash);
            if (shown.entry) continue;
            // Each run once for each step or change, and not once for each list.
            for (const each of document.links) seen.add(each.hash.replace(/list=\\d+&/, ""));
        }
        return [problems, seen.size > 5];
    }"""
    for kind in JOURNEYS:
        assert view(kind).evaluate(visit_all) == [[], True], kind


def test_a_review_opens_a_run_at_its_change_with_the_old_in_red_beside_the_new_in_green(view):
    tab = view("review")
    summary = "the result of tool lookup_order gave way to the result of tool refund"
    tab.click(f".card:has-text('{summary}') .place a")
    assert tab.text_content("#list [aria-selected] .number") == "2"
    assert (texts(tab, "del"), texts(tab, "ins")) == (["shipped"], ["paid back"])
    assert texts(tab, ".context .card.tool h3 code") == ["lookup_order", "refund"]
    old, minus = tab.locator(".del h4").evaluate(COLOUR_AND_SIGN)
    new, plus = tab.locator(".ins h4").evaluate(COLOUR_AND_SIGN)
    assert old[0] > old[1] and new[1] > new[0] and (minus, plus) == ('"−"', '"+"')
    assert tab.text_content("#crumbs .pill") == "new behaviour"
    tab.keyboard.press("]")
    assert tab.text_content("#crumbs .pill") == "changed"
    assert tab.text_content("#crumbs b") == "ask.jsonl"
    tab.keyboard.press("o")
    tab.fill("#search", "paid back")
    assert texts(tab, ".entry .label") == [f"{MARKUP}.jsonl"]


def test_a_failed_suite_opens_a_crash_at_the_end_of_stderr(view):
    tab = view("suite")
    assert "other files than its recording: prompt.txt." in tab.text_content("#detail .card")
    assert texts(tab, ".card:has-text('crash') pre") == ["\n".join(STDERR[-4:])]
    tab.click(".card:has-text('crash') .place a")
    assert texts(tab, "#detail .failed pre") == ["\n".join(STDERR)]
    assert "prompt.txt" in tab.text_content("#detail .warning")

    tab = view("update")
    assert texts(tab, ".card:has-text('$.answer') .pair > div") == ["Expectedshipped", "Actuallost"]
    tab.click(".card:has-text('$.answer') .place a")
    assert tab.text_content("#crumbs b") == "ask"


def test_compare_shows_the_part_of_a_long_value_that_differs_and_the_runs_that_lack_it(view):
    tab = view("compare")
    tab.click("a.count:has-text('6/6')")
    assert texts(tab, ".entry mark") == ["Address unknown"] * 6
    tab.click(".row.entry >> nth=0")
    assert "Address unknown" in marked_in_view(tab)[0]
    tab.click("#to-overview")
    tab.click("a.count:has-text('0/14')")
    assert texts(tab, ".runs .head") == ["Counted: 0 runs", "Not counted: 14 runs"]
    tab.keyboard.press("o")
    for key in ("j", "j", "Enter", "o", "ArrowDown", "Enter"):
        tab.keyboard.press(key)
    assert tab.url.endswith("#of=3")


def test_a_sweep_shows_its_texts_what_was_not_judged_and_why_it_stopped(view):
    tab = view("sweep")
    stopped, too_few = texts(tab, "#summary .warning")
    assert (
        stopped == "Stopped early, because the budget of $0.02 is spent." and "too few" in too_few
    )
    assert "1 passed, 0 failed, 4 not judged" in tab.text_content("tbody tr")
    assert (texts(tab, "del"), texts(tab, "ins")) == (["Always"], ["Never"])

    tab = view("models")
    tab.click("tr:has(code:text-is('refund')) a.count")
    assert "at step 1" in tab.text_content(".row.entry")
    tab.click("a.count:has-text('no answer')")
    tab.click(".row.entry")
    assert tab.text_content("#list [aria-selected] .number") == "2"


def test_sent_twice_leads_to_the_step_that_was_sent_again(view):
    tab = view("faults")
    assert texts(tab, "#summary .warning") == ["Stopped early, because it was interrupted."]
    tab.click("td a:has-text('sent twice')")
    assert texts(tab, "#list [aria-selected] :is(.number, .pill)") == ["1 → 2", "sent twice"]
    assert texts(tab, ":is(.top, #crumbs) .good") == []
    tab.click(".context h2 a >> nth=1")
    assert texts(tab, "#list [aria-selected] :is(.number, .pill)") == ["2", "sent twice"]
    assert texts(tab, ".top .good") == []


def test_a_run_of_an_experiment_opens_at_its_change_beside_the_recording(view):
    tab = view("bisect")
    assert texts(tab, "a.count:has(:text-is('0'))") == []
    tab.click(".entry:has-text('fork 1')")
    assert tab.text_content("#list [aria-selected] .number") == "2"
    assert texts(tab, ".difference .pair > div") == ["Recordingshipped", "This runfound"]
    tab.keyboard.press("p")
    assert "The fork went live here" in tab.text_content("#detail .warning")
    tab.keyboard.press("o")
    tab.click(".entry:has-text('it went as the recording did') >> nth=0")
    assert texts(tab, "#list [aria-selected] :is(.number, .pill)") == ["2", "live from here"]


def test_a_suite_leads_to_what_it_tolerated_and_every_reason_is_explained(view):
    tab = view("suite")
    tab.click(".figure:has-text('Tolerated') a")
    assert texts(tab, ".entry .label") == ["same"]
    tab.click(".row.entry")
    assert texts(tab, ".in-place .pair > div") == ["Recorded/home/dev/shop", "Replay/ci/shop"]
    assert "tolerated: place" in tab.text_content(".in-place") and is_in_view(tab, ".in-place h3")
    assert {*tab.evaluate("Object.keys(REASONS)"), "secret"} == {*get_args(Reason.__value__)}


def test_a_search_finds_a_key_keeps_the_focus_and_stays_in_every_link(view):
    tab = view("session", "#step=1&tab=raw")
    tab.fill("#search", "no such thing")
    tab.keyboard.press("Enter")
    assert tab.evaluate("document.activeElement.id") == "search"
    tab.fill("#search", "tool_call_id")
    assert (
        tab.get_attribute(".row:has(.number:text-is('3'))", "href")
        == "#step=3&tab=raw&q=tool_call_id"
    )
    assert "is in a JSON key" in tab.text_content("#trail")
    tab.fill("#search", "order_id")
    assert "appears nowhere" in tab.text_content("#trail")
    tab = view("review", "#of=1&step=1")
    tab.fill("#search", "order_id")
    tab.keyboard.press("Enter")
    assert '"order_id"' in marked_in_view(tab)

    tab = view("service")
    assert tab.get_attribute("#search", "placeholder") == "Filter the runs"
    assert texts(tab, ".runs .head")[0] == "Conversations: 2 runs"
    tab.fill("#search", "B52")
    assert tab.locator("#detail tbody tr").count() == 1
    tab.keyboard.press("Enter")
    assert tab.text_content("#crumbs b") == "conv-2"
    resize(tab, {"width": 390, "height": 600})
    tab.keyboard.press("Escape")
    tab.click(".row.inbound")
    assert is_in_view(tab, ".card.user:has(h3:text-is('User')) h3")
    assert tab.get_attribute("#search", "placeholder") == "Follow a value"


def test_past_its_size_a_page_leaves_out_unchanged_runs_and_says_so(tab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shelf, "MOST_MEGABYTES", 0.001)
    old = {name: order(system="A long prompt. " * 50) for name in "abyz"}
    changed = dict.fromkeys("yz", order("refund", system="A long prompt. " * 50))
    changed["y"] = order(result="lost", system="Another prompt.")
    wiretape("diff", save_all("old", old), save_all("new", old | changed), "--html", "page.html")
    tab.goto(Path("page.html").absolute().as_uri())
    assert "leaves out the steps of 2 unchanged runs" in tab.text_content("#summary .warning")
    tab.click(".entry:has-text('a.jsonl')")
    assert "Its steps are left out" in tab.text_content("#detail")
    # The prompt changes at step 1, and the behaviour only at step 2.
    assert "the result of tool" in tab.text_content(".entry:has-text('y.jsonl')")
    tab.click(".entry:has-text('y.jsonl')")
    assert tab.text_content("#list [aria-selected] .number") == "2"
    tab.keyboard.press("o")
    tab.click(".entry:has-text('z.jsonl')")
    tab.click(".context h2 a >> nth=1")
    assert texts(tab, ".system .prose")[0].startswith("A long prompt.")
