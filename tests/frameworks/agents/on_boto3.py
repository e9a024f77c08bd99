"""Bedrock's Converse API, plain and then streamed. boto3 has no agent loop, so this is one."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import boto3
from trip import QUESTION, ferries, weather

client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=os.environ["UPSTREAM"])
tools = {tool.__name__: tool for tool in (weather, ferries)}
schema = {"json": {"type": "object", "properties": {"city": {"type": "string"}}}}
specs = [{"toolSpec": {"name": name, "inputSchema": schema}} for name in tools]
settings = {"modelId": "amazon.nova-lite-v1:0", "toolConfig": {"tools": specs}}


def converse(messages):
    return client.converse(messages=messages, **settings)["output"]["message"]["content"]


def converse_stream(messages):
    blocks, call, text = [], None, ""
    for event in client.converse_stream(messages=messages, **settings)["stream"]:
        match event:
            case {"contentBlockStart": {"start": {"toolUse": started}}}:
                call = started
            case {"contentBlockDelta": {"delta": delta}}:
                text += delta["toolUse"]["input"] if call else delta["text"]
            case {"contentBlockStop": _}:
                block = {"toolUse": call | {"input": json.loads(text)}} if call else {"text": text}
                blocks.append(block)
                call, text = None, ""
    return blocks


def run(call):
    text = tools[call["name"]](**call["input"])
    return {"toolResult": {"toolUseId": call["toolUseId"], "content": [{"text": text}]}}


for ask in (converse, converse_stream):
    messages = [{"role": "user", "content": [{"text": QUESTION}]}]
    blocks = ask(messages)
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(run, [block["toolUse"] for block in blocks]))
    messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
    print(ask(messages)[0]["text"])
