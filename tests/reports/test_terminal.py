import click

from wiretape.replay.difference import Difference
from wiretape.reports.terminal.findings import difference_lines


def test_the_recorded_value_is_red_and_the_actual_one_green(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    _, recorded, actual = difference_lines([Difference(("$", "n"), 1, 2)])
    assert recorded == f"      recorded  {click.style('1', fg='red')}"
    assert actual == f"      actual    {click.style('2', fg='green')}"
