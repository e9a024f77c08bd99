"""One row for each conversation of a run that holds several."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from ...traffic.wire.jsontree import Json
from ..model import Call, Totals, Trajectory, errors_in
from ..summary import totals_json
from .splitting import states_its_conversation


@dataclass(frozen=True)
class Row:
    name: str | None
    """`None` for the exchanges that belong to no conversation."""
    began: datetime | None
    duration: float | None
    turns: int
    steps: int
    attributed: int
    """How many of its steps carry no ID."""
    errors: int
    totals: Totals
    doubtful: int
    """How many unassigned calls may be its own."""
    first_message: str

    def as_json(self) -> dict[str, Json]:
        totals = totals_json(self.totals)
        return {
            "id": self.name,
            "began": self.began and self.began.isoformat(),
            "duration": self.duration,
            "turns": self.turns,
            "steps": self.steps,
            "inferred_steps": self.attributed,
            "errors": self.errors,
            "cost": totals["cost"],
            "totals": totals,
            "unassigned": self.doubtful,
            "first_message": self.first_message,
        }


def rows(run: Trajectory) -> list[Row]:
    """List the conversations in the order in which they began, and then the rest if any."""
    groups = run.by_conversation
    names = sorted(groups, key=lambda name: name is None)
    return [_row(run, name, groups[name]) for name in names]


def conversations_json(run: Trajectory) -> dict[str, Json]:
    found = rows(run) if run.is_split else []
    return {
        "conversation": run.conversation,
        "conversations": [row.as_json() for row in found if row.name],
        "unassigned": next((row.as_json() for row in found if not row.name), None),
    }


def is_a_list(run: Trajectory) -> bool:
    """Tell whether a cassette is best shown as its conversations. An agent's run is not."""
    if sum(name is not None for name in run.by_conversation) < 2 or not run.is_split:
        return False
    is_stated = any(call.turn or states_its_conversation(call.exchange) for call in run.calls)
    return is_stated or run.exit_code is None


def notes_on(run: Trajectory, found: list[Row]) -> Iterator[str]:
    """Say what is inferred in a list of conversations, or may be missing from it."""
    named = [row for row in found if row.name]
    if inferred := sum(row.attributed for row in named):
        yield f"Calls with no ID that were placed by their time and content: {inferred:,}."
    if doubtful := sum(bool(call.may_belong_to) for call in run.calls):
        yield (
            f"Calls that could not be given to one conversation: {doubtful:,}. "
            "A cost with ≥ or ? may lack some of them."
        )
    if run.cassette.closing is None:
        yield "This recording was cut off: it is partial."
    if not named and run.calls:
        yield (
            "No exchange has a conversation's ID. Say where it is, as in "
            "--conversation-from X-Ticket or --conversation-from '$.ticket'."
        )


def _row(run: Trajectory, name: str | None, calls: list[Call]) -> Row:
    start, recorded_at = calls[0].exchange.start, run.cassette.header.recorded_at
    ends = [call.end for call in calls if call.end is not None]
    doubtful = run.doubtful_for(name)
    said = _user_messages(calls)
    return Row(
        name=name,
        began=recorded_at + timedelta(0, start) if recorded_at and start is not None else None,
        duration=round(max(ends) - start, 6) if ends and start is not None else None,
        turns=len(said),
        steps=len(calls),
        attributed=sum(call.is_attributed for call in calls),
        errors=len(errors_in(run, calls)),
        totals=replace(Totals.of(calls), unassigned=sum(call.billed for call in doubtful)),
        doubtful=len(doubtful),
        first_message=next(filter(None, said), ""),
    )


def _user_messages(calls: list[Call]) -> list[str]:
    """Return what the user said in each turn. With no inbound exchange, what the model was told."""
    if any(call.turn or call.may_belong_to for call in calls):
        return [call.turn.said for call in calls if call.turn and not call.turn.opens_socket]
    turns = [call for call in calls if call.is_turn and not (call.retry_of or call.fallback_from)]
    said: list[str] = []
    for call in turns:
        if call.continues or call.agent == turns[0].agent:
            said += [m.text for m in call.new_messages if m.role == "user" and m.text][-1:]
    return said
