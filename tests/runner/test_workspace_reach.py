"""A workspace behaves as the project would, and changes nothing outside itself."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.cli import PROGRAM
from harness.coding_agent import BROKEN, git, project
from wiretape.runner.surroundings.relocation import Relocation
from wiretape.runner.surroundings.site import FileOptions, prepared_site
from wiretape.traffic.errors import WiretapeError

GIT = "git -c user.name=a -c user.email=a@example.com"
CALL = 'curl -s "$UPSTREAM" > /dev/null'


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    return project(tmp_path / "shop")


def everything(folder):
    files = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in files}


def in_workspace(folder, source):
    """Run a shell script in a copy. Give its output and the changes, once no original changed."""
    before = everything(Path.cwd())
    with prepared_site(FileOptions(folder), ["sh", "-ec", source], []) as site:
        environment = site.environment(os.environ)
        done = subprocess.run(
            site.command, cwd=site.folder, env=environment, capture_output=True, text=True
        )
        changes = [f"{each.change} {each.path}" for each in site.changes()]
    assert done.returncode == 0, done.stderr
    assert everything(Path.cwd()) == before
    return done.stdout, changes


def ignore(shop, *patterns):
    with (shop / ".gitignore").open("a") as file:
        file.writelines(f"{each}\n" for each in patterns)


FINDER = """
import sys
from importlib.util import spec_from_file_location
class Finder:
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, {file!r}) if name == "lib" else None
sys.meta_path.append(Finder)
"""


def install(shop, venv, kind):
    """Make an editable install as pip and uv leave it, with a script that writes beside it."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (shop / "src").mkdir()
    (shop / "src/lib.py").write_text("VALUE = 'original'\n")
    [packages] = venv.glob("lib/*/site-packages")
    if kind == "finder":
        finder = FINDER.format(file=str(shop / "src/lib.py"))
        (packages / "__editable___lib_finder.py").write_text(finder)
    line = "import __editable___lib_finder" if kind == "finder" else shop / "src"
    (packages / "lib.pth").write_text(f"{line}\n")
    source = "import lib; open(lib.__file__ + '.out', 'w'); print(lib.VALUE)"
    (venv / "bin/tool").write_text(f"#!{venv}/bin/python\n{source}\n")
    (venv / "bin/tool").chmod(0o755)


@pytest.mark.parametrize("kind", ["path", "finder"])
@pytest.mark.parametrize("where", ["shop/.venv", "elsewhere"])
def test_an_editable_install_imports_the_copy(shop, monkeypatch, where, kind):
    venv = shop.parent / where
    install(shop, venv, kind)
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    source = f"""
        echo "VALUE = 'edited'" > src/lib.py
        tool; . {venv}/bin/activate; tool
        rm src/lib.py; tool 2> /dev/null || echo gone
    """
    assert in_workspace(shop, source) == (
        "edited\nedited\ngone\n",
        ["removed src/lib.py", "added src/lib.py.out"],
    )


def test_the_copy_of_an_environment_needs_no_variable_of_ours(shop):
    install(shop, shop / ".venv", "finder")
    assert in_workspace(shop, "env -i .venv/bin/tool")[1] == ["added src/lib.py.out"]


@pytest.mark.parametrize("kind", ["path", "finder"])
def test_an_editable_install_of_a_sibling_leads_to_a_copy(shop, kind):
    (sibling := shop.parent / "sibling").mkdir()
    install(sibling, shop / ".venv", kind)
    if kind == "finder":
        [packages] = shop.glob(".venv/lib/*/site-packages")
        (packages / "lib-1.dist-info").mkdir()
        record = {"url": sibling.as_uri(), "dir_info": {"editable": True}}
        (packages / "lib-1.dist-info/direct_url.json").write_text(json.dumps(record))
    output, changes = in_workspace(shop, "env -i .venv/bin/tool; ls ../sibling/src/*.out")
    assert (output, changes) == (
        "original\n../sibling/src/lib.py.out\n",
        ["added ../sibling/src/lib.py.out"],
    )


def test_a_program_that_is_linked_into_path_runs_from_the_copy(shop, monkeypatch):
    (shop / "tool").write_text('#!/bin/sh\n: > "$(dirname "$(readlink -f "$0")")/ran"\n')
    (shop / "tool").chmod(0o755)
    (shop.parent / "bin").mkdir()
    (shop.parent / "bin/tool").symlink_to("../shop/tool")
    monkeypatch.setenv("PATH", f"{shop.parent}/bin:{os.environ['PATH']}")
    assert in_workspace(shop, "tool")[1] == ["added ran"]


