"""Findings as lines. The terminal, the test plugins and the CI reports all show these."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from ...replay.difference import Difference, spell
from ...replay.verdict.causes import SharedCause
from ...replay.verdict.findings import Finding, sides
from ...traffic.cassette.file_list import OUTSIDE
from ...traffic.text import first_few, plural, printable, shortened
from ...traffic.wire.jsontree import format_path
from .style import style

_MOST_FINDINGS, _MOST_IF_KEPT_GOING = 5, 50
_MOST_DIFFERENCES = 6
_MOST_LINES, _LONGEST_LINE = 8, 240
_MOST_FILES = 8
_MOST_QUOTED = 4
_MOST_RARE, _MOST_COMMON = 6, 2
_INDENT = " " * 4


def finding_lines(
    findings: Sequence[Finding], *, has_report_flag: bool = True, kept_going: bool = False
) -> Iterator[str]:
    """Tell the findings of one run."""
    most = _MOST_IF_KEPT_GOING if kept_going else _MOST_FINDINGS
    shown = [finding for finding in findings if not finding.follows][:most]
    for finding in shown:
        yield ""
        yield _title(finding, finding.headline)
        if not finding.differences or finding.count > 1 or finding.kind == "outcome":
            yield _INDENT + style(sentence(finding))
        yield from detail_lines(finding)
    if folded := findings[len(shown) :]:
        kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(f.kind for f in folded).items())
        which = "Following from this" if all(f.follows for f in folded) else "Not shown"
        cure = " --report FILE lists all." if has_report_flag else ""
        yield ""
        yield "  " + style(f"{which}: {kinds}.{cure}", dim=True)


def sentence(finding: Finding) -> str:
    if finding.is_mishap:
        return finding.message
    repeats = f" (asked {finding.count} times)" if finding.count > 1 else ""
    return f"It {finding.message}{repeats}."


def detail_lines(finding: Finding) -> Iterator[str]:
    yield from difference_lines(finding.differences, expected=finding.is_about_expectation)
    yield from _changed_files(finding)
    if finding.hint:
        yield from _with_lines_to_paste(finding.hint, 80)


def _with_lines_to_paste(text: str, width: int) -> Iterator[str]:
    words, *to_paste = text.split("\n")
    yield from _wrapped(words, width)
    yield from (f"      {style(each)}" for each in to_paste)


def difference_lines(differences: Sequence[Difference], *, expected: bool = False) -> Iterator[str]:
    for difference in differences[:_MOST_DIFFERENCES]:
        if difference.summary:
            yield _INDENT + style(difference.summary)
        if difference.call:
            yield _INDENT + style(difference.call, bold=True)
        yield _INDENT + style(format_path(difference.path), dim=bool(difference.summary))
        recorded, actual = _shown_sides(difference)
        label = "expected" if expected else "recorded"
        yield from (f"      {label}  {style(each, 'red')}" for each in recorded)
        yield from (f"      actual    {style(each, 'green')}" for each in actual)
    if rest := differences[_MOST_DIFFERENCES:]:
        yield f"    and {plural(len(rest), 'more difference')}"


def _shown_sides(difference: Difference) -> tuple[list[str], list[str]]:
    """Show a tool's result by the lines that changed, and any other value whole or in excerpts."""
    lines = difference.changed_lines
    if lines is None or any(len(line) > _LONGEST_LINE for side in lines for line in side):
        recorded, actual = sides(difference)
        return [spell(recorded)], [spell(actual)]
    old, new = (shortened(side, _MOST_LINES, rest="… and {} more lines") for side in lines)
    return old or ["(no such line)"], new or ["(no such line)"]


def _changed_files(finding: Finding) -> list[str]:
    return _wrapped(changed_files_note(finding), 100)


def changed_files_note(finding: Finding) -> str:
    if not finding.changed_files:
        return ""
    names = first_few(map(_file_name, finding.changed_files), _MOST_FILES)
    text = f"The run started from other files than its recording: {names}."
    if any(difference.call for difference in finding.differences):
        text += " So a command's other versions, times and IDs count as changes too."
    return text


def _file_name(name: str) -> str:
    is_a_script = name.startswith(OUTSIDE) and "." in name
    return f"{name} or a script beside it" if is_a_script else name


def problem_lines(problems: Sequence[SharedCause]) -> Iterator[str]:
    """Tell a suite's rarest causes, where a surprise would hide, and its commonest."""
    hidden = problems[_MOST_RARE:-_MOST_COMMON]
    for shared in problems[:_MOST_RARE]:
        yield from shared_lines(shared)
    if hidden:
        yield ""
        yield style(f"and {len(hidden)} more. --json lists them all.", dim=True)
    for shared in problems[_MOST_RARE + len(hidden) :]:
        yield from shared_lines(shared)


def shared_lines(shared: SharedCause) -> Iterator[str]:
    yield ""
    yield style(who(shared.names), bold=True)
    yield from cause_lines(shared.finding)


def cause_lines(cause: Finding) -> Iterator[str]:
    """Tell what several runs may share, so with no step or cassette named."""
    yield _title(cause, "" if cause.is_mishap else cause.subject)
    yield from difference_lines(cause.differences, expected=cause.is_about_expectation)
    if not cause.differences:
        yield from _with_lines_to_paste(sentence(cause), 100)
    yield from _changed_files(cause)
    if cause.not_accepted and not cause.is_mishap:
        yield from _wrapped(f"Not accepted: {cause.not_accepted}.", 100)
    for detail in last_few(cause.details):
        yield _INDENT + style(f"│ {detail}", dim=True)


def last_few(lines: Sequence[str]) -> Sequence[str]:
    """Keep as much of a program's output as a summary has room for."""
    return lines[-_MOST_QUOTED:]


def who(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{len(names)} runs: {first_few(names, 4)}"


def _title(finding: Finding, subject: str) -> str:
    kind = style(finding.kind, "red", bold=True)
    return f"  {kind}  {style(subject, bold=True)}" if subject else f"  {kind}"


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(
        printable(text),
        width,
        initial_indent=_INDENT,
        subsequent_indent=_INDENT,
        break_on_hyphens=False,
        break_long_words=False,
    )
