"""How `wiretape mcp` finds its run, though MCP clients pass on almost no environment.

A run keeps a locked file that is named for a process above its agent. The folder depends on no
variable, since WIRETAPE_HOME and TMPDIR are filtered out too.
"""

import fcntl
import os
import stat
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ...traffic.errors import WiretapeError


@dataclass(frozen=True)
class Address:
    url: str
    token: str


@contextmanager
def published(address: Address, pid: int, warn: Callable[[str], None]) -> Generator[None]:
    """Let the descendants of `pid` find the run."""
    with ExitStack() as stack:
        try:
            token_folder().mkdir(mode=0o700, exist_ok=True)
            if not _is_private(token_folder()):
                raise PermissionError(f"{token_folder()} is not this user's alone")
            _sweep()
            file = stack.enter_context(
                tempfile.NamedTemporaryFile(dir=token_folder(), prefix=f"{pid}-")
            )
            file.write(f"{address.url} {address.token}".encode())
            file.flush()
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError as error:
            warn(f"`wiretape mcp` will need WIRETAPE_URL and WIRETAPE_TOKEN: {error}")
        yield


def find() -> Address | None:
    """Return the run that this process is part of, or `None` outside wiretape."""
    url, token = os.environ.get("WIRETAPE_URL"), os.environ.get("WIRETAPE_TOKEN")
    if url and token:
        return Address(url, token)
    runs = list(_runs())
    for pid in _ancestors() if runs else ():
        found = [run for owner, run in runs if owner == str(pid) and url in (None, "", run.url)]
        if len(found) > 1:
            raise WiretapeError("several runs are under way: pass on WIRETAPE_URL to choose one")
        if found:
            return found[0]
    if url:
        raise WiretapeError("WIRETAPE_URL is set and WIRETAPE_TOKEN is not: pass on both")
    return None


def token_folder() -> Path:
    return Path(f"/tmp/wiretape-{os.getuid()}")


def _is_private(folder: Path) -> bool:
    status = folder.lstat()
    is_ours = stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid()
    return is_ours and not status.st_mode & 0o077


def _runs() -> Iterator[tuple[str, Address]]:
    for path in (
        token_folder().iterdir() if token_folder().exists() and _is_private(token_folder()) else ()
    ):
        try:
            with path.open() as file:
                try:  # The file of a run that was killed is no longer locked.
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    url, _, token = file.read().partition(" ")
                    yield path.name.partition("-")[0], Address(url, token)
        except FileNotFoundError:
            continue


def _sweep() -> None:
    """Remove what killed runs left. A new file may not have its lock yet."""
    for path in token_folder().iterdir():
        with suppress(OSError), path.open() as file:
            if path.stat().st_mtime < time.time() - 60:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                path.unlink()


def _ancestors() -> Iterator[int]:
    import psutil  # Every run loads this module, and only a bridge needs that.

    pid = os.getppid()
    with suppress(psutil.Error):
        while pid > 0:
            yield pid
            pid = psutil.Process(pid).ppid()