def test_paths_in_variables_the_command_and_dotenv_lead_to_the_copy(shop, monkeypatch):
    (shop.parent / "alias").symlink_to(shop)
    (shop / ".env").write_text(f"THIRD={shop}/c\n")
    monkeypatch.setenv("FIRST", f"{shop.parent}/alias/a")
    source = f'. ./.env; touch "$FIRST" {shop}/b "$THIRD"'
    assert in_workspace(shop, source)[1] == ["added a", "added b", "added c"]


def test_paths_in_the_projects_files_lead_to_the_copy_and_git_sees_no_change(shop):
    (shop / "my tidy.sh").write_text(f"rm {shop}/calc.py\n")
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "Tidy")
    source = "git status --short; rm my*; git checkout -q .; sh my*; git status --short"
    assert in_workspace(shop, source) == (" D calc.py\n", ["removed calc.py"])
    source = f"echo : >> 'my tidy.sh'; {GIT} commit -qam x; git show 'HEAD:my tidy.sh'"
    assert in_workspace(shop, source)[0] == f"rm {shop}/calc.py\n:\n"


def test_a_path_in_a_file_may_name_the_project_on_one_machine_only(cli, upstream, shop):
    (shop / "config").write_text(f"{shop}/data\n")
    agent = ["sh", "-c", 'curl -s -H "content-type: text/plain" -d @config "$UPSTREAM"']
    cli.record(agent, "--workspace", "shop")
    shop.rename("moved")
    replayed = cli.replay(agent, "--workspace", "moved")
    assert replayed.code == 0, replayed.err


def test_a_change_to_the_original_is_named(cli, upstream, shop):
    agent = ["sh", "-c", f"{CALL}; rm $HOME/shop/calc.py; : > $HOME/shop/new"]
    cli.env["HOME"] = str(shop.parent)
    recorded = cli("record", "shop/run.jsonl", "--workspace", "shop", "--", *agent)
    assert f"during the run: {shop}/calc.py, {shop}/new. " in recorded.err
    (shop / "calc.py").write_text("")
    replayed = cli("replay", "shop/run.jsonl", "--workspace", "shop", "--", *agent)
    assert (replayed.code, "(the original)/calc.py" in replayed.err) == (1, True)


@pytest.mark.parametrize(
    ("text", "moved"),
    [
        ("/app:/bin:/app/bin", "/copy/app:/bin:/copy/app/bin"),
        ("sqlite:////app/db file:///app", "sqlite:////copy/app/db file:///copy/app"),
        ("cc -I/app --out=/app/x, in /app.", "cc -I/copy/app --out=/copy/app/x, in /copy/app."),
        ("'/my shop/a' file:///my%20shop", "'/copy/my shop/a' file:///copy/my%20shop"),
        ("http://app:80/app /apple /app.old /x/app ./app $A/app /app/../x /copy/app", None),
    ],
)
def test_only_paths_into_the_original_are_moved(text, moved):
    assert Relocation(["/app", "/my shop"], Path("/copy")).text(text) == (moved or text)


@pytest.mark.parametrize("target", ["../data", "{top}/data", "../hop", "build/inner"])
def test_a_link_out_leads_to_a_watched_copy(shop, target):
    (shop.parent / "data").mkdir()
    (shop.parent / "data/a.csv").write_text("1\n")
    (shop.parent / "data/b.csv").write_text("2\n")
    (shop.parent / "data/back").symlink_to(shop)
    (shop.parent / "hop").symlink_to("data")
    (shop / "build").mkdir()
    (shop / "build/inner").symlink_to("../../hop")
    (shop / "shared").symlink_to(target.format(top=shop.parent))
    source = "cat shared/a.csv; rm shared/a.csv; echo 3 > build/inner/b.csv; : > shared/back/new"
    changes = ["added new", "removed shared/a.csv", "changed shared/b.csv"]
    assert in_workspace(shop, source) == ("1\n", changes)
    ignore(shop, "shared")
    assert in_workspace(shop, source)[1] == changes[:2]


