"""The reason `machine`: what a command's output may differ in, and what it may not."""

import json
from dataclasses import replace

import pytest

from harness.build import cassette, kinds, replay, request, response
from harness.trace import asks, says, told, turn, user
from wiretape.replay.reasons.evidence import Evidence
from wiretape.replay.replayer import Replayer
from wiretape.replay.rewriting.accepting import Acceptor
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.model import Machine
from wiretape.trajectory.build import build_trajectory
from wiretape.trajectory.diff.comparing import diff

PROJECT_LINES = {'VERSION = "1.4.2"', "1.4.2", "TIMEOUT = 30s"}
LAPTOP = Machine(folder=("/Users/dana/shop",), home=("/Users/dana",), system=("darwin",))
RUNNER = Machine(folder=("/home/ci/work/shop",), home=("/home/ci",), system=("linux",))
LAPTOP = replace(LAPTOP, user=("dana",), host=("mac",))
RUNNER = replace(RUNNER, user=("ci",), host=("build-7",))
KEPT = "." * 500
PYTEST_FRAMES = (
    "a.py:8: \n_ _ _ _ \n{0}:10: in read\n    {1}()\n_ _ _ _ \n\nself = 1\n\n>   {1}()\n"
    "E   KeyError: {2}\n\n{0}:20: KeyError"
)
OWN_FRAMES = PYTEST_FRAMES.format("/usr/lib/python3.12/pathlib.py", "go", 1)
HITS = {"a.py:1:x", "a.py:5:x", "b.py:2:x", "c.py:3:x", "a.py", "b.py", "c.py"}
HITS |= {" 5 a.py", "12 b.py"}
SAME_FILES = Evidence(
    RUNNER, changed_files=(), has_line=PROJECT_LINES.__contains__, are_hits=HITS.issuperset
)
PREVIEW = (
    "<persisted-output>\nSaved to: tool/tool-results/{}.txt\n\nPreview (first 2KB):\n{}\n...\n"
    "</persisted-output>"
)
OTHER_FILES = replace(SAME_FILES, changed_files=("README.md",))


def after(command, output, tool="bash", then="Done."):
    history = [user("Look."), asks(**{tool: {"command": command}}), told(tool, output)]
    return turn("Be brief.", history, says(then))


def judged(command, recorded, live, evidence=SAME_FILES, tool="bash", then="Done.", **settings):
    run = cassette(after(command, recorded, tool, then), machine=LAPTOP)
    return replay(run, after(command, live, tool)[0], evidence=evidence, **settings)


