import json
from pathlib import Path
from typing import Any

import click

from ...replay.calibration import calibrate
from ...replay.errors import WiretapeError
from ...replay.findings import one_line
from ...replay.matching.rules import Rule
from ...replay.settings import FILE_NAME, find_settings, load_settings, own_table, read_toml
from ...replay.text import plural, printable
from .. import options, terminal
from ..output import write_output
from ..replaying import replayable, run_replay
from ..run import Launch
from ..verdict import print_verdict


@click.command("calibrate")
@options.cassette
@click.option("--write", is_flag=True, help="Add the rules to the settings file.")
@options.matching
@options.agent
def command(path: Path, words: tuple[str, ...], write: bool, **flags: Any) -> int:
    """Replay the unchanged agent and propose rules for what varied by itself.

    Prints the rules as TOML. Exits with 1 if the replay fails even with them.
    """
    cassette, settings = replayable(path), load_settings().with_flags(**flags)
    launch = Launch(words, quiet=True)
    terminal.say("replaying twice, to tell what varies from what has changed")
    runs = [run_replay(cassette, launch, settings, lenient=True).replayer for _ in range(2)]
    found = calibrate(cassette, runs[0].variations, runs[1].variations)
    for step, difference in found.changes[:10]:
        terminal.warn(f"no narrow rule covers step {step}: {one_line(difference)}")
    terminal.say(f"{plural(len(found.rules), 'rule')} to propose; replaying strictly as a check")
    checked = run_replay(cassette, launch, settings.with_flags(ignore=found.rules))
    click.echo(_toml(found.rules, "ignore").lstrip(), nl=False)
    print_verdict(checked.verdict, path, words, checked.exit_code)
    if found.rules and checked.verdict.name != "match":
        terminal.warn("these rules are not enough" + ", so they were not saved" * write)
    elif found.rules and write:
        terminal.say(f"added {plural(len(found.rules), 'rule')} to {_save(found.rules)}")
    elif found.rules:
        terminal.say("each rule hides that value from every replay. To keep them, pass --write.")
    return {"match": 0, "mismatch": 1, "unknown": 2}[checked.verdict.name]


def _save(rules: list[Rule]) -> Path:
    found = find_settings(Path.cwd())
    path = found[0] if found else Path(FILE_NAME)
    before = path.read_bytes() if found else b""
    table = "" if path.name.lower() == FILE_NAME else f"tool.{own_table(read_toml(path))}."
    added = _toml(rules, f"{table}ignore").encode()
    added = added.replace(b"\n", b"\r\n") if b"\r\n" in before else added
    write_output(path, before + added if before else added.lstrip())
    try:
        read_toml(path)
    except WiretapeError:
        write_output(path, before)
        raise WiretapeError(f"{path} has an inline `ignore` list: add the rules by hand") from None
    return path


def _toml(rules: list[Rule], table: str) -> str:
    return "".join(
        f"\n[[{table}]]\n" + "".join(f"{key} = {_string(v)}\n" for key, v in rule.parts.items())
        for rule in rules
    )


def _string(text: str) -> str:
    if "'" not in text and printable(text) == text:
        return f"'{text}'"
    return printable(json.dumps(text, ensure_ascii=False))