def test_links_to_a_file_to_nothing_to_a_device_and_upwards(shop):
    (shop.parent / "notes").write_text("1\n")
    links = {"notes": "../notes", "later": "../later", "null": "/dev/null", "loop": "loop"}
    for name, target in links.items():
        (shop / name).symlink_to(target)
    source = "echo 2 | tee notes later null; test -c null"
    assert in_workspace(shop, source)[1] == ["changed later", "changed notes"]
    (shop / "up").symlink_to("..")
    assert in_workspace(shop, "rm up/shop/calc.py")[1] == ["removed calc.py"]


def test_hard_links_hold_within_the_copy_alone(shop):
    os.link(shop / "calc.py", shop / "twin.py")
    os.link(shop / "calc.py", shop.parent / "outside.py")
    assert in_workspace(shop, "echo x > calc.py; cat twin.py")[0] == "x\n"


def test_a_link_to_too_much_is_refused_by_name(shop):
    with (shop.parent / "huge.bin").open("wb") as sparse:
        sparse.truncate(3 << 30)
    (shop / "data").symlink_to("../huge.bin")
    site = prepared_site(FileOptions(shop), ["true"], [])
    with pytest.raises(WiretapeError, match=f"the link {shop}/data"), site:
        pass


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_node_packages_come_from_the_copy_with_those_beside_them(shop):
    files = {
        "shop/packages/own/index.js": "module.exports = 'original'",
        "node_modules/.pnpm/a/node_modules/a/index.js": "module.exports = require('b')",
        "node_modules/.pnpm/a/node_modules/b/index.js": "module.exports = 'b'",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text(text)
    (shop / "node_modules").mkdir()
    (shop / "node_modules/own").symlink_to(shop / "packages/own")
    (shop / "node_modules/a").symlink_to("../../node_modules/.pnpm/a/node_modules/a")
    source = """
        echo "module.exports = 'edited'" > packages/own/index.js
        node -p "require('own') + require('a')"
    """
    assert in_workspace(shop, source)[0] == "editedb\n"


@pytest.mark.parametrize(
    "url",
    ["{top}/origin.git", "../origin", "file://{top}/origin.git", "~/origin", "here:origin"],
)
def test_a_push_goes_to_a_copy_of_a_local_remote(shop, url):
    git(shop, "clone", "-q", "--bare", ".", "../origin.git")
    (shop.parent / "origin.git/hooks/post-receive").write_text(f"#!/bin/sh\n: > {Path.cwd()}/up\n")
    (shop.parent / "origin.git/hooks/post-receive").chmod(0o755)
    git(shop, "config", "--global", f"url.{shop.parent}/.insteadOf", "here:")
    git(shop, "remote", "add", "origin", url.format(top=shop.parent))
    source = "git push -q origin HEAD:refs/heads/new; git ls-remote origin new"
    assert "refs/heads/new" in in_workspace(shop, source)[0]


def test_a_worktree_keeps_its_index_branches_and_remotes(shop):
    git(shop, "clone", "-q", "--shared", ".", "../clone")
    git(shop.parent / "clone", "worktree", "add", "-q", "../tree")
    tree = shop.parent / "tree"
    (tree / "staged").write_text("1\n")
    git(tree, "add", "staged")
    look = "git status --short --branch; git for-each-ref; git remote"
    expected = subprocess.check_output(look, shell=True, cwd=tree, text=True)
    change = f"{GIT} commit -qm x; git push -q origin HEAD; git worktree repair; git gc -q"
    assert in_workspace(tree, f"{look}; {change}") == (expected, ["changed .git"])
    in_workspace(shop.parent / "clone", "git worktree repair; git worktree prune; git log")


def test_work_tree_and_hooks_settings_lead_to_the_copy(shop):
    (shop.parent / "hooks").mkdir()
    git(shop, "config", "core.worktree", str(shop))
    git(shop, "config", "core.hooksPath", "~/hooks")
    source = 'git rm -q calc.py; touch "$(git rev-parse --git-path hooks)/pre-commit"'
    assert in_workspace(shop, source)[1] == ["removed calc.py"]


@pytest.mark.parametrize(("folder", "inner"), [("shop", "lib"), ("shop/lib", "."), ("tree", "lib")])
def test_a_submodule_commits_and_pushes_to_copies(shop, folder, inner):
    local = ("-c", "protocol.file.allow=always", "submodule")
    git(shop, *local, "add", "-q", str(project(shop.parent / "lib")))
    git(shop, "commit", "-qm", "Add lib")
    git(shop, "worktree", "add", "-q", "../tree")
    git(shop.parent / "tree", *local, "update", "-q", "--init")
    source = f"""
        cd {inner}; git rm -q calc.py; {GIT} commit -qm x; git push -q origin HEAD:refs/heads/new
        cd - > /dev/null; git status --short
    """
    assert in_workspace(Path(folder), source)[0] == ("" if inner == "." else " M lib\n")


@pytest.mark.parametrize(
    ("source", "changes"),
    [
        ("rm .env", ["removed .env"]),
        ("echo A=2 > .env", ["changed .env"]),
        ("rm -rf .git", ["removed .git"]),
        ("rm -rf .git; git init -q", ["removed .git"]),
        (
            "rm -r build old.log node_modules",
            ["removed build", "removed node_modules", "removed old.log"],
        ),
        ("rm -r __pycache__; echo 1 > old.log; : > new.log; : > build/new", []),
    ],
)
def test_the_loss_of_what_git_ignores_is_a_change(shop, source, changes):
    ignore(shop, ".env")
    for name in ("build", "node_modules", "__pycache__"):
        (shop / name).mkdir()
    (shop / ".env").write_text("A=1\n")
    (shop / "old.log").touch()
    assert in_workspace(shop, source)[1] == changes


def test_an_ignored_file_that_the_recording_removed_need_not_be_here(cli, upstream, shop):
    (shop / "old.log").touch()
    tidy, lazy = (["sh", "-c", f"{CALL}; {each}"] for each in ("rm -f old.log", "true"))
    cli.record(tidy, "--workspace", "shop")
    assert cli.replay(lazy, "--workspace", "shop").kinds == ["outcome"]
    (shop / "old.log").unlink()
    replayed = cli.replay(tidy, "--workspace", "shop")
    assert (replayed.code, "did not have it: old.log" in replayed.err) == (0, True)


def test_paths_of_the_copies_may_reach_a_request(cli, upstream, shop):
    git(shop, "clone", "-q", "--bare", ".", "../origin.git")
    git(shop, "remote", "add", "origin", str(shop.parent / "origin.git"))
    (shop / "far").symlink_to("/var/nothing-here")
    said = f"$(pwd; git push origin HEAD:refs/heads/new 2>&1; readlink far; ls {shop}/calc.py)"
    agent = ["sh", "-c", f'curl -s -H "content-type: text/plain" -d "{said}" "$UPSTREAM"']
    cli.record(agent, "--workspace", "shop")
    replayed = cli.replay(agent, "--workspace", "shop")
    assert replayed.code == 0, replayed.err


@pytest.mark.parametrize(("folder", "commit"), [("tree", "-qm"), ("shop", "-qam")])
def test_a_replay_in_a_hook_leaves_the_commit_alone(cli, upstream, shop, folder, commit):
    git(shop, "worktree", "add", "-q", "../tree")
    cli.folder = shop.parent / folder
    agent = ["sh", "-c", f"{CALL} && echo x > calc.py && git add -A && {GIT} commit -qnm Edit"]
    flags = ["run.jsonl", "--workspace", ".", "--reset", "git checkout -q calc.py", "--", *agent]
    assert cli("record", *flags).code == 0
    hook = shop / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\n{shlex.join([*PROGRAM, 'replay', *flags])}\n")
    hook.chmod(0o755)
    (cli.folder / "b.txt").write_text("b\n")
    git(cli.folder, "add", "b.txt")
    done = cli(commit, "Mine", program=[*GIT.split(), "commit"])
    assert (done.code, "left out of their commits: b.txt" in done.err) == (0, True), done.err
    assert git(cli.folder, "log", "--format=%s", "--name-only", "-1") == "Mine\n\nb.txt\n"
    assert git(cli.folder, "status", "--porcelain") == "?? run.jsonl\n"
    assert (cli.folder / "calc.py").read_text() == BROKEN


def test_the_next_run_removes_a_killed_runs_copy_and_no_other(cli, shop, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    cli.env["TMPDIR"] = str(scratch)
    (scratch / "wiretape-mine").mkdir()
    flags = ("--workspace", "shop", "--reset")
    first = cli.start("record", "a.jsonl", *flags, "chmod 500 .; pwd; sleep 20", "--", "true")
    copy = Path(first.stderr.readline().strip())
    cli("record", "b.jsonl", *flags, "false", "--", "true")
    assert (copy / "calc.py").exists()
    os.killpg(first.pid, 9)
    cli.finish(first)
    cli("record", "b.jsonl", *flags, "false", "--", "true")
    assert [each.name for each in scratch.iterdir()] == ["wiretape-mine"]