# Each has a command, its recorded output, the same on another machine, and a real change.
OUTPUTS = {
    "version": ("python -V", "Python 3.12.1", "Python 3.13.0", "PyPy 3.13.0"),
    "pinned version": ("tool --version", "1.4.2", "1.5.0", "1.5.0 beta"),
    "system": ("make", "on darwin, 2 built", "on linux, 2 built", "on linux, 3 built"),
    "duration": ("make", "12 checks in 0.31s", "12 checks in 1m 3s", "13 checks in 0.31s"),
    "age": ("git log", "a1 2 days ago Fix", "a1 3 weeks ago Fix", "a1 3 weeks ago Add"),
    "date": (
        "git show",
        "Date:   Tue Mar 3 09:01:02 2026 -1100\n 2 files changed",
        "Date:   Wed Dec 30 23:59:10 2026 +1400\n 2 files changed",
        "Date:   Wed Dec 30 23:59:10 2026 +1400\n 3 files changed",
    ),
    "line and column": (
        "lint",
        "a.py:12:30 at 10:01",
        "a.py:12:30 at 11:15",
        "a.py:12:31 at 10:01",
    ),
    "size": ("build", "app.js 1.2 MB, 4 files", "app.js 998 kB, 4 files", "app.js 1.2 MB, 5 files"),
    "du": ("du -s a b", "16\ta\n8\tb", "4\ta\n0\tb", "4\ta\n0\tc"),
    "BSD wc": ("wc -l a b", "      12 a\n     130 b", " 12 a\n130 b", " 13 a\n130 b"),
    "ls": (
        "ls -l",
        "total 8\n-rw-r--r--@ 1 dana  staff  385 Mar  3  2025 a.db",
        "total 12\n-rw-rw-r-- 1 ci ci 4096 Dec 27 06:36 a.db",
        "total 12\n-rwxrwxr-x 1 ci ci 4096 Dec 27 06:36 a.db",
    ),
    "collation": ("ls", "README\na.py\nb.py", "a.py\nb.py\nREADME", "b.py\na.py\nREADME"),
    "hash": (
        "make",
        "built 3fa9c1d for 1234567",
        "built e80b51c for 1234567",
        "built 3fa9c1d for 7654321",
    ),
    "process": ("app & echo $!", "4121\nExit code 12", "877\nExit code 12", "877\nExit code 13"),
    "interpreter": (
        "which python",
        "/opt/homebrew/bin/python3.12",
        "/usr/local/bin/python3.13",
        "/usr/local/bin/pypy",
    ),
    "library": (
        "python a.py",
        'File "/usr/lib/python3.12/json/decoder.py", line 353\nFile "a.py", line 3',
        'File "/opt/py/lib/python3.13/json/decoder.py", line 360\nFile "a.py", line 3',
        'File "/opt/py/lib/python3.13/json/decoder.py", line 360\nFile "a.py", line 4',
    ),
    "underlining": (
        "python -c 'f(1)'",
        '  File "<string>", line 1\n  File "a.py", line 3, in f\n    g(\nKeyError: 1',
        '  File "<string>", line 1\n    f(1)\n    ~^^^\n'
        '  File "a.py", line 3, in f\n    g(\n    ~^\n        x)\nKeyError: 1',
        '  File "<string>", line 1\n  File "a.py", line 3, in f\n    h(\nKeyError: 1',
    ),
    "Python's own frames": (
        "python a.py",
        'Traceback:\n  File "/usr/lib/python3.12/a.py", line 5, in run\n    go()\nKeyError: 1',
        'Traceback:\n  File "/usr/lib/python3.13/a.py", line 7, in _run\n    do()\n'
        '  File "<frozen os>", line 9, in get\nKeyError: 1',
        'Traceback:\n  File "/usr/lib/python3.13/a.py", line 7, in _run\n    do()\nKeyError: 2',
    ),
    "both": (
        "python -c 'f(1)'",
        '  File "<string>", line 1\n  File "/usr/lib/python3.12/a.py", line 5\n    go()\nKeyError',
        '  File "<string>", line 1\n    f(1)\n  File "/usr/lib/python3.13/a.py", line 7\nKeyError',
        '  File "<string>", line 2\n    f(1)\n  File "/usr/lib/python3.13/a.py", line 7\nKeyError',
    ),
    "Node's own frames": (
        "node a.js",
        "Error: x\n    at f (a.js:1:2)\n    at Module.load (node:internal/loader:10:3)",
        "Error: x\n    at f (a.js:1:2)\n    at g (node:internal/loader:7:1)\n    at node:main:2:1",
        "Error: x\n    at f (a.js:2:2)\n    at Module.load (node:internal/loader:10:3)",
    ),
    "uname": (
        "uname -a; nproc",
        "Darwin mac 24.1.0 arm64\n8",
        "Linux ci 6.8.0 #1 SMP\n8",
        "Linux ci 6.8.0\n4",
    ),
    "jobs": ("run-all", "a is done\nb is done", "b is done\na is done", "b is done\na is dead"),
    "inode": ("ls -li", "7 -rw-r--r-- a", "3517251 -rw-r--r-- a", "3517251 -rw-r--r-- b"),
    "folder": ("pwd; time x", "/Users/dana/shop 1s", "/home/ci/work/shop 2s", "/srv/shop 2s"),
    "search": ("rg -n x", "a:1:x\nb:2:x\n", "b:2:x\na:1:x\n", "b:2:x\na:2:x\n"),
    "search with a line lost": ("find .", "./a\n./b\n./c", "./c\n./a\n./b", "./c\n./a"),
    "search with a line twice": ("find .", "a\nb\nb", "b\na\nb", "b\na\na"),
    "moved paths": (
        "find $PWD",
        "/Users/dana/shop/a1\n/Users/dana/shop/a2",
        "/home/ci/work/shop/a2\n/home/ci/work/shop/a1",
        "/home/ci/work/shop/a3\n/home/ci/work/shop/a1",
    ),
    "groups": (
        "rg --heading x",
        "a:\n  Line 1: x\n\nb:\n  Line 2: x",
        "b:\n  Line 2: x\n\na:\n  Line 1: x",
        "b:\n  Line 1: x\n\na:\n  Line 2: x",
    ),
    "groups, of which one ends in a line that was cut short": (
        "rg --heading x",
        "a:\n  Line 1: x\n\n\nb:\n  Line 2: x...",
        "b:\n  Line 2: x...\n\na:\n  Line 1: x\n",
        "b:\n  Line 2: x...\na:\n  Line 1: x\n",
    ),
    "verdicts": ("check", "a\nok\nb\nFAIL", "b\nFAIL\na\nok", "a\nFAIL\nb\nok"),
    "a heading whose ID happens to have no digit": (
        "rg --files",
        "Chunk ID: 678204\nWall time: 0.1 seconds\nOutput:\na\nb\n",
        "Chunk ID: abbddf\nWall time: 0.1 seconds\nOutput:\nb\na\n",
        "Chunk ID: abbddf\nWall time: 0.1 seconds\nErrors:\nb\na\n",
    ),
    "a wrapper": (
        "find .",
        "Output: a\nb\nExit Code: 0",
        "Output: b\na\nExit Code: 0",
        "Output: b\na\nExit Code: 1",
    ),
    "the first hits": (
        "rg -n x | head -3",
        "a.py:1:x\na.py:5:x\nb.py:2:x",
        "c.py:3:x\nb.py:2:x\na.py:1:x",
        "c.py:3:y\nb.py:2:x\na.py:1:x",
    ),
    "fewer first hits": ("find . | head -2", "a.py\nb.py", "c.py\na.py", "c.py"),
    "first hits from the bottom": (
        "grep -rn x . | tail -2",
        "b.py:2:x\nc.py:3:x",
        "a.py:1:x\na.py:5:x",
        "a.py:5:x\na.py:1:x",
    ),
    "names with a version": (
        "find .",
        "./a.cpython-312.pyc\n./b.cpython-312.pyc",
        "./b.cpython-313.pyc\n./a.cpython-313.pyc",
        "./c.cpython-313.pyc\n./a.cpython-313.pyc",
    ),
    "two streams": (
        "vitest",
        "RUN\n\n Files 1\n--[1/1]--\n\n Tests 1\nend",
        "RUN\n\n--[1/1]--\n\n Files 1\n Tests 1\nend",
        "RUN\n\n Tests 1\n\n--[1/1]--\n Files 1\nend",
    ),
    "the agent's cut": (
        "make",
        "a 10s\nbc…90 chars truncated…xy\nz 10s",
        "a 9s\nbcd…88 chars truncated…wxy\nz 9s",
        "a 9s\nbcdefghijklm…79 chars truncated…wxy\nz 9s",
    ),
    "what stands before the agent's cut": (
        "make",
        "1 ok 10s\nb…90 chars truncated…y\nz",
        "1 ok 9s\nbc…88 chars truncated…y\nz",
        "2 ok 9s\nbc…88 chars truncated…y\nz",
    ),
    "a search that the agent cut": (
        "rg -n x",
        "a.py:1:x\na.…9 chars truncated…:x\nb.py:2:x",
        "c.py:3:x\nb.…9 chars truncated…:x\na.py:5:x",
        "c.py:4:x\nb.…9 chars truncated…:x\na.py:5:x",
    ),
    "a preview of a saved output": (
        "make",
        PREVIEW.format("b6zmmppbp", "a 10s\nb"),
        PREVIEW.format("bffrp3fa5", "a 9s\nb\nc"),
        PREVIEW.format("bffrp3fa5", "x 9s\nb\nc"),
    ),
    "the tail of a stack trace": (
        "python a.py 2>&1 | tail -4",
        '    f()\n  File "a.py", line 3, in f\n    g()\nKeyError: 1',
        '  File "a.py", line 3, in f\n    g()\n    ~^^\nKeyError: 1',
        '  File "a.py", line 3, in f\n    g()\nKeyError: 1',
    ),
    "a blank line of the other stream": ("vitest", "a\nb\n\nc", "a\n\nb\nc", "a\nb\nc"),
    "a cut that only the longer output gets": (
        "make",
        "a 9s\nbb\nz",
        "a 10s\nb…1 chars truncated…\nz",
        "a 10s\n…2 chars truncated…z",
    ),
    "a cut that the shorter output escapes": (
        "make",
        "a 10s\nb…1 chars truncated…\nz",
        "a 9s\nbb\nz",
        "a 9s\nbb\nmore\nz",
    ),
    "a rule at the end": (
        "vitest",
        "RUN\n\n2 failed in all\n\n-[1/1]-",
        "RUN\n\n-[1/1]-\n\n2 failed in all",
        "2 failed in all\n\n-[1/1]-\n\nRUN",
    ),
    "numbers that are lined up, in another order": (
        "pytest -n 2 -v",
        "go\n[gw0] [ 50%] PASSED a1\n[gw1] [100%] FAILED b1234567890123\nend",
        "go\n[gw0] [ 50%] FAILED b1234567890123\n[gw1] [100%] PASSED a1\nend",
        "go\n[gw0] [ 50%] PASSED b1234567890123\n[gw1] [100%] FAILED a1\nend",
    ),
    "the first counts": ("find . | xargs wc -l | head -1", " 5 a.py\n", "12 b.py\n", "13 b.py\n"),
    "a server's process": (
        "app & kill $!",
        "Started process [4121], 20 routes",
        "Started process [877], 20 routes",
        "Started process [877], 21 routes",
    ),
    "names": ("echo $USER on $HOST", "dana on mac", "ci on build-7", "build-7 on ci"),
    "version_info": (
        "python -c 'print(sys.version_info, sys.version_info[:2])'",
        "sys.version_info(major=3, minor=12, micro=1) (3, 12)",
        "sys.version_info(major=3, minor=13, micro=0) (3, 13)",
        "sys.version_info(major=2, minor=13, micro=0) (3, 13)",
    ),
    "a stopwatch": ("curl -w '%{time_total}' x", "200 0.02523", "200 0.03970", "404 0.02523"),
    "a datetime": (
        "python a.py",
        "datetime.datetime(2026, 3, 1, 12, 56, 10, 528081), 2",
        "datetime.datetime(2026, 12, 31, 9, 5, 40, 75937), 2",
        "datetime.datetime(2026, 12, 31, 9, 5, 40, 75937), 3",
    ),
    "a built archive": (
        "pip install -e .",
        f"a.whl size=2933 sha256=\n in wheels/69/b2/35/{'5e' * 25}",
        f"a.whl size=2954 sha256=\n in wheels/73/47/fc/{'2f' * 25}",
        f"b.whl size=2954 sha256=\n in wheels/73/47/fc/{'2f' * 25}",
    ),
    "an assigned port": (
        "curl -v x",
        "(127.0.0.1) port 44555",
        "(127.0.0.1) port 38479",
        "(127.0.0.1) port 8080",
    ),
    "a shortened address": (
        "pytest",
        "<Cart...x7f85d548>, <Mock id='1396494...",
        "<Cart...x7ff2da0e>, <Mock id='1402600...",
        "<Cart...x7ff2da0e>, <Fake id='1402600...",
    ),
    "Python's own frames in pytest": (
        "pytest",
        OWN_FRAMES,
        PYTEST_FRAMES.format("/usr/lib/python3.13/pathlib/_local.py", "do", 1),
        PYTEST_FRAMES.format("/usr/lib/python3.13/pathlib/_local.py", "do", 2),
    ),
    "a broken pipe": (
        r"find . -exec grep -Hn x {} \; | head -1",
        "a.py:1:x\nExit code: 0",
        "b.py:2:x\nfind: 'grep' terminated by signal 13\nExit code: 0",
        "b.py:2:x\nfind: 'grep' terminated by signal 9\nExit code: 0",
    ),
    "the first hits under headings": (
        "rg --heading -n x | head -4",
        "a.py\n1:x\n5:x\n\nExit code: 0",
        "b.py\n2:x\n\nc.py\nExit code: 0",
        "b.py\n3:x\n\nc.py\nExit code: 0",
    ),
    "what follows hits under headings": (
        "rg --heading -n x | head -2",
        "a.py\n1:x\nExit code: 0",
        "b.py\n2:x\nExit code: 0",
        "b.py\n2:x\nExit code: 1",
    ),
    "any agent's cut": (
        "make",
        f"100s{KEPT}\nab\n[90 more characters]\nExit code: 0",
        f"9s{KEPT}\nab\nc\n[88 more characters]\nExit code: 0",
        f"9s{KEPT}\nax\nc\n[88 more characters]\nExit code: 0",
    ),
    "any agent's limit": (
        "make",
        f"9s{KEPT}\nabc... (truncated)",
        f"10s{KEPT}\nab... (truncated)",
        f"10s{KEPT}\na... (truncated)",
    ),
    "any agent's cut in the middle": (
        "make",
        f"9s{KEPT}\nabc\n[truncated]\nxyz\n{KEPT} 9s",
        f"10s{KEPT}\nab\n[truncated]\nyz\n{KEPT} 10s",
        f"10s{KEPT}\nab\n[truncated]\nYz\n{KEPT} 10s",
    ),
    "rewrapping": ("make", "took 1s and\nis done", "took 2s and\nis done", "took 2s\nand is done"),
    "cutting": ("make", "took 1s\nwarning: old", "took 2s\nwarning: old", "took 2s\nwarning"),
}


