"""`--workspace`, `--reset`, and a `calibrate` that cannot hide a change."""

import os
import signal
import socket
import sys
import tomllib

import pytest

from harness.cli import PROGRAM, script
from harness.coding_agent import AGENT, BROKEN, MENDED, git, model, project

WORKSPACE = ("--workspace", "shop")


@pytest.fixture
def shop(cli, upstream, tmp_path_factory):
    cli.scratch = tmp_path_factory.mktemp("scratch")
    cli.env["TMPDIR"] = str(cli.scratch)
    return project(cli.folder / "shop")


def test_changes_are_kept_shown_and_compared(cli, upstream, shop):
    upstream.fallback = model
    cli.record(AGENT, *WORKSPACE)
    diff = "@@ -2 +2 @@\n-    return a - b\n+    return a + b\n"
    shown = cli("show", "run.jsonl", "--json").json["files"]
    assert shown == [{"path": "calc.py", "change": "changed", "diff": diff}]
    assert "+    return a + b" in cli("show", "run.jsonl").out
    assert cli.replay(AGENT, *WORKSPACE).code == 0

    lazy = cli.replay([*AGENT, "--lazy"], *WORKSPACE)
    assert (lazy.code, lazy.kinds, lazy.report["served"]) == (1, ["outcome"], 3)
    assert "calc.py was changed in the recording, and is not now" in lazy.err
    assert git(shop, "status", "--porcelain", "--ignored") == ""
    assert list(cli.scratch.iterdir()) == []

    assert cli("export", "pytest", "run.jsonl", "-o", "test_run.py").code == 0
    assert cli("-q", "test_run.py", program=[sys.executable, "-m", "pytest"]).code == 0
    assert (shop / "calc.py").read_text() == BROKEN


def test_files_are_compared_though_the_replay_names_no_workspace(cli, upstream, shop):
    upstream.fallback = model
    cli.record(AGENT, *WORKSPACE)
    cli.folder = shop
    lazy = cli("replay", "../run.jsonl", "--", *AGENT, "--lazy")
    assert (lazy.code, "recorded with --workspace shop" in lazy.err) == (1, True)


def test_reset_runs_first_and_a_failing_one_stops_the_run(cli, upstream, shop):
    upstream.fallback = model
    cli.folder = shop
    reset = ("--reset", "git checkout -q calc.py && rm -f agent.log")
    cli.record(AGENT, *reset)
    assert cli.replay(AGENT, *reset).code == 0
    assert (shop / "calc.py").read_text() == MENDED
    assert cli.replay([*AGENT, "--lazy"], *reset).kinds == ["outcome"]
    failed = cli.replay(AGENT, "--reset", "exit 3")
    assert (failed.code, "exited with 3" in failed.err) == (2, True)


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ("open('new.txt', 'w').write('2')", "new.txt"),
        ("open('new.txt', 'w').write('1\\n')", "new.txt"),
        ("os.chmod('new.txt', 0o755)", "new.txt"),
        ("open('data.bin', 'wb').write(b'\\0\\2')", "data.bin"),
        ("os.remove('calc.py')", "calc.py"),
        ("open('id.txt', 'w').write(made)", "id.txt"),
        ("os.system('git -c user.name=a -c user.email=a@b commit -q --allow-empty -m x')", ".git"),
        ("open('.gitignore', 'a').write('x\\n'); open('x', 'w')", ".gitignore"),
    ],
)
def test_any_other_file_is_a_finding_that_names_it(cli, shop, change, path):
    source = """
        import uuid
        made = str(uuid.uuid4())
        call("/a", {"request_id": made})
        open(made, "w").write(f"{made} in {os.getcwd()}")
        open("new.txt", "w").write("1")
        open("id.txt", "w").write(str(uuid.uuid4()))
        open("data.bin", "wb").write(b"\\0\\1")
        for folder in ("build", "__pycache__"):
            os.mkdir(folder), open(f"{folder}/{os.getpid()}", "w")
        exec(argv[0])
    """
    cli.record([*script(source), "pass"], *WORKSPACE)
    [finding] = cli.replay([*script(source), change], *WORKSPACE).report["findings"]
    assert (finding["kind"], finding["message"].rpartition(": ")[2]) == ("outcome", path)


def test_secret_in_a_written_file_stays_out_of_cassette_and_report(cli, shop):
    agent = script("call('/a'); open('out', 'w').write(os.environ['MY_API_KEY'] + ' ' + argv[0])")
    cli.env["MY_API_KEY"] = secret = os.urandom(12).hex()
    cli.record([*agent, "a"], *WORKSPACE)
    assert cli.replay([*agent, "a"], *WORKSPACE).code == 0
    drifted = cli.replay([*agent, "b"], *WORKSPACE)
    assert drifted.kinds == ["outcome"]
    assert secret not in cli.cassette.read_text() + drifted.err + str(drifted.report)


