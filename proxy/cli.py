"""The `wiretape` command."""

import importlib
import sys

import click

from ..replay.errors import WiretapeError
from . import terminal

_COMMANDS = ("demo", "record", "replay", "serve")


class _Commands(click.Group):
    """Loads only the command that is run: start-up time is added to every replay."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return importlib.import_module(f".commands.{cmd_name}", __package__).command

    def invoke(self, ctx: click.Context) -> None:
        try:
            sys.exit(super().invoke(ctx))
        except WiretapeError as error:
            terminal.say(f"error: {error}", "red")
            sys.exit(2)
        except KeyboardInterrupt:  # click would exit with 1, which means findings.
            sys.exit(130)


@click.group("wiretape", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="wiretape")
def main() -> None:
    """Record an agent's HTTP calls, replay them offline, and fail on drift.

    Exit codes: 0 fine, 1 findings, 2 could not run.
    """
