from pathlib import Path

import click

from ....reports.html.comparison import diff_json, replay_json
from ....reports.html.page import page
from ....reports.html.service import service_page
from ....reports.saved_report import read_report
from ....runner.suites.problems import crash_of
from ....traffic.cassette.reader import read_cassette
from ....traffic.errors import WiretapeError
from ....traffic.text import plural
from ....trajectory.build import build_trajectory
from ....trajectory.diff.comparing import diff
from ....trajectory.service.listing import is_a_list
from ... import options, reading, terminal
from ...output import check_output, write_output
from . import output_option


@click.command("html")
@options.cassette
@reading.reader
@output_option
@click.option("--against", type=options.FILE, help="Another cassette, to show side by side.")
@click.option("--report", type=options.FILE, help="The report of a replay of this cassette.")
def command(
    path: Path, reader: reading.Reader, output: Path, against: Path | None, report: Path | None
) -> int:
    """Write a run, or a service's conversations, as one page that opens anywhere, offline."""
    if against and report:
        raise WiretapeError("give --against or --report, not both")
    if report and reader.conversation is not None:
        raise WiretapeError("a report is of a whole cassette: give --conversation or --report")
    settings = reader.settings
    recording = reader.recording(path)
    trajectory = recording.pick(reader.conversation)
    is_a_service = is_a_list(trajectory) and not (against or report)
    if not is_a_service:
        reading.warn_of_gaps(trajectory)
    if is_a_service:
        html = service_page(recording, trajectory, path.absolute().name)
    elif against:
        title, other_title = _titles(path, against)
        other = build_trajectory(read_cassette(against), settings)
        comparison = diff_json(diff(trajectory, other, settings))
        html = page(trajectory, title, comparison, (other, other_title))
    elif report:
        saved = read_report(report, trajectory.cassette)
        crash = crash_of(saved, saved.exit_code, saved.stderr)
        replay = replay_json(saved, saved.exit_code, saved.contract, crash)
        html = page(trajectory, path.name, replay)
    else:
        html = page(trajectory, reading.title(path.name, trajectory))
    check_output(output, filter(None, (path, against, report)))
    write_output(output, html)
    terminal.say(f"wrote {plural(len(trajectory.calls), 'step')} to {output}")
    return 0


def _titles(a: Path, b: Path) -> tuple[str, str]:
    """Name two cassettes by as much of the end of their paths as tells them apart."""
    parts_a, parts_b = a.absolute().parts, b.absolute().parts
    for length in range(1, max(len(parts_a), len(parts_b)) + 1):
        if parts_a[-length:] != parts_b[-length:]:
            return str(Path(*parts_a[-length:])), str(Path(*parts_b[-length:]))
    return a.name, b.name
