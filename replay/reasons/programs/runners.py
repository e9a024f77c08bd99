"""List the test runners. Their times may differ; counts, names and verdicts may not."""

from .program import CLOCK, COUNT, DURATION, INDENT, NUMBER, Program

_PYTEST_OUTCOME = (
    r"(?:subtests? )?"
    r"(?:passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?|reruns?)"
)
_PYTEST_COUNTS = (
    rf"(?:{COUNT} {_PYTEST_OUTCOME}(?:, {COUNT} {_PYTEST_OUTCOME}){{0,12}}|no tests ran"
    rf"|(?:no|{COUNT}(?:/{COUNT})?) tests? collected(?: \({COUNT} deselected\))?"
    rf"(?:, {COUNT} errors?)?)"
)
_PYTEST_TIME = rf"{NUMBER}(?:s| seconds)(?: \(\d{{1,3}}:\d\d:\d\d\))?"
# The rules on both sides fill the line, so their length follows from the time.
_PYTEST_SUMMARY = rf"^(?:(=++) )?{_PYTEST_COUNTS} in ({_PYTEST_TIME}(?(1) \1=?)) *+$"
_PYTEST_SLOW_TEST = rf"{NUMBER}s (?:setup|call|teardown) .*"
_PYTEST_HIDDEN_TESTS = rf"\({COUNT} durations < .*"

PYTEST = Program(
    name="pytest",
    hints=("passed", "failed", "skipped", "selected", "error", "warning", "test"),
    proof=rf"{_PYTEST_SUMMARY}|^=++ test session starts =",
    noise=(
        _PYTEST_SUMMARY,
        # Which tests are in this table is a matter of timing too.
        rf"^=++ slowest (?:{COUNT} )?durations =++"
        rf"((?:\n++(?:{_PYTEST_SLOW_TEST}|{_PYTEST_HIDDEN_TESTS}))*+\n?)",
        rf"/pytest-of-[^/\s]{{1,64}}/pytest-({COUNT}(?:/popen-gw{COUNT})?)/",
    ),
    example=(
        "test_cart.py ..    [100%]\n\n====== slowest 2 durations ======\n\n"
        "(2 durations < 0.005s hidden.  Use -vv to show these durations.)\n"
        "========== 12 passed in 0.04s ==========\n",
        "test_cart.py ..    [100%]\n\n====== slowest 2 durations ======\n"
        "60.10s call     test_cart.py::test_adds\n1.02s setup    test_cart.py::test_takes\n"
        "==== 12 passed in 61.20s (0:01:01) =====\n",
    ),
    near_miss=("12 passed in 0.04s", "1 failed, 11 passed in 0.04s"),
)

_XDIST_PROGRESS = r"[.FEsxX]++ *+\[ *+\d{1,3}%\]"
_XDIST_HEADING = r"_{3,}+ .* _{3,}$"

PYTEST_XDIST = Program(
    name="pytest-xdist",
    hints=(" worker", "bringing up nodes", "[gw"),
    proof=rf"^{COUNT} workers? \[{COUNT} items?\]|^bringing up nodes\.\.\.|^\[gw{COUNT}\] ",
    noise=(
        rf"^created: ({COUNT}/{COUNT} workers?)$",
        rf"^({COUNT} workers?) \[{COUNT} items?\]$",
        rf"^\[gw({COUNT}\](?: \[ *+\d{{1,3}}%\])?) ",
        rf"^(?P<marks>{_XDIST_PROGRESS}(?:\n{_XDIST_PROGRESS})*+)",
    ),
    unordered=(
        rf"^(?:\[gw{COUNT}\] \[.*|[^\s:]++::.*)",
        r"^(?:FAILED|ERROR) .*",
        rf"^{_XDIST_HEADING}(?:\n(?!{_XDIST_HEADING}|===).*)*+",
    ),
    example=(
        "2 workers [3 items]\n\n.F.    [100%]\n"
        "[gw0] [ 50%] PASSED a.py::test_adds\n[gw1] [100%] FAILED a.py::test_takes\n",
        "4 workers [3 items]\n\nF..    [100%]\n"
        "[gw3] [ 50%] FAILED a.py::test_takes\n[gw0] [100%] PASSED a.py::test_adds\n",
    ),
    near_miss=("2 workers [3 items]\n\n.F.    [100%]", "2 workers [3 items]\n\nFF.    [100%]"),
)

_UNITTEST_SUMMARY = rf"^Ran {COUNT} tests? in ({NUMBER})s$"

UNITTEST = Program(
    name="unittest",
    hints=("Ran ",),
    proof=_UNITTEST_SUMMARY,
    noise=(
        _UNITTEST_SUMMARY,
        rf"^Slowest test durations\n-++((?:\n++(?:{NUMBER}s  .*|\(durations < .*))*+\n*+)",
    ),
    example=("Ran 2 tests in 0.001s\n\nOK\n", "Ran 2 tests in 1.205s\n\nOK\n"),
    near_miss=("Ran 2 tests in 0.001s\n\nOK\n", "Ran 3 tests in 0.001s\n\nOK\n"),
)

