"""Tells a file's format from its content, and hands it to that format's reader."""

import codecs
import json
from pathlib import Path
from typing import cast

from pydantic import ValidationError

from ..cassette.model import starts_like_a_cassette
from ..errors import CassetteError, LimitError
from ..limits import BODY_BYTES, MIB
from ..wire import jsontree
from ..wire.compression import Inflater
from . import flows, har, tnetstring, vcr_go, vcr_python, vcr_ruby, yamltree
from .bounds import FILE_BYTES
from .draft import Draft
from .misfits import what_it_is
from .source import Source, files_beside, open_zip
from .spans import otlp_protobuf
from .spans import reader as span_reader
from .yamltree import Tree

_READERS = (har, vcr_ruby, vcr_go, vcr_python, span_reader)
"""Each has `recognises` and `read`. The first to recognise a file reads it."""

_COMPRESSION_BY_START = {b"\x1f\x8b": "gzip", b"\x78\x9c": "deflate", b"\x28\xb5": "zstd"}
_ZIP_START = b"PK\x03\x04"
_UNKNOWN = "it is no recording of VCR.py, Ruby VCR, go-vcr or mitmproxy, and no HAR or OTLP"


def read_draft(path: Path) -> Draft:
    """Read the file's exchanges. They are not redacted yet."""
    try:
        return _read(path)
    except OSError as error:
        raise CassetteError(f"cannot read {path}: {error.strerror}") from None
    except LimitError as error:
        raise LimitError(f"cannot import {path}: {error}") from None
    except RecursionError:
        raise LimitError(f"cannot import {path}: it is nested too deeply") from None
    except ValidationError as error:  # Its own text would quote the file, secrets and all.
        first = error.errors()[0]
        where = jsontree.format_path(("$", *first["loc"]))
        reason = first["msg"].removeprefix("Value error, ").partition(" or instance of")[0]
        raise CassetteError(f"cannot import {path}: {where}: {reason}") from None
    except ValueError as error:
        raise CassetteError(f"cannot import {path}: {error}") from None


def _contents(path: Path) -> bytes:
    if path.stat().st_size <= FILE_BYTES:
        with path.open("rb") as file:
            data = file.read(FILE_BYTES + 1)  # A pipe has no size to check beforehand.
        if len(data) <= FILE_BYTES:
            return data
    raise LimitError(f"it is larger than the limit of {FILE_BYTES // MIB} MiB")


def _unpacked(data: bytes) -> bytes:
    if data[:2] not in _COMPRESSION_BY_START:
        return data
    try:
        return Inflater(_COMPRESSION_BY_START[data[:2]]).feed(data)
    except LimitError:
        raise LimitError(f"it unpacks to more than the limit of {BODY_BYTES // MIB} MiB") from None
    except ValueError:
        raise ValueError("it is compressed, and damaged") from None


def _read(path: Path) -> Draft:
    data, read_file = _unpacked(_contents(path)), files_beside(path)
    if data.startswith(_ZIP_START):
        data, read_file = open_zip(data)
    if tnetstring.OPENING.match(data):
        return flows.read(tnetstring.values(data))
    data = data.removeprefix(codecs.BOM_UTF8)
    tree = cast(Tree, otlp_protobuf.as_json(data)) or _parse(data)
    for reader in _READERS:
        if reader.recognises(tree):
            return reader.read(Source(tree, read_file))
    if tree is None:
        raise ValueError("it is empty")
    raise ValueError(what_it_is(data) or _UNKNOWN)


def _parse(data: bytes) -> Tree:
    if not data.lstrip().startswith((b"{", b"[")):
        try:
            return yamltree.loads(data)
        except ValueError as error:
            raise ValueError(what_it_is(data) or str(error)) from None
    if starts_like_a_cassette(data):
        raise ValueError("it is a wiretape cassette already")
    try:
        return cast(Tree, _json_or_its_lines(data))
    except json.JSONDecodeError as error:
        problem = f"it is not valid JSON at line {error.lineno}: {error.msg}"
        raise ValueError(what_it_is(data) or problem) from None
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None


def _json_or_its_lines(data: bytes) -> jsontree.Json:
    """Parse JSON. JSON lines give a list of their values."""
    first, _, rest = data.strip().partition(b"\n")
    if not rest or jsontree.container(first) is None:
        return jsontree.loads(data)
    values: list[jsontree.Json] = []
    for number, line in enumerate(data.split(b"\n"), 1):
        try:
            values += [jsontree.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            error.lineno = number
            raise
    return values
