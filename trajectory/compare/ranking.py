"""Tests every trait against the split into failed and passed, and puts causes before effects.

An effect often splits the runs as well as its cause does, or better: every failed run ends with
an apology. So strength only picks the story. Its first suspect is the earliest one that is nearly
as strong and shows in the same runs.
"""

from dataclasses import dataclass, replace
from statistics import median
from typing import get_args

from .statistics import SIGNIFICANT, ManyTests, fisher
from .table import RunSet, TraitTable
from .traits import REPLY, Kind, Relation, RunMoment, Trait

_SHARE_OF_WORDING = 0.2
"""Of the allowed false alarms. Words are so many that they would drown what the agent did."""
_ALARM = SIGNIFICANT / 2
"""What the strongest suspect of a story must reach. It keeps false alarms well under 1 in 20."""
_NEARLY_AS_STRONG = 0.7
_SAME_RUNS = 0.8
_WORTH_A_LOOK = 0.5
_MOST_CANDIDATES = 400
"""Of behaviour, and again of wording."""
_MOST_STORIES = 5
_MOST_EFFECTS = 5
_MOST_LEADS = 3
_KINDS: tuple[Kind, ...] = get_args(Kind.__value__)
_RELATIONS: tuple[Relation, ...] = get_args(Relation.__value__)


@dataclass(frozen=True)
class Suspect:
    trait: Trait
    absent: bool
    """Whether it is the lack of the trait that goes with failure."""
    runs: RunSet
    """Those that it holds for."""
    failed: int
    passed: int
    gap: float
    """Its share of the failed runs, less its share of the passed ones."""
    raw_p: float
    p: float = 1.0
    """Corrected for all the candidates."""
    words: str | None = None
    """The whole phrase that the trait's words are part of."""


@dataclass(frozen=True)
class Story:
    cause: Suspect
    effects: list[Suspect]
    """What the same runs show at the same time or later."""


@dataclass(frozen=True)
class Ranking:
    stories: list[Story]
    leads: list[Suspect]
    """What chance could still explain."""
    candidates: int


