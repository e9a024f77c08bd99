"""pydantic at the edges: read what users write into dataclasses, and write dataclasses as JSON.

pydantic is imported inside the functions. Loading it and building an adapter takes a few tenths of
a second of CPU, and most runs have no such file.
"""

import tomllib
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, cast

from .errors import WiretapeError
from .wire.jsontree import Json

FORBID_EXTRA = {"extra": "forbid"}
NOT_IN_JSON = {"exclude": True}
"""The `metadata` of a field that `as_json` leaves out."""


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise WiretapeError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise WiretapeError(f"{path} is not valid TOML in UTF-8: {error}") from None


def prepare_validation(*kinds: type) -> None:
    """Do the slow part of the first `validated` call now, while nothing waits for it."""
    for kind in kinds:
        _adapter(kind)


def validated[T](kind: type[T], table: object, source: Path | str) -> T:
    """Turn a table from a user's file into a dataclass. An error names the key at fault."""
    from pydantic import ValidationError

    try:
        return _adapter(kind).validate_python(table)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        if first["type"] == "unexpected_keyword_argument":
            keys = ", ".join(_keys(kind, first["loc"][:-1]))
            reason = f"unknown key; the keys here are {keys}"
        parts = (str(source), _dotted(first["loc"]), reason)
        raise WiretapeError(": ".join(filter(None, parts))) from None


def as_json(result: object) -> dict[str, Json]:
    """Write a dataclass: its fields, less those marked `NOT_IN_JSON`, and each `computed_field`."""
    # pydantic's own JSON mode would round a recorded number that no float holds.
    return _plain(_adapter(type(result)).dump_python(result, by_alias=True))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(child) for key, child in cast("dict[str, Any]", value).items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in cast("list[Any]", value)]
    return str(value) if isinstance(value, Path) else value


def _dotted(location: tuple[int | str, ...]) -> str:
    """Write a location as a person counts: the first item of `ignore` is `ignore.1`."""
    return ".".join(str(part + 1) if isinstance(part, int) else part for part in location)


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter[Any](kind)


def _keys(kind: Any, location: tuple[int | str, ...]) -> list[str]:
    """List the keys of the dataclass that is found at `location`."""
    for part in location:
        if _is_dataclass(kind):
            types = {each.metadata.get("alias", each.name): each.type for each in fields(kind)}
            kind = types.get(str(part), kind)
    while not _is_dataclass(kind):  # Unwrap `tuple[X, ...]`, `dict[str, X]` and `X | None`.
        kind = next(inner for inner in kind.__args__ if inner not in (str, ..., type(None)))
    return [each.metadata.get("alias", each.name) for each in fields(kind)]


def _is_dataclass(kind: Any) -> bool:
    return hasattr(kind, "__dataclass_fields__")
