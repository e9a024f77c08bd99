"""Describe the state of git in a workspace, and put a later copy back into that state.

To commit a cassette changes the history that its agent reads, and CI has its own branch, or none.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...traffic.cassette.model import starts_like_a_cassette
from ...traffic.cassette.workspace_facts import value_of, values_of
from ...traffic.wire import utf8
from . import git
from .disk import is_inside
from .repositories import is_on_the_network

if TYPE_CHECKING:
    from .workspace import Copy

_HASH = re.compile(r"[0-9a-f]{40,64}")
_BRANCHES = ("refs/heads/", "refs/remotes/")
_NOBODY = {"name": "wiretape", "email": "wiretape@example.invalid"}
_CURE = "In GitHub Actions, give actions/checkout `fetch-depth: 0`"


class Checkout:
    def __init__(self, copy: "Copy") -> None:
        self._folder, self._scratch = copy.folder, str(copy.scratch)
        is_there = os.path.exists(copy.folder / ".git") and self._is_a_copy(copy.folder)
        self._head = self._commit("HEAD") if is_there else ""
        """Empty if there is no repository, or none that is safe to change."""

    def facts(self, environment: Mapping[str, str], cassettes: Collection[str]) -> list[str]:
        """Describe it as `workspace_facts.py` says."""
        if not self._head:
            return []
        found = [f"head {self._head}", f"branch {self._branch()}"]
        if upstream := self._git("rev-parse", "--symbolic-full-name", "@{upstream}").strip():
            found.append(f"upstream {upstream}")
        found += [f"ref {name} {tip}" for name, tip in self._tips().items()]
        found += [f"staged {name}" for name in self._differing("--cached")]
        found += [f"unstaged {name}" for name in self._differing("--", *cassettes) if cassettes]
        if self._is_shallow():
            found.append("clone shallow")
        if identity := self._identity(environment):
            found += ["identity known", *(f"{key} {value}" for key, value in identity.items())]
        return [utf8.encode(fact).decode() for fact in found]

    def restore(self, facts: Sequence[str], *, has_same_files: bool) -> str | None:
        """Go back to the recorded commit and branch, if that hides no change. Return a hint."""
        recorded = value_of("head", facts)
        if not self._head or not _HASH.fullmatch(recorded):
            return None
        is_there = bool(self._commit(recorded))
        if has_same_files or (is_there and self._differs_only_in_cassettes(recorded)):
            self._go_to(recorded if is_there else self._head, facts)
        if self._is_shallow() and not (is_there and value_of("clone", facts)):
            return f"this is a shallow clone, so git may show another history. {_CURE}"
        if not is_there:
            return (
                f"this repository lacks the commit {recorded[:7]} that the recording began at, so "
                f"git may show another history. {_CURE}. After a squash or a rebase, record again."
            )
        return None

    def restore_cassettes(
        self, facts: Sequence[str], removed: Collection[str], left_out: Collection[str]
    ) -> None:
        """Keep git from showing what has happened to cassettes since the recording."""
        if not self._head or self._head != value_of("head", facts):
            return
        pending = {*values_of("staged", facts), *values_of("unstaged", facts)}
        differing = {*self._differing("HEAD"), *self._differing("--cached"), *removed}
        for name in differing - pending:
            if name in removed or name in left_out or self._is_a_cassette(name, "HEAD"):
                self._git("reset", "--quiet", "--no-refresh", "--", name)
                if name not in left_out:
                    self._git("checkout-index", "--force", "--", name)
        for name in left_out:
            self._git("update-index", "--skip-worktree", "--", name)

    def restore_author(
        self, facts: Sequence[str], environment: Mapping[str, str]
    ) -> dict[str, str]:
        """Have commits made by the recorded author. Return the variables to change for that."""
        if not self._head or not value_of("identity", facts):
            return {}
        live, variables = self._identity(environment), dict[str, str]()
        for key, nobody in _NOBODY.items():
            wanted = value_of(key, facts) or live.get(key) or nobody
            if wanted != live.get(key) and "\0" not in wanted:
                # A setting, unlike a variable, still lets the agent choose another author.
                self._git("config", "--local", "--", f"user.{key}", wanted)
                names = (f"GIT_AUTHOR_{key.upper()}", f"GIT_COMMITTER_{key.upper()}")
                variables |= {name: wanted for name in names if name in environment}
        return variables

    def _go_to(self, commit: str, facts: Sequence[str]) -> None:
        recorded, live_branch = value_of("head", facts), f"refs/heads/{self._branch()}"
        branch = value_of("branch", facts)
        later = set(self._git("rev-list", f"{commit}..HEAD", "--").split())
        live = self._tips()
        wanted = {name: commit for name, tip in live.items() if tip in later}
        refs = {each.partition(" ")[0]: each.partition(" ")[2] for each in values_of("ref", facts)}
        for name, tip in refs.items():
            if name.startswith(_BRANCHES) and _HASH.fullmatch(tip):
                wanted[name] = commit if tip == recorded else tip
        for name, tip in wanted.items():
            if live.get(name) != tip:
                self._git("update-ref", "--no-deref", name, tip)
                self._move_on_its_remote(name, tip)
        if branch == "HEAD":
            self._git("update-ref", "--no-deref", "HEAD", commit)
        elif branch and self._commit(f"refs/heads/{branch}") == commit:
            if branch != self._branch():  # It would add a line to the reflog.
                self._git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
            self._follow(branch, value_of("upstream", facts))
        else:
            self._git("update-ref", "HEAD", commit)
        if live_branch not in (*refs, f"refs/heads/{self._branch()}") and live_branch in live:
            self._git("update-ref", "-d", live_branch)
        if commit != self._head:
            self._git("read-tree", "--reset", commit)
            for name in values_of("staged", facts):
                self._git("update-index", "--add", "--remove", "--", name)
        self._head = commit

    def _follow(self, branch: str, upstream: str) -> None:
        if not upstream:
            self._git("branch", "--unset-upstream")
            return
        remote, _, name = upstream.removeprefix("refs/remotes/").partition("/")
        if self._git("rev-parse", "--symbolic-full-name", "@{upstream}").strip() == upstream:
            return
        if remote in self._git("remote").split():
            # A clone of one branch maps no other.
            if "*" not in self._git("config", "--get-all", f"remote.{remote}.fetch"):
                self._git("remote", "set-branches", "--add", "--", remote, name)
        self._git("branch", f"--set-upstream-to={upstream}", "--", branch)

    def _move_on_its_remote(self, ref: str, tip: str) -> None:
        """Move the branch in the copy of a remote too, which would otherwise refuse a push."""
        if not ref.startswith("refs/remotes/"):
            return
        remote, _, name = ref.removeprefix("refs/remotes/").partition("/")
        url = self._git("remote", "get-url", "--push", "--", remote).removesuffix("\n")
        if url and not is_on_the_network(url) and self._is_a_copy(folder := self._folder / url):
            self._git("update-ref", f"refs/heads/{name}", tip, folder=folder)

    def _differs_only_in_cassettes(self, commit: str) -> bool:
        listing = self._git("diff-tree", "-r", "-z", "--name-status", commit, "HEAD", "--")
        return all(
            all(self._is_a_cassette(name, side) for side in _sides(change, commit))
            for change, name in _pairs(listing)
        )

    def _is_a_cassette(self, name: str, commit: str) -> bool:
        if ".jsonl" not in name:
            return False
        start = self._git("cat-file", "blob", f"{commit}:{name}")[:256]
        return starts_like_a_cassette(os.fsencode(start))

    def _is_a_copy(self, folder: Path) -> bool:
        """Tell whether all that git would write here lies in the temporary folder."""
        if not is_inside(os.path.realpath(folder), self._scratch):
            return False
        asked = ("--git-dir", "--git-common-dir", "--git-path", "index", "--git-path", "refs")
        places = self._git("rev-parse", *asked, folder=folder).splitlines()
        real = [os.path.realpath(folder / place) for place in places]
        return bool(real) and all(is_inside(each, self._scratch) for each in real)

    def _identity(self, environment: Mapping[str, str]) -> dict[str, str]:
        asked = ("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT")
        answer = git.ask(self._folder, *asked, environment=environment)
        found = re.match(r"(?P<name>.*) <(?P<email>.*)>", answer)
        return found.groupdict() if found else {}

    def _tips(self) -> dict[str, str]:
        listing = self._git(
            "for-each-ref", "--format=%(refname) %(objectname) %(symref)", *_BRANCHES
        )
        lines = (line.split() for line in listing.splitlines())
        return {words[0]: words[1] for words in lines if len(words) == 2}

    def _differing(self, *arguments: str) -> list[str]:
        return self._git("diff", "-z", "--name-only", "--no-renames", *arguments).split("\0")[:-1]

    def _branch(self) -> str:
        ref = self._git("symbolic-ref", "--quiet", "HEAD").strip()
        return ref.removeprefix("refs/heads/") or "HEAD"

    def _commit(self, name: str) -> str:
        return self._git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}").strip()

    def _is_shallow(self) -> bool:
        return self._git("rev-parse", "--is-shallow-repository").strip() == "true"

    def _git(self, *arguments: str, folder: Path | None = None) -> str:
        """Run no hook, take no name for a pattern, and fetch nothing that a partial clone lacks."""
        careful = ("--literal-pathspecs", "-c", "core.hooksPath=/dev/null")
        environment = {**os.environ, "GIT_ALLOW_PROTOCOL": "none"}
        if any("\0" in each for each in arguments):
            return ""
        return git.ask(folder or self._folder, *careful, *arguments, environment=environment)


def _pairs(listing: str) -> Iterator[tuple[str, str]]:
    words = listing.split("\0")
    return zip(words[::2], words[1::2], strict=False)


def _sides(change: str, commit: str) -> list[str]:
    """List the commits that hold a file which was added, deleted or changed since `commit`."""
    return {"A": ["HEAD"], "D": [commit]}.get(change, [commit, "HEAD"])
