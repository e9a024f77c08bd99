"""Runs its first argument as an agent's source, with a small standard-library client in scope."""

import json
import os
import selectors
import sys
import time
import urllib.request
from functools import cached_property
from http.client import HTTPConnection, HTTPSConnection
from urllib.error import HTTPError
from urllib.request import Request, urlopen


class LoadsRootsLate(urllib.request.HTTPSHandler):
    """Loading the roots is a third of a short run, and plain HTTP needs none."""

    def __init__(self, context=None):
        urllib.request.AbstractHTTPHandler.__init__(self)
        if context:
            self._context = context

    @cached_property
    def _context(self):
        return HTTPSConnection("localhost")._context


urllib.request.HTTPSHandler = LoadsRootsLate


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
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


def begin(path, body=None):
    """Send a request, and return its connection without waiting for the answer."""
    connection = HTTPConnection(os.environ["WIRETAPE_URL"].removeprefix("http://"))
    method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
    headers = {} if body is None else {"content-type": "application/json"}
    connection.request(method, os.environ["UPSTREAM"] + path, data, headers)
    return connection


def as_answered(connections):
    """Yield their bodies in the order in which the answers came, as the kernel saw it."""
    waiting = selectors.DefaultSelector()
    for connection in connections:
        waiting.register(connection.sock, selectors.EVENT_READ, connection)
    while waiting.get_map():
        for key, _ in waiting.select():
            waiting.unregister(key.fileobj)
            yield key.data.getresponse().read()


def wait_for(name):
    """Wait until the test's upstream has made this file."""
    while not os.path.exists(name):
        time.sleep(0.005)


scope = {"send": send, "call": call, "parallel": parallel, "argv": sys.argv[2:]}
scope |= {"begin": begin, "as_answered": as_answered, "wait_for": wait_for}
exec(sys.argv[1], scope | {"json": json, "os": os, "sys": sys, "time": time})
