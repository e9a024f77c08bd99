"""`--judge`: a shell command whose exit code says whether a run passed."""

import os
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from tempfile import TemporaryFile

from ...traffic.errors import WiretapeError
from ...trajectory.compare.judging import Judgement
from ..result import RunResult
from ..spec import Agent
from ..suites.problems import last_lines
from ..surroundings.site import Site

_CANNOT_START = (126, 127)


class JudgeCommand:
    """Serves one run. It starts among the files that the agent left, and reads its stdout."""

    def __init__(self, command: str | None, agent: Agent, kept: ExitStack) -> None:
        """`kept` removes the run's workspace, which has to last until it is judged."""
        self._command, self._kept = command, kept
        self._site: Site | None = None
        self.agent = replace(agent, files=replace(agent.files, keep=self._keep))

    def _keep(self, site: Site, removal: ExitStack) -> None:
        self._site = site
        self._kept.enter_context(removal)

    def judge(self, result: RunResult) -> Judgement:
        if self._command is None:
            return Judgement(True)
        site = self._site
        assert site
        plan = result.spec.plan
        # A run that made no new call has no cassette of its own.
        cassette = plan.path if result.session.saved else plan.forked_from or plan.path
        environment = site.environment({**os.environ, **self.agent.variables})
        environment["WIRETAPE_CASSETTE"] = os.path.abspath(cassette or "")
        # A pipe would stay open for as long as any server that the command starts.
        with TemporaryFile() as stderr:
            try:
                code = subprocess.run(
                    site.copy.relocation.text(self._command) if site.copy else self._command,
                    shell=True,
                    cwd=site.folder,
                    env=environment,
                    input=result.printed.stdout,
                    stdout=subprocess.DEVNULL,
                    stderr=stderr,
                    timeout=self.agent.timeout,
                ).returncode
            except subprocess.TimeoutExpired:
                return Judgement(None, "the --judge command did not end in time")
            stderr.seek(0)
            said = last_lines(stderr.read(), result)
        last_line = f": {said[-1]}" if said else ""
        if code in _CANNOT_START:
            raise WiretapeError(f"the --judge command could not be started{last_line}")
        if code:
            return Judgement(False, f"the --judge command exited with {code}{last_line}")
        return Judgement(True)
