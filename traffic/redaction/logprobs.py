"""Handle log probabilities, which spell a reply's text a second time, as tokens and as bytes."""

import re
from collections.abc import Iterator

from ..providers.shapes import items, obj, text
from ..wire import sse, utf8
from ..wire.jsontree import Json

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_SPELLED = re.compile(
    rf'(?P<name>"(?:token|bytes|tokenId|tokens|top_logprobs)"\s*:\s*)'
    rf"(?:(?P<text>{_STRING})|(?P<number>\d+)|\[(?:[\d\s,]++|{_STRING})*+\]"
    # The older completions API has the tokens as keys.
    rf"|\[\s*(?:\{{(?:\s*(?!\"token\"){_STRING}\s*:\s*[-\d.eE+]+\s*,?)++\s*\}}\s*,?\s*)++\])"
)


def occur_in(body: bytes) -> bool:
    return b'"logprob' in body or b'"logProbability"' in body


def spelled_text(body: bytes) -> str:
    """Join the tokens that the model chose."""
    return "".join(token for event in sse.objects(body) for token in _chosen_tokens(event))


def without_tokens(body: str) -> str:
    """Empty each token, and keep the probabilities."""
    return _SPELLED.sub(_emptied, body)


def _emptied(match: re.Match[str]) -> str:
    if match["text"]:
        return match["name"] + '""'
    if match["number"]:
        return match["name"] + "0"
    return match["name"] + "[]"


def _chosen_tokens(value: Json) -> Iterator[str]:
    """Yield the tokens of the reply itself, and not the alternatives."""
    if isinstance(value, list):
        for item in value:
            yield from _chosen_tokens(item)
    elif isinstance(value, dict) and ("logprob" in value or "logProbability" in value):
        numbers = [n for n in items(value, "bytes") if isinstance(n, int) and 0 <= n < 256]
        yield utf8.decode(bytes(numbers)) or text(value, "token")
    elif "token_logprobs" in obj(value):
        yield from (token for token in items(value, "tokens") if isinstance(token, str))
    else:
        for key, child in obj(value).items():
            if key != "topCandidates":
                yield from _chosen_tokens(child)
