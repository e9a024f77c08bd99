"""Reads OpenTelemetry spans.

`reader.py` is the way in. `otlp.py` and `otlp_protobuf.py` read the file. `genai.py` and
`openinference.py` each read a `ModelCall` in one convention, and `repeats.py` drops the spans that
tell of the same call. `tool_calls.py` finds the calls of tools, and `switches.py` knows how each
instrumentation is told to keep the content.

The outermost span with a conversation's ID decides it. A failed call is stored once, as its span
covers the SDK's own retries. A tool with no span gets the result that the model was sent.
"""
