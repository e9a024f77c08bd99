"""Read the folder that a service is recorded into, as one cassette.

The folder holds segments. Each is a cassette of its own, whose header names the replica that wrote
it. The one that a replica is still writing is a journal, and is read as far as it has come.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from ..errors import CassetteError
from .model import Cassette, Chunk, Closing, Event, Exchange, Machine, Response, journal_path
from .reader import read_cassette, read_header

_JOURNAL = journal_path(Path("segment")).suffix


def segments_in(folder: Path) -> list[Path]:
    """List its segments by the names that they have once they are finished."""
    files = [*folder.glob("*.jsonl"), *folder.glob(f"*.jsonl{_JOURNAL}")]
    named = {file.with_suffix("") if file.suffix == _JOURNAL else file for file in files}
    return sorted(filter(_is_segment, named))


def is_service_folder(path: Path) -> bool:
    return path.is_dir() and bool(segments_in(path))


def read_recording(path: Path) -> Cassette:
    """Read a cassette, or all the segments of a folder."""
    if not path.is_dir():
        return read_cassette(path)
    segments = list(filter(None, map(read_segment, segments_in(path))))
    if not segments:
        raise CassetteError(
            f"{path} holds no recording of a service. `wiretape serve record {path}/` makes one."
        )
    return joined(segments)


def read_segment(path: Path) -> Cassette | None:
    """Return `None` if it was deleted meanwhile. Its recorder may also finish it at any moment."""
    for file in (path, journal_path(path), path):
        try:
            return read_cassette(file)
        except CassetteError:
            if file.exists():
                raise
    return None


def joined(segments: Sequence[Cassette]) -> Cassette:
    """Put the segments on one timeline. Each exchange learns its replica."""
    began = min((s.header.recorded_at for s in segments if s.header.recorded_at), default=None)
    exchanges: dict[str, Exchange] = {}
    events: list[Event] = []
    routes: dict[str, str] = {}
    for number, segment in enumerate(segments):
        header = segment.header
        later = (header.recorded_at - began).total_seconds() if began and header.recorded_at else 0
        taken = (each.id for each in segment.exchanges if each.id in exchanges)
        names = {name: _other_id(name, number) for name in taken}
        for exchange in segment.exchanges:
            name = names.get(exchange.id, exchange.id)
            parent = exchange.parent and names.get(exchange.parent, exchange.parent)
            exchanges[name] = replace(
                moved_in_time(exchange, later), id=name, parent=parent, replica=header.replica
            )
        events += [replace(event, at=_later(event.at, later)) for event in segment.events]
        routes |= header.routes
    in_order = sorted(exchanges.values(), key=lambda exchange: exchange.start or 0)
    credentials = {name for s in segments if s.closing for name in s.closing.credentials}
    duration = max((exchange.end or 0 for exchange in in_order), default=0)
    machine = _machine_of(segments)
    return Cassette(
        replace(
            segments[-1].header, recorded_at=began, routes=routes, machine=machine, replica=None
        ),
        tuple(in_order),
        tuple(sorted(events, key=lambda event: event.at or 0)),
        Closing(duration=duration, credentials=tuple(sorted(credentials))),
    )


def _machine_of(segments: Sequence[Cassette]) -> Machine | None:
    """Each header holds only the facts that its replica's traffic had shown by then."""
    machines = [asdict(each.header.machine) for each in segments if each.header.machine]
    if not machines:
        return None
    latest = {name: fact for machine in machines for name, fact in machine.items() if fact}
    constants = {value for machine in machines for value in machine["constants"]}
    return replace(Machine(**latest), constants=tuple(sorted(constants)))


def moved_in_time(exchange: Exchange, seconds: float) -> Exchange:
    """Return it as if it had happened that much later."""
    if not seconds:
        return exchange
    return replace(
        exchange,
        start=_later(exchange.start, seconds),
        end=_later(exchange.end, seconds),
        response=exchange.response and _moved_response(exchange.response, seconds),
    )


def _moved_response(response: Response, seconds: float) -> Response:
    chunks = tuple(Chunk(chunk.size, _later(chunk.at, seconds)) for chunk in response.chunks)
    return replace(response, at=_later(response.at, seconds), chunks=chunks)


def _later(time: float | None, seconds: float) -> float | None:
    return None if time is None else max(round(time + seconds, 6), 0)


def _other_id(name: str, segment: int) -> str:
    return "x" + hashlib.sha256(f"{name} {segment}".encode()).hexdigest()[:12]


def _is_segment(path: Path) -> bool:
    header = read_header(path) or read_header(journal_path(path)) or read_header(path)
    return header is not None and header.replica is not None
