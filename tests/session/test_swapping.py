"""What `--model` makes of a request, in each API."""

import json
from dataclasses import replace

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from wiretape.session.live.swapping import ModelSwap, read_choices
from wiretape.traffic.cassette.model import Document, Request, header
from wiretape.traffic.errors import WiretapeError

CHAT = {"messages": [{"role": "user", "content": "hi"}]}
NAMED = {"model": "old", **CHAT}
KEY = "made-up-" + "k3Y9" * 4


def post(url, body, *headers):
    return Request("POST", url, (("content-type", "application/json"), *headers), Document(body))


def swapped(word, request, **environment):
    [choice] = read_choices([word], environment)
    return ModelSwap(choice).applied_to(request, environment)


@pytest.mark.parametrize(
    ("url", "body", "elsewhere"),
    [
        ("https://a.test/v1/chat/completions", NAMED, "/chat/completions"),
        ("https://a.test/v1/responses", {"model": "old", "input": "hi"}, "/responses"),
        ("https://a.test/gateway/v1/messages", NAMED, "/v1/messages"),
        ("http://a.test/api/chat", NAMED, "/api/chat"),
        ("https://a.test/v2/chat", NAMED, "/v2/chat"),
        ("https://a.test/serving-endpoints/chat/completions", NAMED, "/chat/completions"),
        (
            "https://a.test/openai/deployments/old/chat/completions?api-version=1",
            NAMED,
            "/chat/completions",
        ),
        (
            f"https://a.test/v1beta/models/old:streamGenerateContent?alt=sse&key={KEY}",
            {"contents": []},
            "/v1beta/models/new:streamGenerateContent?alt=sse",
        ),
        ("https://a.test/model/old/converse-stream", CHAT, "/model/new/converse-stream"),
        ("https://a.test/model/old/invoke", CHAT, "/model/new/invoke"),
    ],
)
def test_model_is_changed_wherever_it_is_named_and_no_key_goes_elsewhere(url, body, elsewhere):
    keys = [(name, KEY) for name in ("authorization", "x-api-key", "cookie", "x-my-gateway")]
    request = post(url, body | {"api_key": KEY}, *keys)
    changed = swapped("new", request)
    assert changed.url == url.replace("old", "new")
    assert changed.content == request.content.replace(b"old", b"new")
    assert changed.headers == request.headers
    moved = swapped("new@http://127.0.0.1:1/base/#OWN", request, OWN="its-own")
    assert moved.url == f"http://127.0.0.1:1/base{elsewhere}"
    assert KEY not in repr(moved) and "its-own" in repr(moved.headers)


def test_embeddings_and_other_models_are_left_alone():
    embedding = post("https://a.test/v1/embeddings", {"model": "old", "input": "hi"})
    assert swapped("new@http://127.0.0.1:1", embedding) is embedding
    chat = post("https://a.test/v1/chat/completions", NAMED)
    assert swapped("other=new@http://127.0.0.1:1", chat) is chat


def test_bare_model_is_not_guessed_among_several():
    [choice] = read_choices(["new@2025"], {})
    assert "as in old=new@2025" in choice.doubt_about(["old", "small"])
    swap, url = ModelSwap(choice), "https://a.test/v1/chat/completions"
    swap.applied_to(post(url, NAMED), {})
    with pytest.raises(WiretapeError, match="several models"):
        swap.applied_to(post(url, NAMED | {"model": "small"}), {})


@pytest.mark.parametrize(
    "word",
    ["", "a=", "=b", "a=b=c", "a b", "http://host", "a@http://me:word@host", "a@http://h#UNSET"],
)
def test_malformed_model_is_refused(word):
    with pytest.raises(WiretapeError):
        read_choices([word], {})


def test_signed_call_is_signed_again_as_botocore_would_or_not_sent():
    def signed(model, time=None):
        url = f"https://bedrock-runtime.us-east-1.amazonaws.com/model/{model}/converse"
        body = json.dumps(CHAT, separators=(",", ":"))
        sent = AWSRequest("POST", url, {"content-type": "application/json"}, body)
        signer = SigV4Auth(Credentials("ID", KEY, "session"), "bedrock", "us-east-1")
        signer.add_auth(sent)
        headers = tuple((name.lower(), value) for name, value in sent.headers.items())
        del sent.headers["authorization"], sent.headers["x-amz-date"]
        sent.headers["x-amz-date"] = sent.context["timestamp"] = time or dict(headers)["x-amz-date"]
        to_sign = signer.string_to_sign(sent, signer.canonical_request(sent))
        return replace(post(url, CHAT), headers=headers), signer.signature(to_sign, sent)

    request, _ = signed("old")
    wanted, signature = signed("new%3A0", header(request.headers, "x-amz-date"))
    changed = swapped("new:0", request, AWS_ACCESS_KEY_ID="ID", AWS_SECRET_ACCESS_KEY=KEY)
    assert changed.url == wanted.url
    assert header(changed.headers, "authorization").endswith(f"Signature={signature}")
    with pytest.raises(WiretapeError, match="signed for AWS"):
        swapped("new:0", request, AWS_ACCESS_KEY_ID="ANOTHER", AWS_SECRET_ACCESS_KEY=KEY)
