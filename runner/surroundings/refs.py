"""Find the branches and tags that a run made, moved or deleted, here and in local remotes."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ...traffic.cassette.refs import DELETED, ELSEWHERE, UNWATCHED, Ref
from . import git
from .repositories import is_on_the_network

type _Tips = dict[tuple[str, str], str]
"""The commit of each ref, by its remote and its name. The repository's own have no remote."""


class Refs:
    def __init__(self, folder: Path, *, with_remotes: bool) -> None:
        """`with_remotes` is for a copy: others may push to a real remote at any time."""
        self._folder = folder
        self.branch = git.ask(folder, "symbolic-ref", "--quiet", "HEAD").strip()
        self.head = git.ask(folder, "rev-parse", "--verify", "--quiet", "HEAD").strip()
        self._urls = {"": "."} if git.repository_root(folder) else {}
        for name in git.ask(folder, "remote").split() if with_remotes else ():
            url = git.ask(folder, "remote", "get-url", "--push", "--", name).removesuffix("\n")
            if url and not is_on_the_network(url):
                self._urls[name] = url
        self._before = self._tips()

    def changed(self, commits: Sequence[str], recorded: Collection[Ref]) -> list[Ref]:
        """List them, with those of the `recorded` run that this one had no way to change.

        `commits` are the hashes of the run's own.
        """
        after = self._tips()
        targets = {each: f"at commit {number}" for number, each in enumerate(commits, 1)}
        found: dict[tuple[str, str], Ref] = {}
        for key in self._before.keys() | after.keys():
            tip = after.get(key)
            if tip != self._before.get(key) and self._counts(*key, tip):
                found[key] = Ref(*key, targets.get(tip, ELSEWHERE) if tip else DELETED)
        for ref in recorded:
            if ref.remote and ref.remote not in self._urls:
                found[ref.remote, ref.name] = Ref(ref.remote, ref.name, UNWATCHED)
            elif self._was_done_already(ref):
                found.setdefault((ref.remote, ref.name), ref)
        return list(found.values())

    def _counts(self, remote: str, name: str, tip: str | None) -> bool:
        """Leave out what a fetch or a checkout takes over from a remote: each clone has its own."""
        if remote:
            return not name.startswith("refs/remotes/")
        if not name.startswith(("refs/heads/", "refs/tags/")):
            return False
        return ("", name) in self._before or tip not in set(self._on_remotes(name))

    def _on_remotes(self, name: str) -> Iterator[str]:
        branch = name.removeprefix("refs/heads/")
        for (remote, other), tip in self._before.items():
            tracks_it = other.startswith("refs/remotes/") and other.split("/", 3)[3:] == [branch]
            if tracks_it or (remote and other == name):
                yield tip

    def _was_done_already(self, ref: Ref) -> bool:
        tip = self._before.get((ref.remote, ref.name))
        return tip is None if ref.target == DELETED else (ref.target, tip) == (ELSEWHERE, self.head)

    def _tips(self) -> _Tips:
        tips: _Tips = {}
        for remote, url in self._urls.items():
            for line in git.ask(self._folder, "ls-remote", "--", url).split("\n"):
                tip, _, name = line.partition("\t")
                if name.startswith("refs/"):  # A tag's commit follows the tag itself.
                    tips[remote, name.removesuffix("^{}")] = tip
        return tips
