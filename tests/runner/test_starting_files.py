"""The digests of the files and the code that a run starts from."""

import os
import shlex
import shutil
import sys
import time

import pytest

from harness.coding_agent import git, project
from harness.pytest_suite import Suite
from harness.shell_agent import AGENT, ask_for
from harness.tool_loop import tool_loop
from wiretape.replay.reasons.evidence import Evidence
from wiretape.replay.reasons.recording import with_starting_point
from wiretape.replay.reasons.starting_point import held_against, with_digests_of
from wiretape.runner.surroundings import starting_files
from wiretape.runner.surroundings.project import Project
from wiretape.runner.surroundings.site import Site
from wiretape.traffic.cassette import file_list
from wiretape.traffic.cassette.model import Cassette, Header, Machine
from wiretape.traffic.redaction.cleaner import Cleaner
from wiretape.traffic.redaction.scan import scan

LARGE = "# A line.\n" * 200


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def start(folder, *command, **variables):
    site = Site(folder, Project([folder]), command)
    return site.with_starting_point(Evidence(), {"PATH": "/usr/bin:/bin"} | variables)


def header(evidence, *commands):
    code = tuple(digest for command in commands for digest in evidence.code_run_by(command))
    return Header(machine=Machine(files=file_list.packed(evidence.files()), code=code))


@pytest.fixture
def shop(tmp_path):
    folder = project(tmp_path / "shop")
    write(folder / "src/large.py", LARGE)
    (folder / "link").symlink_to("calc.py")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "More")
    return folder


@pytest.mark.parametrize("in_git", [True, False])
def test_each_kind_of_change_is_named_and_nothing_else(shop, tmp_path, in_git):
    recorded = header(start(shop))
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", "shop", "clone")
    if not in_git:
        shutil.rmtree(clone / ".git")
    for name in ("a.log", "build/x.py", "src/__pycache__/x.pyc", "env/pyvenv.cfg", ".env"):
        write(clone / name, "1")
    for name in ("other.jsonl", "other.jsonl.bak"):
        write(clone / "cassettes" / name, '{"type":"header","wiretape":2}\n')
    assert held_against(recorded, start(clone)).changed_files == ()

    write(clone / "src/large.py", LARGE + "more")
    write(clone / "data.jsonl", "{}")
    (clone / "calc.py").chmod(0o755)
    (clone / "link").unlink()
    (clone / "link").symlink_to("src")
    changed = ("calc.py", "data.jsonl", "link", "src/large.py")
    assert held_against(recorded, start(clone)).changed_files == changed
    assert held_against(header(start(clone)), start(shop)).changed_files == changed


def test_ignored_settings_count_where_both_runs_have_them(shop):
    write(shop / ".git/info/exclude", "local.ini\n")
    without = header(start(shop))
    write(shop / "local.ini", "timeout = 30s\n")
    recorded = header(start(shop))
    write(shop / "local.ini", "timeout = 90s\n")
    assert held_against(recorded, start(shop)).changed_files == ("local.ini",)
    assert held_against(without, start(shop)).changed_files == ()
    assert start(shop).has_line("timeout = 90s")
    (shop / "local.ini").unlink()
    assert held_against(recorded, start(shop)).changed_files == ()


def test_an_accepted_cassette_starts_from_todays_files(shop):
    recorded = header(start(shop))
    write(shop / "prompt.txt", "Be kind.")
    (shop / "src/large.py").unlink()
    accepted = Header(machine=with_digests_of(recorded.machine, start(shop).files()))
    assert held_against(accepted, start(shop)).changed_files == ()


@pytest.mark.parametrize(
    ("turn", "is_listed"),
    [
        (("bash", {"command": "date"}, "Monday"), True),
        (("read_file", {"path": "src/large.py"}, LARGE), True),
        (("find_code", {"word": "return"}, "calc.py:2"), True),
        (("look_up_order", {"id": "A17"}, "A large parcel, shipped."), False),
    ],
)
def test_files_are_listed_only_for_tools_that_may_read_them(shop, turn, is_listed):
    machine = with_starting_point(Machine(), start(shop), tool_loop(turn).exchanges)
    assert ("calc.py" in str(machine.files)) == is_listed


def test_the_reason_machine_holds_under_pytest(cli, upstream):
    suite = Suite(cli)
    ask_for(cli, upstream, "echo started pid $$")
    suite.write(
        f"@pytest.mark.wiretape\ndef test_it():\n    assert os.system({shlex.join(AGENT)!r}) == 0"
    )
    (cli.folder / ".gitignore").write_text("out.xml\n")
    suite.record()
    suite.run()


def test_what_the_run_changes_does_not_count(shop):
    recorded, evidence = header(start(shop)), start(shop)
    write(shop / "calc.py", "mended = True\n")
    write(shop / "src/large.py", "")
    assert held_against(recorded, evidence).changed_files == ()
    assert (evidence.has_line("return a - b"), evidence.has_line("mended = True")) == (True, False)


