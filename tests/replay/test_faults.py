"""An injected fault looks as the API's own does, so that its real SDK takes it for one."""

import json

import anthropic
import boto3
import openai
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError
from google import genai

from harness.build import cassette, request, response
from wiretape.replay.rewriting.fork import faulty

ASKED = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


def inject(upstream, fault, recorded=None):
    def answer(handler):
        seen = handler.seen
        asked = request(seen.body, upstream.url + seen.target, seen.method, **seen.headers)
        reply = faulty(cassette((asked, recorded or response())).exchanges[0], fault)
        handler.reply(reply.body, reply.status, **dict(reply.headers))

    upstream.fallback = answer


def aws(service, upstream):
    return boto3.client(
        service,
        "us-east-1",
        endpoint_url=upstream.url,
        aws_access_key_id="made-up",
        aws_secret_access_key="made-up",
        config=Config(retries={"total_max_attempts": 1}, proxies={}),
    )


@pytest.mark.parametrize(
    ("fault", "name"), [("429", "ThrottlingException"), ("500", "InternalServerException")]
)
def test_bedrock(upstream, fault, name):
    inject(upstream, fault)
    client = aws("bedrock-runtime", upstream)
    with pytest.raises(getattr(client.exceptions, name), match="injected"):
        client.converse_stream(modelId="a.b:0", messages=[])
    with pytest.raises(getattr(client.exceptions, name), match="injected"):
        client.invoke_model(modelId="amazon.titan-embed", body=json.dumps({"inputText": "a"}))


def test_other_services_of_aws(upstream):
    inject(upstream, "429")
    with pytest.raises(ClientError, match="ThrottlingException"):
        aws("dynamodb", upstream).list_tables()
    inject(upstream, "429", response(x_amz_request_id="1"))
    with pytest.raises(ClientError, match="SlowDown"):
        aws("s3", upstream).list_buckets()


@pytest.mark.parametrize(("fault", "status"), [("429", "RESOURCE_EXHAUSTED"), ("500", "INTERNAL")])
def test_gemini(upstream, fault, status):
    inject(upstream, fault)
    client = genai.Client(api_key="made-up", http_options={"base_url": upstream.url})
    for call in (client.models.generate_content, client.models.embed_content):
        with pytest.raises(genai.errors.APIError) as raised:
            call(model="m", contents="Hi")
        assert (raised.value.code, raised.value.status) == (int(fault), status)


def test_openai_and_anthropic(upstream):
    inject(upstream, "429")
    settings = {"api_key": "made-up", "base_url": upstream.url, "max_retries": 0}
    with pytest.raises(openai.RateLimitError) as raised:
        openai.OpenAI(**settings).chat.completions.create(**ASKED)
    assert raised.value.code == "rate_limit_exceeded"
    with pytest.raises(anthropic.RateLimitError) as raised:
        anthropic.Anthropic(**settings).messages.create(max_tokens=9, **ASKED)
    assert raised.value.body["error"]["type"] == "rate_limit_error"


@pytest.mark.parametrize(("path", "key"), [("/api/chat", "error"), ("/v2/chat", "message")])
def test_ollama_and_cohere_give_a_plain_message(path, key):
    [exchange] = cassette(request(ASKED, f"http://localhost{path}")).exchanges
    assert json.loads(faulty(exchange, "500").body) == {
        key: "wiretape: this 500 was injected by `fork --fault`"
    }
