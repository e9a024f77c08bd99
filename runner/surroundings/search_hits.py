"""Tell whether the lines that a search printed are true of the files."""

import glob
import os
import re
from collections.abc import Collection

from ...traffic.wire import utf8
from .disk import start_of
from .project import LARGEST_FILE
from .starting_files import StartingFiles

_END_OF_A_PATH = re.compile(r":|-(?=\d+-)|\Z")
_PYTHONS_TAG = re.compile(r"(?<=\.cpython-3)\d+(?=[\w.-]*\.pyc\Z)")
_COUNTED = re.compile(r" *(\d{1,9}) (.+)")
_LINE_NUMBER = re.compile(r"\A(\d+)[:-](?:\d+:)?")


def are_hits(files: StartingFiles, lines: Collection[str]) -> bool:
    """Each is a path, alone or with a line of that file or their count. All start in one folder."""
    folders = (os.path.join(files.folder, each) for each in files.folders)
    return any(all(_is_a_hit(files, folder, line) for line in lines) for folder in folders)


def _is_compiled_by_another_python(path: str) -> bool:
    pattern, count = _PYTHONS_TAG.subn("*", glob.escape(path))
    return bool(count and glob.glob(pattern))


def _is_a_hit(files: StartingFiles, folder: str, line: str) -> bool:
    counted = _COUNTED.match(line)
    if counted and os.path.isfile(path := os.path.join(folder, counted[2])):
        return start_of(path, LARGEST_FILE).count(b"\n") == int(counted[1])
    for end in _END_OF_A_PATH.finditer(line):
        path, rest = os.path.join(folder, line[: end.start()]), line[end.end() :]
        if not end[0]:
            return os.path.lexists(path) or _is_compiled_by_another_python(path)
        if os.path.isfile(path):
            held = utf8.decode(start_of(path, LARGEST_FILE)).replace("\r\n", "\n").split("\n")
            if rest in held:
                return True
            if not (number := _LINE_NUMBER.match(rest)):
                return False
            texts = (rest[number.end(1) + 1 :], rest[number.end() :])
            at = int(number[1])
            if any([text] == held[at - 1 : at] for text in texts):
                return True
            # Another call of the same turn may have edited the file since.
            has_changed = os.path.getmtime(path) >= files.read_at
            return has_changed and files.has_line(texts[0].strip())
    return False
