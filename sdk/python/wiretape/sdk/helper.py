"""Tells wiretape what a proxy cannot see: local tool calls, state, spans and the outcome.

It does nothing unless $WIRETAPE_URL is set. It needs only the standard library of Python 3.9, so
it can be copied into an agent that has no wiretape installed.

    WiretapeError            wiretape cannot be reached, or refused the request
      ReplayMismatchError    the cassette does not hold this call
      NotJSONError           a value that a cassette cannot hold
    ToolError                a recorded exception whose own class is not loaded
"""

from __future__ import annotations

import asyncio
import functools
import inspect
import json
import os
import reprlib
import socket
import sys
import threading
import time
from collections.abc import Callable, Collection, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from http.client import HTTPConnection, HTTPException
from typing import Any, TypeVar, overload
from urllib.parse import urlsplit

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OS_ERROR_FIELDS = ("errno", "strerror", "filename", "filename2")
_EXTRA_SECONDS_TO_CANCEL = 5

_inside_tool = ContextVar("wiretape_inside_tool", default=False)
_conversation: ContextVar[str | None] = ContextVar("wiretape_conversation", default=None)
_thread = threading.local()


class WiretapeError(Exception):
    """wiretape cannot be reached, or refused the request."""


class ReplayMismatchError(WiretapeError):
    """The cassette does not hold this call. The replay fails even if this is caught."""


class NotJSONError(WiretapeError, TypeError):
    """A value that a cassette cannot hold."""


class ToolError(Exception):
    """Stands in for a recorded exception whose own class is not loaded."""

    def __init__(self, message: str, type_name: str = "") -> None:
        super().__init__(message)
        self.type_name = type_name


@overload
def tool(function: _Function, /) -> _Function: ...
@overload
def tool(
    *, name: str | None = None, ignore: Collection[str] = (), agent: str | None = None
) -> Callable[[_Function], _Function]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    ignore: Collection[str] = (),
    agent: str | None = None,
) -> Callable[..., Any]:
    """Record a function's calls. On replay its arguments are matched and its body does not run.

    `ignore` names parameters that are neither recorded nor matched, such as a connection.
    """
    if function is None:
        return functools.partial(tool, name=name, ignore=ignore, agent=agent)
    if isinstance(function, (staticmethod, classmethod)) or not callable(function):
        raise TypeError("@tool goes directly above a `def`; give a name as @tool(name=...)")
    label = name or function.__name__
    signature = inspect.signature(function)
    left_out = _parameters_to_leave_out(signature, ignore, label)

    def describe_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
        """Return what to tell wiretape about this call, or `None` if it should just run."""
        # A tool that another one calls is part of that one's body, which no replay runs.
        if not _url() or _inside_tool.get():
            return None
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError:
            if inspect.isfunction(function) and not hasattr(function, "__wrapped__"):
                return None  # The call fails before the body, in Python's own words.
            raise
        bound.apply_defaults()
        arguments: dict[str, Any] = {}
        for key, value in bound.arguments.items():
            if key not in left_out:
                arguments[key] = _as_json(value, f"argument `{key}` of tool `{label}`")
        call = {"name": label, "arguments": arguments, "agent": agent}
        if belongs_to := _conversation.get() or _trace_id():
            call["conversation"] = belongs_to
        return call

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = describe_call(args, kwargs)
        if call is None:
            return function(*args, **kwargs)
        answer = _post("tools/call", call)
        if not answer["run"]:
            return _replayed(answer, signature)
        with _running(answer["call"], label) as keep:
            return keep(function(*args, **kwargs))

    @functools.wraps(function)
    async def async_wrapper(*args: Any, **kwargs: Any) -> Any:
        call = describe_call(args, kwargs)
        if call is None:
            return await function(*args, **kwargs)
        answer = await _post_async("tools/call", call)
        if not answer["run"]:
            lasted = answer.get("exception", {}).get("cancelled_after")
            if lasted is not None:
                # Its caller cancelled it in the recording, and needs the time to do so again.
                await asyncio.sleep(lasted + _EXTRA_SECONDS_TO_CANCEL)
            return _replayed(answer, signature)
        with _running(answer["call"], label) as keep:
            return keep(await function(*args, **kwargs))

    if inspect.iscoroutinefunction(function):
        return async_wrapper
    return wrapper


