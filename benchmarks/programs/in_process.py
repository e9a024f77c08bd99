"""Runs an agent inside a recorder that patches its HTTP client, matching on the body as we do.

in_process.py vcr|cassetter once|none WORKLOAD SIZE
"""

import importlib
import sys

import agent

library, mode, *workload = sys.argv[1:]
body = {"vcr": "body", "cassetter": "json_body"}[library]
use_cassette = importlib.import_module(library).use_cassette
with use_cassette("tape.yaml", record_mode=mode, match_on=["method", "uri", body]):
    agent.main(*workload)