def test_an_older_cassette_a_damaged_list_and_too_many_files_are_unknown(shop, monkeypatch):
    recorded = header(start(shop))
    for machine in (None, Machine(), Machine(files=("nonsense",))):
        assert held_against(Header(machine=machine), start(shop)).changed_files is None
    monkeypatch.setattr(starting_files, "MOST_FILES", 1)
    assert held_against(recorded, start(shop)).changed_files is None


def test_no_digest_tells_a_secret_and_a_masked_name_still_fits(shop):
    def with_secret(secret):
        write(shop / ".env", f"WORD={secret}")
        write(shop / "db_password.txt", secret)
        write(shop / "secrets/db", secret)
        write(shop / "settings.ini", f"password = {secret}\n")
        return header(start(shop))

    write(shop / "mail/ann@corp.io.txt", "Hello")
    assert with_secret("hunter2x9") == with_secret("letmein42")
    cleaned = Cleaner({}).header(with_secret("letmein42"))
    assert "ann@" not in str(cleaned)
    write(shop / "mail/a.txt", "")
    assert [each.kind for each in scan(Cassette(header(start(shop)), ()), {})] == ["email"]
    (shop / "mail/a.txt").unlink()
    assert held_against(cleaned, start(shop)).changed_files == ()
    write(shop / "mail/ann@corp.io.txt", "Goodbye")
    assert held_against(cleaned, start(shop)).changed_files


@pytest.mark.parametrize(
    ("command", "changed"),
    [
        ("sh ../tools/check.sh", "tools/check.sh"),
        ("sh ~/tools/check.sh", "tools/beside.sh"),
        ("cd $HOME/tools && make", "tools/Makefile"),
        ("check.sh --all", "tools/check.sh"),
        ("python -m build.made", "shop/build/made.py"),
        ("python calc.py", "modules/package/module.py"),
        ("pytest", "editable/module.py"),
    ],
)
def test_changed_code_outside_the_files_is_found(shop, tmp_path, command, changed):
    for name in ("tools/check.sh", "tools/beside.sh", changed):
        write(tmp_path / name, "#!/bin/sh\n", 0o755)
    write(tmp_path / "venv/pyvenv.cfg", "")
    write(tmp_path / "venv/lib/python3/site-packages/it.pth", str(tmp_path / "editable"))
    path = f"{tmp_path}/venv/bin:{tmp_path}/tools:/usr/bin"
    variables = {"HOME": str(tmp_path), "PATH": path, "PYTHONPATH": "../modules"}
    recorded = header(start(shop, **variables), command)
    assert not held_against(recorded, start(shop, **variables)).runs_changed_code(command)
    write(tmp_path / changed, "#!/bin/sh\nexit 1\n", 0o755)
    evidence = held_against(recorded, start(shop, **variables))
    assert evidence.runs_changed_code(command)
    assert evidence.changed_files == (("(outside)/modules",) if "module.py" in changed else ())
    assert not evidence.runs_changed_code("git log | head -3")


@pytest.mark.parametrize("changed", ["agent.py", "tools.py"])
def test_the_agents_own_script_counts_wherever_it_lies(shop, tmp_path, changed):
    def start_from(place):
        return start(shop, sys.executable, f"{tmp_path}/{place}/agent.py", "Mend the test")

    for name in ("here/agent.py", "here/tools.py", "there/agent.py", "there/tools.py"):
        write(tmp_path / name, "pass\n")
    recorded = header(start_from("here"))
    assert held_against(recorded, start_from("there")).changed_files == ()
    write(tmp_path / "there" / changed, "size = 1\n")
    assert held_against(recorded, start_from("there")).changed_files == ("(outside)/agent.py",)


def test_installed_programs_and_what_the_run_made_are_no_outside_code(shop, tmp_path):
    write(shop / "node_modules/.bin/lint", "#!/bin/sh\n", 0o755)
    evidence = held_against(header(start(shop), "make"), start(shop))
    write(made := tmp_path / "made.py", "print(1)")
    os.utime(made, (time.time(), time.time()))
    assert not evidence.runs_changed_code(f"{sys.executable} {made} 2>/dev/null")
    assert not evidence.runs_changed_code("node_modules/.bin/lint src/ && /usr/bin/env git log")


def test_a_varying_result_passes_only_with_the_same_files(cli, upstream, shop):
    cli.folder, cli.cassette = shop, shop / "run.jsonl"
    write(shop / "where.txt", f"{shop}/calc.py")
    ask_for(cli, upstream, "echo 1 >> calc.py; echo built with tool 1.2.$BUILD")
    cli.record(AGENT, "--workspace", ".", env={"BUILD": "3"})
    replay = lambda: cli.replay(AGENT, "--workspace", ".", env={"BUILD": "4"})  # noqa: E731
    assert replay().code == 0
    write(shop / "src/large.py", "")
    assert replay().kinds[0] == "changed"


def test_a_run_with_no_tool_result_keeps_no_files(cli, upstream):
    ask_for(cli, upstream)
    cli.record(AGENT)
    assert "files" not in cli.lines("header")[0].get("machine", {})
