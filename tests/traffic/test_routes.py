import pytest

from wiretape.traffic.cassette.model import Request
from wiretape.traffic.proxies import Proxies
from wiretape.traffic.routes import Routes, configured_routes
from wiretape.traffic.side_traffic import side_traffic

GATEWAY = "https://gateway.example"


@pytest.mark.parametrize(
    ("environment", "named", "target", "url"),
    [
        ({}, {}, "/openai/v1/responses", "https://api.openai.com/v1/responses"),
        ({}, {}, "/anthropic/v1/messages", "https://api.anthropic.com/v1/messages"),
        ({}, {}, "/anthropic/messages", "https://api.anthropic.com/v1/messages"),
        ({}, {}, "/to/https/h.example:8/a?b", "https://h.example:8/a?b"),
        ({"OPENAI_BASE_URL": f"{GATEWAY}/llm/"}, {}, "/openai/v1/x", f"{GATEWAY}/llm/x"),
        ({"OPENAI_API_BASE": GATEWAY}, {}, "/openai-api-base/x", f"{GATEWAY}/x"),
        ({"OLLAMA_HOST": "box"}, {}, "/ollama/api/chat", "http://box:11434/api/chat"),
        ({}, {"openai": GATEWAY}, "/openai/v1/x", f"{GATEWAY}/v1/x"),
        ({}, {"openai": f"{GATEWAY}/v1"}, "/openai/v1/x", f"{GATEWAY}/v1/x"),
        ({}, {"tools": GATEWAY}, "/toolshed", None),
    ],
)
def test_route_gives_the_real_url(environment, named, target, url):
    resolved = Routes(configured_routes(environment, named)).resolve(target)
    assert (resolved and resolved[0]) == url


@pytest.mark.parametrize(
    ("host", "proxied"),
    [("a.example", True), ("git.corp.example", False), ("192.0.2.7", False), ("localhost", False)],
)
def test_users_proxy_is_skipped_for_exempt_hosts_and_loopback(host, proxied):
    proxies = Proxies(
        {"HTTPS_PROXY": "proxy.example:3128", "NO_PROXY": ".corp.example,192.0.2.0/24"}
    )
    assert (proxies.choose("https", host, 443) is not None) == proxied


@pytest.mark.parametrize("rest", ["/deployments/d/embeddings", "/responses?api-version=1"])
def test_azure_call_takes_the_openai_route_only_where_the_user_led_it(rest):
    with pytest.raises(ValueError, match="meant for Azure"):
        Routes({}).resolve(f"/openai/v1{rest}")
    chosen = Routes(configured_routes({"OPENAI_BASE_URL": GATEWAY}, {}))
    assert chosen.resolve(f"/openai/v1{rest}") == (GATEWAY + rest, "openai")


@pytest.mark.parametrize(
    ("url", "user_agent", "name"),
    [
        ("us.i.posthog.com/i/v1/analytics/events", "", "PostHog"),
        ("eu.i.posthog.com/i/v1/ai/events", "", "PostHog"),
        ("stats.example/ingest/i/v1/logs?token=a", "posthog-node/5", "PostHog"),
        ("us.i.posthog.com/flags/?v=2", "posthog-node/5", None),
        ("shop.example/i/v1/orders", "curl/8", None),
        ("genai-prices.pydantic.dev/v1/prices", "", "price lists"),
        ("collector:4318/v1/traces", "OTel OTLP Exporter Go/1.38.0", "OpenTelemetry"),
        ("collector/v1/logs", "OTel Go OTLP over HTTP/protobuf logs exporter/0.1", "OpenTelemetry"),
        ("shop.example/v1/logs", "Go-http-client/1.1", None),
        ("registry.npmjs.org/npm", "npm/11.1.0 node/v22", "version checks"),
        ("registry.npmjs.org/npm-run-all", "npm/11.1.0 node/v22", None),
        ("errors.example/api/7/envelope/", "sentry.python/2", "Sentry"),
    ],
)
def test_telemetry_is_side_traffic_and_its_lookalikes_are_not(url, user_agent, name):
    entry = side_traffic(Request("POST", f"https://{url}", (("user-agent", user_agent),)))
    assert (entry and entry.name) == name
