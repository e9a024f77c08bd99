"""The output of a known program may differ in its noise, and in nothing else."""

import json
import os
import random
import re
import subprocess
import sys

import pytest

from wiretape.replay.matching import text_walk
from wiretape.replay.reasons import tool_noise
from wiretape.replay.reasons.programs import PROGRAMS, find_noise
from wiretape.traffic.wire import edits
from wiretape.traffic.wire.edits import Edit

each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)


def same_but_for_noise(recorded, live):
    def explain(mismatch):
        return next((e for e in tool_noise.explain(mismatch) if e.recorded != e.actual), None)

    explanations = text_walk.explanations((), recorded, live, explain, past_changes=False)
    return edits.apply(recorded, [Edit(e.start, e.end, e.actual) for e in explanations]) == live


def covering(found, position):
    return [noise for noise in found if noise.start <= position <= noise.end]


def in_colour(text):
    return re.sub(r"[^ \n]+", lambda word: f"\x1b[32m{word[0]}\x1b[0m", text)


WRAPPERS = {
    "bare": lambda text: text,
    "no last newline": lambda text: text.rstrip("\n"),
    "tag": lambda text: f"<returncode>0</returncode>\n<output>{text}</output>",
    "output": lambda text: f"Output: {text}\nExit Code: 0",
    "observation": lambda text: f"Observation:{text}",
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "colour": in_colour,
    "json": lambda text: json.dumps({"returncode": 0, "output": text}),
    "colour in json": lambda text: json.dumps({"output": in_colour(text)}),
}


@each_program
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_example_passes_and_near_miss_fails(program, wrapper):
    wrap = WRAPPERS[wrapper]
    recorded, live = map(wrap, program.example)
    assert recorded != live
    assert program.name in {noise.program for noise in find_noise(recorded)}
    assert same_but_for_noise(recorded, live)
    assert same_but_for_noise(live, recorded)

    recorded, live = map(wrap, program.near_miss)
    assert not same_but_for_noise(recorded, live)
    assert not same_but_for_noise(live, recorded)


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_noise_is_in_order_and_never_overlaps(wrapper):
    text = WRAPPERS[wrapper]("\n".join(program.example[1] for program in PROGRAMS))
    end = 0
    for noise in find_noise(text):
        assert end <= noise.start <= noise.end <= len(text)
        end = noise.end


@each_program
def test_changing_a_digit_or_word_outside_the_noise_fails(program):
    chance = random.Random(program.name)
    recorded, live = program.example
    found = find_noise(live)
    for token in re.finditer(r"\d|[A-Za-z]+", live):
        if any(noise.start < token.end() and token.start() < noise.end for noise in found):
            continue
        choices = ["passed", "failed", "cart", "ok"]
        if token[0].isdigit():
            choices = [*"0123456789", token[0] + "0"]
        other = chance.choice([choice for choice in choices if choice != token[0]])
        changed = live[: token.start()] + other + live[token.end() :]
        assert not same_but_for_noise(recorded, changed), changed
        assert not same_but_for_noise(live, changed), changed


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        ("12 passed in 0.04s", "12 passed in 61.20s (0:01:01)"),
        ("no tests ran in 0.01s", "no tests ran in 0.30s"),
        ("Time:        0.5 s", "Time:        61.2 s, estimated 62 s"),
        ("Tests: 2 passed, 2 total\nTime: 0.5 s", "Tests: 2 passed, 2 total\nTime: 7 s"),
        ("Duration  562ms (tests 8ms)", "Duration  2.09s (tests 1.21s)"),
        ("ok  \tshop\t0.004s", "ok  \tshop\t61.204s"),
        (
            "test result: ok. 2 passed; 0 failed; finished in 0.00s",
            "test result: ok. 2 passed; 0 failed; finished in 61.20s",
        ),
        (
            '{"output":"1 passed in 0.04s\\n","metadata":{"exit_code":0,"duration_seconds":0.1}}',
            '{"output":"1 passed in 2.50s\\n","metadata":{"exit_code":0,"duration_seconds":2.7}}',
        ),
    ],
)
def test_a_summary_alone_is_proof_enough(recorded, live):
    assert same_but_for_noise(recorded, live)


