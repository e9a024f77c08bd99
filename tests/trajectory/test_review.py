"""What changed across a suite, and sums and searches over folders."""

import gc
import json
import re
import shutil
import subprocess
import weakref
from dataclasses import replace
from xml.etree import ElementTree

import click
import pytest
from wcwidth import wcswidth

from harness.build import cassette, request, response
from harness.cli import ROOT
from harness.tool_loop import saved, tool_loop, wiretape
from harness.trace import asks, says, turn, user
from wiretape.reports.html.review import ReviewPage
from wiretape.reports.review.markdown import review_markdown
from wiretape.reports.terminal.review import review_lines
from wiretape.settings.model import Price, Settings
from wiretape.traffic.cassette.model import Closing, Document, Event
from wiretape.trajectory.review.folders import cassette_paths
from wiretape.trajectory.review.reviewing import review

SETTINGS = Settings(prices={"*": Price(1, 10)})
RULES = "".join(f"Rule {n} is about the shop's shelf number {n}.\n" for n in range(40))
OLD = f"You help customers.\n{RULES}Answer in a formal tone.\n{RULES}"
NEW = OLD.replace("formal", "friendly")
LOOKUP, NOTIFY = ("lookup_order", {"order": 7}, "found"), ("notify", {"to": "me"}, "sent")


def order(n=0, system=OLD, tool="lookup_order", tag="a"):
    turns = (tool, {"order": n}, f"{tool} ok"), NOTIFY
    return tool_loop(*turns, system=f"Shop {n}.\n{system}", tag=tag)


def one_call(reply, system="Help.", **how):
    return cassette(turn(system, [user("Go.")], reply, **how))


def ending(run, **outcome):
    return replace(run, events=(Event("outcome", 1, "reported", data=outcome),))


def reviewed(*pairs):
    return review([(f"t{n}", *pair) for n, pair in enumerate(pairs)], SETTINGS)


def told(*pairs):
    return [(c["summary"], c["cassettes"]) for c in reviewed(*pairs).as_json()["changes"]]


def screen(found, **options):
    return [click.unstyle(line) for line in review_lines(found, **options)]


def git(*words):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", *identity, *words], check=True, capture_output=True, text=True)
    return done.stdout


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A repository with three committed cassettes."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wiretape.toml").write_text('[prices]\n"gpt-4o" = {input = 1, output = 10}\n')
    for n in range(3):
        saved(tmp_path / f"cassettes/t{n}.jsonl", order(n))
    git("init", "-q", "-b", "main")
    git("add", ".")
    git("commit", "-qm", "Record")
    return tmp_path


def test_one_changed_sentence_is_told_once_and_a_planted_change_comes_first():
    def pairs():
        for n in range(20):
            tool = "refund" if n == 17 else "lookup_order"
            yield f"t{n:02}.jsonl", order(n), order(n, NEW, tool, tag="b")

    lines = screen(review(pairs(), SETTINGS))
    assert lines[0] == "20 of 20 cassettes changed, 1 in behaviour."
    assert lines[3:5] == [
        "  the model calls `refund` in place of `lookup_order`",
        "    in t17.jsonl, step 1",
    ]
    assert "\n".join(lines).count("[-formal-]{+friendly+}") == 1
    assert len(lines) <= 24 and max(map(len, lines)) <= 80


def test_a_planted_change_leads_though_every_reply_and_outcome_is_reworded():
    pairs = [
        (ending(one_call(says(f"Old {n}")), text=n), ending(one_call(says(f"New {n}")), text=-n))
        for n in range(1, 13)
    ]
    pairs.append((one_call(asks(pay={"sum": 5})), one_call(asks(pay={"sum": 50}))))
    assert [(summary, len(names)) for summary, names in told(*pairs)] == [
        ("the argument `sum` of `pay` changed", 1),
        ("the outcome's `text` changed", 12),
        ("the text of the model's reply changed", 12),
    ]
    assert len(screen(reviewed(*pairs))) <= 24


def test_a_planted_change_leads_though_a_common_one_comes_earlier_in_its_run():
    def run(query, last):
        return tool_loop(("search", {"q": query}, "found"), (last, {}, "done"))

    pairs = [(run(n, "reply"), run(n + 10, "refund" if n == 2 else "reply")) for n in range(4)]
    assert told(*pairs)[0] == ("the model calls `refund` in place of `reply`", ["t2"])


