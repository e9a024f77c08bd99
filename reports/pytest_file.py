"""Write a regression test as the source of a pytest file.

Recorded text gets into it only through `_literal`, never into a comment, a docstring or a name.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..traffic.wire.jsontree import Json

_WIDTH = 88
_INDENT = "    "

_PINNED = """\
# This is how the recorded run ended, so it may be the bug itself.
# Change it to what should have happened.
"""

_SOURCE = '''\
"""Replays a recorded run of an agent. It needs wiretape, and no key or network."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent

# Both are relative to this file.
{cassette}
{folder}
{command}
{workspace}
{warning}{expected}
EXIT_CODE = {exit_code}


def {name}(tmp_path):
    path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    wiretape = shutil.which("wiretape", path=path)
    assert wiretape, "wiretape is neither beside this Python nor on PATH"
    report = tmp_path / "report.json"
    flags = ["--report", report{workspace_flags}]
    if EXPECTED is not None:
        (tmp_path / "expect.json").write_text(json.dumps(EXPECTED))
        flags += ["--expect", tmp_path / "expect.json"]

    run = subprocess.run(
        [wiretape, "replay", (HERE / CASSETTE).resolve(), *flags, "--", *COMMAND],
        cwd=HERE / FOLDER,
        env={{**os.environ, "PATH": path}},
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        check=False,
    )

    verdict = json.loads(report.read_bytes())["verdict"] if report.exists() else None
    assert verdict == "match", run.stderr
    assert run.returncode == EXIT_CODE, run.stderr
'''


@dataclass(frozen=True, slots=True)
class Regression:
    """What a test replays, and what it expects."""

    name: str
    cassette: str
    folder: str
    command: tuple[str, ...]
    expected: Json
    """`None` checks no more than a plain replay does."""
    exit_code: int
    pinned: bool
    """Whether the expectation is only what was recorded."""
    workspace: str | None = None
    is_of_a_service: bool = False


def pytest_file(test: Regression) -> str:
    workspace = workspace_flags = warning = ""
    if test.workspace:
        workspace = _literal("WORKSPACE = ", test.workspace) + "\n"
        workspace_flags = ', "--workspace", WORKSPACE'
    if test.pinned:
        warning = _PINNED
    return _SOURCE.format(
        name=_function_name(test.name),
        cassette=_literal("CASSETTE = ", test.cassette),
        folder=_literal("FOLDER = ", test.folder),
        command=_literal("COMMAND = ", list(test.command)),
        workspace=workspace,
        workspace_flags=workspace_flags,
        warning=warning,
        expected=_literal("EXPECTED = ", test.expected),
        exit_code=test.exit_code,
    )


def _function_name(file_name: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", file_name.lower())
    name = name.removeprefix("test_")[:60].strip("_")
    return f"test_{name or 'replay'}"


def _literal(prefix: str, value: Json, indent: str = "") -> str:
    """Write a value as Python after `prefix`, on several lines if it is long or nested."""
    start = indent + prefix
    inner = indent + _INDENT
    if isinstance(value, dict) and value:
        items = [_literal(f"{_quoted(key)}: ", item, inner) + "," for key, item in value.items()]
        return "\n".join([start + "{", *items, indent + "}"])
    if isinstance(value, list) and value:
        if not any(isinstance(item, dict | list) for item in value):
            line = f"{start}[{', '.join(map(_scalar, value))}]"
            if len(line) < _WIDTH:
                return line
        items = [_literal("", item, inner) + "," for item in value]
        return "\n".join([start + "[", *items, indent + "]"])
    line = start + _scalar(value)
    if len(line) < _WIDTH or not isinstance(value, str):
        return line
    pieces = [inner + piece for piece in _pieces(value, max(_WIDTH - len(inner), 20))]
    return "\n".join([start + "(", *pieces, indent + ")"])


def _pieces(text: str, width: int) -> Iterator[str]:
    """Cut a text into quoted pieces that fit the width. A piece also ends where a line does."""
    piece = ""
    for word in re.findall(r"\S{1,6}\s?|\s", text):
        if piece and (piece.endswith("\n") or len(_quoted(piece + word)) > width):
            yield _quoted(piece)
            piece = ""
        piece += word
    yield _quoted(piece)


def _scalar(value: Json) -> str:
    if isinstance(value, str):
        return _quoted(value)
    return repr(value)


def _quoted(text: str) -> str:
    """Quote a text as Python does, but prefer double quotes, as formatters do."""
    if '"' in text:
        return repr(text)
    return f'"{repr(text)[1:-1]}"'
