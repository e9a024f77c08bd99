"""The environment variables that send an agent's traffic to the proxy."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from ..certs.trust import Trust
from ..replay.cassette.model import Cassette, Header
from ..replay.redaction import names
from ..replay.redaction.secrets import DUMMY_KEY
from ..replay.routes import Routes

_KEYS = (
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GEMINI_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "COHERE_API_KEY",
    "DEEPSEEK_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "OPENROUTER_API_KEY",
    "TOGETHER_API_KEY",
    "XAI_API_KEY",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
)
_AWS_REGION = re.compile(r"\.([a-z]{2}(?:-[a-z]+)+-\d)\.amazonaws\.com/")


def proxy_variables(
    url: str, proxy: str, header: Header, trust: Trust, inherited: Mapping[str, str]
) -> dict[str, str]:
    variables = {"WIRETAPE_URL": url}
    if header.via != "proxy":
        variables |= Routes(header.routes).variables(url)
    if header.via == "base-url":
        # A proxy that the user has set must not be asked for our loopback port.
        exempt = inherited.get("no_proxy") or inherited.get("NO_PROXY")
        own = urlsplit(url).hostname or ""
        return variables | _both_cases(NO_PROXY=f"{exempt},{own}" if exempt else own)
    variables |= _both_cases(HTTP_PROXY=proxy, HTTPS_PROXY=proxy, ALL_PROXY=proxy, NO_PROXY="")
    return variables | {"NODE_USE_ENV_PROXY": "1"} | trust.variables


def dummy_credentials(cassette: Cassette, inherited: Mapping[str, str]) -> dict[str, str]:
    """Most SDKs refuse to start without a key, though replay needs none."""
    used = cassette.closing.credentials if cassette.closing else ()
    # A cassette is not trusted to name just any variable.
    used = [name for name in used if name.isidentifier() and names.variable(name)]
    used = [name for name in used if name != "WIRETAPE_TOKEN"]
    variables = dict.fromkeys([*_KEYS, *used], DUMMY_KEY)
    if "GOOGLE_API_KEY" in {*inherited, *used}:
        del variables["GEMINI_API_KEY"]  # google-genai warns if it finds both.
    variables["AWS_EC2_METADATA_DISABLED"] = "true"
    regions = (_AWS_REGION.search(exchange.request.url) for exchange in cassette.exchanges)
    if region := next(filter(None, regions), None):
        variables["AWS_DEFAULT_REGION"] = region[1]
    return {name: value for name, value in variables.items() if not inherited.get(name)}


def _both_cases(**variables: str) -> dict[str, str]:
    return variables | {name.lower(): value for name, value in variables.items()}
