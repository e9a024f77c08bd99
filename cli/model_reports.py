"""Tells what a test runner's trial of models showed, in its summary and in files."""

from ..reports.experiments.markdown import outline_markdown
from ..reports.experiments.models import models_outline
from ..reports.experiments.terminal import outline_text
from ..reports.html.experiment import experiment_page
from ..reports.terminal.style import unstyled
from ..runner.harness.summary import SummarySection, TestRun
from ..runner.harness.trial_summary import sum_up_trial
from ..traffic import validation
from ..traffic.errors import WiretapeError
from .output import check_output, write_json, write_output

_COLOUR_OF_EXIT_CODE = ("green", "red", "yellow")


def report_trial(run: TestRun) -> tuple[SummarySection, int]:
    """Write the files that were asked for. Return the summary's section and the exit code."""
    assert run.trial
    assert run.run_folder
    result = sum_up_trial(run.trial, run.run_folder, is_cut_off=run.is_cut_off)
    outline, code = models_outline(result), result.exit_code
    lines = list(unstyled(outline_text(outline).splitlines()))
    for path in run.trial.reports:
        try:
            check_output(path)
            if path.suffix.lower() == ".json":
                write_json(path, validation.as_json(result))
            elif path.suffix.lower() == ".md":
                write_output(path, outline_markdown(outline).encode())
            else:
                write_output(path, experiment_page(outline))
        except WiretapeError as error:  # The table was paid for, and must still be shown.
            lines.append(str(error))
            code = 2
    return SummarySection(outline.title, lines, _COLOUR_OF_EXIT_CODE[code]), code