_JEST_FILE = r"^ ?(?:PASS|FAIL) "
_JEST_TIME_IF_SLOW = rf"((?: \({DURATION}\))?)$"

JEST = Program(
    name="jest",
    hints=(" total", "Time:  ", "PASS ", "FAIL "),
    proof=(
        rf"^(?:Tests|Test Suites): ++{COUNT} .*total$|^Time: {{8}}{DURATION}"
        rf"|{_JEST_FILE}.*\.(?:test|spec)\.[cm]?[jt]sx?\b"
    ),
    noise=(
        rf"^Time: ++({DURATION}(?:, estimated {DURATION})?)$",
        rf"{_JEST_FILE}.*?{_JEST_TIME_IF_SLOW}",
        rf"^ ++[✓✕√×] .*?{_JEST_TIME_IF_SLOW}",
    ),
    unordered=(rf"{_JEST_FILE}.*(?:\n++  .*)*+",),
    example=(
        "PASS ./a.test.js\n  ✓ adds (2 ms)\n  ✓ takes\n\nPASS ./b.test.js\n\n"
        "Tests:       6 passed, 6 total\nTime:        0.824 s\n",
        "PASS ./b.test.js (6.1 s)\nPASS ./a.test.js\n  ✓ adds\n  ✓ takes (1 ms)\n\n"
        "Tests:       6 passed, 6 total\nTime:        7.52 s, estimated 8 s\n",
    ),
    near_miss=(
        "PASS ./a.test.js\nFAIL ./b.test.js\nTime:        0.824 s",
        "PASS ./b.test.js\nFAIL ./a.test.js\nTime:        0.824 s",
    ),
)

_VITEST_PHASES = rf"\((?:[a-z]{{1,20}} (?:{DURATION}|{NUMBER}%)(?:, )?){{1,12}}\)"
_VITEST_FILE = rf" ?[✓❯↓] \S.{{0,300}}? \({COUNT} tests?[^()\n]{{0,80}}\)"
# Under a file that passed, vitest names only the tests that were slow.
_VITEST_SLOW_TESTS = r"(?:(?:\n {3,}+✓ .* \d{3,12}ms$)++(?!\n   ))?"

VITEST = Program(
    name="vitest",
    hints=("Duration ", " RUN "),
    proof=(
        rf"{INDENT}(?:(?:Test Files|Tests)  ++{COUNT} (?:passed|failed|skipped)"
        rf"|RUN  v\d|Duration  {DURATION} {_VITEST_PHASES})"
    ),
    noise=(
        rf"{INDENT}Start at ++({CLOCK})$",
        rf"{INDENT}Duration ++({DURATION}(?: {_VITEST_PHASES})?)$",
        rf"^(?= ?✓){_VITEST_FILE}( {DURATION}{_VITEST_SLOW_TESTS})",
        rf"{INDENT}[✓×❯] .*?((?: {{1,2}}{COUNT}ms)?)$",
    ),
    unordered=(r"^ ?[✓×❯↓] .*(?:\n   .*)*+",),
    example=(
        " ✓ a.test.js (3 tests) 3ms\n ✓ b.test.js (2 tests) 5ms\n\n      Tests  5 passed (5)\n"
        "   Start at  06:36:37\n   Duration  562ms (transform 32ms, tests 8ms)\n",
        " ✓ b.test.js (2 tests) 4ms\n ✓ a.test.js (3 tests) 1208ms\n   ✓ cart > adds  1204ms\n\n"
        "      Tests  5 passed (5)\n"
        "   Start at  18:02:48\n   Duration  2.09s (transform 64ms, tests 1.21s)\n",
    ),
    near_miss=(
        " ✓ a.test.js (3 tests) 3ms\n      Tests  3 passed (3)\n   Duration  562ms",
        " ✓ b.test.js (3 tests) 3ms\n      Tests  3 passed (3)\n   Duration  562ms",
    ),
)

_MOCHA_SUMMARY = rf"{INDENT}{COUNT} passing \(({DURATION})\)$"

MOCHA = Program(
    name="mocha",
    hints=(" passing (",),
    proof=_MOCHA_SUMMARY,
    noise=(_MOCHA_SUMMARY, rf"^ ++[✔✓√] .*?((?: \({COUNT}ms\))?)$"),
    example=("    ✔ adds\n\n  5 passing (4ms)\n", "    ✔ adds (1202ms)\n\n  5 passing (1s)\n"),
    near_miss=("  5 passing (4ms)\n", "  5 passing (4ms)\n  1 failing\n"),
)

_NODE_SUMMARY = rf"^[#ℹ] duration_ms ({NUMBER})$"

NODE_TEST = Program(
    name="node --test",
    hints=("duration_ms",),
    proof=rf"{_NODE_SUMMARY}|{INDENT}# Subtest: ",
    noise=(
        _NODE_SUMMARY,
        rf"^ ++duration_ms: ({NUMBER})$",
        rf"{INDENT}[✔✖▶﹣⚠] .* \(({NUMBER})ms\)(?: # |$)",
    ),
    example=(
        "✔ adds (0.887634ms)\nℹ pass 1\nℹ duration_ms 113.265094\n",
        "✔ adds (1203.102539ms)\nℹ pass 1\nℹ duration_ms 1390.3\n",
    ),
    near_miss=("# pass 1\n# duration_ms 88.37", "# pass 0\n# duration_ms 88.37"),
)

