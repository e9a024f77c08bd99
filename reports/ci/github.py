"""Write each case that did not pass as an annotation for GitHub Actions."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...traffic.text import clip, printable
from .cases import Case, CaseGroup

_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def annotations(groups: Sequence[CaseGroup], workspace: Path) -> Iterator[str]:
    """Yield the lines to print. `workspace` is the repository's root."""
    for group in groups:
        for case in group.problems:
            yield _annotation(group.command, case, workspace)


def _annotation(command: str, case: Case, workspace: Path) -> str:
    properties: list[str] = []
    if case.place:
        properties.append(_property("file", _path_in(workspace, case.place.file)))
        if case.place.line:
            properties.append(_property("line", str(case.place.line)))
    properties.append(_property("title", clip(f"wiretape {command}: {case.name}", 200)))
    message = "\n".join(map(printable, (case.message, *case.details)))
    return f"::error {','.join(properties)}::{clip(message, 4000).translate(_MESSAGE_ESCAPES)}"


def _property(name: str, value: str) -> str:
    return f"{name}={printable(value).translate(_PROPERTY_ESCAPES)}"


def _path_in(workspace: Path, file: Path) -> str:
    """Name a file from the repository's root, as GitHub looks for it there."""
    root, absolute = workspace.resolve(), file.resolve()
    if absolute.is_relative_to(root):
        return absolute.relative_to(root).as_posix()
    return file.as_posix()
