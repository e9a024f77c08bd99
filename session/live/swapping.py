"""Puts another model in the place of the one that the agent asks for: `--model`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from ...traffic.cassette.model import Cassette, Request
from ...traffic.errors import WiretapeError
from ...traffic.passing import is_http_url
from ...traffic.providers.aws_signature import is_signed, signed_again
from ...traffic.providers.choosing import chat_model_of, is_to_a_chat_model, to_upstream, with_model
from ...traffic.providers.decode import Decoder, api_of
from ...traffic.providers.failures import lacks_the_model
from ...traffic.text import first_few

# A model's own name may hold an `@`, as on Vertex.
_CHOICE = re.compile(
    r"(?:(?P<old>[^=\s]+)=)?(?P<new>(?:(?!@?https?://)[^=\s])+)"
    r"(?:@(?P<upstream>https?://[^\s@?#]+)(?:#(?P<key>\w+))?)?",
    re.IGNORECASE,
)
_FORM = (
    "give a model as NEW or OLD=NEW, with @URL for another server and then #VARIABLE for its key"
)
_CANNOT_SIGN = (
    "a call is signed for AWS, and the signature covers its model. To have it signed again, "
    "export the agent's AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or use a Bedrock API key"
)


@dataclass(frozen=True)
class ModelChoice:
    """One `--model`."""

    name: str
    """What the result calls it."""
    new: str
    old: str | None = None
    upstream: str | None = None
    key_variable: str | None = None

    def applies_to(self, recorded: Sequence[str]) -> bool:
        return self.old in recorded if self.old else bool(recorded)

    def why_not_tried_on(self, recording: Cassette) -> str | None:
        if doubt := self.doubt_about(chat_models_in(recording)):
            return doubt
        # A socket is answered from the cassette, so the recorded model would speak for this one.
        for model in _socket_models_in(recording):
            if self.applies_to([model]):
                return f"the run talks to {model} over a WebSocket, where no model can be tried"
        return None

    def doubt_about(self, recorded: Sequence[str]) -> str | None:
        """Say why it is not clear which of a run's models is meant, if it is not."""
        if self.old or len(recorded) < 2:
            return None
        return (
            f"the run uses several models ({first_few(recorded)}), so say which to change, "
            f"as in {recorded[0]}={self.new}"
        )

    def lack_in(self, recorded: Sequence[str]) -> str | None:
        """Say why it applies to no run of a suite that has these models, if so."""
        if self.applies_to(recorded):
            return None
        wanted, found = self.old or "a chat model", first_few(sorted(set(recorded)), 10) or "none"
        return f"no cassette has a call to {wanted}. Their models: {found}"

    def destination_in(self, recording: Cassette) -> str:
        """Name the model and the servers that it is asked of. Runs with one name fare alike."""
        requests = (each.request for each in recording.exchanges if not each.inbound)
        servers = {
            f"{api_of(request)} {urlsplit(request.url).netloc}"
            for request in requests
            if (model := chat_model_of(request)) and self.applies_to([model])
        }
        return " ".join([self.name, *sorted(servers)])

    def why_unknown(self, trial: Cassette, recorded: Sequence[str]) -> str | None:
        """Say so if the server of a run with this model does not have it."""
        outbound = (each for each in trial.exchanges if not each.inbound)
        calls = [each for each in outbound if chat_model_of(each.request) == self.new]
        responses = [each.response for each in calls if each.response]
        if not responses or not all(lacks_the_model(each, self.new) for each in responses):
            return None
        host = urlsplit(calls[0].request.url).hostname
        reason = f"{host} does not know the model {self.new}, so it could not be tried"
        if self.old or self.new in recorded:
            return reason
        return f"{reason}. If it is not meant to replace {first_few(recorded)}, give OLD=NEW"

    def changes_nothing_in(self, recorded: Sequence[str]) -> bool:
        if self.upstream:
            return False
        return self.old == self.new if self.old else list(recorded) == [self.new]


def read_choices(words: Sequence[str], environment: Mapping[str, str]) -> list[ModelChoice]:
    choices = {word: _read_choice(word, environment) for word in map(str.strip, words)}
    names = [each.new for each in choices.values()]
    return [
        replace(choice, name=word) if names.count(choice.new) > 1 else choice
        for word, choice in choices.items()
    ]


def _read_choice(word: str, environment: Mapping[str, str]) -> ModelChoice:
    found = _CHOICE.fullmatch(word)
    if not found or (found["upstream"] and not is_http_url(found["upstream"])):
        raise WiretapeError(_FORM)  # It is not quoted, as a URL may hold a password.
    if found["key"] and not environment.get(found["key"]):
        raise WiretapeError(f"the variable that is to hold the key for {found['new']} is not set")
    upstream = found["upstream"] and found["upstream"].rstrip("/")
    return ModelChoice(found["new"], found["new"], found["old"], upstream, found["key"])


def chat_models_in(cassette: Cassette) -> list[str]:
    requests = (each.request for each in cassette.exchanges if not each.inbound)
    models = [*filter(None, map(chat_model_of, requests)), *_socket_models_in(cassette)]
    return list(dict.fromkeys(models))


def _socket_models_in(cassette: Cassette) -> list[str]:
    outbound = [each for each in cassette.exchanges if not each.inbound]
    decoder = Decoder(outbound)
    steps = map(decoder.step, filter(decoder.is_on_a_model_socket, outbound))
    return [step.prompt.model or "a model" for step in steps if step]


class ModelSwap:
    """Serves one run."""

    def __init__(self, choice: ModelChoice) -> None:
        self.choice = choice
        self.replaced: str | None = None
        """The model that the agent asked for, once it has."""

    def applied_to(self, request: Request, environment: Mapping[str, str]) -> Request:
        """Return what to send in its place. Raise `WiretapeError` if nothing may be sent."""
        choice, asked = self.choice, chat_model_of(request)
        if asked is None:
            # It may fetch a stored reply, which only the server that gave it has.
            is_follow_up = self.replaced and request.method == "GET" and is_to_a_chat_model(request)
            return self._addressed(request, environment) if is_follow_up else request
        if choice.old and asked != choice.old:
            return request
        if self.replaced and asked != self.replaced:
            raise WiretapeError(choice.doubt_about([self.replaced, asked]))
        self.replaced = asked
        if choice.changes_nothing_in([asked]):
            return request
        changed = self._addressed(with_model(request, choice.new), environment)
        if not is_signed(changed):
            return changed
        if signed := signed_again(changed, environment):
            return signed
        raise WiretapeError(_CANNOT_SIGN)

    def _addressed(self, request: Request, environment: Mapping[str, str]) -> Request:
        upstream, variable = self.choice.upstream, self.choice.key_variable
        if upstream is None:
            return request
        return to_upstream(request, upstream, variable and environment.get(variable))
