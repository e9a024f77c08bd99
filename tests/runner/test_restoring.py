"""A workspace looks as the recording's did: its file times, its commit, its branch, its author."""

import os
import shutil
import subprocess
from dataclasses import replace

import pytest

from harness.coding_agent import git, project
from harness.shell_agent import AGENT, ask_for
from wiretape.replay.reasons.evidence import Evidence
from wiretape.runner.surroundings.site import FileOptions, prepared_site
from wiretape.traffic.cassette import file_list

CASSETTE = '{"type":"header","wiretape":2}\n'
LOOK = "git log --all --format=%s; git status; git branch; find * | sort"


def look(folder, command=LOOK, recorded=None):
    """Return what a command prints in a workspace, what a cassette would keep, and the notes."""
    own = [folder / "cassettes/run.jsonl"]
    with prepared_site(FileOptions(folder), (), own, recorded=recorded) as site:
        environment = site.environment({"PATH": os.environ["PATH"], "HOME": str(folder)})
        start = site.with_starting_point(Evidence(), environment)
        done = subprocess.run(
            command, shell=True, cwd=site.folder, env=environment, capture_output=True, text=True
        )
        machine = replace(start.machine, files=file_list.packed(start.files()))
        return done.stdout + done.stderr, machine, site.notes


def commit(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Later")


def contents(folder):
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def laptop(tmp_path, monkeypatch):
    first = project(tmp_path / "first")
    git(first, "branch", "-M", "main")
    commit(first, {"cassettes/old.jsonl": CASSETTE})
    git(tmp_path, "clone", "-q", "--bare", "first", "origin.git")
    git(tmp_path, "clone", "-q", "origin.git", "laptop")
    monkeypatch.chdir(first)
    return tmp_path / "laptop"


def pushed_and_cloned(laptop, *flags, source="origin.git"):
    new = {"cassettes/run.jsonl": CASSETTE, "more/new.jsonl": CASSETTE}
    commit(laptop, new | {"cassettes/old.jsonl": CASSETTE * 2})
    git(laptop, "push", "-q")
    git(laptop.parent, "clone", "-q", *flags, source, "ci")
    return laptop.parent / "ci"


@pytest.mark.parametrize("checkout", [("main",), ("--detach",), ("-b", "other")])
def test_history_and_branch_read_as_recorded_and_a_push_works(laptop, checkout):
    push = "git -c user.name=A -c user.email=a@b.c commit -qm Mend --allow-empty; git push -q"
    printed, recorded, _ = look(laptop, f"{LOOK}; {push}")
    assert "up to date with 'origin/main'" in printed
    ci = pushed_and_cloned(laptop)
    git(ci, "checkout", "-q", *checkout)
    before = contents(laptop.parent)
    assert look(ci, f"{LOOK}; {push}", recorded)[::2] == (printed, ())
    assert contents(laptop.parent) == before


def test_a_replay_in_place_adds_nothing_to_the_reflog(laptop):
    printed, recorded, _ = look(laptop, "git reflog")
    assert look(laptop, "git reflog", recorded)[0] == printed


def test_work_that_was_committed_with_the_cassette_is_pending_again(laptop):
    (laptop / "calc.py").write_text("pass\n")
    (laptop / "staged.py").write_text("pass\n")
    (laptop / "cassettes/old.jsonl").write_text(CASSETTE * 2)
    git(laptop, "add", "staged.py")
    printed, recorded, _ = look(laptop)
    assert look(pushed_and_cloned(laptop), recorded=recorded)[0] == printed


@pytest.mark.parametrize("name", ["calc.py", "data.jsonl"])
def test_a_later_commit_that_changed_a_file_is_seen(laptop, name):
    _, recorded, _ = look(laptop)
    commit(laptop, {name: "{}\n"})
    assert look(laptop, "git log --format=%s", recorded)[0] == "Later\nLater\nStart\n"


def test_a_shallow_clone_and_a_squashed_history_get_a_hint(laptop):
    _, recorded, _ = look(laptop)
    ci = pushed_and_cloned(laptop, "--depth=1", source=f"file://{laptop.parent}/origin.git")
    (note,) = look(ci, recorded=recorded)[2]
    assert "shallow" in note and "`fetch-depth: 0`" in note
    shutil.rmtree(ci / ".git")
    git(ci, "init", "-q")
    commit(ci, {})
    (note,) = look(ci, recorded=recorded)[2]
    assert "squash" in note and "`fetch-depth: 0`" in note


def test_files_get_their_recorded_times_unless_they_differ(laptop):
    (laptop / "build").mkdir()
    for age, name in enumerate(["calc.py", "build", ".git", "cassettes", ".gitignore"]):
        os.utime(laptop / name, (1e9 - age // 2, 1e9 - age // 2))
    command = "ls -At; find . -maxdepth 1 -printf '%T@ %p\\n' | sort"
    printed, recorded, _ = look(laptop, command)
    assert len({line.split()[0] for line in printed.splitlines()[5:]}) == 6
    ci = pushed_and_cloned(laptop)
    (ci / "build").mkdir()
    assert look(ci, command, recorded)[0] == printed
    (ci / "calc.py").write_text("pass\n")
    assert look(ci, "find . -name '*.py' -mmin -10", recorded)[0] == "./calc.py\n"


def test_a_session_replays_in_a_clone_with_no_git_identity(cli, upstream, laptop):
    git(laptop, "config", "user.name", "Dana Example")
    git(laptop, "config", "user.email", "dana@example.com")
    git(laptop, "branch", "unseen")
    commits = "git commit -qm Mend --allow-empty; git log --format='%an %s'"
    ask_for(cli, upstream, f"git status | head -1; git pull; ls -t; {commits}")
    cli.folder, cli.cassette = laptop, laptop / "run.jsonl"
    cli.record(AGENT, "--workspace", ".")
    kept = str(cli.lines("header"))
    assert ("Dana Example" in kept, "dana@" in kept, "unseen" in kept) == (True, False, False)
    cli.folder = pushed_and_cloned(laptop)
    git(cli.folder, "checkout", "-q", "--detach")
    replayed = cli.replay(AGENT, "--workspace", ".", "--exact")
    assert replayed.code == 0, replayed.err
