"""Routes: the path prefixes on the proxy's port that stand for an upstream's base URL."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from .cassette.model import Request
from .errors import WiretapeError
from .passing import is_http_url


@dataclass(frozen=True)
class KnownRoute:
    prefix: str
    upstream: str
    variable: str
    aliases: tuple[str, ...] = ()
    """Variables that some clients read in preference to `variable`."""


PROVIDERS = {
    "openai": KnownRoute(
        "openai/v1", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_BASE",)
    ),
    "anthropic": KnownRoute(
        "anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_BASE",)
    ),
    "gemini": KnownRoute(
        "gemini", "https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL"
    ),
    "ollama": KnownRoute("ollama", "http://127.0.0.1:11434", "OLLAMA_HOST"),
}

AZURE_VARIABLE = "AZURE_OPENAI_ENDPOINT"
AZURE_ROUTE = "azure-openai-endpoint"
"""Keeps AZURE_OPENAI_ENDPOINT in the cassette, as a sign that the agent may use Azure."""


def _alias_prefix(variable: str) -> str:
    return variable.lower().replace("_", "-")


ROUTE_OF = {
    **{each.variable: each.prefix for each in PROVIDERS.values()},
    **{alias: _alias_prefix(alias) for each in PROVIDERS.values() for alias in each.aliases},
    AZURE_VARIABLE: AZURE_ROUTE,
}
"""The route that keeps each base-URL variable's value."""

_AZURE_CALL = re.compile(r"/deployments/|[?&]api-version=")
_AZURE_ON_OPENAI_ROUTE = (
    "is meant for Azure, but its client took $OPENAI_BASE_URL, which leads elsewhere. It was not "
    "passed on. Give the client its Azure address as baseURL, or record with --via proxy"
)
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
_ANY_HOST = re.compile(r"/to/(https?)/([^/?]+)(.*)")
_GOOGLE = re.compile(
    r"//(?:generativelanguage|[\w-]*aiplatform)\.googleapis\.com/"
    r"|/models/[^/?]+:\w+(?:\?|$)|/v1(?:alpha|beta)/(?:models|files|cachedContents)\b"
)


def is_provider(request: Request) -> bool:
    """Tell whether it goes to a model provider, where `?key=` is always a credential."""
    return request.route in PROVIDERS or bool(_GOOGLE.search(request.url))


def is_azure(request: Request) -> bool:
    """Tell whether an Azure OpenAI client made this request."""
    return "/openai/" in request.url and bool(_AZURE_CALL.search(request.url))


def configured_routes(environment: Mapping[str, str], named: Mapping[str, str]) -> dict[str, str]:
    """Return the routes that differ from the defaults. `named` ones, from `--route`, win."""
    routes: dict[str, str] = {}
    for provider in PROVIDERS.values():
        routes |= _routes_from_variables(provider, environment)
    endpoint = environment.get(AZURE_VARIABLE, "")
    with suppress(WiretapeError):  # A run without Azure may have any placeholder there.
        _base_url(endpoint, AZURE_VARIABLE)
        routes[AZURE_ROUTE] = endpoint  # Unchanged, because a replay hands it to the agent.
    for name, value in named.items():
        _add_named_route(routes, name, value)
    return routes


def _routes_from_variables(provider: KnownRoute, environment: Mapping[str, str]) -> dict[str, str]:
    """Return a route for each of the provider's base-URL variables that leads somewhere new."""
    routes: dict[str, str] = {}
    for variable in (provider.variable, *provider.aliases):
        value = environment.get(variable, "").strip()
        if not value:
            continue
        if variable == "OLLAMA_HOST":
            value = _ollama_url(value)
        url = _base_url(value, variable)
        if url == routes.get(provider.prefix, provider.upstream):
            continue
        if variable == provider.variable:
            routes[provider.prefix] = url
        else:
            routes[_alias_prefix(variable)] = url
    return routes


def _add_named_route(routes: dict[str, str], name: str, value: str) -> None:
    if not _NAME.fullmatch(name) or name == "to":
        raise WiretapeError(f"{name!r} cannot name a route: use letters, digits and dashes")
    url = _base_url(value, f"route {name}")
    provider = PROVIDERS.get(name)
    if provider is None:
        routes[name] = url
        return
    if not urlsplit(url).path:  # Only the host is replaced, so the provider's base path stays.
        url += urlsplit(provider.upstream).path
    routes[provider.prefix] = url
    for alias in provider.aliases:
        routes.pop(_alias_prefix(alias), None)


class Routes:
    def __init__(self, configured: Mapping[str, str]) -> None:
        self._upstreams = {p.prefix: p.upstream for p in PROVIDERS.values()} | dict(configured)

    @property
    def prefixes(self) -> list[str]:
        return [f"/{prefix}" for prefix in self._upstreams]

    @property
    def azure_is_apart(self) -> bool:
        """Tell whether Azure clients must stay off the OpenAI route.

        They belong on it only if the user gave it an upstream, and Azure no endpoint of its own.
        """
        openai = PROVIDERS["openai"]
        return self._upstreams[openai.prefix] == openai.upstream or AZURE_ROUTE in self._upstreams

    def variables(self, proxy_url: str) -> dict[str, str]:
        """Return the base-URL variables that send each provider's SDK to its route."""
        variables: dict[str, str] = {}
        for provider in PROVIDERS.values():
            variables[provider.variable] = f"{proxy_url}/{provider.prefix}"
            for alias in provider.aliases:
                prefix = _alias_prefix(alias)
                if prefix not in self._upstreams:
                    prefix = provider.prefix
                variables[alias] = f"{proxy_url}/{prefix}"
        return variables

    def resolve(self, target: str) -> tuple[str, str | None] | None:
        """Return the upstream URL and the route's name for a path on the proxy's own port."""
        if match := _ANY_HOST.fullmatch(target):
            return f"{match[1]}://{match[2]}{match[3]}", None
        for prefix, upstream in self._upstreams.items():
            rest = target.removeprefix(f"/{prefix}")
            if rest != target and rest[:1] in ("", "/", "?"):
                if prefix == "openai/v1" and self._misleads_azure(upstream, rest):
                    raise ValueError(_AZURE_ON_OPENAI_ROUTE)
                # Vercel's SDK takes Anthropic's base URL to include /v1. The others do not.
                lacks_v1 = prefix == "anthropic" and rest.startswith("/messages")
                if lacks_v1 and not upstream.endswith("/v1"):
                    rest = "/v1" + rest
                return upstream.rstrip("/") + rest, prefix.partition("/")[0]
        return None

    def _misleads_azure(self, upstream: str, rest: str) -> bool:
        """Tell whether an Azure call is on its way to an upstream that is not Azure's."""
        if not self.azure_is_apart or not _AZURE_CALL.search(rest):
            return False
        parts, azure = urlsplit(upstream), urlsplit(self._upstreams.get(AZURE_ROUTE, ""))
        return parts.netloc != azure.netloc and "/openai" not in parts.path


def _ollama_url(host: str) -> str:
    if "://" in host:
        return host
    if re.search(r":\d+", host):
        return f"http://{host}"
    return f"http://{host}:11434"


def _base_url(url: str, source: str) -> str:
    """Return the URL without a closing slash. `source` names the setting in an error."""
    if not is_http_url(url) or urlsplit(url).query:
        raise WiretapeError(f"{source} must be an http:// or https:// URL with no query")
    return url.rstrip("/")
