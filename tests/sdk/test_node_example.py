"""`node --test`, with a cassette for each test."""

import shutil

import pytest

from harness.cli import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")

SUITE = ("serve", "control", "--root", "cassettes", "--", "node", "--test", "--test-reporter=tap")


def test_suite_passes_and_a_swallowed_mismatch_fails_its_own_test(cli):
    shutil.copytree(ROOT / "examples" / "node", cli.folder, dirs_exist_ok=True)
    passed = cli(*SUITE)
    assert (passed.code, "# pass 2" in passed.out) == (0, True), passed.out + passed.err

    tests = cli.folder / "agent.test.mjs"
    tests.write_text(tests.read_text().replace("The footer", "The header"))
    failed = cli(*SUITE)
    assert failed.code == 1
    for text in ("# pass 1", "not ok 2 - a typo can wait", "$.messages[1].content"):
        assert text in failed.out