@pytest.mark.parametrize(
    "text",
    [
        "Wait 10s",
        "timeout = 0.5s",
        "took 5s",
        "Done in 5s",
        "Time: 10 s",
        "Duration  30s",
        "total 20",
        "Wall time: 5 seconds",
        '{"duration_seconds": 30}',
        "  duration_ms: 30",
        "3 orders shipped in 2.5s",
        "assert '12 passed in 0.04s' in output",
        "  ✓ call back (5 ms)",
        "<Register at 0x40021000>",
        "[ticket 1234567] Mend the sum",
        "commit b527e3952844f7a45fee2b4b6a85b6de4789655e",
    ],
)
def test_text_from_no_known_program_has_no_noise(text):
    assert find_noise(text) == []


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("platform linux -- Python 3.12.1\n1 passed in 0.04s", "3.12.1", "3.12.2"),
        ("timeout = 0.5s\n1 passed in 0.04s", "0.5s", "0.6s"),
        ("-rw-r--r-- 1 dev dev 385 Dec 27 06:36 cart.py", "-rw-r--r--", "-rwxr--r--"),
        ("-rw-r--r-- 1 1000 1000 385 Dec 27 06:36 cart.py", "385", "386"),
        ("-rw-r--r-- 1 dev dev 385 Dec 27 06:36 2024 plan", "2024", "2025"),
        ("PASS a.test.js\n  ✓ adds 2 (1 ms)\nPASS b.test.js", "adds 2", "adds 3"),
        ("PASS a.test.js\nPASS b.test.js\nPASS b.test.js", "b.test.js\n", "a.test.js\n"),
        (" RUN  v3\n ✓ a.js (2 tests) 3ms\n   ✓ adds  400ms\n   ✓ takes 0ms", "adds", "sums"),
    ],
)
def test_what_stands_next_to_noise_stays_strict(text, old, new):
    assert find_noise(text)
    assert not same_but_for_noise(text, text.replace(old, new))


def test_a_list_leaves_its_paths_to_other_reasons():
    text = "FAIL a.test.js\n  cannot open /home/dev/shop/a.txt\nPASS b.test.js (6.1 s)\n"
    assert covering(find_noise(text), text.index("dev")) == []


def test_importing_compiles_no_pattern():
    code = (
        "from wiretape.replay.reasons.programs.search import _compiled;"
        "print(_compiled.cache_info().currsize)"
    )
    assert run(".", sys.executable, "-c", code) == "0\n"


SLOW_TESTS = """
import os, time, unittest

class Cart:
    pass

class CartTest(unittest.TestCase):
    def test_waits(self):
        time.sleep(float(os.environ["WAIT"]))

    def test_is_full(self):
        self.assertEqual(Cart(), int(os.environ["ITEMS"]))
"""


def run(folder, *command, **variables):
    environment = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return result.stdout + result.stderr


@pytest.mark.parametrize("command", ["pytest --durations=2 --color=yes", "unittest -v"])
def test_a_real_test_runner_twice(tmp_path, command):
    (tmp_path / "test_cart.py").write_text(SLOW_TESTS)
    arguments = [sys.executable, "-m", *command.split()]
    recorded = run(tmp_path, *arguments, WAIT="0", ITEMS="1")
    slower = run(tmp_path, *arguments, WAIT="0.2", ITEMS="1")
    changed = run(tmp_path, *arguments, WAIT="0", ITEMS="2")
    assert recorded != slower
    assert same_but_for_noise(recorded, slower)
    assert not same_but_for_noise(recorded, changed)


def test_a_real_listing_twice(tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    file = folder / "cart.py"
    file.write_text("a + b")
    recorded = run(folder, "ls", "-la")

    os.utime(file, (1e9, 1e9))
    for number in range(12):  # The parent's link count gets a second digit.
        (tmp_path / str(number)).mkdir()
    assert same_but_for_noise(recorded, run(folder, "ls", "-lan"))

    file.write_text("a + b + c")
    assert not same_but_for_noise(recorded, run(folder, "ls", "-la"))
