"""Reads the plugin's settings. A flag wins over pytest's configuration."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from . import LIVE_CHOICES, OUTSIDE_CHOICES, RECORD_MODES, UNUSED_CHOICES

OFFLINE_MODES = ("replay", "accept")
FLAGS = {
    "record": "--wiretape-record-mode=once",
    "accept": "--wiretape-accept",
    "update": "--wiretape-record-mode=failed",
    "refresh": "--wiretape-record-mode=stale",
    "rewrite": "--wiretape-record-mode=rewrite",
    "keep_failed": "--wiretape-keep-failed",
    "keep_going": "--wiretape-keep-going",
}
"""How the program's advice is to spell each thing that a user can ask for."""


@dataclass(frozen=True)
class PluginSettings:
    mode: str
    """The control API's name for the mode."""
    keep_failed: bool
    contract: Path | None
    outside: str
    unused: str
    takes_vcr_marker: bool
    timeout: float
    program: str
    """The `wiretape` program that the user named. Empty if they named none."""
    live: str = "all"
    results: str | None = None
    keep_going: bool | None = None
    """Either is `None` if it is left to wiretape's own settings."""
    trial: dict[str, Any] | None = None
    """The models to try and how, as the program takes them."""

    @property
    def needs_real_keys(self) -> bool:
        if self.trial:  # Another server gets none of the agent's keys.
            return not all("@http" in model for model in self.trial["models"])
        return self.mode not in OFFLINE_MODES


def read_settings(config: pytest.Config) -> PluginSettings:
    """Read the settings, and raise `pytest.UsageError` for one that is wrong."""
    flags = config.known_args_namespace
    return PluginSettings(
        mode="replay" if flags.wiretape_model else _mode(config),
        trial=_trial(config),
        live=_choice(config, "wiretape_live", LIVE_CHOICES),
        keep_failed=flags.wiretape_keep_failed,
        results=flags.wiretape_results,
        keep_going=flags.wiretape_keep_going,
        contract=_contract(config),
        outside=_choice(config, "wiretape_outside", OUTSIDE_CHOICES),
        unused=_choice(config, "wiretape_unused", UNUSED_CHOICES),
        takes_vcr_marker=flags.wiretape_vcr or _is_true(config, "wiretape_vcr"),
        timeout=_timeout(config),
        program=os.environ.get("WIRETAPE_PROGRAM") or _text(config, "wiretape_program"),
    )


def _mode(config: pytest.Config) -> str:
    flags = config.known_args_namespace
    if not flags.wiretape_accept:
        return RECORD_MODES[_choice(config, "wiretape_record_mode", RECORD_MODES)]
    if flags.wiretape_record_mode not in (None, "none"):
        raise pytest.UsageError(
            "--wiretape-accept makes no live call, so it does not go with "
            f"--wiretape-record-mode={flags.wiretape_record_mode}. Pass one of them."
        )
    return "accept"


def _trial(config: pytest.Config) -> dict[str, Any] | None:
    flags, folder = config.known_args_namespace, config.invocation_params.dir
    if not flags.wiretape_model:
        for name in ("repeats", "max_cost", "output", "report"):
            if getattr(flags, f"wiretape_{name}") is not None:
                raise pytest.UsageError(
                    f"--wiretape-{name.replace('_', '-')} needs --wiretape-model"
                )
        return None
    if flags.wiretape_accept or flags.wiretape_record_mode not in (None, "none"):
        raise pytest.UsageError("--wiretape-model changes no cassette, so it takes no record mode")
    return {
        "models": flags.wiretape_model,
        "repeats": 10 if flags.wiretape_repeats is None else flags.wiretape_repeats,
        "max_cost": flags.wiretape_max_cost,
        "output": flags.wiretape_output and str(folder / flags.wiretape_output),
        "reports": [str(folder / name) for name in flags.wiretape_report or ()],
    }


def _contract(config: pytest.Config) -> Path | None:
    if name := config.known_args_namespace.wiretape_contract:
        path = config.invocation_params.dir / name
    elif name := _text(config, "wiretape_contract"):
        path = config.rootpath / name
    else:
        return None
    if not path.is_file():
        raise pytest.UsageError(f"wiretape: there is no contract {path}")
    return path


def _timeout(config: pytest.Config) -> float:
    reason = 'wiretape_timeout must be from 1 to 86400 seconds, in TOML as a string such as "60"'
    try:
        seconds = float(config.getini("wiretape_timeout"))
    except (TypeError, ValueError):
        raise pytest.UsageError(reason) from None
    if not 1 <= seconds <= 86400:
        raise pytest.UsageError(reason)
    return seconds


def _choice(config: pytest.Config, name: str, choices: Collection[str]) -> str:
    value = getattr(config.known_args_namespace, name) or _text(config, name).lower()
    if value not in choices:
        *others, last = choices
        raise pytest.UsageError(f"{name} is {value!r}; use {', '.join(others)} or {last}")
    return value


def _text(config: pytest.Config, name: str) -> str:
    try:
        return str(config.getini(name))
    except (TypeError, ValueError) as error:
        raise pytest.UsageError(f"{name} must be a string: {error}") from None


def _is_true(config: pytest.Config, name: str) -> bool:
    try:
        return bool(config.getini(name))
    except (TypeError, ValueError) as error:
        raise pytest.UsageError(f"{name} must be true or false: {error}") from None
