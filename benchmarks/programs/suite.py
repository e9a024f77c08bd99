"""One-call tests, marked for the plugin that $MARKER names."""

import os

import pytest
from openai import OpenAI

shared = OpenAI() if os.environ["CLIENT"] == "shared_client" else None
pytestmark = getattr(pytest.mark, os.environ["MARKER"])


@pytest.mark.parametrize("n", range(int(os.environ["TESTS"])))
def test_one_call(n: int) -> None:
    messages = [{"role": "user", "content": f"Question {n}?"}]
    answer = (shared or OpenAI()).chat.completions.create(model="gpt-4o-mini", messages=messages)
    assert "parcels" in answer.choices[0].message.content
