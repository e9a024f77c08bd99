"""OTLP traces, in the conventions of GenAI, OpenInference or `ai`, and `wiretape export otlp`."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import cast

from ...cassette.ids import ExchangeIds
from ...cassette.model import Exchange, Header, Request, Response
from ...text import clip, first_few, plural
from ...wire.jsontree import Json
from ..draft import Draft
from ..source import Source
from ..yamltree import Tree
from . import exchanges, genai, openinference, otlp, vercel
from .call_ids import mend_call_ids
from .labels import Conversations, agent_of
from .model_call import ModelCall
from .otlp import Span
from .repeats import without_repeats
from .switches import advice
from .tool_calls import is_tool, mark_failed_results, tool_runs

_CONVENTIONS = (vercel, openinference, genai)
"""The first to recognise a span reads it."""
_MILLISECOND = 1_000_000
_OTHER_OPERATIONS = ("embedding", "embeddings", "rerank", "reranker", "text_completion")


@dataclass(eq=False)
class _Step:
    span: Span
    start: int | None
    end: int | None
    request: Request
    response: Response
    flaw: str | None = None


def recognises(tree: Tree) -> bool:
    return otlp.is_otlp(cast(Json, tree))


def read(source: Source) -> Draft:
    spans = otlp.read_spans(cast(Json, source.tree))
    calls = without_repeats(list(_model_calls(spans)))
    if not calls:
        raise ValueError(_why_nothing(spans))
    _take_silence_for_no_tools(calls)
    mend_call_ids(calls)
    conversations = Conversations(spans)
    mark_failed_results(spans, calls, conversations.of)
    steps = list(_model_steps(calls))
    for run in tool_runs(spans, calls, conversations.of):
        request, response = exchanges.tool_request(run), exchanges.tool_response(run)
        steps.append(_Step(run.span, run.start, run.end, request, response))
    draft = _as_draft(steps, conversations)
    if others := _calls_with_no_body(spans):
        reason = "spans hold no body for a call to another API, so a replay will refuse it"
        draft.skipped[reason] = others
    if (count := len({exchange.conversation for exchange in draft.exchanges})) > 1:
        draft.notes.append(
            f"it holds {count} conversations. To replay one, take it out with "
            "`wiretape extract CASSETTE --conversation ID -o ONE.jsonl`"
        )
    return draft


def _model_calls(spans: list[Span]) -> Iterator[ModelCall]:
    for span in spans:
        if convention := next((each for each in _CONVENTIONS if each.recognises(span)), None):
            call = convention.read(span)
            lacks_reply = call.reply.message is None and not span.exception()
            if lacks_reply or not (call.messages or call.instructions):
                call.gap = call.gap or ("dropped" if span.has_dropped_attributes else "hidden")
            yield call


def _take_silence_for_no_tools(calls: list[ModelCall]) -> None:
    """An instrumentation that lists the tools of one call would have listed those of another."""
    listing = {call.span.scope for call in calls if call.tools}
    for call in calls:
        if call.tools is None and call.span.scope in listing and not call.gap:
            call.tools = []


def _model_steps(calls: list[ModelCall]) -> Iterator[_Step]:
    replies: dict[str, str] = {}
    for call in calls:
        span, flaw = call.span, None
        if call.gap:
            writer = clip(span.scope, 80) or "the instrumentation"
            flaw = f"the spans of {writer} lack the content, so they cannot be replayed. "
            flaw += advice(span, call.gap)
        request = exchanges.model_request(call, replies)
        yield _Step(span, span.start, span.end, request, exchanges.model_response(call), flaw)
        if reply := call.reply.message:
            replies[reply.text.replace("\n", "")] = reply.text


def _as_draft(steps: list[_Step], conversations: Conversations) -> Draft:
    steps.sort(
        key=lambda step: (step.start or 0, step.span.count("wiretape.step") or 0, step.end or 0)
    )
    _part_what_only_seems_to_overlap(steps)
    has_times = all(s.start and s.end and not _is_timeless(s) for s in steps)
    origin = steps[0].start or 0
    # What an export of a cassette with no date begins at.
    began = datetime.fromtimestamp(origin / 1e9, UTC) if origin > 10**17 else None
    draft = Draft(Header(began, source="otlp"))
    numbering = ExchangeIds()
    ids = {step: numbering.next(step.request.method, step.request.url) for step in steps}
    tool_ids = {step.span: ids[step] for step in steps if is_tool(step.span)}
    for step in steps:
        start = end = None
        if has_times and step.start and step.end:
            start = round((step.start - origin) / 1e9, 6)
            end = max(start, round((step.end - origin) / 1e9, 6))
        makers = (tool_ids.get(span) for span in step.span.lineage())
        exchange = Exchange(
            ids[step],
            step.request,
            step.response,
            start,
            end,
            agent=agent_of(step.span),
            parent=next((each for each in makers if each and each != ids[step]), None),
            conversation=conversations.of(step.span) or None,
        )
        draft.add(exchange)
        if step.flaw:
            draft.flaws.append((exchange, step.flaw))
    return draft


def _part_what_only_seems_to_overlap(steps: list[_Step]) -> None:
    """JavaScript rounds a span's start down to the millisecond, and measures its length exactly."""
    for step, after in pairwise(steps):
        if step.start and step.end and after.start and after.start % _MILLISECOND == 0:
            if step.start < after.start < step.end < after.start + _MILLISECOND:
                step.end = after.start - 1000


def _is_timeless(step: _Step) -> bool:
    return bool(step.span.first("wiretape.time_unknown")) and not is_tool(step.span)


def _calls_with_no_body(spans: list[Span]) -> int:
    """Count the spans of HTTP clients, embeddings and the like, outside any model's call."""
    count = 0
    for span in spans:
        operation = span.word("gen_ai.operation.name", "openinference.span.kind").lower()
        is_http = span.is_client and span.first("http.request.method", "http.method")
        if is_http or operation in _OTHER_OPERATIONS:
            count += not any(c.recognises(each) for each in span.lineage() for c in _CONVENTIONS)
    return count


def _why_nothing(spans: list[Span]) -> str:
    if not spans:
        return "it is OTLP, and holds no span"
    scopes = first_few(dict.fromkeys(clip(span.scope, 80) or "no name" for span in spans))
    return (
        f"it holds {plural(len(spans), 'span')} (of {scopes}), and none of a call to a model. "
        "Instrument the model's SDK or the agent's framework, for OpenTelemetry GenAI or "
        "OpenInference"
    )
