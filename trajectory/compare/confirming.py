"""Writes the `fork` command that puts a suspect to the test."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...replay.rewriting.patches import patched
from ...traffic.cassette.model import Response
from ...traffic.cassette.reader import read_cassette
from ...traffic.errors import WiretapeError
from ...traffic.providers.decode import layout_of
from ...traffic.redaction.secrets import PLACEHOLDER
from .comparison import Comparison
from .ranking import Suspect
from .traits import Trait


@dataclass(frozen=True)
class Confirmation:
    command: str
    explanation: str


def confirmation(comparison: Comparison, judge_flags: Sequence[str] = ()) -> Confirmation | None:
    """Fork a failed run where the top suspect shows, without the suspect if a patch can do that."""
    if not comparison.ranking.stories:
        return None
    suspect = comparison.ranking.stories[0].cause
    if suspect.trait.kind == "model":
        return None  # A fork asks for the model that the agent names, and so would show nothing.
    behind = comparison.runs_behind(suspect, comparison.failed)
    run = next((run for run in behind if run.judgement.passed is False), next(iter(behind)))
    if run.conversation:
        words = ["wiretape", "show", run.name, "--conversation", run.conversation]
        return Confirmation(shlex.join(words), "This conversation has the suspect.")
    if Path(run.name).is_dir():
        return None
    cassette = read_cassette(Path(run.name))
    # What a run never did has no step of its own: no run did it before the earliest one.
    step = behind[run] or min(comparison.table.moments(suspect.trait).values()).step
    step = min(step, len(cassette.exchanges))
    if not step:
        return None
    words = ["wiretape", "fork", run.name, "--at", str(step), "--live", "llm"]
    words += ["-o", "confirm.jsonl", *judge_flags]
    explanation = "Run it a few times, and see whether its failures go with the suspect."
    if patch := _patch(comparison, suspect, cassette.exchanges[step - 1].response):
        words += ["--patch", patch]
        explanation = "If the suspect is the cause, this passes each time. Once may be luck."
    explanation += " Tools answer from the cassette or a stub. `--live all` calls the real ones."
    if cassette.header.workspace:
        words += ["--workspace", cassette.header.workspace]
    agent = cassette.header.command
    if not agent or any(PLACEHOLDER in word for word in agent):
        agent = ("COMMAND",)
    return Confirmation(shlex.join([*words, "--", *agent]), explanation)


def _patch(comparison: Comparison, suspect: Suspect, response: Response | None) -> str | None:
    trait = suspect.trait
    if suspect.absent or trait.kind not in ("argument", "result") or not trait.path:
        return None
    usual = _usual_value(comparison, suspect)
    if usual is None:
        return None
    for patch in _patches(trait, usual):
        try:
            patched(response, patch)
        except WiretapeError:
            continue
        return patch
    return None


def _usual_value(comparison: Comparison, suspect: Suspect) -> str | None:
    """Find the value that the field most often has in the runs without the suspect."""
    counts = Counter[str]()
    for trait in comparison.table.values_of(suspect.trait):
        if trait != suspect.trait:
            counts[trait.value] = (comparison.table.runs_with(trait) & ~suspect.runs).bit_count()
    for value, count in counts.most_common(1):
        if count:
            return value
    return {"true": "false", "false": "true"}.get(suspect.trait.value)


def _patches(trait: Trait, usual: str) -> Iterator[str]:
    if "[" not in trait.path:  # It would overwrite every item of the list.
        if trait.kind == "argument":
            for holder in layout_of().keys_for("arguments"):
                yield f"$..{holder}.{trait.path}={usual}"
        else:
            yield f"$.{trait.path}={usual}"
    if trait.relation == "is":  # A stream can be patched only as text.
        name = json.dumps(trait.path.rpartition(".")[2])
        for colon in (":", ": "):
            yield f"{name}{colon}{trait.value}=>{name}{colon}{usual}"