@pytest.mark.parametrize(("command", "recorded", "same", "changed"), OUTPUTS.values(), ids=OUTPUTS)
def test_output_may_differ_by_the_machine_and_no_more(command, recorded, same, changed):
    green = judged(command, recorded, same)
    assert green["verdict"] == "match"
    assert "machine" in {each["reason"] for each in green["tolerated"]}
    assert kinds(judged(command, recorded, changed)) == [("changed", 1)]


@pytest.mark.parametrize(
    ("command", "recorded", "live"),
    [
        ("cat notes", "first\nsecond", "second\nfirst"),
        ("git log --oneline | head", "a1 Add\nb2 Fix", "b2 Fix\na1 Add"),
        ("find . | sort", "./a\n./b", "./b\n./a"),
        ("git log --oneline", "94d2721 v8.0.3\n7de7205 v8.0.2", "7de7205 v8.0.2\n94d2721 v8.0.3"),
        ("git log --oneline", "94d2721 Release 8.0.3", "94d2721 Release 8.0.4"),
        ("pytest -q", "... [100%]\n3 passed in 0.1s", "3 passed in 0.1s\n... [100%]"),
        ("pytest", "===== 3 passed in 0.1s =====", "===== 3 passed in 0.1s =="),
        ("du -s a b", "8\ta\n4\tb", "4\tb\n8\ta"),
        ("rg -n x", "a.py:1:x\na.py:2:x", "a.py:2:x\na.py:1:x"),
        ("find . | sort | head -2", "a.py\nb.py", "a.py\nc.py"),
        ("rg -l x", "a.py\nb.py", "a.py\nc.py"),
        ("check", "go\nPASSED\n a\nFAILED\n b\n c\nend", "go\nPASSED\n a\n b\nFAILED\n c\nend"),
        ("make", "a\n</stdout>\nb\nc", "a\nb\n</stdout>\nc"),
        ("cat VERSION", "1.4.2", "1.4.3"),
        ("grep -rn VERSION .", 'a.py:3:VERSION = "1.4.3"', 'a.py:3:VERSION = "1.4.2"'),
        ("git diff", "+TIMEOUT = 30s", "+TIMEOUT = 60s"),
        ("price", "total: 3.14", "total: 3.15"),
        ("price", "rate: 0.0312", "rate: 0.0315"),
        ("pytest", OWN_FRAMES, OWN_FRAMES.replace("self = 1", "self = 2")),
        ("shape", "(3, 12)", "(3, 13)"),
        ("lint", f"1s{KEPT}\n... and 3 more errors", f"2s{KEPT}\n... and 4 more errors"),
        ("pytest", PYTEST_FRAMES.format("b.py", "go", 1), PYTEST_FRAMES.format("b.py", "do", 1)),
        ("rg -n x a.py | sort | head -2", "a.py\n1:x", "b.py\n2:x"),
        ("dig", "10.1.2.3", "10.1.2.4"),
        ("python a.py", "if x:\n    y", "if x:\n  y"),
    ],
)
def test_sorted_lines_quoted_lines_and_plain_numbers_may_not_differ(command, recorded, live):
    assert kinds(judged(command, recorded, live)) == [("changed", 1)]