def test_a_cause_comes_before_its_effects():
    before = ending(tool_loop(LOOKUP, NOTIFY), paid=True)
    after = ending(tool_loop(("lookup_order", {"order": 8}, "gone"), ("ask", {}, "")), paid=False)
    kinds = [change.kind for change in reviewed((before, after)).changes]
    assert kinds[:4] == ["argument", "tool_call", "outcome", "result"]


def test_an_edit_that_one_cassette_has_alone_is_not_hidden_by_a_shared_one():
    odd = NEW.replace("You help", "You never help")
    found = reviewed(*((order(n), order(n, odd if n == 2 else NEW)) for n in range(4)))
    alone, shared = found.as_json()["changes"]
    assert (alone["cassettes"], alone["variants"][0]["new"].strip()) == (["t2"], "never")
    assert (len(shared["cassettes"]), shared["variants"][0]["new"]) == (4, "friendly")


def test_two_far_edits_in_a_very_long_prompt_show_as_words():
    old = "Be brief. " + " ".join(f"Rule {n} is on shelf {n}." for n in range(900)) + " Be kind."
    new = old.replace("brief", "long").replace("kind", "rude")
    [change] = reviewed((one_call(says("a"), old), one_call(says("a"), new))).as_json()["changes"]
    assert [(v["old"], v["new"]) for v in change["variants"]] == [
        ("brief", "long"),
        ("kind", "rude"),
    ]


def with_temperature(run):
    [exchange] = run.exchanges
    body = Document({**exchange.request.body.value, "temperature": 1})
    return replace(
        run, exchanges=(replace(exchange, request=replace(exchange.request, body=body)),)
    )


def get(name, body="{}"):
    return request(url=f"https://tools.example/{name}", method="GET"), response(body)


def in_text(command, thought="Next."):
    reply = says(f"{thought}\n```bash\n{command}\n```")
    return one_call(reply, "Answer with exactly one bash block.")


def searches(query):
    asked = {"model": "m", "messages": [user("Go.")], "max_tokens": 9}
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"q": query}}
    answer = {
        "type": "message",
        "role": "assistant",
        "content": [search],
        "stop_reason": "end_turn",
    }
    return cassette((request(asked, "https://api.anthropic.com/v1/messages"), response(answer)))


PLAIN = one_call(says("Hi"))
KINDS = [
    (tool_loop(LOOKUP), tool_loop(LOOKUP, NOTIFY), "tool_call", "a new call to `notify`"),
    (tool_loop(LOOKUP, NOTIFY), tool_loop(NOTIFY), "tool_call", "leaves out a call to `lookup"),
    (one_call(asks(a={}, b={})), one_call(asks(a={})), "tool_call", "leaves out a call to `b`"),
    (one_call(asks(a={})), one_call(asks(b={}, a={})), "tool_call", "a new call to `b`"),
    (one_call(asks(a={}, b={})), one_call(asks(b={}, a={})), "tool_call", "another order"),
    (PLAIN, one_call(asks(a={})), "tool_call", "a new call to `a`"),
    (one_call(asks(a={})), one_call(asks(a={"x": True})), "argument", "`x` of `a` was added"),
    (cassette(get("a?q=1")), cassette(get("a?q=2")), "argument", "a GET to tools.example"),
    (cassette(get("a")), cassette(get("a"), get("b")), "call", "tools.example was added"),
    (cassette(get("a"), get("b")), cassette(get("b"), get("a")), "call", "moved"),
    (in_text("ls"), in_text("rm a"), "argument", "`command` of `bash`"),
    (in_text("ls"), in_text("ls", "Let me look."), "wording", "reply"),
    (searches("Jeju"), searches("Jinan"), "argument", "`q` of `web_search`"),
    (PLAIN, one_call(429), "error", "a model call now fails"),
    (PLAIN, replace(PLAIN, closing=Closing(3, 1.0)), "outcome", "the exit code changed"),
    (one_call(says('{"ok": true}')), one_call(says('{"ok": false}')), "answer", "`ok`"),
    (tool_loop(LOOKUP), tool_loop((*LOOKUP[:2], "gone")), "result", "`lookup_order`"),
    (cassette(get("a", {"n": 1})), cassette(get("a", {"n": 2})), "result", "`n` in the answer"),
    (PLAIN, one_call(says("Hi"), model="o3"), "model", "the model changed"),
    (PLAIN, with_temperature(PLAIN), "parameter", "`temperature`"),
    (PLAIN, one_call(says("Hi"), tools=["pay"]), "tools", "`pay` is newly offered"),
    (PLAIN, one_call(says("Hello")), "wording", "reply"),
]


