"""The summary at the end of a test run, for the pytest plugin and the npm package to print."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ...replay.answering.stubs import unused_stubs_note
from ...reports.terminal.style import unstyled
from ...settings.file import load_settings
from ...traffic.cassette.reader import read_cassette
from ...traffic.errors import WiretapeError
from ...traffic.text import first_few, plural, printable
from .. import advice
from ..advice import Flags
from .trial_options import TrialOptions

_STALE = "These answers were given to the old requests, so their steps are marked as stale."
# By the kind that `session/outside.py` logs.
_OUTSIDE_TITLES = {
    "passed": "live calls to the hosts of the `pass` setting",
    "local": "connections on this machine that carry no HTTP, live and not checked",
    "unwatched": "not watched",
    "side traffic": "side traffic sent live outside any cassette",
    "live": "live calls outside any cassette",
    "refused": "FAILED: refused calls outside any cassette",
}

type NoteKind = Literal[
    "recorded",
    "updated",
    "failed",
    "accepted",
    "not accepted",
    "warnings",
    "stale",
    "stubbed",
    "used stub",
    "unused stub",
    "reused",
    "verdicts only",
]


@dataclass(frozen=True)
class CassetteNote:
    """What became of a cassette. An SDK only carries it from `tests/finish` to here."""

    kind: NoteKind
    cassette: str
    text: str = ""
    """For `stale` and `stubbed` the number of steps, and for `reused` what `for_reused` takes."""
    key: str = ""
    """Equal where the text is to be told only once."""
    old: str = ""
    new: str = ""
    """For `updated` and `failed`, the files with the old recording and the new one, if any."""


@dataclass(frozen=True)
class FailedTest:
    name: str
    causes: dict[str, str]
    remedy: str | None = None


@dataclass(frozen=True)
class TestRun:
    flags: Flags
    notes: list[CassetteNote]
    failures: list[FailedTest]
    outside: list[tuple[str, str, str]]
    """Each call with no cassette in use: its kind, its caller if known, and its address."""
    outside_advice: dict[str, str] = field(default_factory=dict[str, str])
    """By kind."""
    trial: TrialOptions | None = None
    run_folder: Path | None = None
    is_cut_off: bool = False
    """Whether the runner ended before all its tests had run."""


@dataclass(frozen=True)
class SummarySection:
    title: str
    lines: list[str]
    colour: str = "yellow"


@dataclass(frozen=True)
class TestRunSummary:
    sections: list[SummarySection]
    differences: SummarySection
    shared: dict[str, int]
    """The number in `differences` of each one that several tests have, by its key."""
    last_line: str


@dataclass
class _Group:
    text: str
    names: set[str]


def sum_up(run: TestRun) -> TestRunSummary:
    """Call this in the root folder of the cassettes."""
    notes = defaultdict[NoteKind, list[CassetteNote]](list)
    for note in run.notes:
        notes[note.kind].append(note)
    sections = [*_on_cassettes(notes), *_on_outside_calls(run)]
    groups = _grouped((each.name, *cause) for each in run.failures for cause in each.causes.items())
    shared = {key: n for n, key in enumerate(groups, 1) if len(groups[key].names) > 1}
    stale = {note.cassette: int(note.text) for note in notes["stale"]}
    caveats = [advice.for_stale_steps([*stale.values()], run.flags)] if stale else []
    if cassettes := {note.cassette for note in notes["verdicts only"]}:
        caveats.insert(0, advice.for_verdicts_only(len(cassettes), "cassette"))
    caveats += _on_answers(notes)
    last_line = f"wiretape: {'; '.join(caveats)}" if caveats else ""
    return TestRunSummary(sections, _on_differences(groups, run), shared, last_line)


def _on_answers(notes: dict[NoteKind, list[CassetteNote]]) -> Iterator[str]:
    """Tell which answers came from no live service."""
    counts = [map(int, note.text.split()) for note in notes["reused"]]
    totals = [sum(column) for column in zip(*counts, strict=True)]
    if totals and totals[0]:
        yield advice.for_reused(*totals)
    if stubbed := {note.cassette: int(note.text) for note in notes["stubbed"]}:
        steps = plural(sum(stubbed.values()), "stubbed step")
        yield f"{steps} in {plural(len(stubbed), 'cassette')}"
    used = {note.text for note in notes["used stub"]}
    if unused := unused_stubs_note(n.text for n in notes["unused stub"] if n.text not in used):
        yield printable(unused)


def _on_cassettes(notes: dict[NoteKind, list[CassetteNote]]) -> Iterator[SummarySection]:
    stale = {note.cassette for note in notes["stale"]}
    for kind in ("recorded", "updated", "warnings", "accepted", "not accepted"):
        names = {note.cassette for note in notes[kind]}
        if kind == "updated" and (notes[kind] or notes["failed"]):
            yield _review(notes[kind], notes["failed"])
            continue
        if not names:
            continue
        if kind == "recorded":
            lines = [printable(first_few(sorted(names)))]
        else:
            groups = _grouped((note.cassette, note.key, note.text) for note in notes[kind])
            lines = "\n".join(_told_once(groups, "cassette")).splitlines()
        if kind == "accepted" and names & stale:
            lines.append(_STALE)
        colour = "red" if kind == "not accepted" else "yellow"
        yield SummarySection(f"{kind}: {plural(len(names), 'cassette')}", lines, colour)


def _review(updated: list[CassetteNote], failed: list[CassetteNote]) -> SummarySection:
    """Compare all the cassettes at once, so that a change in behaviour comes first."""
    from ...reports.terminal.review import review_lines
    from ...trajectory.review.reviewing import review

    first = {note.cassette: note for note in reversed([*failed, *updated])}
    pairs = (
        (name, read_cassette(Path(note.old)) if note.old else None, read_cassette(Path(note.new)))
        for name, note in sorted(first.items())
        if note.new
    )
    saved, lost = {note.cassette for note in updated}, {note.cassette for note in failed}
    try:
        lines = list(unstyled(review_lines(review(pairs, load_settings(), lost))))
    except WiretapeError as error:
        lines = [printable(f"They could not be compared with the old ones: {error}")]
    titles = [f"updated: {plural(len(saved), 'cassette')}"] if saved else []
    titles += [f"failed: {plural(len(lost), 'run')}"] if lost else []
    return SummarySection("; ".join(titles), lines, "red" if lost else "yellow")


def _on_outside_calls(run: TestRun) -> Iterator[SummarySection]:
    for wanted, title in _OUTSIDE_TITLES.items():
        by_caller = defaultdict[str, Counter[str]](Counter)
        for kind, caller, call in sorted(run.outside):
            if kind == wanted:
                by_caller[caller or call][call] += 1
        if not by_caller:
            continue
        lines = [_line_of_caller(caller, calls) for caller, calls in by_caller.items()]
        lines += run.outside_advice.get(wanted, "").splitlines()
        total = sum(calls.total() for calls in by_caller.values())
        yield SummarySection(f"{title}: {total}", lines, "red" if wanted == "refused" else "yellow")


def _line_of_caller(caller: str, calls: Counter[str]) -> str:
    others = [call for call, _ in calls.most_common() if call != caller]
    return printable(f"{calls.total():4}  {caller}  {first_few(others)}".rstrip())


def _on_differences(groups: dict[str, _Group], run: TestRun) -> SummarySection:
    lines: list[str] = []
    for number, text in enumerate(_told_once(groups, "test"), 1):
        lines += [*f"{number}. {text}".splitlines(), ""]
    by_test: dict[str, str | None] = {}
    for each in run.failures:
        if by_test.setdefault(each.name, each.remedy) != each.remedy:
            by_test[each.name] = "update"
    lines += advice.for_changes([*by_test.values()], run.flags).splitlines()
    title = f"{plural(len(groups), 'difference')} in {plural(len(by_test), 'test')}"
    return SummarySection(title, lines, "red")


def _grouped(rows: Iterable[tuple[str, str, str]]) -> dict[str, _Group]:
    """Gather names by key. The rarest come first, since that is where a surprise hides."""
    groups: dict[str, _Group] = {}
    for name, key, text in sorted(rows):
        groups.setdefault(key, _Group(text, set())).names.add(name)
    return dict(
        sorted(groups.items(), key=lambda pair: (len(pair[1].names), sorted(pair[1].names)))
    )


def _told_once(groups: dict[str, _Group], noun: str) -> Iterator[str]:
    previous: set[str] = set()
    for group in groups.values():
        count = plural(len(group.names), noun)
        who = f"{count}: {first_few(sorted(group.names))}"
        if group.names == previous and len(previous) > 1:
            who = f"the same {count}"
        previous = group.names
        yield "\n".join(map(printable, [f"In {who}", *group.text.splitlines()]))