@pytest.mark.parametrize(
    "without",
    [
        {"evidence": replace(SAME_FILES, changed_files=None)},
        {"evidence": replace(SAME_FILES, changed_files=("a.py",))},
        {"evidence": replace(SAME_FILES, runs_changed_code=lambda command: command == "make")},
        {"tool": "estimate_delivery"},
        {"tool": "run_sql_command"},
        {"exact": True},
    ],
)
def test_nothing_passes_without_the_whole_evidence(without):
    assert judged("make", "in 5 min", "in 9 min")["verdict"] == "match"
    assert kinds(judged("make", "in 5 min", "in 9 min", **without)) == [("changed", 1)]


def test_finding_has_the_command_the_changed_lines_and_the_files_that_differ():
    evidence = replace(SAME_FILES, changed_files=("cart.py",))
    report = judged(
        "rg total", "a:total\nb:total=1\nc:total", "c:total\na:total\nb:total=2", evidence
    )
    [finding] = report["findings"]
    [difference] = finding["differences"]
    assert (difference["call"], finding["changed_files"]) == ("bash: rg total", ["cart.py"])
    assert difference["lines"] == {"recorded": ["b:total=1"], "actual": ["b:total=2"]}


def test_with_other_files_the_finding_leads_with_them_or_with_a_later_real_change():
    def turns(version, tests):
        first = [user("Look."), asks(bash={"command": "python -V"}), told("bash", version)]
        second = [*first, asks(test={"path": "a"}), told("test", tests)]
        return [turn("Be brief.", history, says("On.")) for history in (first, second)]

    def first_finding(tests):
        run = cassette(*turns("Python 3.12.1", "2 passed"), machine=LAPTOP)
        live = [each[0] for each in turns("Python 3.13.0", tests)]
        finding = replay(run, *live, evidence=OTHER_FILES)["findings"][0]
        return finding["step"], finding["differences"][0]["summary"]

    step, summary = first_finding("2 passed")
    assert (step, summary.partition(",")[0]) == (1, "README.md changed since the recording")
    assert first_finding("1 failed") == (2, "the result of tool `test` changed")
    assert judged("pytest", "1 passed in 1s", "1 passed in 2s", OTHER_FILES)["verdict"] == "match"


