from dataclasses import asdict
from pathlib import Path

import click

from ...reports.bundle import Alteration, changes
from ...traffic.cassette import integrity
from ...traffic.errors import WiretapeError
from ...traffic.text import printable
from .. import options
from ..output import print_json


@click.command("verify")
@click.argument("path", metavar="FILE", type=options.FILE)
@options.as_json
def command(path: Path, as_json: bool) -> int:
    """Check that a cassette or a bundle is intact.

    This shows integrity, not authorship or correctness.
    """
    data = integrity.read_bytes(path)
    try:
        found = _changes(path, data)
    except WiretapeError as error:
        raise WiretapeError(f"cannot verify {path}: {error}") from None
    if as_json:
        print_json({"intact": not found, "findings": [asdict(change) for change in found]})
    elif found:
        for change in found:
            click.echo(printable(f"{change.kind} {change.file}: {change.reason}"))
    else:
        click.echo(printable(f"{path} is intact"))
    return 1 if found else 0


def _changes(path: Path, data: bytes) -> list[Alteration]:
    if data.startswith(b"PK") or path.suffix.lower() == ".zip":
        return changes(data)
    content = integrity.as_written(data)
    if not integrity.is_cassette(content):
        raise WiretapeError("it is neither a cassette nor a zip file")
    fault = integrity.fault(content)
    if fault:
        return [Alteration("changed", str(path), fault)]
    return []
