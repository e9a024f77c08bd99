from pathlib import Path
from typing import Any

import click

from ...replay.verdict.findings import one_line
from ...runner.spec import Agent, RunSpec
from ...runner.surroundings.site import FileOptions
from ...runner.workflows.calibrating import Calibrator, addition_to_settings, as_toml
from ...session.plan import Mode, Plan, read_for_replay
from ...settings.file import load_settings
from ...traffic.text import plural
from .. import options, terminal
from ..output import append_output
from ..views.replay import print_replay


@click.command("calibrate")
@options.cassette
@click.option("--write", is_flag=True, help="Add the rules to the settings file.")
@options.files
@options.matching
@options.agent
def command(
    path: Path, words: tuple[str, ...], write: bool, files: FileOptions, **flags: Any
) -> int:
    """Replay the unchanged agent and propose rules for what varied by itself.

    Prints the rules as TOML. Exits with 1 if the replay fails even with them.
    """
    cassette, settings = read_for_replay(path), load_settings().with_flags(**flags)
    plan = Plan(Mode.REPLAY, settings, path, cassette)
    agent = Agent(words, files, output="quiet")
    found, checked = Calibrator(RunSpec(plan, agent, warn=terminal.warn_once)).run(terminal.say)
    click.echo(as_toml(found.rules).lstrip(), nl=False)
    if checked.verdict.name != "match":
        for step, difference in found.uncovered[:10]:
            where = f"step {step}" if step else "the run's files or result"
            terminal.warn(f"no safe rule covers {where}: {one_line(difference)}")
    print_replay(checked)
    if found.rules and checked.verdict.name != "match":
        consequence = ", so they were not saved" if write else ""
        terminal.warn(f"these rules are not enough{consequence}")
    elif found.rules and write:
        file, addition = addition_to_settings(found.rules)
        append_output(file, addition)
        terminal.say(f"added {plural(len(found.rules), 'rule')} to {file}")
    elif found.rules:
        terminal.say("each rule hides that value from every replay. To keep them, pass --write.")
    return {"match": 0, "mismatch": 1, "unknown": 2}[checked.verdict.name]