@contextmanager
def conversation(name: object, /) -> Generator[None]:
    """Name the conversation of the tools that are called in the `with` block. It is not matched."""
    before = _conversation.get()
    _conversation.set(None if name is None else str(name))
    try:
        yield
    finally:
        # `reset` fails in another context, as when a server drives a generator from many threads.
        _conversation.set(before)


def _trace_id() -> str | None:
    """Return the ID of OpenTelemetry's current trace, if the program has loaded that library."""
    current_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    context = current_span().get_span_context() if current_span else None
    return f"{context.trace_id:032x}" if context and context.is_valid else None


def state(name: str, value: object, *, agent: str | None = None) -> None:
    """Report a piece of the agent's state. It replaces the earlier one of that name."""
    if _url():
        _post("state", {"name": name, "value": _as_json(value, f"state `{name}`"), "agent": agent})


def outcome(value: object) -> None:
    """Report the run's result, in place of its stdout."""
    if _url():
        _post("outcome", {"value": _as_json(value, "the outcome")})


@contextmanager
def span(name: str, /, *, agent: str | None = None, **attributes: object) -> Generator[None]:
    """Report the `with` block as a named stretch of work."""
    if not _url():
        yield
        return
    attributes = _as_json(attributes, f"an attribute of span `{name}`")
    began = time.monotonic()
    try:
        yield
    finally:
        lasted = time.monotonic() - began
        _post("span", {"name": name, "duration": lasted, "attributes": attributes, "agent": agent})


# Arguments, results and exceptions


def _parameters_to_leave_out(
    signature: inspect.Signature, ignore: Collection[str], label: str
) -> set[str]:
    left_out = {ignore} if isinstance(ignore, str) else set(ignore)
    if unknown := left_out - signature.parameters.keys():
        raise TypeError(f"tool `{label}` has no parameter `{min(unknown)}` to ignore")
    first = next(iter(signature.parameters), "")
    if first in ("self", "cls"):
        left_out.add(first)
    return left_out


@contextmanager
def _running(call: str, label: str) -> Generator[Callable[[object], Any]]:
    """Report how a tool's body ends. `keep` returns its result as a replay will give it."""
    ending: dict[str, Any] = {"call": call}
    began, token = time.monotonic(), _inside_tool.set(True)

    def keep(result: object) -> Any:
        ending["result"] = _as_json(result, f"the result of tool `{label}`")
        return ending["result"]

    try:
        yield keep
    except BaseException as error:
        ending["exception"] = _described(error)
        if isinstance(error, asyncio.CancelledError):
            ending["exception"]["cancelled_after"] = round(time.monotonic() - began, 3)
        raise
    finally:
        _inside_tool.reset(token)
        _post("tools/result", ending)


def _replayed(answer: dict[str, Any], signature: inspect.Signature) -> Any:
    """Return the recorded result, or raise the recorded exception."""
    if "exception" in answer:
        raise _rebuilt(answer["exception"])
    if "text" in answer and signature.return_annotation in (str, "str"):
        return answer["text"]  # Spans do not tell JSON in a text from the value itself.
    return answer["result"]


def _as_json(value: object, what: str) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        message = f"{what} is not JSON-serialisable: {reprlib.repr(value)} ({error})"
        raise NotJSONError(message) from None


def _described(error: BaseException) -> dict[str, Any]:
    """Describe an exception with as much of it as JSON can hold."""
    fields = dict(vars(error))
    if isinstance(error, OSError):
        for key in _OS_ERROR_FIELDS:
            if getattr(error, key) is not None:
                fields[key] = getattr(error, key)
    args, attributes = [str(error)], dict[str, Any]()
    with suppress(NotJSONError):
        args = _as_json(error.args, "args")
    for key, value in fields.items():
        with suppress(NotJSONError):
            attributes[key] = _as_json(value, key)
    return {
        "type": type(error).__qualname__,
        "module": type(error).__module__,
        "message": str(error),
        "args": args,
        "attributes": attributes,
    }


