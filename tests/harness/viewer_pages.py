"""A page of each kind that the viewer has, made with no agent. Markup stands in every name."""

import json
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from harness.build import RECORDED_AT, cassette, request, response
from harness.service_traffic import order_turn, recording
from harness.tool_loop import saved, tool_loop, wiretape
from wiretape.cli.views.bisect import bisect_outline
from wiretape.replay.matching.reasons import Tolerated
from wiretape.replay.replayer import Replayer
from wiretape.replay.verdict.causes import SharedCauses
from wiretape.replay.verdict.outcome import outcome_finding
from wiretape.reports.experiments.faults import FaultsResult, FaultTrial, faults_outline
from wiretape.reports.experiments.models import models_outline
from wiretape.reports.experiments.sweep import SweepResult, sweep_outline
from wiretape.reports.html.comparison import replay_json
from wiretape.reports.html.experiment import experiment_page
from wiretape.reports.html.review import ReviewPage
from wiretape.reports.html.shelf import Content
from wiretape.reports.html.suite import SuitePage
from wiretape.runner.experiments.bisecting import BisectResult, JudgedFork
from wiretape.runner.suites.problems import crash_of
from wiretape.runner.suites.testing import status_of
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.model import Closing, Event
from wiretape.traffic.redaction.redactor import Redactor
from wiretape.trajectory.build import build_trajectory
from wiretape.trajectory.compare.judging import Judgement
from wiretape.trajectory.compare.models import ModelRun, ModelsResult
from wiretape.trajectory.compare.runs import Origin, group_of, outline_of, summarise
from wiretape.trajectory.review import reviewing
from wiretape.trajectory.review.reviewing import changes_between

MARKUP = "<img src=x>"
STDERR = ("Traceback:", *["  File agent.py"] * 8, f"KeyError: {MARKUP}")
PROMPT = f"You help with orders. Always ask before a refund. {MARKUP}"


def order(tool="lookup_order", result="shipped", system=PROMPT, exit_code=0):
    run = tool_loop((tool, {"order_id": MARKUP}, result), system=system)
    return replace(run, closing=Closing(exit_code, 2.0))


def read(run):
    return build_trajectory(run, Settings(), priced=False)


def judged(name, passed, run=None, recorded=None):
    reason = "" if passed else f"it said {MARKUP}"
    origin = Origin(read(recorded or order()), Settings())
    return summarise(f"{name} {MARKUP}", read(run or order()), Judgement(passed, reason), origin)


def written(*words):
    """Run a command in the current folder, and return the page that it wrote."""
    result = wiretape(*words, "page.html")
    assert result.exit_code in (0, 1), result.output
    return Path("page.html").read_bytes()


def save_all(folder, runs):
    Path(folder).mkdir()
    for name, run in runs.items():
        saved(Path(folder, f"{name}.jsonl"), run)
    return folder


def review():
    old = {name: order() for name in ("ask", "late", MARKUP, "same")}
    shorter = order(system=PROMPT.replace("Always", "Never"))
    new = old | {
        "ask": shorter,
        "late": shorter,
        MARKUP: order("refund", "paid back"),
        "new": order(),
    }
    return written("diff", save_all("old", old), save_all("new", new), "--html")


def suite():
    page, causes = SuitePage(), SharedCauses()
    changed = order(system=PROMPT.replace("Always", "Never"))
    replays = {
        "ask": (changed, 1),
        MARKUP: (changed, 1),
        "crash": (cassette(), 3),
        "same": (order(), 0),
    }
    for name, (sent, exit_code) in replays.items():
        replayer = Replayer(order(), Settings(), {}, now=lambda: RECORDED_AT)
        for exchange in sent.exchanges:
            index = replayer.claim(exchange.request)
            if index is None:
                replayer.refuse(exchange.request)
                break
            replayer.serve(index)
        verdict = replayer.verdict()
        findings = [replace(each, changed_files=("prompt.txt",)) for each in verdict.findings]
        verdict = replace(verdict, findings=tuple(findings))
        if name == "same":
            moved = Tolerated("place", "folder", "/home/dev/shop", "/ci/shop", 2, ("messages", 0))
            verdict = replace(verdict, tolerated=(moved,))
        crash = crash_of(verdict, exit_code, STDERR)
        problems = [each for each in crash if not each.follows] or list(verdict.findings)
        content = Content([(read(order()), name)], replay_json(verdict, exit_code, (), crash))
        page.add(name, status_of(problems), problems, len(verdict.tolerated), lambda c=content: c)
        causes.add(name, problems)
    return page.written(causes.rarest_first(), [f"note, in 1 run: {MARKUP}"])


