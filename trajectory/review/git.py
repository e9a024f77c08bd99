"""Pairs the cassettes of a git revision with those on disk now.

An untracked cassette counts as added.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from ...traffic.errors import CassetteError, WiretapeError
from ...traffic.git_variables import without_repository
from ...traffic.wire import utf8
from .folders import CassettePair, cassette_paths, may_be_cassette, read_pairs, refuse_empty

_SUBMODULE = b"160000"
_WHOLE_INDEX = ("core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false")


@dataclass(frozen=True)
class _Entry:
    """A file or a submodule, as git lists it."""

    mode: bytes
    content: bytes
    """The hash of the file's content, or of the submodule's commit."""
    name: bytes

    @property
    def path(self) -> Path:
        return Path(os.fsdecode(self.name))


def git_pairs(revision: str, paths: Sequence[Path]) -> Iterator[CassettePair]:
    """Yield each cassette under `paths` as it was in `revision` and as it is now."""
    root = _repository_for(revision, paths)
    inside = [_path_inside(root, path) for path in paths]
    with tempfile.TemporaryDirectory(prefix="wiretape-") as temp:
        copy = Path(temp, "files")
        _copy_out(root, revision, inside, copy, index=Path(temp, "index"))
        # A sparse checkout leaves files off the disk. They are as the index has them.
        sparse = Path(temp, "sparse")
        _copy_out_sparse(root, inside, sparse, index=Path(temp, "index"))
        for path, relative in zip(paths, inside, strict=True):
            if not any((top / relative).exists() for top in (root, copy, sparse)):
                raise WiretapeError(f"{path} does not exist, and holds no cassette in {revision}")
        old = _by_name(copy, inside, root)
        new = _by_name(sparse, inside, root) | _by_name(root, inside, root)
        if not old and not new:
            refuse_empty(paths)
        try:
            yield from read_pairs(old, new)
        except CassetteError as error:
            message = str(error).replace(f"{copy}/", f"{revision}:").replace(f"{sparse}/", ":")
            raise CassetteError(message) from None


def _repository_for(revision: str, paths: Sequence[Path]) -> Path:
    """Find the repository that the revision is of: the working folder's, if it holds the paths."""
    own = _repository_of(paths[0])
    with suppress(WiretapeError):
        here = _repository_of(Path.cwd())
        inner = own
        while inner != here and (outer := _top(inner, "--show-superproject-working-tree")):
            inner = outer
        if inner == here and (here == own or _tree_of(here, revision)):
            return here
    return own


def _repository_of(path: Path) -> Path:
    path = path.resolve()
    folder = next(each for each in (path, *path.parents) if each.is_dir())
    return _top(folder, "--show-toplevel") or folder


def _top(folder: Path, question: str) -> Path | None:
    answer = os.fsdecode(_git(folder, "rev-parse", question)).removesuffix("\n")
    return Path(answer) if answer else None


def _tree_of(root: Path, revision: str) -> str | None:
    with suppress(WiretapeError):
        found = _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")
        return found.decode().strip()
    return None


def _path_inside(root: Path, path: Path) -> Path:
    if not path.resolve().is_relative_to(root):
        raise WiretapeError(f"{path} is outside the git repository {root}")
    return path.resolve().relative_to(root)


def _copy_out(root: Path, revision: str, inside: list[Path], copy: Path, index: Path) -> None:
    """Write the revision's cassettes under `copy`, with those of the submodules that it names."""
    tree = _tree_of(root, revision)
    if tree is None:
        raise WiretapeError(
            f"git knows no revision `{revision}`. Check its name, or fetch it in a shallow clone."
        )
    entries: list[_Entry] = []
    for line in _git(root, "ls-tree", "-r", "-z", tree).split(b"\0")[:-1]:
        details, _, name = line.partition(b"\t")
        mode, _, content = details.split()
        entries.append(_Entry(mode, content, name))
    _check_out(root, entries, inside, copy, index)
    for entry, within in _submodules(entries, inside):
        folder, commit = root / entry.path, entry.content.decode()
        if not (folder / ".git").exists():
            in_index = _commit_in_index(root, entry)
            is_named = any(path.is_relative_to(entry.path) for path in inside)
            if in_index is None:
                _copy_out_of_a_former_submodule(root, entry, within, copy, index)
            elif is_named or in_index != entry.content:
                raise WiretapeError(
                    f"the submodule {folder} is not checked out, so its cassettes are unknown. "
                    "Run: git submodule update --init"
                )
        elif _tree_of(folder, commit):
            _copy_out(folder, commit, within, copy / entry.path, index)
        else:
            raise WiretapeError(
                f"the submodule {folder} lacks the commit {commit[:12]}, which `{revision}` names. "
                "Run `git fetch` in it."
            )


