"""What a replay does otherwise if its cassette was imported from spans.

A live call to a model is put in the cassette's form, and its answer is written in the API that it
used. A tool that the agent simply runs never shows in a replay, so only the tools that it reports
with the helper are required.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ...traffic.cassette import from_spans, local
from ...traffic.cassette.model import Document, Exchange, Request, Response
from ...traffic.providers import spans
from ...traffic.providers.decode import Decoder, layout_of, provider_of
from ...traffic.providers.kept_state import items_kept_from, with_kept_items
from ...traffic.providers.parameters import in_common_words
from ...traffic.providers.provider import ApiRequest, DecodeCache
from ...traffic.providers.shapes import Object, text
from ...traffic.text import first_few, plural
from ..matching.held import not_held
from ..verdict.diagnosis import NEVER_ASKED
from ..verdict.findings import Finding

_NEVER_HELD = (
    "the cassette was imported from spans, so these were not compared: addresses, headers, the API "
    "and its streaming, the order in which tools ran, and reasoning or hosted tools in the history"
)
_MOST_NAMED = 20


class SpanAnswers:
    """It changes nothing for any other cassette."""

    def __init__(self, exchanges: Sequence[Exchange], never_required: set[int]) -> None:
        self._never_required = never_required
        self._exchanges = exchanges
        self._urls: dict[str, str] = {}
        """By model."""
        self._tools: dict[str, int] = {}
        """The index of each tool's call, by its exchange's ID."""
        for index, exchange in enumerate(exchanges):
            request = exchange.request
            if from_spans.is_model_call(request) and isinstance(request.body, Document):
                self._urls.setdefault(text(request.body.value, "model"), request.url)
            elif local.tool_name(request) is not None and from_spans.is_imported(request):
                self._tools[exchange.id] = index
        made_by_tools = {i for i, each in enumerate(exchanges) if each.parent in self._tools}
        self.optional = {*self._tools.values(), *made_by_tools}
        """The exchanges of which only the run shows whether it needs them."""
        self._asked: dict[int, Request] = {}
        self._kept: Object = {}
        self._not_held: dict[str, None] = {}
        self._other_apis: dict[str, None] = {}

    @property
    def is_in_use(self) -> bool:
        return bool(self._urls)

    def as_stored(self, request: Request) -> Request:
        """Put a live call to a model in the cassette's form. Leave any other as it is."""
        if not self.is_in_use:
            return request
        asked = ApiRequest.of(with_kept_items(request, self._kept))
        provider = provider_of(asked)
        if provider is None or not provider.is_conversation or from_spans.is_model_call(request):
            return request
        prompt = provider.read_prompt(asked, DecodeCache())
        is_no_chat = prompt.operation or request.url.endswith(("/compact", "/v1/completions"))
        if provider.write_reply is None or is_no_chat:
            self._other_apis[provider.api] = None
            return request
        parameters = in_common_words(layout_of(provider.api), asked.body)
        body = spans.body_of(prompt, parameters, provider.result_form)
        body[spans.NOT_IN_THE_API] = [*provider.lacks]
        url = self._urls.get(prompt.model or "") or next(iter(self._urls.values()))
        return Request("POST", url, body=Document(body))

    def matched(self, index: int, live: Request, stored: Request) -> None:
        """Note the request that an exchange answers. `stored` is what `as_stored` made of it."""
        recorded = self._exchanges[index].request
        if self.is_in_use and from_spans.is_imported(recorded):
            self._asked[index] = live
            self._not_held |= dict.fromkeys(not_held(recorded, stored))

    def written(self, index: int, response: Response) -> Response:
        """Write an exchange's answer in the API that it was asked for in."""
        if index not in self._asked or response.status >= 400:
            return response
        asked = ApiRequest.of(self._asked[index])
        provider = provider_of(asked)
        step = Decoder().step(replace(self._exchanges[index], response=response))
        if provider is None or provider.write_reply is None or step is None:
            return response
        written = provider.write_reply(replace(step.reply, model=step.model), asked)
        self._kept |= items_kept_from(written)
        return written

    def not_needed(self, served: Collection[int]) -> set[int]:
        """Return the calls of tools that ran unseen, and those inside tools that did not run."""
        reported = {self._exchanges[index].request.url for index in served}
        found: set[int] = set()
        skipped: set[str] = set()
        """The tools whose bodies did not run."""
        for index in sorted(self.optional):
            exchange = self._exchanges[index]
            is_tool, is_skipped = exchange.id in self._tools, exchange.parent in skipped
            is_reported = exchange.request.url in reported
            if is_tool and (is_skipped or is_reported):
                skipped.add(exchange.id)
            if index not in served and (is_skipped or (is_tool and not is_reported)):
                found.add(index)
        return found

    def missing(self, served: Collection[int]) -> Iterator[Finding]:
        """Yield a finding for each optional exchange that this run turned out to need."""
        needed = self.optional - self.not_needed(served) - self._never_required
        for index in sorted(needed.difference(served)):
            exchange = self._exchanges[index]
            request = exchange.request
            yield Finding(
                "missing", NEVER_ASKED, request.method, request.url, exchange.id, index + 1
            )

    def notes(self, served: Collection[int]) -> Iterator[str]:
        if not self.is_in_use:
            return
        yield _NEVER_HELD
        if self._not_held:
            yield f"not compared either: {first_few(self._not_held, _MOST_NAMED)}"
        reached = max(served, default=-1)
        if unseen := sum(index < reached for index in self.not_needed(served)):
            yield (
                f"{plural(unseen, 'call')} of tools or inside them did not come to wiretape. "
                "Only the results that the model was sent were compared"
            )
        for api in self._other_apis:
            yield f"spans cannot answer this kind of call to the API {api}"
