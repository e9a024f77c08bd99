"""Where `record` and `serve record` write: one cassette, or a folder that rotates."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ..traffic.cassette.rotation import Limit, Rotation, parse_limit
from ..traffic.errors import WiretapeError
from .options import together


def _limit(_: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Limit | None:
    try:
        return parse_limit(values)
    except ValueError as error:
        raise WiretapeError(f"--{option.name}: {error}") from None


def destination(function: Callable[..., int]) -> Any:
    """Add the argument and two options, which reach the command as `path` and `rotation`."""

    @wraps(function)
    def command(path: str, rotate: Limit | None, keep: Limit | None, **others: Any) -> int:
        is_folder = not others.get("repeat") and (path.endswith("/") or Path(path).is_dir())
        if (keep or rotate) and not is_folder:
            flag = "--keep" if keep else "--rotate"
            if others.get("repeat"):
                raise WiretapeError(f"{flag} does not go with --repeat: it is for a service")
            raise WiretapeError(f"{flag} is for a folder. Name one with a slash, as in staging/")
        rotation = Rotation.of(rotate, keep) if is_folder else None
        return function(path=Path(path), rotation=rotation, **others)

    return together(
        click.argument("path", metavar="CASSETTE", type=click.Path()),
        click.option(
            "--keep",
            multiple=True,
            metavar="SIZE|AGE",
            callback=_limit,
            help="If CASSETTE is a folder, as in staging/: delete its oldest segments beyond a "
            "size, an age or both, such as 10GB,7d. By default 2GB.",
        ),
        click.option(
            "--rotate",
            multiple=True,
            metavar="SIZE|AGE",
            callback=_limit,
            help="Begin a folder's next segment at this size or age. By default 16MB,1h.",
        ),
    )(command)
