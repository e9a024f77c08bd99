"""The digests of the files and the code that a run starts from."""

import os
import shlex
import shutil
import sys
import time
from dataclasses import replace

import pytest

from harness.build import cassette, replay
from harness.coding_agent import git, project
from harness.pytest_suite import Suite
from harness.shell_agent import AGENT, ask_for
from harness.tool_loop import tool_loop
from harness.trace import asks, says, told, turn, user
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


def test_a_very_large_project_is_listed_by_folder_and_each_change_is_seen(shop, monkeypatch):
    monkeypatch.setattr(starting_files, "MOST_LISTED", 1)
    write(shop / "src/shown.py", "")
    calls = tool_loop(("bash", {"command": "cat src/shown.py"}, "")).exchanges
    recorded = Header(machine=with_starting_point(Machine(), start(shop), calls))
    assert "large.py" not in str(recorded)

    def changed():
        return held_against(recorded, start(shop)).changed_files

    assert changed() == ()
    (shop / "src/large.py").rename(shop / "src/other.py")
    assert changed() == ("src/",)
    (shop / "src/other.py").rename(shop / "src/large.py")
    write(shop / "src/deep/new.py", "")
    assert changed() == ("src/deep/",)
    write(shop / "src/shown.py", "edited = True")
    assert changed() == ("src/", "src/deep/", "src/shown.py")
    recorded = Header(machine=with_digests_of(recorded.machine, start(shop).files()))
    assert changed() == ()
    write(shop / "src/large.py", LARGE + "more")
    assert changed() == ("src/",)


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
        write(shop / ".env", f"WORD={secret}\nDOOR_CODE={secret[-1]}\nDB_PASS={secret[-1]}")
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
    named = {"module.py": ("(outside)/modules",), "made.py": ("build/",)}
    assert evidence.changed_files == named.get(os.path.basename(changed), ())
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
    ask_for(cli, upstream, "echo 1 >> calc.py; echo built with tool 1.2.$$")
    cli.record(AGENT, "--workspace", ".")
    assert cli.replay(AGENT, "--workspace", ".").code == 0
    write(shop / "src/large.py", "")
    assert cli.replay(AGENT, "--workspace", ".").kinds[0] == "changed"


def shown(shop, command, recorded, live, before, after):
    """Record one result with the inputs `before`, and replay another with those `after`."""

    def start_with(inputs):
        variables = {name[1:]: text for name, text in inputs.items() if name[0] == "$"}
        for name in (before | after).keys() - {f"${name}" for name in variables}:
            (shop / name).unlink(missing_ok=True)
            if name in inputs:
                write(shop / name, inputs[name])
        return replace(start(shop, **variables), is_in_files=Project([shop]).holds)

    def turn_with(output):
        history = [user("Look."), asks(bash={"command": command}), told("bash", output)]
        return turn("Be brief.", history, says("Done."))

    write(shop / ".gitignore", "build/\n*.db\n*.log\n.env\n.next/\n")
    write(shop / "app.py", "os.environ['TIMEOUT'], os.environ['PORT']")
    run = cassette(turn_with(recorded))
    machine = with_starting_point(Machine(), start_with(before), run.exchanges)
    run = cassette(turn_with(recorded), machine=machine)
    evidence = held_against(run.header, start_with(after))
    return replay(run, turn_with(live)[0], evidence=evidence)["verdict"]


@pytest.mark.parametrize(
    ("command", "recorded", "live", "before", "after"),
    [
        ("make", "v1.2.3", "v1.2.4", {".env": "RELEASE=1.2.3"}, {".env": "RELEASE=1.2.4"}),
        ("make", "30s", "90s", {".env": "WAIT_MS=30000"}, {".env": "WAIT_MS=90000"}),
        ("make", "v1.2.3", "v0.0.0", {".env": "RELEASE='1.2.3'"}, {}),
        ("make", "v1.2.3", "v1.2.4", {"$ANY": "1.2.3"}, {"$ANY": "1.2.4"}),
        ("make", "1 min", "2 min", {"$TIMEOUT": "60"}, {"$TIMEOUT": "120"}),
        ("make", "30s", "90s", {}, {"$TIMEOUT": "90"}),
        ("make", "90s", "30s", {"$TIMEOUT": "90"}, {}),
        ("echo 1.2.$BUILD", "1.2.3", "1.2.4", {"$BUILD": "3"}, {"$BUILD": "4"}),
        ("app --version", "1.2.3", "1.2.4", {"build/v": "1 2 3"}, {"build/v": "1 2 4"}),
        ("make", "at 3fa9c1d", "at e80b51c", {}, {"build/id.txt": "e80b51c"}),
        ("make", "12 MB", "9 MB", {".next/a": "12MB"}, {".next/a": "9MB"}),
        ("make", "2 kB", "3 kB", {"a.db": "\0a"}, {"a.db": "\0b"}),
        ("du -sh *", "4K\ta.db", "8K\ta.db", {"a.db": "\0a"}, {"a.db": "\0b"}),
    ],
)
def test_value_from_an_ignored_file_or_a_variable_is_not_the_machines(
    shop, command, recorded, live, before, after
):
    assert shown(shop, command, recorded, live, {}, {}) == "match"
    assert shown(shop, command, recorded, live, before, after) == "mismatch"


@pytest.mark.parametrize(
    ("command", "recorded", "live", "before", "after"),
    [
        ("make", "in 2s", "in 3s", {".env": "RETRIES=3"}, {".env": "RETRIES=3"}),
        ("make", "in 3s", "in 2s", {".env": "RETRIES=3", "build/a": "x"}, {}),
        ("make", "in 2s", "in 57s", {"$RUN_NUMBER": "56"}, {"$RUN_NUMBER": "57"}),
        ("make", "in 2s", "in 3s", {"a.log": "in 2s"}, {"a.log": "in 3s"}),
        ("make", "Python 3.12.1", "Python 3.13.0", {"$PORT": "80"}, {"$PORT": "81"}),
        ("make", "in 2s", "in 3s", {"$PORT": "localhost:4001"}, {"$PORT": "localhost:4002"}),
        ("node -v", "v20.1.0", "v22.2.0", {"build/a": "x"}, {"build/a": "y"}),
    ],
)
def test_other_inputs_leave_the_machines_values_alone(shop, command, recorded, live, before, after):
    assert shown(shop, command, recorded, live, before, after) == "match"


def test_hits_are_held_to_the_files(shop):
    are_hits = start(shop).are_hits
    write(shop / "__pycache__/calc.cpython-313.pyc", "")
    assert are_hits(["__pycache__/calc.cpython-312.pyc"])
    assert not are_hits(["__pycache__/gone.cpython-312.pyc"])
    assert are_hits(["calc.py", "./src/large.py:2:# A line.", "src/large.py-3-# A line."])
    assert are_hits(["large.py:# A line."])
    length = LARGE.count("\n")
    assert are_hits([f"  {length} src/large.py"])
    assert not are_hits([f"  {length + 1} src/large.py"])
    for lines in (["gone.py"], ["calc.py:1:# A line."], ["calc.py", "large.py"], ["calc.py:7"]):
        assert not are_hits(lines)


def test_a_run_with_no_tool_result_keeps_no_files(cli, upstream):
    ask_for(cli, upstream)
    cli.record(AGENT)
    assert "files" not in cli.lines("header")[0].get("machine", {})
