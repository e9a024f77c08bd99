"""OpenAI's endpoints for speech, transcription and translation, and the vendors that speak them."""

from . import openai_chat
from .billing import billing, media_tokens, with_stated_cost
from .parts import Parts
from .provider import ApiRequest, DecodeCache, Provider
from .shapes import Object, amount, count, latest, string, text
from .step import Attachment, Message, Prompt, Reply, Usage


def recognises(request: ApiRequest) -> bool:
    ends = ("/audio/speech", "/audio/transcriptions", "/audio/translations")
    return request.http.method == "POST" and request.path.endswith(ends)


def read_prompt(request: ApiRequest, cache: DecodeCache) -> Prompt:
    request = request.with_upload()
    body = request.body
    if request.path.endswith("/speech"):
        message = Message("user", text(body, "input"))
    else:
        recording = Attachment("audio", string(body, "file", "filename"))
        message = Message("user", text(body, "prompt"), attachments=(recording,))
    return Prompt(openai_chat.read_model(request), string(body, "instructions"), (message,))


def read_reply(events: list[Object]) -> Reply:
    parts = Parts([text(latest(events, "text"))])
    if not any(parts.texts):
        parts.texts = [text(event, "delta") for event in events]
    raw = latest(events, "usage")
    usage = Usage(count(raw, "input_tokens"), count(raw, "output_tokens")).or_none()
    units = media_tokens(raw)
    if usage is None:
        units["audio_seconds"] = amount(raw, "seconds") or amount(latest(events, "duration"))
    reply = Reply(usage=usage, billing=billing(units))
    return with_stated_cost(parts.in_reply(reply), raw)


def _count_characters(request: ApiRequest) -> dict[str, float]:
    words = text(request.body, "input")
    return {"input_characters": len(words)} if words else {}


PROVIDER = Provider(
    "audio",
    recognises,
    read_prompt,
    read_reply,
    is_conversation=False,
    units_in_request=_count_characters,
)