class Ranker:
    def __init__(self, table: TraitTable, failed: RunSet) -> None:
        self._table = table
        self._everyone = (1 << table.size) - 1
        self._failed = failed
        self._sizes = failed.bit_count(), table.size - failed.bit_count()
        self._tested = [self._test(trait) for trait in table.shared_traits()]

    def rank(self) -> Ranking:
        behaviour = [each for each in self._tested if not each.trait.is_wording]
        wording = [each for each in self._tested if each.trait.is_wording]
        best = self._corrected(behaviour, 1 - _SHARE_OF_WORDING)
        best += self._corrected(wording, _SHARE_OF_WORDING)
        best.sort(key=_strength)
        stories = self._stories([each for each in best if each.p <= SIGNIFICANT], best, _ALARM)
        told = {each.trait.subject for s in stories for each in (s.cause, *s.effects)}
        weak = [each for each in best if _ALARM < each.p < _WORTH_A_LOOK]
        weak = [each for each in weak if each.trait.subject not in told]
        if stories:
            weak = [each for each in weak if self._leads_to(each, stories[0].cause)]
        leads = [story.cause for story in self._stories(weak, [], _WORTH_A_LOOK)]
        return Ranking(stories, leads[:_MOST_LEADS], len(self._tested))

    def _test(self, trait: Trait) -> Suspect:
        runs = self._table.runs_with(trait)
        all_failed, all_passed = self._sizes
        failed = (runs & self._failed).bit_count()
        passed = runs.bit_count() - failed
        p = fisher(failed, all_failed, passed, all_passed)
        gap = failed / all_failed - passed / all_passed
        if gap >= 0:
            return Suspect(trait, False, runs, failed, passed, gap, p)
        others = self._everyone ^ runs
        return Suspect(trait, True, others, all_failed - failed, all_passed - passed, -gap, p)

    def _corrected(self, family: list[Suspect], share: float) -> list[Suspect]:
        """Give the strongest of a family of tests, each with its corrected p-value."""
        tests = self._many_tests(family)
        best: dict[tuple[object, ...], Suspect] = {}
        for each in sorted(family, key=_strength):
            p = min(tests.corrected(each.raw_p) / share, 1.0)
            if p == 1 or len(best) == _MOST_CANDIDATES:
                break
            if self._says_more_than_its_tool(each):
                key = each.trait.kind, each.trait.subject, each.runs, self._usual_moment(each)
                best.setdefault(key, replace(each, p=p))
        return list(best.values())

    def _many_tests(self, family: list[Suspect]) -> ManyTests:
        # Traits that split the runs in the same way are one test.
        splits = {min(each.runs, self._everyone ^ each.runs) for each in family}
        return ManyTests((split.bit_count() for split in splits), *self._sizes)

    def _says_more_than_its_tool(self, suspect: Suspect) -> bool:
        """Leave out what only repeats that a tool was called, such as its place in the order."""
        trait = suspect.trait
        if trait.kind not in ("argument", "result", "order"):
            return True
        callers = self._table.runs_with(Trait("tool", trait.owner))
        if trait.kind != "order":
            return self._table.runs_with(trait) != callers
        callers &= self._table.runs_with(Trait("tool", str(trait.parsed_value)))
        failed, passed = callers & self._failed, callers & ~self._failed
        counts = suspect.runs & failed, failed, suspect.runs & passed, passed
        return not suspect.absent and fisher(*map(int.bit_count, counts)) <= SIGNIFICANT

    def _stories(self, strong: list[Suspect], others: list[Suspect], limit: float) -> list[Story]:
        stories: list[Story] = []
        while strong and strong[0].p <= limit and len(stories) < _MOST_STORIES:
            strongest = first = strong[0]
            for each in strong:
                if each.gap >= _NEARLY_AS_STRONG * strongest.gap and self._leads_to(each, first):
                    first = each
            first = self._argument_behind(first, others) or first
            story = [each for each in strong if each is strongest or self._overlap(each, first)]
            traits = {each.trait for each in story}
            strong = [each for each in strong if each.trait not in traits]
            stories.append(Story(self._with_phrase(first), self._effects(first, story)))
        return stories

    def _effects(self, cause: Suspect, story: list[Suspect]) -> list[Suspect]:
        """Pick the strongest suspect about each other subject, and put them in order of time."""
        by_subject = {_topic(cause): cause}
        for each in story:
            if each.gap >= _NEARLY_AS_STRONG * cause.gap:
                by_subject.setdefault(_topic(each), each)
        effects = list(by_subject.values())[1 : _MOST_EFFECTS + 1]
        return [self._with_phrase(each) for each in sorted(effects, key=self._usual_moment)]

    def _argument_behind(self, result: Suspect, others: list[Suspect]) -> Suspect | None:
        """Find what a suspect result was asked with. Only that tool's arguments compete."""
        if result.trait.kind not in ("result", "error"):
            return None
        wanted = "argument", result.trait.owner
        rivals = [each for each in self._tested if each.trait[:2] == wanted]
        tests = self._many_tests(rivals)
        for each in others:
            if each.trait[:2] == wanted and self._leads_to(each, result):
                if tests.corrected(each.raw_p) <= SIGNIFICANT:
                    return each
        return None

    def _overlap(self, a: Suspect, b: Suspect) -> bool:
        return self._covers(a, b) or self._covers(b, a)

    def _covers(self, a: Suspect, b: Suspect) -> bool:
        """Tell whether `a` holds for most of the failed runs that `b` holds for."""
        return (a.runs & b.runs & self._failed).bit_count() >= _SAME_RUNS * b.failed

    def _leads_to(self, a: Suspect, b: Suspect) -> bool:
        if a.gap < _NEARLY_AS_STRONG * b.gap or not self._covers(a, b):
            return False
        times_a, times_b = self._times(a), self._times(b)
        shared = times_a.keys() & times_b.keys()
        if not (a.absent or b.absent):
            shared = {run for run in shared if (a.runs & b.runs) >> run & 1}
        if not shared:
            return self._usual_moment(a) < self._usual_moment(b)
        return sum(times_a[run] < times_b[run] for run in shared) > len(shared) / 2

    def _times(self, suspect: Suspect) -> dict[int, RunMoment]:
        """Give its moment in each run. A run that lacks it has the moment where it would be."""
        trait = suspect.trait
        moments = self._table.moments(trait)
        if trait.kind == "phrase":
            return self._table.places[trait.owner] | moments
        tool = self._table.moments(Trait("tool", trait.owner))
        phase = next(iter(moments.values())).phase if trait.kind == "result" else REPLY
        return {run: RunMoment(moment.step, phase) for run, moment in tool.items()} | moments

    def _usual_moment(self, suspect: Suspect) -> float:
        moments = self._table.moments(suspect.trait).values()
        return median(step + phase / 3 for step, phase in moments)

    def _with_phrase(self, suspect: Suspect) -> Suspect:
        """Join the pairs of words that always show together into the phrase that they make."""
        trait = suspect.trait
        if not trait.is_wording:
            return suspect
        moments = self._table.moments(trait)
        pairs: list[list[str]] = []
        for each in self._tested:
            if each.runs == suspect.runs and each.trait[:4] == trait[:4]:
                if " " in each.trait.value and self._table.moments(each.trait) == moments:
                    pairs.append(str(each.trait.parsed_value).split())
        return replace(suspect, words=_joined(str(trait.parsed_value).split(), sorted(pairs)))


def _joined(words: list[str], pairs: list[list[str]]) -> str:
    following, leading = dict(pairs), {second: first for first, second in pairs}
    while (word := following.get(words[-1])) and word not in words:
        words.append(word)
    while (word := leading.get(words[0])) and word not in words:
        words.insert(0, word)
    return " ".join(words)


def _topic(suspect: Suspect) -> tuple[str, str]:
    trait = suspect.trait
    if trait.kind == "phrase":
        return trait.kind, trait.owner.split()[0]
    return trait.kind, trait.owner


def _strength(suspect: Suspect) -> tuple[object, ...]:
    """Sort the strongest first, and among equals the one that is plainest to read."""
    trait = suspect.trait
    return (
        _rounded(suspect.p),
        _rounded(suspect.raw_p),
        -round(suspect.gap, 9),
        suspect.absent,
        _KINDS.index(trait.kind),
        _RELATIONS.index(trait.relation),
        trait.subject,
        -len(trait.value),
        trait.value,
    )


def _rounded(p: float) -> float:
    return float(f"{p:.6e}")
