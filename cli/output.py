"""Writes the files that commands are asked for."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import click

from ..traffic.cassette.model import starts_like_a_cassette
from ..traffic.errors import WiretapeError
from ..traffic.wire import jsontree
from ..traffic.wire.jsontree import Json


def check_output(path: Path, inputs: Iterable[Path] = (), *, is_cassette: bool = False) -> None:
    """Refuse before the work is done, not after."""
    if any(path.exists() and other.exists() and path.samefile(other) for other in inputs):
        raise WiretapeError(f"cannot write {path}: it is also this command's input")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WiretapeError(f"cannot write {path}: {error.strerror}") from None
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise WiretapeError(f"cannot write {path}: it is a folder, or not writable")
    if not is_cassette and starts_like_a_cassette(opening(path)):
        raise WiretapeError(f"will not write over the cassette {path}. Is a file name missing?")


def opening(path: Path) -> bytes:
    """Return the first bytes of a regular file, if there is one to read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4096)
    return b""


def write_output(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise WiretapeError(f"cannot write {path}: {error.strerror}") from None


def append_output(path: Path, content: bytes) -> None:
    """Add all of it or nothing, and leave what the file holds alone, even on a full disk."""
    try:
        with path.open("ab", buffering=0) as file:
            size = file.tell()
            try:
                while content:
                    content = content[file.write(content) :]
            except OSError:
                file.truncate(size)
                raise
    except OSError as error:
        raise WiretapeError(f"cannot write {path}: {error.strerror}") from None


def write_json(path: Path, value: Json) -> None:
    write_output(path, json.dumps(jsontree.standard(value), indent=2).encode() + b"\n")


def print_json(value: Json) -> None:
    """Print it in ASCII, so that recorded text cannot steer a terminal."""
    click.echo(json.dumps(jsontree.standard(value)))


def print_result(to_json: Callable[[], Json], lines: Iterable[str], *, as_json: bool) -> None:
    if as_json:
        print_json(to_json())
    else:
        click.echo("\n".join(lines))
