"""Each exchange of a cassette as a row: what `show --json` lists."""

from dataclasses import dataclass

from ..replay.cassette.model import Cassette, Exchange
from ..replay.providers.decode import Decoder
from ..replay.providers.step import Step, ToolCall, Usage
from ..replay.wire import jsontree
from ..replay.wire.jsontree import Json


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    exchange: Exchange
    step: Step | None
    """`None` for plain HTTP."""

    @property
    def error(self) -> str | None:
        return self.step.reply.error if self.step else self.exchange.error

    def as_json(self) -> dict[str, Json]:
        step, request, response = self.step, self.exchange.request, self.exchange.response
        return {
            "step": self.number,
            "id": self.exchange.id,
            "method": request.method,
            "url": request.url,
            "status": response.status if response else None,
            "api": step.api if step else None,
            "model": step.model if step else None,
            "tool_calls": [_call(call) for call in step.tool_calls] if step else [],
            "usage": _usage(step.reply.usage) if step and step.reply.usage else None,
            "cost": None,
            "error": self.error,
        }


def rows(cassette: Cassette) -> list[Row]:
    decoder = Decoder(cassette.exchanges)
    return [Row(n, each, decoder.step(each)) for n, each in enumerate(cassette.exchanges, 1)]


def _call(call: ToolCall) -> Json:
    given = call.arguments
    # A NaN would make the whole output unreadable to a strict parser.
    given = given if jsontree.is_standard(given) else jsontree.dumps(given).decode()
    return {"id": call.id, "name": call.name, "arguments": given}


def _usage(usage: Usage) -> Json:
    return {
        "input": usage.input,
        "output": usage.output,
        "cached": usage.cached,
        "reasoning": usage.reasoning,
    }