def _copy_out_of_a_former_submodule(
    root: Path, entry: _Entry, within: list[Path], copy: Path, index: Path
) -> None:
    """Read it from the repository that git keeps of a submodule which was removed."""
    kept = root / (_top(root, "--git-dir") or "") / "modules" / entry.path
    commit = entry.content.decode()
    clone = index.with_name(f"submodule-{commit}")
    _git(index.parent, "init", "--quiet", str(clone))
    (clone / ".git/objects/info/alternates").write_bytes(os.fsencode(kept / "objects"))
    if not _tree_of(clone, commit):
        raise WiretapeError(
            f"{root / entry.path} was a submodule, and git no longer has its commit {commit[:12]}. "
            "Name paths that leave it out."
        )
    _copy_out(clone, commit, within, copy / entry.path, index)


def _commit_in_index(root: Path, submodule: _Entry) -> bytes | None:
    words = _git(root, "ls-files", "--stage", "--", str(submodule.path)).split()
    return words[1] if words[:1] == [_SUBMODULE] else None


def _copy_out_sparse(root: Path, inside: list[Path], copy: Path, index: Path) -> None:
    """Write under `copy` the cassettes that a sparse checkout leaves out."""
    entries: list[_Entry] = []
    for line in _git(root, "ls-files", "--stage", "-t", "-z").split(b"\0")[:-1]:
        details, _, name = line.partition(b"\t")
        tag, mode, content, _ = details.split()
        if tag == b"S" or mode == _SUBMODULE:
            entries.append(_Entry(mode, content, name))
    _check_out(root, entries, inside, copy, index)
    for entry, within in _submodules(entries, inside):
        if (root / entry.path / ".git").exists():
            _copy_out_sparse(root / entry.path, within, copy / entry.path, index)


def _check_out(
    root: Path, entries: list[_Entry], inside: list[Path], copy: Path, index: Path
) -> None:
    """Write the cassettes among these entries under `copy`.

    git checks them out itself, so that its filters apply, such as that of Git LFS. It is given
    an index of its own, which leaves the user's as it is.
    """
    asked_for = set(inside)
    files = [each for each in entries if each.mode != _SUBMODULE]
    wanted = [each for each in files if _is_wanted(each.name, asked_for)]
    if not wanted:
        return
    attributes = [each for each in files if each.path.name == ".gitattributes"]
    listing = b"".join(b"%s %s\t%s\0" % astuple(each) for each in (*attributes, *wanted))
    names = b"".join(each.name + b"\0" for each in wanted)
    index.unlink(missing_ok=True)
    _git(root, "update-index", "-z", "--index-info", index=index, stdin=listing)
    _git(root, "checkout-index", f"--prefix={copy}/", "-z", "--stdin", index=index, stdin=names)


def _submodules(entries: list[_Entry], inside: list[Path]) -> Iterator[tuple[_Entry, list[Path]]]:
    """Yield each submodule that the paths reach, with those paths as they are seen from it."""
    for entry in entries:
        if entry.mode != _SUBMODULE:
            continue
        top = entry.path
        within = [each.relative_to(top) for each in inside if each.is_relative_to(top)]
        if _is_wanted(entry.name + b"/any.jsonl", set(inside)):
            within.append(Path())
        if within:
            yield entry, within


def _is_wanted(name: bytes, inside: set[Path]) -> bool:
    file = Path(os.fsdecode(name))
    if file in inside:
        return True
    return any(may_be_cassette(file.relative_to(path)) for path in file.parents if path in inside)


def _by_name(top: Path, inside: list[Path], root: Path) -> dict[str, Path]:
    """Find the cassettes under `top`, and name each as the user would from the current folder."""
    present = [top / path for path in inside if (top / path).exists()]
    return {os.path.relpath(root / file.relative_to(top)): file for file in cassette_paths(present)}


def _named_repository(folder: Path) -> dict[str, str]:
    """Give the variables by which the user names this folder's repository, if it has no nearer."""
    names = ("GIT_DIR", "GIT_WORK_TREE")
    if not all(os.environ.get(name) for name in names):
        return {}
    named = {name: os.path.realpath(os.environ[name]) for name in names}
    for parent in (folder, *folder.parents):
        if str(parent) == named["GIT_WORK_TREE"]:
            return named
        if (parent / ".git").exists():
            break
    return {}


def _git(folder: Path, *words: str, index: Path | None = None, stdin: bytes = b"") -> bytes:
    environment = without_repository(os.environ) | _named_repository(folder)
    command = ["git", "--literal-pathspecs"]
    if index:
        environment["GIT_INDEX_FILE"] = str(index)
        command += [word for setting in _WHOLE_INDEX for word in ("-c", setting)]
    command += words
    try:
        done = subprocess.run(
            command, cwd=folder, env=environment, input=stdin, capture_output=True
        )
    except OSError as error:
        raise WiretapeError(f"cannot run git: {error.strerror}") from None
    if done.returncode:
        reason = utf8.decode(done.stderr).strip().removeprefix("fatal: ")
        raise WiretapeError(f"git failed in {folder}: {reason}")
    return done.stdout
