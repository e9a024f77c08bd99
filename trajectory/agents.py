"""Works out which agent made a call, where no header says, and names it from its system prompt."""

import re

from ..traffic.cassette.model import header
from .model import Call

_SAME_PROMPT = 0.8
"""The share of words that a system prompt keeps when only its date or its notes have changed."""
_ID_OR_DATE = re.compile(r"[0-9a-f-]{16,}|\d[\d:./T-]{4,}")

_NO_NAME = "agent"
_START = 4000
"""How many characters of the prompt are looked at."""
_MOST_WORDS = 4
_STATED = re.compile(r"""(?i)your (?:internal )?name is ["'`]?([\w -]{1,32}\w)""")
_WITH_ARTICLE = re.compile(r"(?i)\byou(?: are|'re) (?:now )?(?:an?|the) ([^.;:!\n(]{2,120})")
# With no article, "you are" mostly begins an instruction: only a name or a role counts.
_WITHOUT_ARTICLE = re.compile(
    r"""\b(?i:you(?:\ are|'re))\ ["'`*]*(
        (?!(?i:not|never|now|only|to|always|given|here|able|allowed)\b)
        (?:[A-Z][\w-]+(?:\ [A-Z\d][\w-]*)* | \w+_\w+
          | (?:\w+[ -])?(?:agent|assistant|bot)\b | [a-z]{3,}[eo]r(?=[.,;\n]|$))
    )""",
    re.VERBOSE,
)
_HEADING = re.compile(r"(?i)\A\W*(?:role: ?)?((?:\w+[ _-]){1,2}agent|\w+(?=:))")
# What follows a role: "that books flights", "running in a terminal".
_AFTER_THE_ROLE = re.compile(
    r"(?i)(?: (?:that|who|whose|which|with|for|to|in|at|on|from|by|helping|tasked)\b"
    r"|(?:(?<=agent)|(?<=assistant)|(?<=expert)|(?<=model)|(?<=bot)|(?<=[eo]r)|(?<=[iy]st))"
    r" (?:\w+(?:ing|ed)|built|made|capable|responsible)(?= (?:in|on|at|to|by|for|of|as|an?|the"
    r"|with|within|inside)\b|,|$)).*"
)
_PRAISE = re.compile(r"(?i)\b(?:highly|very|extremely|truly|exceptionally) [\w-]+ ?")
_ADJECTIVE = re.compile(
    r"(?i)\w+(?:able|ible|ful|ous|less|ly|ed|ate|ise|ic)|smart|polite|kind|honest|patient|nice"
    r"|brilliant|efficient|intelligent|thorough|creative|professional|warm|calm|brief|clever"
)


class Agents:
    """Takes the calls of a run in order, and sets `agent` and `inferred` on each."""

    def __init__(self) -> None:
        self.names: dict[str, None] = {}
        """An ordered set."""
        self._by_system: dict[str, str] = {}
        self._by_span: dict[str | None, str] = {}
        """The agent that called a model from each `traceparent` span."""
        self._latest_system: dict[str, str] = {}

    def assign_turn(self, call: Call) -> None:
        system = call.prompt.system or ""
        if call.exchange.agent:
            call.agent, call.inferred = call.exchange.agent, False
        elif call.continues and self._keeps_agent(call.continues, system):
            call.agent = call.continues.agent
        elif not system and (agent := self._by_span.get(_span_of(call))):
            call.agent, call.inferred = agent, False
        else:
            call.agent = self._by_system.get(_without_ids(system)) or self._new_name(system)
        name = call.agent or ""
        self.names[name] = None
        if system or name not in self._latest_system:
            self._latest_system[name] = system
            self._by_system[_without_ids(system)] = name
        if span := _span_of(call):
            self._by_span[span] = name

    def assign_other_call(self, call: Call) -> None:
        """Go by its headers alone. It may still get the agent of the tool that made it."""
        call.agent = call.exchange.agent or self._by_span.get(_span_of(call))
        call.inferred = call.agent is None
        if call.agent:
            self.names[call.agent] = None

    def _keeps_agent(self, earlier: Call, system: str) -> bool:
        """Tell a next turn from a handoff, which goes on under a system prompt of its own."""
        before = self._latest_system.get(earlier.agent or "", "")
        if system == before or not system:
            return True
        if (known := self._by_system.get(_without_ids(system))) is not None:
            return known == earlier.agent
        if _name_in(before) != _name_in(system):
            return False
        old_words = set(_without_ids(before).split())
        new_words = set(_without_ids(system).split())
        return len(old_words & new_words) >= _SAME_PROMPT * len(old_words)

    def _new_name(self, system: str) -> str:
        name = role = _name_in(system)
        number = 1
        while name in self.names:
            number += 1
            name = f"{role} {number}"
        return name


def _span_of(call: Call) -> str | None:
    """Return the trace and span IDs of its `traceparent`."""
    parts = header(call.exchange.request.headers, "traceparent").split("-")
    return "-".join(parts[1:3]) if len(parts) >= 4 else None


def _without_ids(system: str) -> str:
    return _ID_OR_DATE.sub("#", system)


def _name_in(system: str) -> str:
    """Return the product's or the role's name, or `_NO_NAME` if the prompt gives neither."""
    start = system[:_START]
    if stated := _STATED.search(start):
        return _role_in(stated[1])
    introductions = [_WITH_ARTICLE.search(start), _WITHOUT_ARTICLE.search(start)]
    if found := list(filter(None, introductions)):
        return _role_in(min(found, key=lambda match: match.start())[1])
    if heading := _HEADING.search(start):
        return _role_in(heading[1])
    return _NO_NAME


def _role_in(phrase: str) -> str:
    """Find the role in a phrase such as "friendly, highly capable tutor who..."."""
    pieces = re.split(r",| and ", _AFTER_THE_ROLE.sub("", phrase))
    for piece in pieces:
        words = _PRAISE.sub("", piece).split()
        is_only_praise = len(pieces) > 1 and all(map(_ADJECTIVE.fullmatch, words))
        if words and not is_only_praise:
            ends_in_a_role = words[-1].lower() in ("agent", "assistant", "bot")
            return " ".join(words[-_MOST_WORDS:] if ends_in_a_role else words[:_MOST_WORDS])
    return _NO_NAME
