"""The dummy keys that an agent gets while a cassette answers it."""

import re
from collections.abc import Mapping

from ..traffic.cassette.model import Cassette, header
from ..traffic.dotenv import Dotenv
from ..traffic.redaction import names
from ..traffic.redaction.secrets import DUMMY_KEY
from ..traffic.routes import is_azure

PROVIDER_KEYS = (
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


def dummy_credentials(
    cassette: Cassette, inherited: Mapping[str, str], dotenv: Dotenv, *, may_go_live: bool
) -> dict[str, str]:
    """Return the variables to add. Most SDKs refuse to start without a key."""
    if may_go_live:  # A dummy would hide the key in a dotenv file.
        inherited = dotenv.under(inherited)
    used: list[str] = []
    for entry in cassette.closing.credentials if cassette.closing else ():
        label, _, name = entry.rpartition(":")
        # What a file gave then and still gives may be needed, as a database's password is.
        if not label or not dotenv.values_of(name):
            used.append(name)
    # A cassette is not trusted to name just any variable.
    used = [name for name in used if name.isidentifier() and names.variable(name)]
    used = [name for name in used if name != "WIRETAPE_TOKEN"]
    variables = dict.fromkeys([*PROVIDER_KEYS, *used], DUMMY_KEY)
    if "GOOGLE_API_KEY" in {*inherited, *used}:
        del variables["GEMINI_API_KEY"]  # google-genai warns if it finds both.
    azure_calls = [each.request for each in cassette.exchanges if is_azure(each.request)]
    if azure_calls and not any(header(call.headers, "api-key") for call in azure_calls):
        # A token signed them. Node's client refuses a key beside a token provider.
        if "AZURE_OPENAI_API_KEY" not in used:
            del variables["AZURE_OPENAI_API_KEY"]
    if cassette.exchanges and not azure_calls and not inherited.get("AZURE_OPENAI_API_KEY"):
        # With a key for each, Python's `openai.chat` and the like refuse to choose.
        variables["OPENAI_API_TYPE"] = "openai"
    variables["AWS_EC2_METADATA_DISABLED"] = "true"
    regions = (_AWS_REGION.search(exchange.request.url) for exchange in cassette.exchanges)
    if region := next(filter(None, regions), None):
        variables["AWS_DEFAULT_REGION"] = region[1]
        # The JavaScript and Java SDKs read only this name.
        variables["AWS_REGION"] = inherited.get("AWS_DEFAULT_REGION") or region[1]
    return {name: value for name, value in variables.items() if not inherited.get(name)}


def dummy_tool_keys(
    cassette: Cassette, inherited: Mapping[str, str], dotenv: Dotenv
) -> dict[str, str]:
    """Return only those of the recording's keys that are not known to be a model's."""
    variables = dummy_credentials(cassette, inherited, dotenv, may_go_live=True)
    keys = (name for name, value in variables.items() if value == DUMMY_KEY)
    of_models = (*PROVIDER_KEYS, "GOOGLE_API_KEY", "AWS_SESSION_TOKEN")
    return {name: DUMMY_KEY for name in keys if name not in of_models}