def update():
    """A review with a run that did not end as it was expected to."""
    page, causes = ReviewPage(Settings(), ["ask"]), SharedCauses()
    result = Event("outcome", data={"answer": "lost"})
    causes.add("ask", [outcome_finding({"answer": "shipped"}, result, Redactor({}))])
    pairs = page.noting([("ask", order(), order(result="lost"))])
    changed = reviewing.review(pairs, Settings(), ["ask"])
    return page.written(changed, "update", causes=causes.rarest_first())


def service():
    turns = [*order_turn("conv-1", MARKUP, 0), *order_turn("conv-2", "B52", 20, fails=True)]
    return written("export", "html", saved(Path("service.jsonl"), recording(*turns)), "-o")


def compare():
    filler = "The parcel has left the depot. " * 80
    bad = order(result=f"{filler} Address unknown. {MARKUP} {filler}", exit_code=1)
    good = order(result=f"{filler} {MARKUP} {filler}")
    runs = {f"{n:02} {MARKUP}": bad if n < 6 else good for n in range(20)}
    return written("compare", save_all("runs", runs), "--html")


def bisect():
    forks = [
        JudgedFork(step, step == 1, "", judged(f"fork {n}", step == 1, order(result=result)))
        for n, (step, result) in enumerate([(1, "found")] * 2 + [(2, "shipped")] * 3, 1)
    ]
    failed = read(order(exit_code=1))
    doomed = outline_of(failed, failed.calls[0])
    result = BisectResult(1, "likely", 0.8, forks, None, 7, 0.01, None, [1], doomed)
    return experiment_page(bisect_outline(result, Path("run.jsonl"), failed, "all"))


def sweep():
    careful = [judged(f"careful #{n}", None if n else True) for n in range(5)]
    groups = [group_of("careful", careful), group_of(MARKUP, [judged("hasty #0", False)])]
    texts = [
        ("prompt.txt", PROMPT),
        ("careful", PROMPT),
        (MARKUP, PROMPT.replace("Always", "Never")),
    ]
    result = SweepResult(groups, 12, 0.02, "the budget of $0.02 is spent")
    return experiment_page(sweep_outline(result, "prompt.txt", texts))


def faults():
    pay = request({"note": MARKUP}, "https://shop.example/pay")
    run = cassette((pay, response("", 504)), (pay, response("paid")))
    call, twice = "POST shop.example/pay", "the call was repeated"
    recorded = cassette((pay, response("paid")))
    refused = judged("429 at step 1", False, cassette((pay, response("", 429))), recorded)
    repeated = judged("timeout at step 1", True, run, recorded)
    trials = [
        FaultTrial(1, "429", False, call, False, MARKUP, refused, 1, None),
        FaultTrial(1, "timeout", True, call, True, twice, repeated, 1, 2),
    ]
    result = FaultsResult(["429", "500", "timeout", "cut"], trials, "it was interrupted")
    return experiment_page(faults_outline(result, "run.jsonl"))


def models():
    runs = []
    for model, run in {"large": order(), MARKUP: order("refund", "paid back")}.items():
        changes = changes_between(read(order()), read(run), Settings())
        for n in range(3):
            each = judged(f"{model} #{n}", model == "large", run)
            passed, reason = each.judgement.passed, each.judgement.reason
            test = "tests/test_orders.py::test_asks_before_a_refund"
            runs.append(
                ModelRun(
                    each.name, model, test, passed, reason, None, "a.jsonl", each, changes, False
                )
            )
    cut = judged("cut", None)
    runs.append(replace(runs[0], name=cut.name, passed=None, reason="no answer", summary=cut))
    result = ModelsResult(["large", MARKUP], "large", runs, 12, 0.02, None)
    return experiment_page(models_outline(result))


def session():
    """A coding agent's edit and command."""
    edit = {"file_path": "calc.py", "old_string": "def add(a, b):\n    a - b"}
    edit["new_string"] = f"def add(a, b):\n    {MARKUP}"
    run = tool_loop(
        ("Edit", edit, "done"),
        ("Bash", {"command": "pytest -q"}, f"1 passed {MARKUP}"),
        ("Read", {"path": "a.json"}, json.dumps({"parcel_weight": 3})),
    )
    return written("export", "html", saved(Path("session.jsonl"), run), "-o")


OVERVIEWS = {
    each.__name__: each for each in (review, suite, service, compare, bisect, sweep, faults, models)
}


def write_pages(folder):
    """Return the path of each page, by its kind."""
    makers = OVERVIEWS | {"session": session, "update": update}
    with chdir(folder):
        for name, make in makers.items():
            Path(f"{name}.html").write_bytes(make())
    return {name: folder / f"{name}.html" for name in makers}
