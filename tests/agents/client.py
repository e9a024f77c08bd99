"""Runs its first argument as an agent's source, with a small standard-library client in scope."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def send(path, body=None, headers=None, method=None, timeout=30):
    url = path if "://" in path else os.environ["UPSTREAM"] + path
    headers = headers or {}
    if body is not None and not isinstance(body, bytes):
        body, headers = json.dumps(body).encode(), {"content-type": "application/json"} | headers
    try:
        return urlopen(Request(url, body, headers, method=method), timeout=timeout)
    except HTTPError as error:
        return error


def call(*args, **kwargs):
    """The status and the body. An error status is not raised: this agent swallows them."""
    with send(*args, **kwargs) as response:
        return f"{response.status} {response.read().decode()}"


def parallel(function, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


scope = {"send": send, "call": call, "parallel": parallel, "argv": sys.argv[2:]}
exec(sys.argv[1], scope | {"json": json, "os": os, "sys": sys, "time": time})
