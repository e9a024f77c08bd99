import json
import sys
from dataclasses import asdict

import click

from ...runner.harness.summary import TestRun, sum_up
from ...traffic.validation import validated


@click.command("summary", hidden=True)
def command() -> None:
    """Sum up a test run, for the pytest plugin and the npm package. JSON in, JSON out.

    It is no route of the control API, as their proxies may have ended by then.
    """
    run = validated(TestRun, json.load(sys.stdin), "stdin")
    told = asdict(sum_up(run))
    if run.trial:
        from ..model_reports import report_trial  # It is slow to load, and seldom needed.

        section, told["exit_code"] = report_trial(run)
        told["sections"].append(asdict(section))
    click.echo(json.dumps(told))