_GO_PACKAGE = r"^(?:ok|FAIL)[ \t]++\S++[ \t]++(\d{1,12}\.\d{1,3}s|\(cached\))(?=\s|$)"
_GO_TEST = rf"{INDENT}--- (?:PASS|FAIL|SKIP): \S++ \(({NUMBER})s\)$"

GO_TEST = Program(
    name="go test",
    hints=("ok ", "ok\t", "FAIL", "--- PASS", "--- SKIP"),
    proof=rf"{_GO_PACKAGE}|{_GO_TEST}",
    noise=(_GO_PACKAGE, _GO_TEST),
    # Parallel tests go on, and end, in any order.
    unordered=(rf"{INDENT}(?:--- PASS:|=== CONT) .*",),
    example=(
        "--- PASS: TestAdd (0.00s)\n--- PASS: TestTake (0.00s)\nok  \tshop/cart\t(cached)\n",
        "--- PASS: TestTake (0.01s)\n--- PASS: TestAdd (1.20s)\nok  \tshop/cart\t1.205s\n",
    ),
    near_miss=(
        "ok  \tshop/cart\t0.004s\tcoverage: 80.0% of statements",
        "ok  \tshop/cart\t0.004s\tcoverage: 70.0% of statements",
    ),
)

_CARGO_SUMMARY = (
    rf"^test result: (?:ok|FAILED)\. (?:{COUNT} [a-z ]{{1,20}}; ){{1,6}}finished in ({NUMBER})s$"
)

CARGO_TEST = Program(
    name="cargo test",
    hints=("test result: ",),
    proof=_CARGO_SUMMARY,
    noise=(_CARGO_SUMMARY,),
    unordered=(
        r"^test .* \.\.\. (?:ok|FAILED|ignored).*",
        r"^---- .* stdout ----(?:\n(?!---- |failures:$|test result: ).*)*+",
    ),
    example=(
        "test adds ... ok\ntest takes ... ok\n\n"
        "test result: ok. 2 passed; 0 failed; finished in 0.00s\n",
        "test takes ... ok\ntest adds ... ok\n\n"
        "test result: ok. 2 passed; 0 failed; finished in 1.20s\n",
    ),
    near_miss=(
        "test adds ... ok\ntest takes ... FAILED\n"
        "test result: FAILED. 1 passed; 1 failed; finished in 0.00s",
        "test takes ... ok\ntest adds ... FAILED\n"
        "test result: FAILED. 1 passed; 1 failed; finished in 0.00s",
    ),
)

_RSPEC_TIME = rf"(?:{COUNT} minutes? )?{NUMBER} seconds?"
_RSPEC_SUMMARY = rf"^Finished in ({_RSPEC_TIME}) \(files took ({_RSPEC_TIME}) to load\)$"

RSPEC = Program(
    name="rspec",
    hints=("(files took ",),
    proof=_RSPEC_SUMMARY,
    noise=(_RSPEC_SUMMARY, rf"^Randomized with seed ({COUNT})$"),
    example=(
        "Finished in 0.0031 seconds (files took 0.08 seconds to load)\n2 examples, 0 failures",
        "Finished in 1 minute 2.5 seconds (files took 1 second to load)\n2 examples, 0 failures",
    ),
    near_miss=(
        "Finished in 1 second (files took 1 second to load)\n2 examples, 0 failures",
        "Finished in 1 second (files took 1 second to load)\n2 examples, 1 failure",
    ),
)

_MINITEST_SUMMARY = rf"^Finished in ({NUMBER}s, {NUMBER} runs/s, {NUMBER}) assertions/s\.$"

MINITEST = Program(
    name="minitest",
    hints=(" assertions/s",),
    proof=_MINITEST_SUMMARY,
    noise=(
        _MINITEST_SUMMARY,
        rf"^Run options: --seed ({COUNT})$",
        r"^# Running:\n\n(?P<marks>[.FES]++)$",
    ),
    example=(
        "Run options: --seed 411\nFinished in 0.001s, 2000.0 runs/s, 3000.0 assertions/s.\n2 runs",
        "Run options: --seed 9\nFinished in 1.000s, 2.0 runs/s, 3.0 assertions/s.\n2 runs",
    ),
    near_miss=(
        "Finished in 1.0s, 2.0 runs/s, 3.0 assertions/s.\n2 runs",
        "Finished in 1.0s, 2.0 runs/s, 3.0 assertions/s.\n3 runs",
    ),
)

PROGRAMS = (
    PYTEST,
    PYTEST_XDIST,
    UNITTEST,
    JEST,
    VITEST,
    MOCHA,
    NODE_TEST,
    GO_TEST,
    CARGO_TEST,
    RSPEC,
    MINITEST,
)
