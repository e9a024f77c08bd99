"""Writes accepted changes into a cassette's file."""

from collections.abc import Callable

from ...replay.difference import Difference
from ...replay.rewriting.accepting import Acceptance
from ...traffic.cassette.model import Cassette
from ...traffic.cassette.writer import CassetteWriter
from ..plan import Plan


def save_accepted(
    plan: Plan, acceptance: Acceptance, is_taken: Callable[[Difference], bool]
) -> Cassette:
    """Replace the file in one rename, so that it is always wholly old or wholly new."""
    assert plan.path and plan.version
    accepted = acceptance.applied_to(plan.cassette, is_taken)
    with CassetteWriter(plan.path, overwrite=True, version=plan.version) as writer:
        writer.finish(accepted)
    return accepted
