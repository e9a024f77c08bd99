import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import click

from ....traffic.errors import WiretapeError
from ....traffic.text import plural
from ... import options, reading, terminal
from ...output import check_output, write_output


@click.command("otlp")
@options.cassette
@reading.reader
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="PATH|URL",
    help="A file (protobuf if it ends in .pb, else JSON), or a collector's OTLP/HTTP URL.",
)
@click.option("--content", is_flag=True, help="Include messages, arguments and results.")
def command(path: Path, reader: reading.Reader, output: str, content: bool) -> int:
    """Write the tree as OpenTelemetry spans, to a file or a collector."""
    try:
        from ....reports.otlp import spans as otlp
    except ImportError:
        raise WiretapeError(
            "this needs the `otlp` extra. In a clone: uv tool install '.[otlp]'"
        ) from None
    if re.fullmatch(r"[\w.-]+:\d+(/.*)?", output):
        raise WiretapeError(f"write a collector's address as a URL: http://{output}")
    trajectory = reader.run(path)
    reading.warn_of_gaps(trajectory)
    spans = otlp.spans_of(trajectory, reading.title(path.name, trajectory), content=content)
    if output.startswith(("http://", "https://")):
        has_path = bool(urlsplit(output).path.strip("/"))
        otlp.send(spans, output if has_path else f"{output.rstrip('/')}/v1/traces")
        terminal.say(f"sent {plural(len(spans), 'span')}")
    else:
        file = Path(output)
        check_output(file, [path])
        if file.suffix.lower() in (".pb", ".binpb"):
            write_output(file, otlp.as_protobuf(spans))
        else:
            write_output(file, json.dumps(otlp.as_json(spans)).encode() + b"\n")
        terminal.say(f"wrote {plural(len(spans), 'span')} to {file}")
    if any(call.duration is None for call in trajectory.calls):
        terminal.warn("the cassette has no timing, so spans have no length")
    return 0
