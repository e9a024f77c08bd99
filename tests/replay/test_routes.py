import pytest

from wiretape.replay.proxies import Proxies
from wiretape.replay.routes import Routes, configured_routes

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
