"""Virtual environments, and the folders of macOS. No Mac made these: they follow its manuals."""

from dataclasses import replace

import pytest

from harness.machines import HERE, LAPTOP, RUNNER, THERE, in_ci, reasons, said
from wiretape.replay.reasons.place import without_unused
from wiretape.runner.surroundings.machine import describe_machine
from wiretape.traffic.cassette.model import Machine

TEMP = "/var/folders/zz/x_8k2/T"
MAC = Machine(
    folder=(f"/private{TEMP}/wiretape-a1/shop",),
    home=("/Users/dana",),
    temp=(TEMP, f"/private{TEMP}"),
)


def is_green(recorded, live, machine, live_machine=RUNNER):
    machine = without_unused(machine, [recorded])
    report = in_ci(said(recorded), said(live), machine, evidence={"machine": live_machine})
    return reasons(report) != "red"


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        (f"/private{TEMP}/wiretape-a1/shop/", f"{THERE}/"),
        (f"{TEMP}/wiretape-a1/shop/", f"{THERE}/"),
        (f"/private{TEMP}/", "/scratch/"),
        (f"{TEMP}/", "/scratch/"),
        ("/private/tmp/", "/scratch/"),
        ("/private/tmp/", "/tmp/"),
        (
            "/Users/dana/p/-private-var-folders-zz-x-8k2-T-wiretape-a1-shop/",
            "/home/runner/p/-home-runner-work-shop-checkout/",
        ),
    ],
)
def test_folders_of_a_mac_map_to_those_of_linux(recorded, live):
    assert is_green(f"Read {recorded}a.py", f"Read {live}a.py", MAC)
    assert not is_green(f"Read {recorded}a.py", f"Read {live}b.py", MAC)


@pytest.mark.parametrize(
    ("recorded", "active", "live", "expected"),
    [
        ("/opt/envs/shop", "/cache/venv", "/cache/venv", True),
        ("/opt/envs/shop", "/cache/venv", "/cache/other", False),
        (f"{HERE}/.venv", "/cache/venv", "/cache/venv", True),
        (f"{HERE}/.venv", "/cache/venv", f"{THERE}/.venv", True),
        (f"{HERE}/.venv", "", f"{THERE}/.venv", True),
    ],
)
def test_active_environment_is_a_place(recorded, active, live, expected):
    machines = replace(LAPTOP, environment=(recorded,)), replace(RUNNER, environment=(active,))
    assert is_green(f"Use {recorded}/bin/ruff", f"Use {live}/bin/ruff", *machines) == expected


def test_environment_is_found_by_its_variable_or_on_the_path(tmp_path):
    (tmp_path / "pyvenv.cfg").touch()
    for variables in (
        {"VIRTUAL_ENV": str(tmp_path)},
        {"CONDA_PREFIX": str(tmp_path)},
        {"PATH": f"/usr/bin:{tmp_path}/bin"},
    ):
        machine = describe_machine(tmp_path, None, variables, with_git=False)
        assert machine.environment == (str(tmp_path),)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("shop-1", True), ("shop-12", True), ("shop-old", False), ("other-1", False)],
)
def test_gemini_cli_may_number_the_folder_of_a_project(name, expected):
    text = f"In {HERE}, use /home/dev/.gemini/tmp/{{}}/memory"
    assert is_green(text.format("shop"), text.format(name), LAPTOP, LAPTOP) == expected