def accepted(prompt, output):
    run = cassette(after("start", "pid 4121, v1.2.3"), machine=LAPTOP)
    acceptor = Acceptor(run, RUNNER)
    replayer = Replayer(run, Settings(), {}, evidence=OTHER_FILES, acceptor=acceptor)
    history = [user("Look."), asks(bash={"command": "start"}), told("bash", output)]
    replayer.claim(turn(prompt, history, says("Done."))[0])
    acceptance = acceptor.conclude(replayer.verdict(), 0)
    return acceptance, acceptance.applied_to(run, lambda _: True).exchanges[0]


def test_accept_takes_an_edited_file_past_a_process_id_but_not_past_a_version():
    acceptance, exchange = accepted("Be kind.", "pid 877, v1.2.3")
    assert (acceptance.refusal, exchange.stale) == (None, True)
    assert b"Be kind." in exchange.request.content and b"4121" in exchange.request.content
    acceptance, exchange = accepted("Be brief.", "pid 877, v1.2.3")
    assert (acceptance.refusal, len(acceptance.steps), exchange.stale) == (None, 1, False)
    assert accepted("Be kind.", "pid 877, v1.2.4")[0].refusal


@pytest.mark.parametrize(
    ("output", "then", "is_same"),
    [
        ("pid 877, 1 MB", "kill 877", True),
        ("pid 877, 1 MB", "kill 878", False),
        ("pid 877, 2 MB", "kill 877", False),
    ],
)
def test_diff_takes_a_process_id_for_no_change(output, then, is_same):
    def run(output, then):
        machine = Machine(files=("- ./", "3fa9c1d2 a.py"))
        recording = cassette(after("start", output, then=then), machine=machine)
        return build_trajectory(recording, Settings(), priced=False)

    found = diff(run("pid 4121, 1 MB", "kill 4121"), run(output, then), Settings())
    assert (not found.changes) == is_same


