"""Finds and reads `wiretape.toml`, or `[tool.wiretape]` in `pyproject.toml`."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, cast

from ..traffic.conversation_ids import finder_for
from ..traffic.errors import WiretapeError
from ..traffic.user_names import names_in
from ..traffic.user_patterns import as_meant, needs_one_of
from ..traffic.validation import read_toml, validated
from .model import Settings

type _Reader = Callable[[str], tuple[str, ...]]
"""Gives the values that one item of a list stands for."""

FILE_NAME = "wiretape.toml"
_OUR_KEY = re.compile(rb"""(?im)^[ \t\[]*(["']?tool["']?\s*\.\s*)?["']?wiretape["']?\s*[.=\]]""")


def find_settings(folder: Path) -> tuple[Path, dict[str, Any]] | None:
    """Find the nearest file with settings, from `folder` up to the repository's root."""
    for parent in (folder, *folder.parents):
        named = chain([parent / FILE_NAME], parent.glob(FILE_NAME, case_sensitive=False))
        if path := next(filter(Path.is_file, named), None):
            return path, read_toml(path)
        if (path := parent / "pyproject.toml").is_file():
            if name := own_table(project := _read_project(path)):
                return path, project["tool"][name]
        if (parent / ".git").exists():
            break
    return None


def _read_project(path: Path) -> dict[str, Any]:
    """Parse a `pyproject.toml`. A broken one is an error only if it seems to hold our settings."""
    data = b""
    with suppress(OSError):
        data = path.read_bytes()
    # A key can spell our name in no other way than plainly or with an escape.
    if not re.search(rb"(?i)wiretape|\\[ux]", data):
        return {}
    try:
        return read_toml(path)
    except WiretapeError:
        if _OUR_KEY.search(data.removeprefix(b"\xef\xbb\xbf")):
            raise
        return {}


def own_table(project: dict[str, Any]) -> str | None:
    """Our table's name under `tool` in a `pyproject.toml`, as it is spelled there."""
    tools = project.get("tool")
    if not isinstance(tools, dict):
        return None
    return next((name for name in project["tool"] if name.lower() == "wiretape"), None)


def load_settings(folder: Path | None = None) -> Settings:
    found = find_settings(folder or Path.cwd())
    if found is None:
        return Settings()
    path, table = found
    return settings_from(table, path)


def settings_from(table: dict[str, Any], source: Path | str) -> Settings:
    """Validate a settings table. Its `[[run]]` entries are for `suites/suite.py` to read."""
    if type(table) is dict:
        table = {key: value for key, value in table.items() if key != "run"}
        for key in ("via", "order", "pace", "results"):
            if isinstance(word := table.get(key), str):
                table[key] = word.lower()
        if isinstance(source_of_ids := table.get("conversation_from"), str):
            table["conversation_from"] = [source_of_ids]
        for key, read in _READERS.items():
            if _is_texts(table.get(key)):
                table[key] = tuple(_each_read(read, table[key], source, key))
    if table == {}:
        return Settings()  # This spares the loading of pydantic.
    settings = validated(Settings, table, source)
    with _blaming(source, "ignore"):
        rules = tuple(rule for written in settings.ignore for rule in written.as_meant())
    with _blaming(source, "prices"):
        prices = {name: price for key, price in settings.prices.items() for name in names_in(key)}
    return replace(settings, ignore=rules, prices=prices)


def _each_read(read: _Reader, texts: list[str], source: Path | str, key: str) -> Iterator[str]:
    for number, text in enumerate(texts, 1):
        with _blaming(source, f"{key}.{number}"):
            values = read(text)
        yield from values


def _pattern_to_redact(text: str) -> tuple[str]:
    pattern = as_meant(text)
    if needs_one_of(pattern, '"\\'):
        raise ValueError(
            f"{pattern} would mask nothing, as a match never holds a double quote or a "
            "backslash, nor sees past one. Match the value alone"
        )
    return (pattern,)


def _header_names(text: str) -> tuple[str, ...]:
    names = tuple(name.removesuffix(":") for name in names_in(text))
    for name in names:
        if not re.fullmatch(r"[\w.-]+", name):
            raise ValueError(f"{name!r} is not a header's name. Write each one out")
    return names


def conversation_source(text: str) -> tuple[str]:
    finder_for(text)
    return (text,)


_READERS: dict[str, _Reader] = {
    "conversation_from": conversation_source,
    "redact": _pattern_to_redact,
    "match_headers": _header_names,
    "pass": names_in,
}


def _is_texts(value: Any) -> bool:
    return type(value) is list and all(isinstance(each, str) for each in cast(list[object], value))


@contextmanager
def _blaming(source: Path | str, key: str) -> Generator[None]:
    try:
        yield
    except ValueError as error:
        raise WiretapeError(f"{source}: {key}: {error}") from None
