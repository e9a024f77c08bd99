"""`export html`, with the page opened in a real browser."""

import json
import random
import shutil
import uuid
from dataclasses import replace
from functools import cache
from itertools import count

import pytest

from harness.browser import is_in_view, marked_in_view, on_hash_change, resize, texts
from harness.build import cassette, replay, request, response
from harness.cli import ROOT, script
from harness.tool_loop import saved, tool_loop, wiretape
from harness.trace import asks, says, told, turn, user
from harness.viewer_run import LONG_NAME, STEPS, everyday_run
from wiretape.replay.verdict.outcome import outcome_finding
from wiretape.reports.html.page import page
from wiretape.reports.html.pool import pooled
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.model import Event
from wiretape.traffic.cassette.reader import read_cassette
from wiretape.traffic.redaction.redactor import Redactor
from wiretape.trajectory.blame.trail import blame
from wiretape.trajectory.build import build_trajectory
from wiretape.trajectory.state import snapshot

TRAVEL = ROOT / "examples" / "travel" / "run.jsonl"
SLIP = TRAVEL.with_name("planner_slip.jsonl")
TRIAGE = ROOT / "examples" / "triage" / "run.jsonl"
SELECTED = "#list [aria-selected]"
PHONE = {"width": 360, "height": 700}
VISITS = count()
"""Makes each address a new one, which the page then follows."""


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Export each page once, and give its address."""

    @cache
    def exported(*arguments):
        output = tmp_path_factory.mktemp("page") / "page.html"
        result = wiretape("export", "html", *arguments, "-o", output)
        assert result.exit_code == 0, result.output
        return output

    return exported


@pytest.fixture
def view(tab, exported):
    """Export and open a page. If it is open already, only its address changes."""

    def view(path, *flags, at=""):
        address = exported(path, *flags).as_uri()
        if tab.url.split("#")[0] == address:
            tab.evaluate("document.activeElement.blur()")
            on_hash_change(tab, f"location.hash = {json.dumps(f'{at}&visit={next(VISITS)}')}")
        else:
            tab.goto(address + at)
        return tab

    return view


@pytest.fixture(scope="module")
def everyday_path(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("run") / "everyday.jsonl", everyday_run())


@pytest.fixture
def everyday(view, everyday_path):
    """Open the everyday run, at one of its STEPS."""
    return lambda step=None: view(everyday_path, at=f"#step={STEPS[step]}" if step else "")


def address_of(tab):
    return tab.evaluate("location.hash")


def read(path):
    return build_trajectory(read_cassette(path), Settings(), priced=False)


def detail(tab):
    return tab.text_content("#detail")


def search(tab, text):
    tab.fill("#search", text)
    tab.keyboard.press("Enter")


def everything(tab):
    """The text of every tab of every node, with all that is folded opened."""
    return tab.evaluate("""() => RUNS.flatMap((run) => run.nodes.flatMap((node) =>
        Object.keys(TABS).map((tab) => {
            show({ ...placeOf(run, node), tab });
            for (const each of document.querySelectorAll("details")) {
                each.dispatchEvent(new Event("toggle"));
            }
            return byId("detail").textContent;
        })))""")


def report_file(tmp_path, report):
    fields = {key: value for key, value in report.items() if key not in ("answers", "replies")}
    path = tmp_path / "report.json"
    path.write_text(json.dumps(fields, indent=1), encoding="utf-8-sig", newline="\r\n")
    return path


def test_clicking_through_a_run(view):
    tab = view(TRAVEL)
    assert texts(tab, ".row.agent .label") == ["planner", "flight agent", "hotel agent"]
    assert texts(tab, "#summary dd")[:3] == ["8", "8.4 s", "1,443"]
    bars = tab.eval_on_selector_all(".bar.model", "all => all.map((bar) => bar.offsetLeft)")
    assert len(bars) == 7 and bars == sorted(set(bars))

    tab.click(".row:has-text('book_hotel')")
    assert '"city": "Jinan"' in detail(tab) and "Harbour Inn" in detail(tab)
    tab.click(".row[href^='#step=3']")
    assert address_of(tab).endswith("#step=3")
    assert texts(tab, "#detail h3") == [
        "System",
        "User",
        "Assistant",
        "Tool resultsearch_flights",
        "Assistant",
    ]
    tab.click(".tabs :text('snapshot')")
    assert "ask_flight_agentpending" in detail(tab) and "hotel agent" not in detail(tab)
    tab.click(".tabs :text('changes')")
    assert "search_flightsanswered" in detail(tab) and "You are the" not in detail(tab)
    tab.click(".tabs :text('raw')")
    sent = read_cassette(TRAVEL).exchanges[2].request.body.value
    assert json.loads(texts(tab, ".card.user > pre")[-1]) == sent


def test_links_keyboard_and_theme(view):
    tab = view(TRAVEL, at="#step=6&tab=raw")
    assert "/bookings" in tab.text_content(SELECTED) and "H-2291" in detail(tab)
    tab.keyboard.press("ArrowDown")
    assert address_of(tab).endswith("#step=7&tab=raw")
    for key in ("ArrowLeft", "ArrowLeft", "j"):  # To its agent, fold that, and past it.
        tab.keyboard.press(key)
    assert address_of(tab).endswith("#step=8&tab=raw") and tab.is_hidden(".row[href^='#step=7']")
    colour = "getComputedStyle(document.body).backgroundColor"
    light = tab.evaluate(colour)
    tab.keyboard.press("t")
    assert tab.evaluate(colour) != light

    tab.keyboard.press("/")
    tab.keyboard.type("jinan\nn")
    assert address_of(tab).endswith("#step=4&q=jinan")
    assert "came from a model" in tab.text_content("#trail")
    tab.set_viewport_size({"width": 1440, "height": 600})
    tab.keyboard.type("p1")
    assert tab.locator("#detail .prose:has-text('Jinan')").bounding_box()["y"] < 600
    assert view(TRAVEL, at="#step=7").is_visible(SELECTED)  # A link opens what was folded.


def test_search_agrees_with_blame(view, tmp_path):
    loop = tool_loop(("find", {"q": "Straße"}, '{"at": "\\u0130zmir ΟΔΟΣ", "n": "a%20b (1+1)"}'))
    cases = {
        TRAVEL: ["Jinan", "jeju", "84", "gpt-4o", "nowhere"],
        SLIP: ["Jinan"],
        TRIAGE: ["P0", "P1"],
        saved(tmp_path / "run.jsonl", loop): ["STRASSE", "izmir", "οδος", "a b (1+", "a%20b"],
    }
    for path, values in cases.items():
        tab, trajectory = view(path), read(path)
        for value in values:
            expected = blame(trajectory, value)
            hops = [expected.origin, *expected.hops] if expected.origin else []
            assert bool(hops) == (value != "nowhere")
            tab.fill("#search", value)
            assert texts(tab, ".hop mark") == [hop.snippet.match for hop in hops]
            found = tab.evaluate("shown.found.map((h) => [h.step, h.agent, h.source, h.where])")
            assert found == [[hop.step, hop.agent, hop.source, hop.where] for hop in hops]


def test_snapshots_agree_with_state(view):
    tab, trajectory = view(TRAVEL), read(TRAVEL)
    for call in trajectory.calls:
        tab.evaluate("(step) => go({ step, tab: 'snapshot' })", call.number)
        agents = snapshot(trajectory, call).agents
        pending = [c.use.name for agent in agents for c in agent.tool_calls if not c.answered]
        assert texts(tab, "#detail .system .prose") == [agent.system for agent in agents]
        assert texts(tab, "#detail h3:has(.warn) code") == pending


def test_comparison_opens_at_the_first_divergence(view):
    tab = view(SLIP, "--against", TRAVEL)
    assert tab.text_content(SELECTED + " .number") == "3"
    assert (texts(tab, "del"), texts(tab, "ins")) == (["Jeju (CJU"], ["Jinan (TNA"])
    left, right = (tab.locator(side).bounding_box() for side in (".del", ".ins"))
    assert left["y"] == right["y"] and left["x"] < right["x"]
    tab.keyboard.press("n")
    assert (texts(tab, "del"), texts(tab, "ins")) == (["CJU"], ["TNA"])
    tab.click(".context > :last-child h2 a")
    assert address_of(tab).endswith("#run=b&step=4") and "TNA" in detail(tab)

    tab.set_viewport_size({"width": 360, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    tab.click("#views :text('Comparison')")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360


def test_a_step_that_only_one_run_has(view, tmp_path):
    one, two = request({"n": 1}), request(url="https://tools.example/other")
    a, b = saved(tmp_path / "a", cassette(one)), saved(tmp_path / "b", cassette(one, two))
    for old, new, kind in ((a, b, "added"), (b, a, "removed")):
        tab = view(old, "--against", new)
        assert tab.text_content(SELECTED + " .pill") == kind and "no such step" in detail(tab)


def test_failed_replay_opens_at_its_root_cause(view, tmp_path):
    run = cassette(request({"n": 1}), request({"id": 2**70, "q": "in the last hour"}))
    live = request({"n": 1}), request({"id": 2**70 + 1, "q": "in the next hour"})
    report = replay(run, *live, request(url="https://else.example/", method="GET"))
    report["findings"][0] |= {"changed_files": ["prompt.txt"], "hint": "Try this."}
    tab = view(saved(tmp_path / "run.jsonl", run), "--report", report_file(tmp_path, report))
    assert "other files than its recording: prompt.txt." in detail(tab)
    assert "Try this." in detail(tab)
    assert "mismatch" in tab.text_content("#summary")
    resize(tab, PHONE)
    assert is_in_view(tab, "#summary h1") and is_in_view(tab, ".difference:first-of-type h3")
    tab.click("#to-list")
    assert texts(tab, "del") == [str(2**70), "last"]
    assert texts(tab, "ins") == [str(2**70 + 1), "next"]
    tab.click(".row:has-text('unexpected')")
    assert "GET https://else.example/" in detail(tab)


def test_matching_replay_still_shows_a_broken_contract(view, tmp_path):
    rule = {
        "rule": "max_steps",
        "subject": "2",
        "status": "fail",
        "message": "8 steps",
        "steps": [3],
    }
    report = {"verdict": "match", "findings": [], "contract": [rule]}
    tab = view(TRAVEL, "--report", report_file(tmp_path, report))
    assert "contract not met" in tab.text_content("#summary")
    assert "max_steps 2: 8 steps" in detail(tab)


def test_recorded_text_stays_text(view, tmp_path):
    markup = '</script><!--<script><img src="x" onerror="document.title=1">]]> $data ![a](b) |'
    text = markup + "\0\r\u2028\u202e\ud800😀"
    numbers = '{"9":9007199254740993,"1":0.10000000000000000001,"__proto__":{"x":NaN}}'
    run = cassette(
        turn(text, [user(text)], asks(**{markup: {text: text}}), model=markup),
        turn(text, [user(text), asks(**{markup: {text: text}}), told(markup, text)], says(text)),
        (request(numbers, x_note=markup), response('{"id":12345678901234567890123}')),
        (request(b"\xff\0"), response(b"\xfe")),
    )
    run = replace(run, exchanges=tuple(replace(e, agent=markup) for e in run.exchanges))
    path = saved(tmp_path / "<img src=x>.jsonl", run)
    tab = view(path, "--against", TRAVEL, at="#step=1")
    assert texts(tab, ".user .prose") == [markup + "\\u0000\\u000d\\u2028\\u202e\\ud800😀"]
    shown = "".join(everything(tab))
    assert numbers in "".join(shown.split()) and "12345678901234567890123" in shown
    tab.evaluate("go({ step: 1, q: '<img' })")
    assert set(texts(tab, ".hop mark")) == {"<img"}
    assert tab.title() == "<img src=x>.jsonl · wiretape"
    assert (tab.locator("img").count(), tab.locator("script").count()) == (0, 4)


def test_every_view_of_empty_cut_off_and_untimed_runs(view, tmp_path):
    assert "holds no steps" in detail(view(saved(tmp_path / "empty.jsonl", cassette())))
    untimed = cassette(turn("s", [user("hi")], 429), request(), spans=[(None, None)] * 2)
    path = saved(tmp_path / "cut.jsonl", untimed)
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))
    tab = view(path)
    assert "cut off" in tab.text_content("#summary") and "unknown" in texts(tab, "#summary dd")
    assert "busy" in "".join(everything(tab))
    assert "P1" in "".join(everything(view(TRIAGE)))


def test_the_address_keeps_the_tab_and_the_search_and_back_returns(everyday):
    tab = everyday("first turn")
    tab.click(".tabs :text('raw')")
    tab.click("#search")
    tab.keyboard.type("rule")
    tab.click(".row[href^='#step=6']")
    assert address_of(tab) == "#step=6&tab=raw&q=rule"

    def current():
        tab_name = tab.text_content(".tabs [aria-current='true']")
        return tab.text_content(SELECTED + " .number"), tab_name, tab.input_value("#search")

    tab.reload()
    assert current() == ("6", "raw", "rule")
    for earlier in [("5", "raw", "rule"), ("5", "raw", ""), ("5", "conversation", "")]:
        on_hash_change(tab, "history.back()")
        assert current() == earlier


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        ("needle in", "needle in the log"),  # Past the first 6,000 characters.
        ("Needle in the log ", "needle in the log"),
        ("ostrich", '"ostrich"'),  # In a tool's folded definition.
        ("서울", '"서울"'),  # Recorded as escapes.
        ("a + b", "+a + b  # <b>"),
    ],
)
def test_a_search_scrolls_to_its_match_and_marks_it(typed, line, everyday):
    tab = everyday()
    search(tab, typed)
    assert marked_in_view(tab) == [line]


def test_a_search_opens_the_earlier_message_that_has_the_match(everyday):
    tab = everyday("stale")
    assert "walrus" not in detail(tab)
    tab.fill("#search", "walrus")
    assert marked_in_view(tab) == ["Mend the walrus."]


def test_a_match_that_no_tab_spells_out_is_shown_by_itself(everyday):
    tab = everyday()
    search(tab, "big blue")  # The URL has big%20blue.
    assert texts(tab, "#detail mark") == ["big blue"] and is_in_view(tab, "#detail mark")


def test_each_hop_of_a_step_brings_its_own_text_into_view(everyday):
    tab = everyday()
    tab.fill("#search", "needle")
    tab.click(".hop:has-text('I saw')")
    assert marked_in_view(tab) == ["I saw the needle."]
    tab.click(".hop:has-text('in the log')")
    assert marked_in_view(tab) == ["needle in the log"]
    assert tab.text_content(SELECTED + " .number") == str(STEPS["long result"])


def test_a_step_of_a_long_conversation_opens_at_its_reply(everyday):
    tab = everyday()
    for step in ("long result", "stale"):  # The second reply is longer than the screen.
        tab.click(f".row[href='#step={STEPS[step]}']")
        assert is_in_view(tab, ".output .prose") and is_in_view(tab, ".tabs")
        assert not is_in_view(tab, ".card.system")


def test_a_long_message_shows_its_beginning_and_its_end(everyday):
    shown = everyday("first turn").text_content(".card.user .prose")
    assert shown.startswith("Mend the walrus.") and shown.endswith("Then run the tests.")
    assert "reminder line 100" not in shown


@pytest.mark.parametrize(
    ("mark", "meaning"),
    [("token limit", "cut short"), ("filtered", "filter stopped"), ("stale", "earlier request")],
)
def test_a_reply_that_is_cut_short_filtered_or_stale_is_marked(mark, meaning, everyday):
    tab = everyday()
    tab.click(f"#summary a:text-is('1 {mark}')")
    assert texts(tab, SELECTED + " .pill") == [mark]
    assert meaning in tab.text_content(".output .warning") and is_in_view(tab, ".output .warning")
    assert texts(tab, ".top .good") == []


def test_hosted_tools_and_calls_that_are_not_understood_are_marked(view, tmp_path):
    lookup = {"type": "mcp_call", "id": "m1", "name": "lookup", "arguments": "{}", "output": "42"}
    question = {"model": "gpt-4o-mini", "input": "How many?"}
    run = cassette(
        (request(question, "https://api.openai.com/v1/responses"), response({"output": [lookup]})),
        (request(question, "https://models.example/think"), response({"thought": "Six."})),
    )
    tab = view(saved(tmp_path / "run.jsonl", run), at="#step=1")
    assert texts(tab, ".row.tool .pill") == ["hosted"]
    assert texts(tab, ".output .card") == ["Run by the providerlookuphosted{}42"]
    assert "at least 1 tool call" in tab.text_content("#summary")
    tab.click("#summary a:text-is('1 not understood')")
    assert "may be more than is shown" in tab.text_content(".warning:not(#problem)")
    assert "Six." in detail(tab)


def test_a_failed_tool_is_marked_wherever_it_shows(everyday):
    tab = everyday("after the failure")
    assert texts(tab, ".row.tool:has(.pill.bad) .label") == ["deploy"]
    assert texts(tab, "#summary .pill.bad") == ["1 failed"]
    assert texts(tab, ".card.failed h3") == ["Tool errordeploy"]
    assert texts(tab, ".fields pre") == ["make\nmake install"]
    tab.keyboard.press("3")
    assert "deployfailed" in detail(tab) and "answered" not in detail(tab)


def test_mcp_answers_are_shown_decoded(everyday):
    tab = everyday("initialize")
    assert texts(tab, "#detail .card") == [
        "Clienteditor 3Protocol: 2025-06-18\nCapabilities: none",
        "Serverlogs 1.2Protocol: 2025-06-18\nCapabilities: tools (listChanged), logging",
    ]
    tab = everyday("tools/list")
    assert texts(tab, ".tools summary") == ["read_logRead the log.", "deployShip it."]
    assert "data:" not in detail(tab)


def test_escaped_letters_are_written_out_except_in_the_raw_tab(everyday):
    tab = everyday("long result")
    assert json.loads(texts(tab, ".card.tool pre")[-1]) == {"city": "서울", "note": "C:\\users"}
    assert "서울" in detail(tab)
    tab.keyboard.press("4")
    assert "서울" not in detail(tab)


def test_recorded_pictures_are_drawn_and_no_address_is_loaded(everyday):
    widths = "all => Promise.all(all.map((img) => img.decode().then(() => img.naturalWidth)))"
    assert everyday("picture").eval_on_selector_all("img", widths) == [40]
    tab = everyday("first turn")
    assert tab.eval_on_selector_all("img", widths) == [30]
    assert "https://pictures.example/never.png" in detail(tab)
    assert is_in_view(tab, ".output .call")
    shown = detail(everyday("binary"))
    assert "4 bytes of binary data" in shown and "\\u0000" not in shown


def test_the_slowest_and_the_most_expensive_step_are_one_click_away(everyday):
    tab = everyday()
    for label, step, column in [
        ("Slowest step", "failed call", ".time"),
        ("Most expensive", "token limit", ".cost"),
    ]:
        link = f"#summary .figure:has-text('{label}') a"
        assert is_in_view(tab, link)
        tab.click(link)
        assert tab.text_content(SELECTED + " .number") == str(STEPS[step])
        assert is_in_view(tab, f"{SELECTED} {column} .highest")
    assert is_in_view(tab, ".head .tokens")


def test_a_tap_on_a_phone_shows_the_step_and_the_way_back(everyday):
    tab = everyday()
    resize(tab, PHONE)
    tab.click(f".row[href='#step={STEPS['stale']}']")
    assert is_in_view(tab, ".top h1") and is_in_view(tab, ".output .prose")
    assert tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    tab.click("#previous")
    tab.click("#to-list")
    assert texts(tab, SELECTED + " .pill") == ["filtered"] and is_in_view(tab, SELECTED)


def test_the_tab_key_goes_from_the_tree_to_the_detail_in_one_stop(everyday):
    tab = everyday()
    tab.fill("#search", "line")
    tab.click(".row[href='#step=1&q=line']")
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Tab")
    assert tab.evaluate("document.activeElement.id") == "detail"
    tab.keyboard.press("Shift+Tab")
    assert tab.evaluate("document.activeElement.hash") == "#step=2&q=line"


def test_the_tab_key_needs_no_click_first(everyday):
    tab = everyday()
    tab.reload()
    tab.keyboard.press("j")
    tab.keyboard.press("Tab")
    assert tab.evaluate("document.activeElement.id") == "detail"


def test_a_comparison_tells_its_runs_apart_and_counts_stale_steps(view, tmp_path):
    old = read_cassette(TRAVEL)
    new = replace(old, exchanges=(replace(old.exchanges[0], stale=True), *old.exchanges[1:]))
    paths = []
    for checkout, run in (("main", old), ("branch", new)):
        (tmp_path / checkout / "tapes").mkdir(parents=True)
        paths.append(saved(tmp_path / checkout / "tapes" / "run.jsonl", run))
    tab = view(paths[0], "--against", paths[1])
    assert "main/tapes/run.jsonl → branch/tapes/run.jsonl" in tab.text_content("h1")
    tab.click("#summary a:text-is('1 stale in branch/tapes/run.jsonl')")
    assert texts(tab, SELECTED + " .pill") == ["stale"]
    assert "B has 1 stale step" in wiretape("diff", *paths).output


def test_the_theme_outlasts_a_reload(everyday):
    tab = everyday()
    colour = "getComputedStyle(document.body).backgroundColor"
    before = tab.evaluate(colour)
    tab.click("#theme")
    tab.reload()
    assert tab.evaluate(colour) != before


def test_an_address_that_names_nothing_gets_a_message(view, everyday_path):
    for at, message in {
        "#step=99": "There is no step 99: everyday.jsonl has 11 steps.",
        "#step=length": "There is no step length: everyday.jsonl has 11 steps.",
        "#run=b&step=1": "This page has no run “b”.",
        "#change=1": "There is no change 1 on this page.",
        "#step=1": "",
    }.items():
        tab = view(everyday_path, at=at)
        assert tab.text_content("#problem") == message
        assert tab.is_visible("#problem") == bool(message)


def test_a_long_name_can_be_read_whole(everyday):
    tab = everyday()
    is_whole = "(e) => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight + 1"
    tab.click(f".row[title='{LONG_NAME}']")
    assert tab.locator(SELECTED + " .label").evaluate(is_whole)
    resize(tab, PHONE)
    assert LONG_NAME in tab.text_content(".top h1") and tab.locator(".top").evaluate(is_whole)


def test_the_changes_to_a_workspace_are_shown(everyday):
    tab = everyday()
    tab.click("#summary a:text('2 files changed')")
    assert texts(tab, ".file h3") == ["calc.pychanged", "old.txtremoved"]
    assert texts(tab, ".diff :is(.del, .ins)") == ["-a - b\n", "+a + b  # <b>\n"]


def test_a_value_that_only_the_second_run_has_is_found(view):
    tab = view(SLIP, "--against", TRAVEL)
    search(tab, "TNA)")
    assert address_of(tab) == "#run=b&step=3&q=TNA%29"
    assert marked_in_view(tab)[0] == "Take KE1201 to Jinan (TNA) at 09:05, for $84."


def test_a_report_names_the_expected_value_and_each_tolerated_difference(view, tmp_path):
    old, new = str(uuid.uuid4()), str(uuid.uuid4())
    run = cassette(request({"trace_id": old}))
    report = replay(run, request({"trace_id": new}))
    result = Event("outcome", data={"city": "Jinan"})
    report["findings"] = [outcome_finding({"city": "Jeju"}, result, Redactor({})).as_json()]
    report |= {"verdict": "mismatch", "passed": [{"host": "db.example", "count": 2}]}
    tab = view(saved(tmp_path / "run.jsonl", run), "--report", report_file(tmp_path, report))
    assert texts(tab, ".difference .pair > div") == ["ExpectedJeju", "ActualJinan"]
    summary = tab.text_content("#summary")
    assert "1 finding" in summary and "not checked: db.example (2 calls)" in summary

    view(tmp_path / "run.jsonl", "--report", tmp_path / "report.json", at="#step=1")
    assert texts(tab, SELECTED + " .pill") == ["tolerated"] and is_in_view(tab, ".in-place h3")
    assert "The run made this value up" in tab.text_content(".in-place")
    assert texts(tab, ".in-place .pair > div") == [f"Recorded{old}", f"Replay{new}"]
    tab.click("#views :text('Replay')")

    tab.click(".row:has-text('minted')")
    assert texts(tab, ".difference .pair > div") == [f"Recorded{old}", f"Replay{new}"]
    assert "The run made this value up" in detail(tab) and "$.trace_id" in detail(tab)
    search(tab, "jinan")  # Only the replay has it.
    assert marked_in_view(tab) == ["Jinan"]
    assert "appears in the replay's report" in tab.text_content("#trail")


def long_run(shape, turns):
    rng = random.Random(1)

    def words(length):
        return " ".join(f"w{rng.randrange(10**5):05}" for _ in range(length)) + " é\n"

    def code():
        return {"file": "".join(f'say("{words(7)}")' for _ in range(27))}

    if shape == "arguments":
        return tool_loop(*(("write", code(), "done") for _ in range(turns - 1)))
    if shape == "results":
        return tool_loop(*(("read", n, json.dumps(code())) for n in range(turns - 1)))
    messages, calls = [], []
    for _ in range(turns):
        messages.append(user(words(132)))
        sent = {
            "messages": messages,
            "window": messages[-41:],
            "one text": [user("".join(message["content"] for message in messages))],
        }[shape]
        calls.append(turn("You help.", sent, reply := says(words(132))))
        messages.append(reply)
    return cassette(*calls)


@pytest.mark.parametrize(
    ("shape", "turns"),
    [("messages", 200), ("window", 40), ("one text", 40), ("arguments", 40), ("results", 40)],
)
def test_page_grows_with_the_cassette_and_draws_one_step(shape, turns, view, exported, tmp_path):
    run = long_run(shape, turns)
    path = saved(tmp_path / "run.jsonl", run)
    tab = view(path, at=f"#step={turns}")
    viewer = len(page(build_trajectory(cassette(), Settings()), ""))
    assert exported(path).stat().st_size <= 2 * path.stat().st_size + viewer
    assert tab.locator("#detail *").count() < 100
    tab.keyboard.press("4")
    tab.click(".card.user .more")
    assert json.loads(texts(tab, ".card.user > pre")[-1]) == run.exchanges[-1].request.body.value


def test_script_reads_back_whatever_was_pooled(view):
    rng = random.Random(2)
    texts = ["".join(rng.choices('abcdefgh "\\\n/ué😀', k=900)) for _ in range(3)]
    for _ in range(300):
        text, at = rng.choice(texts[-8:]), rng.randrange(100)
        quoted = json.dumps(text[at:900], ensure_ascii=rng.random() < 0.3)
        fresh = "".join(rng.sample(text, len(text)))[:900]
        texts += rng.choice(
            [[text[:at] + "😀" + text[at:]], [quoted], [json.dumps([json.dumps(fresh)]), fresh]]
        )
    lists = [[*texts[rng.randrange(20) : rng.randrange(40)], n, [n]] for n in range(50)]
    value = {"texts": texts, "lists": lists, "alike": [1, True, "1", 0, False, None, [], {}, ""]}
    history = [{"n": n} for n in range(60)]
    value["histories"] = [
        history[:40],
        ["another opening", *history[1:50]],
        history[:35],
        [*history[:33], {"n": 33.5}, *history[34:]],
        [*history[:40], {"on": 1}],
        [*history[:40], {"on": True}],
    ]
    pool = pooled(value)
    assert {entry[0] for entry in pool if isinstance(entry, list)} == set("aoqs")
    spelled = view(TRAVEL).evaluate("(pool) => toJson(unpool(JSON.parse(pool)))", json.dumps(pool))
    assert json.dumps(json.loads(spelled)) == json.dumps(value)


def test_same_input_gives_the_same_bytes_in_any_folder(tmp_path):
    copy = shutil.copy(TRAVEL, tmp_path)
    for name, path in (("a", TRAVEL), ("b", copy)):
        wiretape("export", "html", path, "--against", SLIP, "-o", tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert str(ROOT).encode() not in (tmp_path / "a").read_bytes()


def report_of(**fields):
    finding = {"kind": "missing", "message": "", **fields}
    return json.dumps({"verdict": "mismatch", "findings": [finding]})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read"),
        ("{", "it is not JSON"),
        ('{"verdict": "different", "findings": []}', "not a replay report: $.verdict"),
        (report_of(step=9), "its step 9"),
        (report_of(step=1, exchange="x0"), "another cassette"),
        (report_of(differences=[{"path": "$.n"}]), "report: $.findings[0].differences[0].change"),
    ],
)
def test_bad_report_is_refused(content, cause, tmp_path):
    report, output = tmp_path / "report.json", tmp_path / "page.html"
    if content:
        report.write_text(content)
    result = wiretape("export", "html", TRAVEL, "--report", report, "-o", output)
    assert (result.exit_code, output.exists()) == (2, False)
    assert cause in result.output


def test_report_fits_only_the_recording_that_was_replayed(cli, upstream):
    agent = script("call('/a')")
    cli.record(agent)
    assert cli("replay", "run.jsonl", "--report", "green.json", "--", *agent).code == 0
    assert cli("redact", "run.jsonl", "-o", "clean.jsonl").code == 0
    export = ("--report", "green.json", "-o", "page.html")
    assert cli("export", "html", "clean.jsonl", *export).code == 0
    cli.record(script("call('/a', {'other': 1})"), "--overwrite")
    refused = cli("export", "html", "run.jsonl", *export)
    assert (refused.code, "report of another cassette" in refused.err) == (2, True)


def test_page_never_replaces_an_input(tmp_path):
    other = shutil.copy(SLIP, tmp_path)
    assert wiretape("export", "html", TRAVEL, "--against", other, "-o", other).exit_code == 2
    assert read_cassette(tmp_path / SLIP.name) == read_cassette(SLIP)


def test_a_report_says_that_the_agent_crashed_and_quotes_its_stderr(cli, upstream, view):
    cli.record(script("call('/a')"))
    crash = script("import sys; sys.exit('no <b>config</b>')")
    replayed = cli("replay", "run.jsonl", "--report", "report.json", "--", *crash)
    assert "no <b>config</b>" in replayed.err
    tab = view(cli.cassette, "--report", cli.folder / "report.json")
    assert texts(tab, "#list .pill") == ["crash", "missing"]
    assert "the agent exited with 1" in detail(tab)
    assert texts(tab, ".card.failed pre") == ["no <b>config</b>"]


def test_a_long_session_opens_folded_and_leads_from_finding_to_finding(view, tmp_path):
    task = "Find out why the build of the shop is so slow on Mondays."
    start, asked = [user("Speed it up.")], asks(delegate={"task": task})
    calls, messages = [turn("You are the lead.", start, asked)], [user(task)]
    for n in range(24):
        reply = asks(**{f"look{n}": {}})
        if n in (5, 20):
            calls.append(turn("You are the helper.", messages, 500))
        calls.append(turn("You are the helper.", messages, reply))
        messages = [*messages, reply, told(f"look{n}", "nothing")]
    found = "The cache is emptied each Sunday night."
    calls.append(turn("You are the helper.", messages, says(found)))
    calls.append(turn("You are the lead.", [*start, asked, told("delegate", found)], says("Done.")))
    tab = view(saved(tmp_path / "run.jsonl", cassette(*calls)))
    assert tab.locator(".row:visible").count() == 6
    assert texts(tab, ".inside:visible") == ["2 findings"]
    tab.click("#finding-after")
    assert address_of(tab) == "#step=7" and is_in_view(tab, SELECTED)
    tab.keyboard.press("n")
    assert address_of(tab) == "#step=23"
    tab.keyboard.press("f")
    assert tab.locator(".row:visible").count() == 6 and "helper" in tab.text_content(SELECTED)
    tab.click("#subagents")
    assert tab.locator(".row:visible").count() > 50
