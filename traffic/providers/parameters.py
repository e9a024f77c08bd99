"""Tells what each parameter of a call to a model is for, wherever a provider keeps it.

A provider's layout may add names of its own. A parameter that neither lists has no known
purpose, so nothing may be assumed of a change in it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..wire import jsontree, walk
from ..wire.jsontree import Json
from .layout import WORDS, Layout, Purpose
from .shapes import Object, at, items, obj, string, text
from .step import Api

_NAMES: dict[Purpose, str] = {
    "message": "promptVariables",
    "sampling": """
        temperature top_p top_k p k min_p typical_p seed random_seed frequency_penalty
        presence_penalty repetition_penalty repeat_penalty verbosity text.verbosity
    """,
    "bookkeeping": """
        metadata requestMetadata labels user safety_identifier service_tier keep_alive
        cache_control prompt_cache_key prompt_cache_retention
    """,
    "tool choice": """
        tool_choice parallel_tool_calls toolConfig.functionCallingConfig toolConfig.toolChoice
    """,
    "format": """
        response_format format text.format output_format output_config.format
        outputConfig.textFormat responseMimeType responseSchema responseJsonSchema
    """,
    "token limit": """
        max_tokens max_completion_tokens max_output_tokens max_new_tokens num_predict max_gen_len
        maxTokenCount max_tokens_to_sample
    """,
    "stop words": "stop stop_sequences",
    "thinking effort": """
        reasoning_effort reasoning.effort output_config.effort thinking_level
        thinkingConfig.thinkingLevel
    """,
    "thinking budget": """
        thinking.budget_tokens thinking.token_budget thinkingConfig.thinkingBudget
    """,
}
_GROUPS = (
    "generationConfig",
    "inferenceConfig",
    "options",
    "textGenerationConfig",
    "additionalModelRequestFields",
)
"""Each holds parameters that other APIs have at the top."""

PLAIN_PARAMETERS = (
    *("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty"),
    *("max_tokens", "stop", "n", "reasoning_effort"),
)
"""These are sent as they are given. A framework may rewrite any other on its way."""
_OTHER_NAMES = {
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "stop_sequences": "stop",
    "candidate_count": "n",
    "choice.count": "n",
}
_OF_THE_TRANSPORT = ("stream", "stream_options")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")

_SCHEMA_KEYS = ("parameters", "inputschema", "parametersjsonschema", "parameterdefinitions")
CACHE_MARKS = ("cache_control", "cachePoint")
_MODES_OF_A_CHOICE = {"auto", "none", "required", "any", "validated"}
_OTHER_WORDS_OF_A_CHOICE = {
    *("type", "mode", "name", "tool", "tools", "function", "custom"),
    *("allowedtools", "allowedfunctionnames", "disableparalleltooluse"),
}


def _plain(name: str) -> str:
    """Spell `maxOutputTokens` and `max_output_tokens` alike, as Gemini takes both."""
    return name.replace("_", "").lower()


_PURPOSES: dict[str, Purpose] = {
    _plain(name): purpose for purpose, names in _NAMES.items() for name in names.split()
}
_PLAIN_GROUPS = set(map(_plain, _GROUPS))


@dataclass(frozen=True)
class ParameterChange:
    place: str
    """The keys that lead to it, joined with dots."""
    purpose: Purpose | None
    old: Json
    new: Json


@dataclass(frozen=True)
class ToolChoice:
    allows_calls: bool = True
    needs_a_call: bool = False
    is_one_at_a_time: bool = False
    names: frozenset[str] = frozenset()
    """The only tools that may be called. Empty for all."""


@dataclass(frozen=True)
class ToolSetting:
    """What a request says of a tool, apart from its description and its schema."""

    function: str | None
    """Its name, or `None` for a tool that the provider has defined."""
    fields: Json


def changes_between(
    layout: Layout, old: Json, new: Json, keys: tuple[str, ...] = ()
) -> Iterator[ParameterChange]:
    """List the parameters in which two bodies differ."""
    for key in obj(old) | obj(new):
        before, after, place = at(old, key), at(new, key), (*keys, key)
        if before is after or jsontree.canonical(before) == jsontree.canonical(after):
            continue
        purpose = _purpose_of(layout, place, before or after)
        is_object = all(value is None or isinstance(value, dict) for value in (before, after))
        # An empty object may be a switch, as `web_search_options` is.
        has_parts = is_object and (before or after or _plain(key) in _PLAIN_GROUPS)
        if purpose is None and has_parts:
            yield from changes_between(layout, before, after, place)
        else:
            yield ParameterChange(".".join(place), purpose, before, after)


def in_common_words(layout: Layout, body: Object) -> Object:
    """Return what a request sets apart from its model, words and tools, under shared names.

    What it says of its tools beside their names and schemas comes too, as in `tools.strict`.
    """
    found: Object = {}
    for key, value in body.items():
        purpose = layout.purpose_of(key, value)
        if purpose == "tools":
            for tool in tool_settings(value):
                for field, setting in obj(tool.fields).items():
                    if field != "name":
                        name = f"tools.{field}"
                        found[name] = [*items(found, name), {tool.function or "hosted": setting}]
        elif _plain(key) in _PLAIN_GROUPS:
            found |= obj(value)
        elif purpose not in (*WORDS, "model") and key not in _OF_THE_TRANSPORT:
            found[key] = value
    common: Object = {}
    for key, value in found.items():
        name = _OTHER_NAMES.get(_in_snake_case(key), _in_snake_case(key))
        if name == "thinking_config":
            value = {_in_snake_case(inner): each for inner, each in obj(value).items()}
        if value is not None and value != []:
            common[name] = items(value) if name == "stop" else value
    return common


def _in_snake_case(name: str) -> str:
    return _WORD_START.sub("_", name).lower()


def is_in_a_format(layout: Layout, path: jsontree.JsonPath) -> bool:
    """Tell whether a place in a body is part of the form that the answer must have."""
    keys = tuple(map(str, path))
    return any(_purpose_of(layout, keys[:end], {}) == "format" for end in range(1, len(keys) + 1))


def _purpose_of(layout: Layout, place: tuple[str, ...], value: Json) -> Purpose | None:
    names = [_plain(key) for key in place]
    while names and names[0] in _PLAIN_GROUPS:
        del names[0]
    return layout.purpose_of(".".join(place), value) or _PURPOSES.get(".".join(names))


def answer_alike(api: Api, old_model: str | None, new_model: str | None) -> bool:
    """Tell whether two models answer in one form. With InvokeModel, each maker has its own."""
    if api != "bedrock-invoke" or old_model == new_model:
        return True
    makers = [(model or "").split(".")[-2:-1] for model in (old_model, new_model)]
    return bool(makers[0]) and makers[0] == makers[1]


def tool_settings(tools: Json) -> list[ToolSetting]:
    """Read the value of a parameter whose purpose is `tools`."""
    found: list[ToolSetting] = []
    for entry in items(tools):
        others: dict[str, Json] = {}
        for key, value in obj(entry).items():
            if _plain(key) == "functiondeclarations":
                found += tool_settings(value)
            elif key in ("function", "custom", "toolSpec"):
                others |= obj(value)
            elif key not in CACHE_MARKS:
                others[key] = value
        if text(others, "type") in ("", "function", "custom") and string(others, "name"):
            left_out = ("description", "type", *_SCHEMA_KEYS)
            kept = [key for key, value in others.items() if value and _plain(key) not in left_out]
            fields: Json = {key: others[key] for key in kept}
            found.append(ToolSetting(text(others, "name"), fields))
        elif others:
            found.append(ToolSetting(None, others))
    return found


def read_tool_choice(choice: Json) -> ToolChoice | None:
    """Read the value of a parameter whose purpose is `tool choice`. `None` is not understood."""
    words: set[str] = set()  # Such as `none` and `required`. Bedrock has them as keys.
    names: set[str] = set()
    for path, value in walk.nodes(choice):
        key = path[-1] if path else None
        if isinstance(key, str) and value is not None:
            words.add(_plain(key))
        if not isinstance(value, str):
            continue
        if key == "name" or isinstance(key, int):  # Gemini lists the allowed tools by name alone.
            names.add(value)
        else:
            words.add(_plain(value))
    if words - _MODES_OF_A_CHOICE - _OTHER_WORDS_OF_A_CHOICE:
        return None
    return ToolChoice(
        allows_calls="none" not in words,
        needs_a_call=bool(words & {"required", "any"} or (names and "auto" not in words)),
        is_one_at_a_time=choice is False or at(choice, "disable_parallel_tool_use") is True,
        names=frozenset(names),
    )


def says_no_stop_word_was_met(finish_reason: str | None) -> bool:
    """Tell so from the provider's word. Most have one word, `stop`, for both ways to end."""
    return (finish_reason or "").lower() in ("end_turn", "tool_use", "tool_calls", "complete")


def turns_thinking_on(effort: Json) -> bool:
    return text(effort).lower() in ("low", "medium", "high", "xhigh", "max")
