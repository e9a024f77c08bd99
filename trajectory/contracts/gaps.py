"""Finds what a recording lacks. A rule that meets such a gap is unknown, and does not pass."""

from typing import NamedTuple

from ..model import Call, Trajectory
from ..tools import named_tool
from .names import is_among, meant_tools, not_offered


class Note(NamedTuple):
    """Something that breaks a rule, or that is missing."""

    message: str
    step: int | None = None


def cut_off(run: Trajectory) -> list[Note]:
    return [] if run.cassette.closing else [Note("the recording was cut off")]


def not_decoded(run: Trajectory) -> list[Note]:
    """Note the calls that seem to be a model's, and that are not counted as such."""
    calls = [call for call in run.calls if call.step is None]
    return [Note(call.not_understood, call.number) for call in calls if call.not_understood]


def unfinished(run: Trajectory) -> list[Note]:
    calls = [call for call in run.calls if call.finish == "unfinished"]
    return [Note("the model's reply stops before its end", call.number) for call in calls]


def in_model_calls(run: Trajectory) -> list[Note]:
    if gaps := cut_off(run) + not_decoded(run):
        return gaps
    # An agent that went round the proxy leaves a recording that breaks no rule.
    if not any(call.kind == "model" for call in run.calls):
        return [Note("no model call was recorded")]
    return []


def hidden_tool_calls(run: Trajectory) -> list[Note]:
    """Note each place where a tool may have been called unseen."""
    message = "the model calls tools from its text, so not all calls can be seen"
    in_text = [Note(message, call.number) for call in run.calls if call.acts_in_text]
    unread = [Note(call.not_understood, call.number) for call in run.calls if call.not_understood]
    return cut_off(run) + unread + unfinished(run) + in_text


def in_tool_calls(run: Trajectory) -> list[Note]:
    if gaps := hidden_tool_calls(run):
        return gaps
    return [] if run.tools else in_model_calls(run)


def in_tokens(run: Trajectory) -> list[Note]:
    calls = [call for call in run.calls if _lacks_tokens(call)]
    return in_model_calls(run) + [Note("no token count was reported", c.number) for c in calls]


def in_cost(run: Trajectory) -> list[Note]:
    gaps = in_model_calls(run)
    for call in run.calls:
        if call.step is None or not call.billed:
            continue
        # Speech and reranking may be priced by other things than tokens.
        is_by_tokens = call.usage is not None and call.step.reply.cost is None
        if call.cost is None or (is_by_tokens and _lacks_tokens(call)):
            model = call.step.model or "the model"
            gaps.append(Note(f"the cost of {model} is not known", call.number))
    return gaps


def unknown_tools(run: Trajectory, *patterns: str) -> list[Note]:
    """Note each name that is no tool's: a rule on it could not have failed."""
    return [Note(message) for pattern in patterns if (message := not_offered(run, pattern))]


def unassigned_uses(run: Trajectory, pattern: str) -> list[Note]:
    """Note a use that may be its own. Some of the unassigned calls can break what all would not."""
    names = [named_tool(call)[0] for call in run.doubtful]
    names += [asked.name for call in run.doubtful if call.step for asked in call.step.tool_calls]
    used = [name for name in names if name and is_among(name, [pattern])]
    return [Note(f"an unassigned call of {name} may belong to this conversation") for name in used]


def misspelled_ban(run: Trajectory, pattern: str) -> list[Note]:
    """Note only a plain slip, since it is right to forbid a tool that is not offered."""
    return unknown_tools(run, pattern) if meant_tools(run, pattern) else []


def _lacks_tokens(call: Call) -> bool:
    if not call.billed or not call.step:
        return False
    if call.finish == "unfinished":  # Its counts are those of the stream so far.
        return True
    usage = call.usage
    if usage is None or usage.input is None:
        return True
    return usage.output is None and call.step.api != "embeddings"
