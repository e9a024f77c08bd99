"""Finds where a value first appeared in a run, and each place that it went after that."""

from dataclasses import dataclass

from ...traffic.validation import as_json
from ...traffic.wire.jsontree import Json
from ..model import Trajectory
from .askers import Asker, askers
from .passages import passages
from .searching import TextSearch
from .sightings import Sighting, sightings


@dataclass(frozen=True, slots=True)
class Blame:
    text: str
    origin: Sighting | None
    hops: tuple[Sighting, ...]
    asked_by: tuple[Asker, ...] = ()
    """If the origin is a tool's answer: the calls that led to it, the nearest first."""

    def as_json(self) -> dict[str, Json]:
        fields = as_json(self)
        asked_by = fields.pop("asked_by")
        if isinstance(origin := fields["origin"], dict):
            origin["asked_by"] = asked_by
        return fields


def blame(trajectory: Trajectory, text: str) -> Blame:
    search, said = TextSearch(text), passages(trajectory)
    found = list(sightings(search, said))
    if not found:
        return Blame(text, None, ())
    origin, *hops = found
    return Blame(text, origin, tuple(hops), tuple(askers(trajectory, said, origin)))


def find_text(trajectory: Trajectory, text: str) -> list[Sighting]:
    """Return each place where the text appears, in time order."""
    return list(sightings(TextSearch(text), passages(trajectory)))
