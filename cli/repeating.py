"""`record --repeat`, from its flags to its output."""

import shlex
from pathlib import Path
from typing import Any

from ..reports.terminal.findings import last_few
from ..reports.terminal.style import style
from ..runner.budget import Budget
from ..runner.process import signals
from ..runner.spec import Agent, RunSpec
from ..runner.workflows.repeating import record_many
from ..session.plan import Mode, Plan
from ..settings.file import load_settings
from ..traffic.text import plural
from . import terminal
from .progress import with_progress
from .running import read_contract


def record_repeatedly(
    folder: Path,
    agent: Agent,
    flags: dict[str, Any],
    count: int,
    jobs: int,
    max_cost: float | None,
    *,
    overwrite: bool,
    contract: Path | None,
) -> int:
    settings = load_settings().with_flags(**flags)
    plan = Plan(Mode.RECORD, settings, overwrite=overwrite)
    spec = RunSpec(plan, agent, contract=read_contract(contract), warn=terminal.warn_once)
    budget = Budget(settings, max_cost)
    recordings = record_many(spec, folder, count, jobs, budget)
    terminal.warn(f"recording {plural(count, 'run')}, LIVE. The first shows what each takes.")
    saved = failed = 0
    for each in with_progress(recordings, count, "recording"):
        if each.warning:
            terminal.warn_once(each.warning)
        for line in last_few(each.stderr):
            terminal.detail(style(f"  {line}", dim=True))
        saved += each.saved
        failed += each.failed
        if each.saved and saved == 1 and count > 1:
            more = plural(budget.calls * (count - 1), "more call")
            terminal.say(f"the first run {budget.describe()}: expect about {more}")
    terminal.say(f"recorded {plural(saved, 'run')} to {folder}, and {budget.describe()}")
    if budget.stopped:
        terminal.say(f"stopped, because {budget.stopped}", "red")
    if failed:
        compare = shlex.join(["wiretape", "compare", str(folder)])
        terminal.say(f"{failed} of them failed. `{compare}` shows what those share.")
    signals.raise_if_signalled()
    return 0 if saved == count else 2
