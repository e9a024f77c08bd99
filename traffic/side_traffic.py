"""Recognise side traffic: calls that libraries make beside the agent's work, such as telemetry.

To add one, add a row to `TABLE`.
"""

import re
from typing import NamedTuple

from .cassette.model import Document, Request, Response, header

_JSON = (("content-type", "application/json"),)
ACCEPTED = Response(200, _JSON, b"{}")
_NOT_FOUND = Response(404, _JSON, b"{}")
"""For look-ups. The library then uses the data that it ships with."""


class SideTraffic(NamedTuple):
    name: str
    url: str
    """A pattern for what follows `://`."""
    answer: Response = ACCEPTED
    user_agent: str = ""


def _hosts(*names: str) -> str:
    return rf"(?:[\w.-]+\.)?(?:{'|'.join(map(re.escape, names))})(?::\d+)?"


# Not /flags: a feature flag steers the agent.
_POSTHOG_PATHS = r"/(?:batch|capture|e|i/v[01]/[\w/]+)/?"
# Its clients report any other answer as an error.
_POSTHOG_ANSWER = Response(200, _JSON, b'{"results":{}}')

_OF_CHROMIUM = (
    "update.googleapis.com",
    "clients2.google.com",
    "android.clients.google.com",
    "clientservices.googleapis.com",
    "content-autofill.googleapis.com",
    "optimizationguide-pa.googleapis.com",
    "redirector.gvt1.com",
)

TABLE = (
    SideTraffic("openai-agents tracing", r".*/v1/traces/ingest"),
    SideTraffic(
        "LangSmith", _hosts("smith.langchain.com") + r".*/(?:info|runs/(?:multipart|batch))"
    ),
    SideTraffic("LangSmith", r".*/(?:info|runs/(?:multipart|batch))", user_agent="langsmith"),
    SideTraffic("Langfuse", r".*/api/public/(?:ingestion|otel/v1/traces)"),
    SideTraffic("OpenTelemetry", r".*/v1/(?:traces|metrics|logs)", Response(200), "otel-otlp"),
    # Go's exporter spells its name with spaces: "OTel OTLP Exporter Go", "OTel Go OTLP over HTTP".
    SideTraffic("OpenTelemetry", r".*/v1/(?:traces|metrics|logs)", Response(200), "otel otlp"),
    SideTraffic("OpenTelemetry", r".*/v1/(?:traces|metrics|logs)", Response(200), "otel go otlp"),
    SideTraffic("OpenTelemetry", r".*/opentelemetry\.proto\.collector\.[\w.]+Service/Export"),
    SideTraffic("Logfire", r"logfire[\w-]*\.pydantic\.dev/v1/(?:traces|metrics|logs|info)"),
    SideTraffic("PostHog", _hosts("posthog.com") + _POSTHOG_PATHS, _POSTHOG_ANSWER),
    SideTraffic("PostHog", ".*" + _POSTHOG_PATHS, _POSTHOG_ANSWER, "posthog-"),
    SideTraffic("Sentry", _hosts("sentry.io") + r"/api/\d+/envelope/?"),
    SideTraffic("Sentry", r".*/api/\d+/envelope/?", user_agent="sentry."),
    SideTraffic("CrewAI telemetry", _hosts("telemetry.crewai.com") + "/.*"),
    SideTraffic("Agno telemetry", _hosts("agno.com") + r"/(?:v1/)?telemetry/.*"),
    SideTraffic("Scarf analytics", _hosts("scarf.sh") + "/.*"),
    SideTraffic(
        "price lists",
        r"raw\.githubusercontent\.com/(?:BerriAI/litellm|pydantic/genai-prices)/.*\.json",
        _NOT_FOUND,
    ),
    SideTraffic("price lists", r"genai-prices\.pydantic\.dev/.*", _NOT_FOUND),
    SideTraffic("Chromium's own services", _hosts(*_OF_CHROMIUM) + "/.*", _NOT_FOUND),
    SideTraffic("Chromium's own services", r"accounts\.google\.com/ListAccounts", _NOT_FOUND),
    SideTraffic("version checks", r"info\.pydantic\.dev/versions\.json", _NOT_FOUND),
    # npm looks for a newer npm once a week, during whichever command comes first.
    SideTraffic("version checks", r"registry\.npmjs\.org/npm", _NOT_FOUND, "npm/"),
)
_ANY_URL = "|".join(f"(?:{entry.url})" for entry in TABLE)

_TOKEN_HINT = (
    "A token is refreshed only when the cached one is missing or has expired. Record and "
    "replay with an empty token cache, or give the client a fixed token."
)
_COLD_CACHE = (
    (
        re.compile(r"//openaipublic\.blob\.core\.windows\.net/|\.tiktoken$"),
        "tiktoken downloads its tokenizer only when its cache is cold. Point TIKTOKEN_CACHE_DIR at "
        "a folder that holds it, both when you record and when you replay.",
    ),
    (
        re.compile(r"//(?:[\w.-]+\.)?(?:huggingface|hf)\.co/(?:.*/resolve/|api/models/)"),
        "Hugging Face files are downloaded only when their cache is cold. Fill HF_HOME beforehand "
        "and set HF_HUB_OFFLINE=1, both when you record and when you replay.",
    ),
    (
        re.compile(
            r"/oauth2?(?:/v[\d.]+)?/token$|//(?:oauth2|sts)\.googleapis\.com/|//sts\.[\w.-]*aws"
        ),
        _TOKEN_HINT,
    ),
)


def side_traffic(request: Request) -> SideTraffic | None:
    """Return the row of the table that this request matches."""
    address = request.url.partition("?")[0].partition("://")[2]
    if not re.fullmatch(_ANY_URL, address):
        return None
    user_agent = header(request.headers, "user-agent").lower()
    for row in TABLE:
        if row.user_agent in user_agent and re.fullmatch(row.url, address):
            return row
    return None


def cold_cache_hint(request: Request) -> str | None:
    """Return the cause and the cure for a call that is made only when a cache is empty."""
    if not isinstance(request.body, Document) and b"grant_type=refresh_token" in request.body:
        return _TOKEN_HINT
    address = request.url.partition("?")[0]
    for pattern, hint in _COLD_CACHE:
        if pattern.search(address):
            return hint
    return None
