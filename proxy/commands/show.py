from pathlib import Path

import click

from ...replay.cassette.reader import read_cassette
from ...replay.text import clip, printable
from ...replay.wire import jsontree
from ...trajectory.exchanges import Row, rows
from .. import options, terminal


@click.command("show")
@options.cassette
@click.option("--json", "as_json", is_flag=True, help="Print every exchange as JSON.")
def command(path: Path, as_json: bool) -> int:
    """List a cassette's steps, with their models, tool calls and tokens."""
    cassette = read_cassette(path)
    if cassette.closing is None:
        terminal.warn("this recording was cut off")
    found = rows(cassette)
    if as_json:
        click.echo(jsontree.dumps({"exchanges": [row.as_json() for row in found]}))
    else:
        click.echo("\n".join(printable(_line(row)) for row in found) or "No exchanges.")
    return 0


def _line(row: Row) -> str:
    request, response, step = row.exchange.request, row.exchange.response, row.step
    words = [f"{row.number:>3}", str(response.status) if response else "---"]
    if step is None:
        words.append(f"{request.method} {clip(request.url, 64)}")
    else:
        words += [step.api, step.model or step.prompt.operation or request.method]
        if usage := step.reply.usage:
            counts = ("?" if n is None else n for n in (usage.input, usage.output))
            words.append("{} in, {} out".format(*counts))
        sent = step.prompt.messages if step.api == "mcp" else ()
        if calls := step.tool_calls or [call for message in sent for call in message.tool_calls]:
            words.append("calls " + ", ".join(call.name for call in calls))
    if row.error:
        words.append(f"error: {clip(row.error, 80)}")
    return "  ".join(words)
