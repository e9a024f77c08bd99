"""Turn each command's result into a group of cases.

A run that matches is the case `trajectory`, and the agent's `exit code` is one too. In `diff`, a
changed state or outcome is the case `the run`.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...replay.difference import spell
from ...replay.verdict.findings import Finding, Verdict
from ...traffic.cassette.model import Cassette
from ...traffic.text import clip, plural
from ...trajectory.contracts.model import RuleResult
from ...trajectory.diff.model import Diff, Pair
from ...trajectory.tree import call_name
from ..terminal.findings import detail_lines, difference_lines, sentence
from ..terminal.style import unstyled
from ..terminal.verdict import all_notes, what_was_served
from .cases import Case, CaseGroup, FileLine
from .exchange_lines import ExchangeLines


def replay_cases(path: Path, verdict: Verdict, exit_code: int | None) -> CaseGroup:
    cases = list(_verdict_cases(path, verdict))
    if exit_code is not None:
        status = "fail" if exit_code else "pass"
        cases.append(
            Case("exit code", status, f"the agent exited with {exit_code}", FileLine(path))
        )
    return CaseGroup("replay", str(path), tuple(cases))


def check_cases(path: Path, cassette: Cassette, results: Sequence[RuleResult]) -> CaseGroup:
    places = ExchangeLines(path)
    cases = [_rule_case(result, cassette, places) for result in results]
    if not cases:
        cases.append(Case("contract", "unknown", "no rule was checked", FileLine(path)))
    return CaseGroup("check", str(path), tuple(cases))


def diff_cases(a: Path, b: Path, diff: Diff) -> CaseGroup:
    in_a, in_b = ExchangeLines(a), ExchangeLines(b)
    cases = [_pair_case(pair, in_a, in_b) for pair in diff.changes]
    if diff.run:
        details = unstyled(difference_lines(diff.run))
        cases.append(
            Case("the run", "fail", "what the agent reported changed", FileLine(b), details)
        )
    for name, path in (("a", a), ("b", b)):
        if name in diff.partial:
            cases.append(Case("recording", "unknown", f"{path} was cut off", FileLine(path)))
    if not cases:
        steps = plural(len(diff.pairs), "step")
        cases.append(Case("trajectory", "pass", f"no difference in {steps}"))
    return CaseGroup("diff", f"{a} → {b}", tuple(cases))


def passed_case(name: str, verdict: Verdict, place: FileLine) -> Case:
    return Case(name, "pass", what_was_served(verdict), place, all_notes(verdict))


def _rule_case(result: RuleResult, cassette: Cassette, places: ExchangeLines) -> Case:
    steps = () if result.status == "pass" else result.steps
    exchange = cassette.exchanges[steps[0] - 1].id if steps else None
    return Case(result.name, result.status, result.located_message, places.of(exchange))


def _verdict_cases(path: Path, verdict: Verdict) -> Iterator[Case]:
    if verdict.name == "match":
        yield passed_case("trajectory", verdict, FileLine(path))
    elif verdict.name == "unknown":
        yield Case("trajectory", "unknown", f"no verdict: {verdict.doubt}", FileLine(path))
    if not verdict.findings:
        return
    places = ExchangeLines(path)
    first, *others = verdict.findings
    # A finding that an earlier one explains is counted, and gets no case of its own.
    yield _finding_case(first, places, following=sum(each.follows for each in others))
    for finding in others:
        if not finding.follows:
            yield _finding_case(finding, places)


def _finding_case(finding: Finding, places: ExchangeLines, following: int = 0) -> Case:
    details = list(unstyled(detail_lines(finding)))
    if following:
        details.append(f"Following from this: {plural(following, 'more finding')}.")
    name = f"{finding.kind}: {finding.headline}"
    return Case(name, "fail", sentence(finding), places.of(finding.exchange), tuple(details))


def _pair_case(pair: Pair, in_a: ExchangeLines, in_b: ExchangeLines) -> Case:
    call = pair.call
    steps: list[str] = []
    places = in_a
    if pair.a:
        steps.append(f"{pair.a.number} of A")
    if pair.b:
        steps.append(f"{pair.b.number} of B")
        places = in_b
    details: list[str] = []
    for part, differences in (("request", pair.request), ("response", pair.reply)):
        if differences:
            details += [f"In the {part}:", *unstyled(difference_lines(differences))]
    if call.step and pair.kind in ("added", "removed"):
        for asked in call.step.tool_calls:
            details.append(f"calls {asked.name} {spell(asked.arguments)}")
    return Case(
        f"{pair.kind}: step {call.number}, {clip(call_name(call), 200)}",
        "fail",
        f"step {', '.join(steps)} was {pair.kind}",
        places.of(call.exchange.id),
        tuple(details),
    )
