"""Read a cassette file. Nothing in it is executed, and an error names its line."""

import base64
import codecs
from dataclasses import replace
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

from pydantic_core import ValidationError

from ..errors import CassetteError, LimitError
from ..limits import LINE_BYTES, MIB
from ..wire import jsontree
from ..wire.jsontree import Json
from . import conflicts, schema
from .delta import BodyDecoder, reaches_too_deep
from .model import (
    FORMAT_VERSION,
    Cassette,
    Closing,
    Document,
    Event,
    Exchange,
    Header,
    Request,
    Response,
    journal_path,
    parse_body,
)

_BODY_KEYS = ("json", "text", "base64", "base", "changes")
_ONE_HEADER = "a cassette has one header, on its first line"


def read_cassette(path: Path) -> Cassette:
    try:
        with path.open("rb") as file:
            return _CassetteReader(path).read(file)
    except FileNotFoundError:
        cure = f"Record it with: wiretape record {path} -- COMMAND"
        journal = journal_path(path)
        if journal.exists():
            cure = f"{journal} holds an unfinished recording of it."
        raise CassetteError(f"cassette {path} does not exist. {cure}") from None
    except IsADirectoryError:
        raise CassetteError(
            f"{path} is a folder, and no cassette. If a service was recorded into it, "
            "`wiretape extract` makes a cassette of one conversation."
        ) from None
    except OSError as error:
        raise CassetteError(f"cannot read cassette {path}: {error.strerror}") from None


def read_header(path: Path) -> Header | None:
    """Read only the first line. Return `None` if the file is missing or is no cassette."""
    try:
        with path.open("rb") as file:
            return _CassetteReader(path).read(BytesIO(file.readline(LINE_BYTES + 1))).header
    except (OSError, CassetteError):
        return None


class _CassetteReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._header: Header | None = None
        self._is_journal = False
        self._exchanges: dict[str, Exchange] = {}
        self._events: list[Event] = []
        self._closing: Closing | None = None
        self._decoder = BodyDecoder()

    def read(self, file: BinaryIO) -> Cassette:
        lines = iter(lambda: file.readline(LINE_BYTES + 1), b"")
        for number, raw in enumerate(lines, 1):
            try:
                self._read_line(raw)
            except (ValueError, LimitError) as error:
                # A merge may also have damaged a line that comes before its first marker.
                marker = conflicts.first_marker(chain([raw], lines), number)
                if marker is not None:
                    raise CassetteError(
                        f"cassette {self._path} has git conflict markers, from line {marker} on. "
                        f"{conflicts.CURE}."
                    ) from None
                if self._is_journal and not raw.endswith(b"\n"):
                    break  # The recorder was killed while it wrote this line.
                raise self._error_at(number, error) from None
        if self._header is None:
            raise CassetteError(f"cassette {self._path} is an empty file")
        exchanges = list(self._exchanges.values())
        if all(exchange.start is not None for exchange in exchanges):
            exchanges.sort(key=lambda exchange: exchange.start or 0)
        return Cassette(self._header, tuple(exchanges), tuple(self._events), self._closing)

    def _error_at(self, number: int, error: ValueError | LimitError) -> CassetteError:
        problem = "refused" if isinstance(error, LimitError) else "damaged"
        return CassetteError(
            f"cassette {self._path} is {problem} at line {number}: {_reason(error)}"
        )

    def _read_line(self, raw: bytes) -> None:
        if len(raw) > LINE_BYTES:
            raise LimitError(f"it is longer than the limit of {LINE_BYTES // MIB} MiB")
        raw = raw.removeprefix(codecs.BOM_UTF8).strip()
        if not raw:
            return
        if self._header is None:
            self._read_header(raw)
            return
        line: schema.Fields = schema.LINE.validate_python(_parse(raw))
        match line.pop("type"):
            case "header":
                raise ValueError(_ONE_HEADER)
            case "exchange":
                self._add_exchange(line)
            case "event":
                self._events.append(_event(line))
            case _:
                self._closing = Closing(**line)

    def _read_header(self, raw: bytes) -> None:
        if raw.startswith(b"PK\3\4"):
            raise CassetteError(f"{self._path} is a zip. A bundle's cassette has to be unpacked.")
        value = jsontree.container(raw)
        self._check_version(value)
        line: schema.Fields = schema.LINE.validate_python(value)
        if line.pop("type") != "header":
            raise ValueError(_ONE_HEADER)
        self._is_journal = line.pop("partial", False)
        self._header = Header(**line)

    def _check_version(self, value: Json) -> None:
        version = value.get("wiretape") if isinstance(value, dict) else None
        if not isinstance(version, int) or version < 1:
            raise ValueError("this is not the header of a wiretape cassette")
        if version > FORMAT_VERSION:
            raise CassetteError(
                f"cassette {self._path} has format version {version}, which is newer than this "
                f"wiretape reads (version {FORMAT_VERSION}). Upgrade wiretape."
            )

    def _add_exchange(self, line: schema.Fields) -> None:
        request, response = line.pop("request"), line.pop("response", None)
        _ = urlsplit(str(request["url"])).port  # Raises ValueError for a URL that is not one.
        exchange = Exchange(
            request=self._request(request), response=response and _response(response), **line
        )
        if exchange.response is None and exchange.ending == "complete":
            raise ValueError("a complete exchange needs a response")
        if exchange.id in self._exchanges:  # A line copied by hand.
            exchange = replace(exchange, id=f"{exchange.id}.{len(self._exchanges) + 1}")
        self._exchanges[exchange.id] = exchange

    def _request(self, stored: schema.Fields) -> Request:
        return Request(body=self._request_body(stored), **_without_body(stored))

    def _request_body(self, stored: schema.Fields) -> Document | bytes:
        """Return the body, which is stored whole or as changes to an earlier one."""
        if "json" in stored:
            return _document(stored["json"])
        if "base" not in stored:
            return parse_body(_content(stored))
        if stored["base"] not in self._exchanges:
            raise ValueError(f"its request builds on {stored['base']}, which no earlier line holds")
        base = self._exchanges[stored["base"]].request.body
        value = base.value if isinstance(base, Document) else base.decode()
        changes = stored.get("changes", [])
        value = self._decoder.decode(value, changes)
        if isinstance(value, str):
            return value.encode()
        if any(map(reaches_too_deep, changes)):  # Only then is the whole body worth checking.
            return _document(value)
        return Document(value)


def _event(line: schema.Fields) -> Event:
    if jsontree.is_too_deep(line.get("data")):
        line["data"] = jsontree.text(line["data"])
    return Event(**line)


def _document(value: Json) -> Document | bytes:
    """Take JSON that is past the depth limit as text, as the recorder does."""
    if jsontree.is_too_deep(value):
        return jsontree.dumps(value)
    return Document(value)


def _parse(raw: bytes) -> Json:
    try:
        return jsontree.loads(raw)
    except ValueError as error:
        message = "it is not JSON"
        if column := getattr(error, "colno", None):
            message += f" (column {column})"
        raise ValueError(message) from None


def _response(stored: schema.Fields) -> Response:
    return Response(body=_content(stored), **_without_body(stored))


def _without_body(stored: schema.Fields) -> schema.Fields:
    return {name: value for name, value in stored.items() if name not in _BODY_KEYS}


def _content(stored: schema.Fields) -> bytes:
    if "base64" in stored:
        return base64.b64decode(stored["base64"], validate=True)
    if "json" in stored:
        return jsontree.dumps(stored["json"])
    return stored.get("text", "").encode()


def _reason(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"][1:]))
    return f"{where}: {first['msg']}" if where else first["msg"]
