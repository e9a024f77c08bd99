"""Exports a run as OpenTelemetry spans.

`attributes.py` has the words of the semantic conventions, and `spans.py` the use of the SDK.
"""
