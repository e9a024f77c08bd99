from pathlib import Path

import click

from ...trajectory.service.listing import conversations_json, is_a_list
from ...trajectory.summary import summary_json
from ...trajectory.tree import build_tree
from .. import options, reading
from ..output import print_json
from ..views.conversations import conversation_lines
from ..views.tree import tree_lines


@click.command("show")
@options.cassette
@reading.reader
@options.as_json
def command(path: Path, reader: reading.Reader, as_json: bool) -> int:
    """Show a run as a tree, with time, tokens and cost.

    Of a service's folder or cassette, list the conversations.
    """
    run = reader.run(path)
    if as_json:
        print_json(summary_json(run, build_tree(run)) | conversations_json(run))
    elif is_a_list(run) or (path.is_dir() and not run.conversation):
        click.echo("\n".join(conversation_lines(run, path)))
    else:
        click.echo("\n".join(tree_lines(run, build_tree(run), reading.title(path.name, run))))
    return 0