@pytest.mark.parametrize(("before", "after", "kind", "words"), KINDS)
def test_each_kind_of_change_is_named(before, after, kind, words):
    first = reviewed((before, after)).changes[0]
    assert first.kind == kind and words in first.summary
    assert reviewed((after, before)).changes


def test_wide_characters_stay_within_80_columns():
    lines = screen(reviewed((PLAIN, one_call(says("济南" * 60)))))
    assert "".join(lines).count("济") == 60
    assert max(map(wcswidth, lines)) <= 80


def test_a_new_recording_of_the_same_run_is_no_change():
    found = reviewed((order(), order(tag="b")))
    assert not found.has_changes
    assert screen(found) == ["No difference in 1 cassette."]


def test_added_removed_and_renamed_cassettes_are_listed():
    found = reviewed((None, order(0)), (order(1), None), (order(2), None), (None, order(2)))
    assert (found.added, found.removed, found.renamed) == (("t0",), ("t1",), {"t2": "t3"})
    assert screen(found)[0] == "1 cassette added; 1 removed; 1 renamed."


def test_a_cassette_whose_cost_moves_alone_is_named():
    longer = tool_loop(LOOKUP, NOTIFY, ("a", {}, "1"), ("b", {}, "2"))
    found = reviewed((order(), order()), (tool_loop(LOOKUP), longer), (order(), order()))
    assert "  t1: $0.00040 → $0.00100 (+150%)" in screen(found)


def test_unknown_cost_stays_unknown():
    found = reviewed((order(), tool_loop(LOOKUP, usage=False)))
    assert found.as_json()["totals"]["after"]["cost"] is None
    assert re.search(r"cost: \$0.00060 → unknown$", "\n".join(screen(found)), re.MULTILINE)


def test_no_cassette_is_kept():
    class Command(tuple[str]):
        marker = None

    markers = []

    def marked(run):
        command = Command()
        command.marker = set()
        markers.append(weakref.ref(command.marker))
        return replace(run, header=replace(run.header, command=command))

    pairs = ((str(n), marked(order(n)), marked(order(n, NEW))) for n in range(2))
    found = review(pairs, SETTINGS)
    gc.collect()
    assert found.has_changes and not any(marker() for marker in markers)


def test_recorded_text_stays_text_in_every_form():
    hostile = "</pre><script>x</script>\x1b[2J\n```\n@all ![i](//x) `"
    before, after = one_call(asks(a={})), one_call(asks(**{hostile: {"q": hostile}}))
    page = ReviewPage(SETTINGS)
    found = review(page.noting([(hostile, before, after), ("n" + hostile, None, after)]), SETTINGS)
    assert "\x1b[2J" not in "".join(review_lines(found, whole=True))
    html = page.written(found, hostile).decode()
    assert "<script>x" not in html and "\\u003cscript>x" in html
    text = review_markdown(found, hostile)
    outside_code = re.sub(r"(?s)(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", text)
    assert "@all" in text and "@all" not in outside_code and "<script" not in outside_code


def test_the_page_holds_every_value():
    page = ReviewPage(SETTINGS)
    pairs = [
        (str(n), ending(order(n), sum=n), ending(order(n, NEW), sum=900 + n)) for n in range(8)
    ]
    html = page.written(review(page.noting(pairs), SETTINGS), "title").decode()
    assert all(f'"{900 + n}"' in html for n in range(8))


def test_markdown_fits_in_a_comment_and_says_what_was_cut():
    pairs = [(PLAIN, one_call(asks(**{f"tool{n}": {"q": "x" * 500}}))) for n in range(150)]
    text = review_markdown(reviewed(*pairs), "title")
    assert len(text) < 65_536 and re.search(r"Cut for length: \d+ more sections", text)


