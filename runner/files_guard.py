"""Stops a command that runs an agent many times, if one run changed the project's files."""

from collections.abc import Collection
from pathlib import Path

from ..traffic.cassette.files import FileChange
from ..traffic.errors import WiretapeError
from ..traffic.text import first_few
from .surroundings.snapshot import Snapshot

_CURE = "Pass --workspace DIR or --reset COMMAND."


class FilesGuard:
    """For agents that have neither a workspace nor a reset command."""

    def __init__(self, own_paths: Collection[Path]) -> None:
        """`own_paths` are the files and folders that wiretape itself writes meanwhile."""
        self._own = [path.resolve() for path in own_paths]
        self._snapshot = Snapshot(Path.cwd(), self._own)

    def check(self, cure: str = _CURE, in_a_copy: Collection[FileChange] = ()) -> None:
        """`in_a_copy` is what a run changed that was kept away from the project itself."""
        changes = in_a_copy or self._snapshot.changes()
        if changed := [each.path for each in changes if not self._is_own(each.path)]:
            raise WiretapeError(
                f"the agent changed the project's files ({first_few(changed)}), so a second "
                f"run would start from other ones. {cure}"
            )

    def _is_own(self, name: str) -> bool:
        """Tell whether wiretape wrote it. A cassette has companions, such as its journal."""
        path = Path(name).resolve()
        for own in self._own:
            is_companion = path.parent == own.parent and own.name in path.name
            if is_companion or path.is_relative_to(own):
                return True
        return False
