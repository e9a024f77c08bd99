"""Works out what a model call cost: by the user's prices, the provider's word, or genai-prices.

Nothing is guessed. If any part of a call has no known price, its whole cost is unknown.
"""

import warnings
from collections.abc import Mapping
from datetime import datetime
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from ..settings.model import Price
from ..traffic.cassette import from_spans
from ..traffic.providers.step import Billing, ExtraUsage, Prompt, Reply, Step, Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

# The values of a `Billing` option that mean the ordinary price.
_STANDARD = (
    "auto",
    "default",
    "standard",
    "standard_only",
    "on_demand",
    "unspecified",
    "traffic_type_unspecified",
    "global",
    "not_available",
)
# These cost what other tokens do, unless the list has a price for them.
_PRICED_LIKE_TEXT = (
    "input_image_tokens",
    "input_video_tokens",
    "cache_image_read_tokens",
    "cache_video_read_tokens",
    "cache_read_tokens",
)
_OLLAMA_PORT = ":11434/"


def cost_of(step: Step, url: str, own: Mapping[str, Price], when: datetime | None) -> float | None:
    """Return the cost in US dollars, or `None` if it is unknown."""
    reply, own_price = step.reply, _own_price(step, own)
    if own_price is None and reply.cost is not None:
        return reply.cost
    if own_price is None:
        cost = _by_price_list(step, url, when)
    elif reply.usage is None or reply.usage.input is None or _has_fees(reply.billing):
        return reply.cost  # The user's price is for tokens alone.
    else:
        cost = _by_own_price(reply.usage, own_price)
    for extra in reply.extra_usage:
        extra_cost = cost_of(_as_own_step(extra, step), url, own, when)
        if cost is None or extra_cost is None:
            return None
        cost += extra_cost
    return cost


def _as_own_step(extra: ExtraUsage, step: Step) -> Step:
    billing = Billing(options=step.reply.billing.options)
    reply = Reply(model=extra.model or step.reply.model, usage=extra.usage, billing=billing)
    return Step(step.api, Prompt(extra.model or step.prompt.model), reply)


def _models(step: Step) -> list[str]:
    return list(dict.fromkeys(filter(None, (step.reply.model, step.prompt.model))))


def _own_price(step: Step, own: Mapping[str, Price]) -> Price | None:
    for pattern, price in own.items():
        if any(fnmatchcase(model.lower(), pattern.lower()) for model in _models(step)):
            return price
    return None


def _has_fees(billing: Billing) -> bool:
    """Tell whether anything but tokens is charged for."""
    return billing.has_unknown_fee or any(not unit.endswith("_tokens") for unit in billing.units)


def _by_own_price(usage: Usage, price: Price) -> float:
    cached = 0 if price.cached is None else usage.cached or 0
    input_cost = ((usage.input or 0) - cached) * price.input + cached * (price.cached or 0)
    output_cost = (usage.output or 0) * price.output
    return (input_cost + output_cost) / 1e6


def _by_price_list(step: Step, url: str, when: datetime | None) -> float | None:
    billing = step.reply.billing
    counts = _counts(step.reply)
    if step.api == "ollama" or _OLLAMA_PORT in url or billing.has_unknown_fee or not counts:
        return None
    options = {name: value for name, value in billing.options.items() if value not in _STANDARD}
    for model in _models(step):
        priced = _look_up(counts, model, url, when, options)
        if priced is None:
            continue
        if not _prices_every_unit(priced, step):
            return None
        # The list ignores an option that it has no price for.
        for name in options:
            others = {key: value for key, value in options.items() if key != name}
            without = _look_up(counts, model, url, when, others)
            if without is None or without.model_price == priced.model_price:
                return None
        return float(priced.total_price)
    return None


def _counts(reply: Reply) -> dict[str, float]:
    """Return all that is charged for, by the names of genai-prices."""
    usage, units = reply.usage, reply.billing.units
    if usage is None or usage.input is None:
        return {name: size for name, size in units.items() if not name.endswith("_tokens")}
    tokens = {
        "input_tokens": usage.input,
        "output_tokens": usage.output,
        "cache_read_tokens": usage.cached,
        "cache_write_tokens": usage.cache_writes,
        "cache_write_1h_tokens": usage.cache_writes_1h or None,
    }
    return {name: size for name, size in (tokens | dict(units)).items() if size is not None}


def _prices_every_unit(priced: "PriceCalculation", step: Step) -> bool:
    from genai_prices.data_units import unit_data

    has_tokens = step.reply.usage is not None and step.reply.usage.input is not None
    if has_tokens != (priced.model_price.input_mtok is not None):
        # A model that is listed with no price at all is free.
        return has_tokens and not any(vars(priced.model_price).values())
    for unit in step.reply.billing.units:
        # All that an image model puts out is images, so its plain output price is for those.
        if unit in _PRICED_LIKE_TEXT or (unit, step.api) == ("output_image_tokens", "images"):
            continue
        if getattr(priced.model_price, unit_data[unit]["price_key"]) is None:
            return False
    return True


def _look_up(
    counts: dict[str, float], model: str, url: str, when: datetime | None, options: dict[str, str]
) -> "PriceCalculation | None":
    import genai_prices  # It takes half a second to load, and most commands need no price.

    whole = {name: int(size) if size == int(size) else size for name, size in counts.items()}
    for address in (url.replace(from_spans.SCHEME, "https://", 1), None):
        try:
            with warnings.catch_warnings(action="ignore"):
                return genai_prices.calc_price(
                    genai_prices.Usage(**whole),
                    model,
                    provider_api_url=address,
                    genai_request_timestamp=when,
                    price_context=options,
                )
        except LookupError as error:
            if "find provider" not in str(error):  # Only a gateway is priced as the model's maker.
                return None
        except (ValueError, ArithmeticError):  # The counts contradict each other.
            return None
    return None
