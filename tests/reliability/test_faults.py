import random
import subprocess

import pytest

from harness.cli import PROGRAM, script
from reliability import fuzzing, kills, load

SEEDS = [*range(100), 3299, 6974]
CALLS = script("[call('/', {'text': str(n) * 20_000}) for n in range(int(argv[0]))]")


@pytest.mark.parametrize("after_calls", [1, 25])
def test_kill_loses_no_finished_exchange(cli, upstream, after_calls):
    assert kills.kill_once(cli, upstream, after_calls=after_calls, delay=0) >= after_calls


def test_concurrent_streams_are_neither_lost_nor_mixed(cli, upstream):
    load.record(cli, upstream)
    load.replay(cli)


@pytest.mark.parametrize(
    ("options", "calls", "cause"),
    [
        ("remount,ro", 1, "Read-only file system"),
        ("remount,rw", 9, "No space left"),  # While it records.
        ("remount,rw", 3, "No space left"),  # As it writes the finished file.
    ],
)
def test_full_or_read_only_disk_costs_no_older_cassette(cli, upstream, options, calls, cause):
    private = ["unshare", "--mount", "--map-root-user", "sh", "-c"]
    mount = "mkdir -p disk && mount -t tmpfs -o size=100k disk disk"
    if subprocess.run(["env", *private, mount], cwd=cli.folder, capture_output=True).returncode:
        pytest.skip("no mount namespace can be made here")
    steps = (
        f'echo older > disk/run.jsonl && mount -o {options} disk; "$@"; echo $?; cat disk/run.jsonl'
    )
    record = [*PROGRAM, "record", "disk/run.jsonl", "--overwrite", "--", *CALLS, calls]
    result = cli(f"{mount} && {steps}", "sh", *record, program=private)
    assert (result.out, cause in result.err) == ("2\nolder\n", True), result.err
    assert "Traceback" not in result.err


@pytest.mark.parametrize("name", fuzzing.CASES)
def test_damaged_input_is_read_or_refused(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    accepted = [fuzzing.CASES[name](random.Random(seed), tmp_path) for seed in SEEDS]
    assert sum(accepted) >= 10
