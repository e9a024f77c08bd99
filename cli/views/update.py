"""What `update` is about to do, and what it did."""

from collections.abc import Iterator

from ...reports.terminal.findings import who
from ...reports.terminal.style import line, style
from ...runner import advice
from ...runner.suites.updating import Need, Survey, Update
from ...traffic.text import plural, shortened
from ...traffic.wire.jsontree import Json
from .suite import problems_json

_MOST_LISTED = 15


def estimate_lines(survey: Survey, *, whole: bool) -> Iterator[str]:
    needs = survey.needs
    if not needs:
        yield line("no run needs a live call")
        return
    if whole:
        for text in shortened(needs, _MOST_LISTED, lambda n: f"{n.run.name}: {_described(n)}"):
            yield style(f"  {text}")
    known = [need for need in needs if need.calls is not None]
    if known:
        calls = plural(sum(need.calls or 0 for need in known), "live call")
        runs = plural(len(known), "run")
        if reusable := sum(need.reusable for need in known):
            yield line(f"{runs} to update: up to {calls}, for {_cost_of(known)}", "yellow")
            yield line(f"{reusable} of those will not be made if their request is unchanged")
        else:
            yield line(f"{runs} to update: about {calls}, for {_cost_of(known)}", "yellow")
    if missing := len(needs) - len(known):
        runs = plural(missing, "run")
        yield line(f"{runs} to record for the first time: calls and cost unknown", "yellow")


def summary_lines(survey: Survey, update: Update) -> Iterator[str]:
    if update.saved:
        yield line(f"updated {who(sorted(update.saved))}", "green")
    if survey.needs:
        yield line(update.budget.describe())
    if update.reused:
        yield line(
            advice.for_reused(update.reused, update.budget.model_calls, update.reused_loosely)
        )
    if survey.unchanged:
        yield line(f"{plural(len(survey.unchanged), 'run')} matched, with no live call")
    if survey.failed:
        yield line(f"failed: {who(sorted(survey.failed))}", "red")
    if update.budget.stopped and update.left:
        yield line(f"stopped, because {update.budget.stopped}", "red")
    if update.left:
        yield line(f"left as it was: {who(update.left)}", "red")


def survey_json(survey: Survey) -> dict[str, Json]:
    needs: list[Json] = []
    for need in survey.needs:
        needs.append(
            {
                "name": need.run.name,
                "why": need.why,
                "from_step": need.first_live + 1,
                "calls": need.calls,
                "cost": need.cost,
                "reusable": need.reusable,
            }
        )
    return {
        "estimates": needs,
        "unchanged": [*sorted(survey.unchanged)],
        "failed": [*sorted(survey.failed)],
        "problems": problems_json(survey.problems.rarest_first()),
    }


def update_json(survey: Survey, update: Update) -> dict[str, Json]:
    budget = update.budget
    return {
        **survey_json(survey),
        "updated": [*sorted(update.saved)],
        "left": [*update.left],
        "stopped": budget.stopped if update.left else None,
        "live_calls": budget.calls,
        "reused": update.reused,
        "reused_loosely": update.reused_loosely,
        "cost": budget.cost,
    }


def _described(need: Need) -> str:
    if need.calls is None:
        return "not recorded yet"
    if need.calls == 0:
        return "only its result changed; no live call"
    calls = ("up to " if need.reusable else "") + plural(need.calls, "call")
    return f"{need.why}; live from step {need.first_live + 1}: {calls}, {_cost_of([need])}"


def _cost_of(needs: list[Need]) -> str:
    costs = [need.cost for need in needs if need.cost is not None]
    if not costs:
        return "an unknown cost"
    if len(costs) < len(needs):
        return f"${sum(costs):.4f} and some of unknown cost"
    return f"${sum(costs):.4f}"
