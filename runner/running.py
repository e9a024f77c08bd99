"""Runs an agent once, and returns what came of it. Every command that starts one comes here.

The agent is started as early as can be, and the session and mitmproxy are loaded after that, while
the agent loads too. Its first request waits in the socket's queue.
"""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from ..session.credentials import dummy_credentials, dummy_tool_keys
from ..session.inbound.timers import TIMERS
from ..session.plan import Mode, RunContext, open_writer
from ..traffic.cassette.files import changes_of
from .process import signals
from .process.header import header_for
from .process.launching import Launch
from .result import RunResult
from .services.ports import service_ports, turn_on_its_ports
from .services.throttle import Throttle
from .spec import Agent, RunSpec
from .surroundings.scratch import temporary_folder
from .surroundings.site import FileOptions, Site, prepared_site

if TYPE_CHECKING:
    from ..session.finishing import SessionResult
    from ..trajectory.contracts.model import RuleResult


def run(spec: RunSpec) -> RunResult:
    """Print nothing, and raise `WiretapeError` if the run cannot be made.

    Several runs can be under way at once, each in a thread of its own.
    """
    plan, began = spec.plan, time.monotonic()
    warnings: list[str] = []

    def warn_once(message: str) -> None:
        if message not in warnings:
            warnings.append(message)
            spec.warn(message)

    warn = Throttle(spec.warn) if plan.rotation else warn_once
    with ExitStack() as stack:
        if writer := open_writer(plan, warn):
            stack.enter_context(writer)
        stack.enter_context(turn_on_its_ports(plan, spec.agent))
        site = stack.enter_context(_site_for(spec))
        if writer and _files(spec).reset and plan.version is None:
            writer.take_as_read()
        offline = plan.mode.is_offline
        launch = Launch(
            spec.agent, site, spec.port, plan.settings, offline=offline, only_replays=offline
        )
        stack.callback(launch.close)
        for inbound in spec.inbound:
            launch.listen_for_clients(inbound)
        header = header_for(plan, spec.agent, launch.environment, launch.dotenv)
        keys: dict[str, str] = {}
        # An update is sure to go live, and a dummy would hide a key that is in a profile.
        if plan.mode.replays and plan.mode is not Mode.UPDATE:
            keys = dummy_credentials(
                plan.cassette, launch.environment, launch.dotenv, may_go_live=plan.may_go_live
            )
        elif plan.keeps_tools_offline:
            keys = dummy_tool_keys(plan.cassette, launch.environment, launch.dotenv)
        # A service that is recorded into a folder has real users, so its timers are left alone.
        is_a_service = isinstance(spec.agent, Agent) and (spec.inbound or service_ports(plan))
        if is_a_service and not plan.rotation:
            launch.environment[TIMERS] = str(stack.enter_context(temporary_folder()))
        needs_outcome = (plan.mode.records and not plan.rotation) or spec.expected is not None
        evidence = launch.start(
            header, keys, warn, needs_outcome=needs_outcome, with_git=_needs_git(spec)
        )

        from ..session.finishing import RunEnd
        from ..session.session import Session
        from .serving import serve_session

        context = RunContext(
            header, launch.environment, warn, evidence, launch.seal.state, launch.dotenv
        )
        session = Session(plan, context, writer)
        ended = serve_session(launch, session)
        if offline:
            for note in _notes_on_the_set_up(spec, launch):
                session.mode.note(note)
        changes = site.changes((offline and changes_of(plan.cassette)) or ())
        if offline and changes is not None:
            changes += site.changes_in_originals()
        if note := site.note_on_the_originals():
            warn(note)
        is_compared = not offline or _files(spec).are_given or _has_changes(spec)
        # With no agent of ours, or with a service, a signal is the usual way to end.
        interrupted = isinstance(spec.agent, Agent) and signals.was_signalled()
        if interrupted and (spec.inbound or plan.rotation):
            interrupted, ended = False, replace(ended, exit_code=0)
        end = RunEnd(
            exit_code=ended.exit_code,
            expected=spec.expected,
            changes=changes if is_compared else None,
            interrupted=interrupted or ended.timed_out,
            # Of many runs, only whole ones are kept: half of one would pass for a failure.
            discard=plan.watch is not None and (interrupted or ended.timed_out),
        )
        result = session.mode.finish(end)
        if result.saved and not plan.fork:
            for note in _notes_on_the_recording(spec, result):
                warn(note if plan.watch is None else f"{plan.path}: {note}")
        return RunResult(
            spec=spec,
            session=result,
            exit_code=ended.exit_code,
            timed_out=ended.timed_out,
            interrupted=interrupted,
            seconds=time.monotonic() - began,
            printed=ended.printed,
            changes=changes,
            contract=_check_contract(spec, result),
            warnings=warnings,
            project=site.project,
        )


def _site_for(spec: RunSpec) -> AbstractContextManager[Site]:
    plan = spec.plan
    command = spec.agent.command if isinstance(spec.agent, Agent) else ()
    cassettes = [path for path in (plan.forked_from, plan.path) if path]
    watch = _has_changes(spec) and plan.mode is not Mode.FORK
    recorded = spec.plan.cassette.header.machine if spec.plan.mode.replays else None
    return prepared_site(
        _files(spec), command, cassettes, watch=watch, shared=spec.shared, recorded=recorded
    )


def _files(spec: RunSpec) -> FileOptions:
    return spec.agent.files if isinstance(spec.agent, Agent) else FileOptions()


def _has_changes(spec: RunSpec) -> bool:
    return changes_of(spec.plan.cassette) is not None


def _needs_git(spec: RunSpec) -> bool:
    """Asking git takes time, so a replay asks only if its recording quoted the answers."""
    if spec.plan.mode.records:
        return True
    machine = spec.plan.cassette.header.machine
    return machine is not None and machine.has_git_facts


def _notes_on_the_set_up(spec: RunSpec, launch: Launch) -> Iterator[str]:
    """Tell where this replay is set up otherwise than the recording was."""
    yield from launch.notes
    cassette, files = spec.plan.cassette, _files(spec)
    header = cassette.header
    if changes_of(cassette) and not header.workspace and not files.are_given:
        yield "it was recorded with --reset, and this replay started from the files as they were"
    if header.workspace and not files.workspace:
        yield (
            f"it was recorded with --workspace {header.workspace}, "
            "and this replay ran in the working folder itself"
        )
    seed = launch.environment.get("PYTHONHASHSEED")
    if seed and header.hash_seed and seed != header.hash_seed:
        yield (
            f"PYTHONHASHSEED is {seed} and was {header.hash_seed} in the recording, "
            "so a Python set may have another order"
        )


def _notes_on_the_recording(spec: RunSpec, result: "SessionResult") -> Iterator[str]:
    from ..replay.verdict.recorded_retries import retry_notes
    from ..settings.slips import slips_in

    yield from retry_notes(result.cassette.exchanges)
    yield from slips_in(spec.plan.settings, result.cassette)


def _check_contract(spec: RunSpec, result: "SessionResult") -> "list[RuleResult] | None":
    if spec.contract is None or result.why_not_saved:
        return None
    if spec.plan.mode.records and not result.cassette.exchanges:
        return None
    if spec.plan.mode.is_offline and result.verdict.name != "match":
        return None
    from ..trajectory.contracts.cassettes import check_cassette  # Most runs have no contract.

    return check_cassette(result.cassette, spec.contract, spec.plan.settings)