def test_links_and_worktrees_do_not_lead_back_to_the_original(cli, shop):
    git(shop, "worktree", "add", "-q", "../branch")
    tree = cli.folder / "branch"
    (tree / "alias.py").symlink_to(tree / "calc.py")
    commit = "git -c user.name=a -c user.email=a@example.com commit -qam Edit"
    (cli.folder / "agent.sh").write_text(f'echo x > alias.py && {commit} && curl -s "$UPSTREAM"')
    cli.record(["sh", "agent.sh"], "--workspace", "branch")
    assert (tree / "calc.py").read_text() == BROKEN
    assert git(tree, "log", "--format=%s") == "Start\n"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone", "does not exist"), ("shop/calc.py", "not a folder"), ("shop", "2,048")],
)
def test_missing_or_huge_workspace_is_refused(cli, shop, name, cause):
    with (shop / "huge.bin").open("wb") as sparse:
        sparse.truncate(3 << 30)
    refused = cli.record(AGENT, "--workspace", name, code=2)
    assert cause in refused.err and "Traceback" not in refused.err
    assert list(cli.scratch.iterdir()) == [] and not list(cli.folder.glob("run.*"))


def test_a_daemon_in_the_copy_ends_with_the_run_and_frees_its_port(cli, shop):
    agent = script("""
        import socket
        server = socket.create_server(("127.0.0.1", 0))
        print(server.getsockname()[1], flush=True)
        if not os.fork():
            os.setsid(), os.closerange(0, 3), time.sleep(60), os._exit(0)
        call("/")
    """)
    port = int(cli.record(agent, *WORKSPACE).out)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_no_copy_is_left_when_the_run_is_stopped(cli, shop):
    reset = ("--reset", "echo waiting; exec sleep 20")
    process = cli.start("record", "run.jsonl", *WORKSPACE, *reset, "--", "true")
    assert process.stderr.readline() == "waiting\n"
    process.send_signal(signal.SIGTERM)
    assert cli.finish(process).code == 143
    assert list(cli.scratch.iterdir()) == []


EDITS_AND_TIMES = script("""
    import random
    source = open("calc.py").read()
    open("calc.py", "w").write(source.replace("a - b", "a + b"))
    call("/a", {"file": source, "log": f"Indexed in {random.random():.6f}s", "ok": True})
""")


def test_calibrate_stops_rather_than_take_the_agents_edit_for_noise(cli, shop):
    cli.folder = shop
    cli.record(EDITS_AND_TIMES)
    git(shop, "checkout", "calc.py")
    stopped = cli("calibrate", "run.jsonl", "--write", "--", *EDITS_AND_TIMES)
    assert (stopped.code, "calc.py" in stopped.err, "--workspace" in stopped.err) == (2, True, True)
    assert (shop / "calc.py").read_text() == BROKEN and not (shop / "wiretape.toml").exists()


@pytest.mark.parametrize("flags", [WORKSPACE, ("--reset", "cp shop/calc.py calc.py")])
def test_calibrate_starts_from_the_same_files_and_covers_the_whole_kind(cli, shop, flags):
    cli.record(EDITS_AND_TIMES, *flags)
    result = cli("calibrate", "run.jsonl", *flags, "--write", "--", *EDITS_AND_TIMES)
    [rule] = tomllib.loads(result.out)["ignore"]
    assert (result.code, rule["field"]) == (0, "$.log")
    slow = [word.replace("random.random()", "61") for word in EDITS_AND_TIMES]
    assert cli.replay(slow, *flags).code == 0


def test_calibrate_varies_folder_and_home(cli, shop):
    agent = script("""
        import zlib
        home, folder = (zlib.crc32(each.encode()) for each in (os.environ["HOME"], os.getcwd()))
        call("/a", {"profile": home, "project": folder})
    """)
    cli.record(agent)
    rules = tomllib.loads(cli("calibrate", "run.jsonl", "--", *agent).out)["ignore"]
    assert [rule["field"] for rule in rules] == ["$.profile", "$.project"]


@pytest.mark.parametrize(
    "values",
    [
        "[True, False, True]",
        "['status: passed', 'status: failed', 'status: passed']",
        "['1 failed', '2 failed', '3 failed']",
        "['limit = 10', 'limit = 20', 'limit = 30']",
    ],
)
def test_calibrate_covers_no_flag_and_no_text_of_the_project(cli, shop, values, tmp_path_factory):
    (shop / "limits.py").write_text("limit = 20\n")
    counter = tmp_path_factory.mktemp("counter")
    cli.env["VALUES"] = values
    agent = script(f"""
        runs = len(os.listdir({str(counter)!r}))
        open({str(counter)!r} + f"/{{runs}}", "w")
        call("/a", {{"value": eval(os.environ["VALUES"])[min(runs, 2) if runs < 3 else 1]}})
    """)
    cli.record(agent)
    result = cli("calibrate", "run.jsonl", "--", *agent)
    assert (result.code, result.out) == (1, "")


def test_wiretapes_own_files_are_no_change_of_the_run(cli, shop):
    del cli.env["WIRETAPE_HOME"]
    agent = script("print(call('/a'), os.getpid())")
    redirected = ["sh", "-c", '"$@" > out.txt', "sh", *PROGRAM]
    cli.record(agent, "--reset", "true", program=redirected)
    assert cli("show", "run.jsonl", "--json").json["files"] == []
