"""The examples run as their READMEs say."""

import sys

from harness.cli import ROOT

EXAMPLES = ROOT / "examples"


def test_storyteller_replays_the_real_models_words(cli):
    folder = EXAMPLES / "storyteller"
    result = cli("replay", folder / "run.jsonl", "--", sys.executable, folder / "agent.py")
    assert (result.code, result.out) == (0, (folder / "output.txt").read_text())
