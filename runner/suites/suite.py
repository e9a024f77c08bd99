"""Reads the `[[run]]` tables of the settings file. Commands come from there, never a cassette."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ...replay.verdict.outcome import expectation, read_expectation
from ...session.plan import Plan
from ...settings.file import FILE_NAME, find_settings, settings_from
from ...settings.model import Settings
from ...traffic.errors import WiretapeError
from ...traffic.validation import FORBID_EXTRA, validated
from ...traffic.wire.jsontree import Json
from ..spec import Agent, RunSpec
from ..surroundings.site import FileOptions, SharedFacts

if TYPE_CHECKING:
    from ...trajectory.contracts.model import Contract

DEFAULT_TIMEOUT = 600
_NAME = re.compile(r"\w[\w .-]*(/\w[\w .-]*)*")
_EXAMPLE = '[[run]]\nname = "refund"\ncommand = ["python", "agent.py"]'


@dataclass(frozen=True)
class _Entry:
    """A `[[run]]` table, less the settings that it overrides."""

    __pydantic_config__ = FORBID_EXTRA
    name: str
    command: tuple[str, ...]
    cassette: str | None = None
    workspace: str | None = None
    reset: str | None = None
    env: dict[str, str] = field(default_factory=dict[str, str])
    timeout: float | None = None
    expect: Any = None
    check: Any = None

    def __post_init__(self) -> None:
        # An accent or a vowel sign may be a character of its own, and belongs to its letter.
        letters = [each for each in self.name if not unicodedata.category(each).startswith("M")]
        if not _NAME.fullmatch("".join(letters)):
            raise ValueError("a name takes letters, digits, and after the first one . _ - and /")
        if not self.command:
            raise ValueError("the command is empty")
        if self.timeout is not None and not 0 < self.timeout < 1e6:
            raise ValueError("timeout must be more than 0 seconds, and less than a million")


@dataclass(frozen=True)
class SuiteRun:
    name: str
    cassette: Path
    agent: Agent
    settings: Settings
    expected: Json
    contract: "Contract | None"

    def spec(self, plan: Plan, shared: SharedFacts | None) -> RunSpec:
        return RunSpec(plan, self.agent, 0, self.expected, self.contract, shared=shared)


@dataclass(frozen=True)
class Suite:
    """Its paths are relative to `folder`, which must be the working folder while it runs."""

    folder: Path
    settings: Settings
    runs: list[SuiteRun]

    def chosen(self, names: Sequence[str], shard: tuple[int, int] = (1, 1)) -> list[SuiteRun]:
        """Return the named runs, or all. `shard` is a number from 1, and the count of shards."""
        known = {_key_of(run.name): run.name for run in self.runs}
        for name in names:
            if _key_of(name) not in known:
                near = get_close_matches(name, known.values(), 1)
                guess = f" Did you mean {near[0]!r}?" if near else ""
                raise WiretapeError(f"no run is named {name!r}.{guess}")
        wanted = {_key_of(name) for name in names}
        runs = [run for run in self.runs if not names or _key_of(run.name) in wanted]
        number, count = shard
        return runs[number - 1 :: count]


def load_suite(timeout: float = DEFAULT_TIMEOUT, **flags: Any) -> Suite:
    """`timeout` holds for each run that has none of its own. `flags` win over any setting."""
    found = find_settings(Path.cwd())
    if found is None:
        raise WiretapeError(f"there is no suite here. Put its runs in {FILE_NAME}:\n{_EXAMPLE}")
    path, table = found
    settings = settings_from(table, path)
    entries = table.get("run")
    if not entries:
        raise WiretapeError(f"the suite is empty: {path} has no [[run]] table")
    if not isinstance(entries, list):
        raise WiretapeError(f"{path}: write each run as [[run]], with double brackets")
    reader = _RunReader(path, table, settings, timeout)
    runs = [reader.read(entry, n) for n, entry in enumerate(cast(list[object], entries), 1)]
    _refuse_doubles(runs, path)
    runs = [replace(run, settings=run.settings.with_flags(**flags)) for run in runs]
    return Suite(path.parent, settings.with_flags(**flags), runs)


@dataclass(frozen=True)
class _RunReader:
    path: Path
    table: dict[str, Any]
    settings: Settings
    timeout: float

    def read(self, value: object, number: int) -> SuiteRun:
        source = f"{self.path}: run {number}"
        if not isinstance(value, dict):
            raise WiretapeError(f"{source} is not a table")
        own, overrides = _split(cast(dict[str, Any], value), source)
        entry = validated(_Entry, own, source)
        files = FileOptions(Path(entry.workspace) if entry.workspace else None, entry.reset)
        timeout = entry.timeout or self.timeout
        return SuiteRun(
            name=entry.name,
            cassette=Path(entry.cassette or f"cassettes/{entry.name}.jsonl"),
            agent=Agent(entry.command, files, entry.env, "captured", timeout),
            settings=self._settings_with(overrides, source),
            expected=self._expected(entry.expect, source),
            contract=self._contract(entry.check, source),
        )

    def _settings_with(self, overrides: dict[str, Any], source: str) -> Settings:
        """A run's lists and tables add to those of the file. Its other values replace them."""
        if not overrides:
            return self.settings
        table = dict(self.table)
        for key, value in overrides.items():
            shared = table.get(key)
            table[key] = value
            if isinstance(shared, list) and isinstance(value, list):
                table[key] = shared + value
            elif isinstance(shared, dict) and isinstance(value, dict):
                table[key] = shared | value
        return settings_from(table, source)

    def _expected(self, value: Any, source: str) -> Json:
        if value is None:
            return None
        if isinstance(value, str):
            return read_expectation(self.path.parent / value)
        return expectation(value, f"{source}: expect")

    def _contract(self, value: object, source: str) -> "Contract | None":
        if value is None:
            return None
        # Slow to load, and most suites have no contract.
        from ...trajectory.contracts.checking import Contract, load_contract

        if isinstance(value, str):
            return load_contract(self.path.parent / value)
        contract = validated(Contract, value, f"{source}: check")
        if contract == Contract():
            raise WiretapeError(f"{source}: check holds no rule")
        return contract


def _split(entry: dict[str, Any], source: str) -> tuple[dict[str, Any], dict[str, Any]]:
    own_keys = [each.name for each in fields(_Entry)]
    settings_keys = [each.metadata.get("alias", each.name) for each in fields(Settings)]
    for key in entry:
        if key not in own_keys and key not in settings_keys:
            raise WiretapeError(
                f"{source}: {key}: unknown key; the keys here are {', '.join(own_keys)}, "
                f"and the settings {', '.join(settings_keys)}"
            )
    if isinstance(entry.get("command"), str):
        raise WiretapeError(
            f'{source}: write the command as a list, such as ["python", "agent.py"]'
        )
    own = {key: value for key, value in entry.items() if key in own_keys}
    return own, {key: value for key, value in entry.items() if key not in own_keys}


def _refuse_doubles(runs: list[SuiteRun], path: Path) -> None:
    names: set[str] = set()
    owners: dict[str, str] = {}
    for run in runs:
        if _key_of(run.name) in names:
            raise WiretapeError(f"{path}: two runs are named {run.name!r}")
        names.add(_key_of(run.name))
        owner = owners.setdefault(os.path.realpath(path.parent / run.cassette), run.name)
        if owner != run.name:
            raise WiretapeError(
                f"{path}: the runs {owner!r} and {run.name!r} both use the cassette {run.cassette}"
            )


def _key_of(name: str) -> str:
    """Names that differ only in case, or in how an accent is stored, share a file on macOS."""
    return unicodedata.normalize("NFC", name).lower()
