from collections import Counter
from typing import Any

import click

from ...reports.terminal.style import style
from ...runner.workflows.doctor import Examination, examine
from ...session.connections import Link
from ...settings.file import load_settings
from ...traffic.text import plural
from ...traffic.wire.jsontree import Json
from .. import options, terminal
from ..output import print_json

_EXIT_CODES = {"fine": 0, "bypassed": 1, "unknown": 2}


@click.command("doctor")
@options.recording
@options.as_json
@options.agent
def command(words: tuple[str, ...], as_json: bool, **flags: Any) -> int:
    """Find the connections of COMMAND that a replay would refuse, or could not watch.

    The agent runs live, with its output on stderr, and nothing is recorded.
    """
    found = examine(words, load_settings().with_flags(**flags), terminal.warn)
    if as_json:
        print_json(_as_json(found))
    else:
        _print(found)
    return _EXIT_CODES[found.verdict]


def _as_json(found: Examination) -> Json:
    return {
        "verdict": found.verdict,
        "bypassed": _links_json(found.links_to("elsewhere")),
        "local": _links_json(found.links_to("machine")),
        "unreadable": list(found.seen.unreadable),
        "proxied": found.seen.proxied,
        "caught": found.seen.caught,
        "to_own_servers": found.links_to("run").total(),
        "doubt": found.doubt,
        "exit_code": found.exit_code,
        "not_seen": list(found.unwatched),
    }


def _links_json(links: Counter[Link]) -> Json:
    return [
        {
            "kind": "connection",
            "address": link.ip or link.host,
            "port": link.port,
            "host": link.host,
            "process": link.process,
            "pid": link.pid,
            "count": count,
            "cure": f"--pass {link.address}" if link.place == "elsewhere" else None,
        }
        for link, count in links.items()
    ]


def _print(found: Examination) -> None:
    came = plural(found.seen.proxied, "connection")
    terminal.say(f"{came} came to the proxy, and the seal brought {found.seen.caught} more")
    for link, count in found.seen.links.items():
        opened = f"{link.process or 'the agent'} opened {plural(count, 'connection')}"
        fate = "they stay live on replay"
        if link.place == "elsewhere":
            fate = f"a replay refuses them, unless you give it --pass {link.address}"
        terminal.detail(style(f"  {opened} to {link.request.url} with no HTTP: {fate}"))
    for each in found.seen.unreadable:
        terminal.detail(style(f"  {each}"))
    if refused := found.links_to("elsewhere").total() + len(found.seen.unreadable):
        terminal.say(f"a replay would refuse {plural(refused, 'connection')}", "red")
    elif not found.doubt:
        terminal.say("every connection was watched, and a replay would refuse none", "green")
    if found.doubt:
        terminal.warn(f"cannot tell about every call: {found.doubt}")