def test_folders_give_cassettes_and_nothing_else(tmp_path):
    wanted = [saved(tmp_path / name, order()) for name in ("a.jsonl", "deep/B.JSONL")]
    for name in ("a.jsonl.bak", "a.jsonl.partial", ".venv/c.jsonl", "node_modules/d.jsonl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(wanted[0], tmp_path / name)
    (tmp_path / "questions.jsonl").write_text('\ufeff\r\n{"question": "Why?"}\r\n')
    assert cassette_paths([tmp_path, wanted[0]]) == wanted
    assert cassette_paths(sorted(tmp_path.glob("a.*"))) == wanted[:1]


def test_two_folders_give_every_report(project):
    shutil.copytree("cassettes", "old")
    assert wiretape("diff", "old", "cassettes").exit_code == 0
    saved(project / "cassettes/t1.jsonl", order(1, tool="refund"))
    reports = "--markdown", "r.md", "--html", "r.html", "--junit", "r.xml", "--github"
    done = wiretape("diff", "old", "cassettes", "--json", *reports)
    assert done.exit_code == 1
    assert json.loads(done.stdout)["cassettes"]["changed_in_behaviour"] == ["t1.jsonl"]
    assert "::error file=cassettes/t1.jsonl" in done.stderr
    assert "**the model calls `refund` in place of" in (project / "r.md").read_text()
    assert "`refund` in place of" in (project / "r.html").read_text()
    assert ElementTree.parse("r.xml").find(".//failure") is not None

    (project / "old/t0.jsonl").write_text("<<<<<<< HEAD\n")
    done = wiretape("diff", "old", "cassettes", *reports)
    assert done.exit_code == 2 and "old/t0.jsonl" in done.stderr
    for name in ("r.md", "r.html"):
        assert "could not run" in (project / name).read_text()


def test_a_cassette_that_was_cut_off_gives_no_pass(project):
    path = project / "cassettes/t0.jsonl"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    done = wiretape("diff", "--git", "HEAD", "cassettes", "--json")
    assert (done.exit_code, json.loads(done.stdout)["verdict"]) == (1, "unknown")


def test_git_compares_a_revision_with_the_files_on_disk(project, monkeypatch):
    saved(project / "cassettes/t0.jsonl", order(0, tool="refund"))
    saved(project / "cassettes/새 [x].jsonl", order(9))
    (project / "cassettes/t1.jsonl").unlink()
    git("add", "cassettes/t0.jsonl")
    status = git("status", "--porcelain")
    monkeypatch.chdir("cassettes")
    found = json.loads(wiretape("diff", "--git", "HEAD", ".", "--json").stdout)["cassettes"]
    assert (found["changed"], found["unchanged"]) == (["t0.jsonl"], ["t2.jsonl"])
    assert (found["added"], found["removed"]) == (["새 [x].jsonl"], ["t1.jsonl"])
    assert "removed: t1.jsonl" in wiretape("diff", "--git", "HEAD", "t1.jsonl").stdout
    assert git("status", "--porcelain") == status


def test_git_works_in_a_hook(project, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(project / ".git"))
    assert wiretape("diff", "--git", "HEAD", "cassettes").exit_code == 0


def test_git_applies_its_filters(project):
    for direction in ("clean", "smudge"):
        git("config", f"filter.mirror.{direction}", "tr a-z n-za-m")
    (project / ".gitattributes").write_text("*.jsonl filter=mirror\n")
    git("add", "--renormalize", ".")
    git("add", ".")
    git("commit", "-qm", "Filter")
    assert (
        wiretape("diff", "--git", "HEAD", "cassettes").stdout == "No difference in 3 cassettes.\n"
    )


def test_a_damaged_cassette_in_a_revision_is_named_with_it(project):
    (project / "cassettes/t0.jsonl").write_text("oops\n")
    git("commit", "-qam", "Damage")
    done = wiretape("diff", "--git", "HEAD", "cassettes")
    assert done.exit_code == 2 and "HEAD:cassettes/t0.jsonl" in done.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("diff cassettes", "two folders"),
        ("diff cassettes nowhere", "nowhere does not exist"),
        ("diff cassettes cassettes/t0.jsonl", "is a file"),
        ("diff empty empty", "no cassette in"),
        ("diff --git HEAD", "give the cassettes"),
        ("diff --git nothing cassettes", "no revision `nothing`"),
        ("diff --git HEAD cassettes nowhere", "nowhere does not exist"),
        ("diff --git HEAD empty", "no cassette in"),
        ("diff --git HEAD cassettes ..", "outside the git repository"),
        ("diff --git HEAD cassettes --html cassettes/t0.jsonl", "will not write over"),
        ("stats empty", "no cassette in"),
        ("grep x nowhere", "nowhere does not exist"),
    ],
)
def test_bad_input_is_refused_with_its_cause(project, words, cause):
    (project / "empty").mkdir()
    done = wiretape(*words.split())
    assert done.exit_code == 2 and cause in done.stderr