@pytest.mark.parametrize(("shown", "verdict"), [(877, "match"), (878, "mismatch")])
def test_process_may_be_shown_before_it_is_named(shown, verdict):
    recorded, live = "[1]+ 4121 Running\n4121", f"[1]+ {shown} Running\n877"
    assert judged("app & jobs -l; echo $!", recorded, live)["verdict"] == verdict


def test_reply_gets_the_live_process_and_path_but_keeps_another_number():
    then = "kill 4121; /opt/a/bin/node; there are 4121 rows"
    report = judged("start", "pid 4121 /opt/a/bin/node", "pid 877 /usr/bin/node", then=then)
    assert "kill 877; /usr/bin/node; there are 4121 rows" in report["replies"][0]


ENDINGS = [
    ("a.py\n3 passed in 1s", "b.py, c.py\n3 passed in 9s", "b.py\n1 failed, 2 passed in 1s"),
    ("Exit code 1\nboom", "Exit code 1\nbang", "Exit code 2\nboom"),
    ("# pass 4\n# fail 0", "slow\n# pass 4\n# fail 0", "# pass 3\n# fail 1"),
    ("Ran 2 tests\n\nOK", "..\nRan 2 tests\n\nOK", "Ran 2 tests\n\nFAILED (errors=1)"),
    ("ok  \tshop\t1s", "go: fetching\nok  \tshop\t1s", "FAIL\tshop\t1s"),
    ("line 1", "line 2", "Error: no such file"),
    (
        '{"out": [1], "exit_code": 0}',
        '{"out": [1, 2], "exit_code": 0}',
        '{"out": [1], "exit_code": 1}',
    ),
    ('{"rows": 1}', '{"rows": 2, "more": "x"}', '{"rows": 1, "error": "gone"}'),
]