def _rebuilt(described: dict[str, Any]) -> Exception:
    """Rebuild a recorded exception. A cassette must not make us import a module or run code."""
    name, message = str(described["type"]), str(described["message"])
    kind = _loaded_exception(described.get("module", "builtins"), name)
    if kind is None:
        return ToolError(message, name)
    with suppress(Exception):
        error = _without_init(kind, described)
        if str(error) == message:
            return error

    # Its text came from something that JSON does not hold, and agents put that text in prompts.
    def text(_: Exception) -> str:
        return message

    with suppress(Exception):
        namespace = {"__str__": text, "__module__": __name__}
        return _without_init(type(kind.__name__, (kind,), namespace), described)
    return ToolError(message, name)


def _without_init(kind: type[Exception], described: dict[str, Any]) -> Exception:
    error = kind.__new__(kind)
    error.args = tuple(described.get("args", [described["message"]]))
    for key, value in described.get("attributes", {}).items():
        if isinstance(error, OSError) and key in _OS_ERROR_FIELDS:
            setattr(error, key, value)
        else:
            vars(error)[key] = value
    return error


def _loaded_exception(module: object, name: str) -> type[Exception] | None:
    kinds = [Exception]
    while kinds:
        kind = kinds.pop()
        if (kind.__module__, kind.__qualname__) == (module, name):
            return kind
        kinds.extend(type.__subclasses__(kind))
    return None


# The control API


def _url() -> str:
    return os.environ.get("WIRETAPE_URL", "")


class _Connection(HTTPConnection):
    """A connection straight to wiretape, whatever the proxy variables say."""

    def __init__(self) -> None:
        self.owner = (_url(), os.getpid())
        address = urlsplit(_url())
        super().__init__(address.netloc, timeout=None)

    def __del__(self) -> None:
        with suppress(AttributeError):
            self.close()

    def is_reusable(self) -> bool:
        """Tell whether it belongs to this process and this run, and is still open."""
        if self.owner != (_url(), os.getpid()) or not self.sock:
            return False
        self.sock.setblocking(False)
        try:
            self.sock.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        finally:
            self.sock.setblocking(True)
        return False

    def ask(self, endpoint: str, body: dict[str, Any]) -> None:
        headers = {"Authorization": f"Bearer {os.environ.get('WIRETAPE_TOKEN', '')}".strip()}
        with self._with_clear_errors():
            self.request("POST", f"/_wiretape/{endpoint}", json.dumps(body).encode(), headers)

    def answer(self) -> dict[str, Any]:
        with self._with_clear_errors():
            response = self.getresponse()
            answer = json.loads(response.read())
        if response.status == 200:
            return answer
        message = answer.get("message", answer)
        if answer.get("error", {}).get("code") == "replay_mismatch":
            raise ReplayMismatchError(message)
        raise WiretapeError(message)

    @contextmanager
    def _with_clear_errors(self) -> Generator[None]:
        try:
            yield
        except (OSError, HTTPException, ValueError) as error:
            message = f"wiretape does not answer at {self.owner[0]} ($WIRETAPE_URL): {error}"
            raise WiretapeError(message) from None


def _post(endpoint: str, body: dict[str, Any]) -> dict[str, Any]:
    # It is put back only after a whole answer, so an interrupted one is never used again.
    connection: _Connection | None = vars(_thread).pop("connection", None)
    if connection is None or not connection.is_reusable():
        connection = _Connection()
    connection.ask(endpoint, body)
    answer = connection.answer()
    _thread.connection = connection
    return answer


async def _post_async(endpoint: str, body: dict[str, Any]) -> dict[str, Any]:
    """Send the request at once, so that calls arrive in the order they were made.

    A replay may hold the answer until other calls have come, so each waits in a thread of its own.
    """
    with closing(_Connection()) as connection, ThreadPoolExecutor(1) as waiter:
        connection.ask(endpoint, body)
        channel = connection.sock
        try:
            return await asyncio.wrap_future(waiter.submit(connection.answer))
        finally:
            with suppress(OSError):
                channel.shutdown(socket.SHUT_RDWR)