def test_stats_add_up_by_cassette_model_and_tool(project):
    run = tool_loop(LOOKUP, model="home-made", usage=False)
    stale = (replace(run.exchanges[0], stale=True), *run.exchanges[1:])
    saved(project / "cassettes/own.jsonl", replace(run, exchanges=stale))
    found = json.loads(wiretape("stats", "cassettes", "--json").stdout)
    total = found["total"]
    assert (total["steps"], total["stale"], total["cost"]) == (11, 1, None)
    assert total["known_cost"] == pytest.approx(0.0018)
    models = [(each["name"], each["calls"], each["cost"]) for each in found["models"]]
    assert models == [("gpt-4o", 9, pytest.approx(0.0018)), ("home-made", 2, None)]
    tools = [(each["name"], each["uses"], each["duration"]) for each in found["tools"]]
    assert tools == [("lookup_order", 4, None), ("notify", 3, None)]
    shown = wiretape("stats", "cassettes").stdout
    assert "≥$0.00180" in shown and "Stale steps are in cassettes/own.jsonl" in shown


def test_grep_finds_what_was_said_once_and_by_source(project):
    saved(project / "cassettes/t1.jsonl", order(1, tool="refund"))
    matches = json.loads(wiretape("grep", "REFUND", "cassettes", "--json").stdout)["matches"]
    assert [(m["cassette"], m["step"], m["source"]) for m in matches] == [
        ("cassettes/t1.jsonl", 1, "model"),
        ("cassettes/t1.jsonl", 2, "tool"),
    ]
    assert wiretape("grep", "refund", ".", "--names").stdout == "cassettes/t1.jsonl\n"
    assert wiretape("grep", "refund", ".", "--source", "user").exit_code == 1


def test_the_commands_of_the_manual_run(project):
    page = (ROOT / "docs/how-to/review.md").read_text()
    shutil.copytree("cassettes", "old-cassettes")
    saved(project / "cassettes/t1.jsonl", order(1, NEW, "refund"))
    for block in re.findall(r"(?ms)^```sh\n(.*?)^```", page):
        for line in block.splitlines():
            _, *words = line.partition("#")[0].split()
            done = wiretape(*words)
            assert done.stdout and done.exit_code == (1 if words[0] == "diff" else 0), line


def changes_since(revision, *paths):
    done = wiretape("diff", "--git", revision, *paths, "--json")
    assert done.exit_code in (0, 1), done.stderr
    found = json.loads(done.stdout)["cassettes"]
    del found["changed_in_behaviour"]
    return {kind: names for kind, names in found.items() if names}


def test_git_reads_a_submodule_at_the_commit_that_the_revision_names(project, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    git("clone", "-q", ".", str(other))
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(other), "shared")
    git("commit", "-qm", "Share")
    saved(project / "shared/cassettes/t0.jsonl", order(0, tool="refund"))
    git("-C", "shared", "commit", "-qam", "Refund")
    for paths in (["."], ["shared"], ["shared/cassettes", "cassettes"]):
        found = changes_since("HEAD", *paths)
        assert (found["changed"], len(found)) == (["shared/cassettes/t0.jsonl"], 2)

    git("submodule", "deinit", "--force", "shared")
    assert list(changes_since("HEAD", ".")) == ["unchanged"]
    refused = wiretape("diff", "--git", "HEAD", "shared")
    assert (refused.exit_code, "not checked out" in refused.stderr) == (2, True)
    git("rm", "-qf", "shared")
    assert len(changes_since("HEAD", ".")["removed"]) == 3


@pytest.mark.parametrize("kind", ["--sparse-index", "--no-cone"])
def test_git_takes_what_a_sparse_checkout_leaves_out_from_the_index(project, kind):
    saved(project / "cassettes/t0.jsonl", order(0, tool="refund"))
    git("commit", "-qam", "Refund")
    git("sparse-checkout", "set", kind, "docs")
    assert not (project / "cassettes").exists()
    assert list(changes_since("HEAD", "cassettes")) == ["unchanged"]
    assert changes_since("HEAD~", ".")["changed"] == ["cassettes/t0.jsonl"]