@pytest.mark.parametrize(("recorded", "same", "changed"), ENDINGS)
def test_verdicts_compare_only_how_each_call_ended(recorded, same, changed):
    options = {"evidence": Evidence(), "tool": "any_tool", "results": "verdicts"}
    green = judged("x", recorded, same, **options)
    assert (green["verdict"], green["tolerated"][-1]["reason"]) == ("match", "results")
    assert "only the error flag" in green["notes"][0]
    assert kinds(judged("x", recorded, changed, **options)) == [("changed", 1)]


@pytest.mark.parametrize("results", ["text", "verdicts"])
def test_call_and_the_id_that_its_result_names_always_count(results):
    run = cassette(after("ls", "a"))
    assert kinds(replay(run, after("rm", "a")[0], results=results)) == [("changed", 1)]
    other = turn("Be brief.", [user("Look."), asks(bash={"command": "ls"}), told("x", "a")], 200)
    assert kinds(replay(run, other[0], results=results)) == [("changed", 1)]


def test_each_of_two_whole_calls_in_a_stream_gets_the_live_folder():
    def event(name):
        call = {"name": "read_file", "args": {"file_path": f"/Users/dana/shop/{name}"}}
        candidate = {"content": {"parts": [{"functionCall": call}]}}
        return f"data: {json.dumps({'candidates': [candidate]})}\n\n"

    run = cassette((request(), response(event("a.js") + event("b.js"))), machine=LAPTOP)
    [reply] = replay(run, request(), evidence=SAME_FILES)["replies"]
    assert (reply.count("/home/ci/work/shop/"), "dana" in reply) == (2, False)


def test_parallel_results_in_another_order_are_each_judged_by_their_own_call():
    def turn_with(*results):
        calls = asks(bash={"command": "make"}, measure={"path": "a"})
        return turn("Be brief.", [user("Look."), calls, *results], says("Done."))

    def swapped(measured, made):
        run = cassette(turn_with(told("bash", "took 1s"), told("measure", "2 kB")), machine=LAPTOP)
        live = turn_with(told("measure", measured), told("bash", made))
        return replay(run, live[0], evidence=SAME_FILES)

    def calls_named(report):
        return [each["call"] for finding in report["findings"] for each in finding["differences"]]

    assert swapped("2 kB", "took 5s")["verdict"] == "match"
    assert calls_named(swapped("3 kB", "took 1s")) == ['measure: {"path":"a"}']
    assert calls_named(swapped("2 kB", "failed")) == ["bash: make"]
