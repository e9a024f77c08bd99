from contextlib import chdir
from typing import Any

import click

from ...replay.verdict.causes import SharedCause
from ...reports.terminal.findings import problem_lines, shared_lines, who
from ...reports.terminal.style import line
from ...runner.process import signals
from ...runner.suites.accepting import Accepted, PendingChanges
from ...runner.suites.suite import load_suite
from ...settings.rules import Rule
from ...traffic.errors import WiretapeError
from ...traffic.text import plural
from ...traffic.wire.jsontree import Json
from .. import suite_options
from ..output import print_json
from ..progress import with_progress
from ..views.suite import problems_json, verdicts_only_lines


def _fields(_: click.Context, __: click.Parameter, paths: tuple[str, ...]) -> list[Rule]:
    """Take `max_tokens` for `$.max_tokens`."""
    whole = [path if path.startswith(("$", "url.", "outcome")) else f"$.{path}" for path in paths]
    try:
        return [Rule(field=path) for path in whole]
    except ValueError as error:
        raise WiretapeError(f"--only: {error}") from None


@click.command("accept")
@suite_options.suite
@click.option("-y", "--yes", is_flag=True, help="Accept every difference that can be accepted.")
@click.option(
    "--only",
    multiple=True,
    metavar="PATH",
    callback=_fields,
    help="Accept the differences in this field, such as $.max_tokens, and no others. Repeatable.",
)
def command(
    names: tuple[str, ...],
    jobs: int,
    timeout: float,
    as_json: bool,
    yes: bool,
    only: list[Rule],
    **flags: Any,
) -> int:
    """Keep the recorded answers, and take the new requests. Offline and free.

    It takes only changes in what a model is told: its prompt, the tools on offer and its
    parameters. Each such step is stale from then on. It also takes a new result that the agent
    reports. Exits with 1 if a run still differs.
    """
    suite, pending = load_suite(timeout, **flags), PendingChanges()
    runs = suite.chosen(names)
    with chdir(suite.folder):
        pending.replay(runs, jobs, with_progress)
        for each in problem_lines(pending.refusals.rarest_first()):
            click.echo(each, err=as_json)
        differences = pending.differences.rarest_first()
        chosen = [each for each in differences if _is_chosen(each, yes, only, err=as_json)]
        accepted = pending.write({each.key for each in chosen})
    for error in accepted.errors:
        click.echo(line(error, "red"), err=True)
    for each in verdicts_only_lines(runs):
        click.echo(each, err=as_json)
    if as_json:
        print_json(_as_json(pending, accepted, chosen))
    else:
        _print_summary(pending, accepted)
    signals.raise_if_signalled()
    return pending.exit_code_after(accepted)


def _is_chosen(shared: SharedCause, yes: bool, only: list[Rule], *, err: bool) -> bool:
    [difference] = shared.finding.differences
    if only and not any(rule.covers(difference.path) for rule in only):
        return False
    click.echo("\n".join(shared_lines(shared)), err=err)
    if yes or only:
        return True
    try:
        return click.confirm("Accept this?", err=True)
    except click.Abort as abort:
        if isinstance(abort.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise WiretapeError("nobody answered, so nothing was changed. Pass --yes.") from None


def _print_summary(pending: PendingChanges, accepted: Accepted) -> None:
    click.echo()
    if accepted.names:
        steps, cassettes = plural(accepted.steps, "step"), plural(len(accepted.names), "cassette")
        what = steps if accepted.steps else "a new result"
        click.echo(line(f"accepted {what} in {cassettes}, with no live call", "green"))
        if accepted.steps:
            click.echo(line("their answers are now stale: `wiretape update --stale` asks again"))
    elif not (accepted.left or accepted.errors or pending.refused):
        click.echo(line(f"nothing to accept: {plural(pending.unchanged, 'run')} matched", "green"))
    if accepted.left:
        click.echo(line(f"still differs, as not all was chosen: {who(accepted.left)}", "yellow"))
    if pending.refused:
        click.echo(line(f"not accepted: {who(sorted(pending.refused))}", "red"))
        click.echo(line("if such a change is intended, `wiretape update` records it"))


def _as_json(pending: PendingChanges, accepted: Accepted, chosen: list[SharedCause]) -> Json:
    return {
        "accepted": list(accepted.names),
        "steps": accepted.steps,
        "differences": problems_json(chosen),
        "left": list(accepted.left),
        "refused": [*sorted(pending.refused)],
        "problems": problems_json(pending.refusals.rarest_first()),
        "errors": list(accepted.errors),
        "unchanged": pending.unchanged,
    }
