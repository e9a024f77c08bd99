"""Tells a service that is down from an agent that is wrong."""

from dataclasses import replace

from ...session.connections import address
from ...session.recording.outage import outage_in
from ...traffic.cassette.model import Cassette
from ...traffic.text import clip
from ...trajectory.model import Trajectory


def outage_of(recorded: Trajectory, trajectory: Trajectory) -> str | None:
    """Describe the failed call that keeps a run from being judged, if there is one."""
    if outage := outage_in(_outbound(trajectory.cassette), _outbound(recorded.cassette)):
        return outage
    outbound = [call for call in trajectory.calls if call.kind != "inbound"]
    if not outbound:
        return None
    last = outbound[-1]
    response, where = last.exchange.response, address(last.exchange.request)
    if response is None:
        return f"{where} got no answer"
    if last.kind != "model" or response.status < 400:
        return None
    # A model may refuse a request for the agent's own fault, as it did in the recording.
    responses = [call.exchange.response for call in recorded.calls if call.kind == "model"]
    was_recorded = any(each and each.status == response.status for each in responses)
    if was_recorded and response.status != 429 and response.status < 500:
        return None
    return f"{where} got the status {response.status}: {clip(last.error or '', 200)}"


def _outbound(cassette: Cassette) -> Cassette:
    """Leave out a service's own replies. An error in those is the agent's, and no outage."""
    return replace(cassette, exchanges=tuple(e for e in cassette.exchanges if not e.inbound))
