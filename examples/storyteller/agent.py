"""Asks a model for a story, then for its title as a stream. Sampling is on: no two runs agree."""

from openai import OpenAI

client = OpenAI()
settings = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "temperature": 0.9, "max_tokens": 48}

messages = [{"role": "user", "content": "Tell a two-sentence story about a lighthouse."}]
story = client.chat.completions.create(messages=messages, **settings).choices[0].message.content
print(story)

messages += [
    {"role": "assistant", "content": story},
    {"role": "user", "content": "Give that story a short title."},
]
for chunk in client.chat.completions.create(messages=messages, stream=True, **settings):
    print(chunk.choices[0].delta.content or "", end="")
print()
