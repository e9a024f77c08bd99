"""Write the narrowest rules for a value that varies by itself.

A rule names the host, the path, the field and, within a text, a pattern that is tied to the words
beside it. The pattern covers the value's whole kind: a duration of 0.04 s may be 61.2 s next time.

No rule is written for a flag, for a verdict such as "passed", or for text that is in the
project's files. Those are what a replay is there to check.
"""

import glob
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from ...settings.rules import Rule
from ...traffic.providers.decode import layout_of
from ...traffic.wire.alignment import changed_span
from ...traffic.wire.jsontree import JsonPath, format_path
from ..difference import ABSENT, Difference, Side
from ..matching.view import with_wildcards
from ..reasons.origins import field_name

type IsInFiles = Callable[[str], bool]

_TOKEN = re.compile(r"\d+(?:\.\d+)+(?![\w.])|\d+\.\d+|\d+(?=[nuµm]?s\b)|[^\W_]+|\s|.")
_NUMBER = r"\d+(?:\.\d+)?"
_DURATION_UNIT = r" ?(?:[nuµm]?s|sec|seconds?)\b"
_HEX = "[0-9a-f]+"
_CHARACTER_CLASSES = (_NUMBER, _HEX, "[A-Za-z0-9]+", r"[\w-]+", r"[\d:.TZ+-]+", r"\S+")
_JOINS_ONE_VALUE = re.compile(r"(?:[-_:]\w{0,4})*[-_:]")
"""What may stay the same between the parts of one ID, or of one time."""
_ANY_INDEX = -1
_CONTEXT = 24
_MOST_TOKENS = 2000
_KEPT_AROUND = 2000
"""How much of the steady text before the first change, and after the last, is looked at."""
_LONGEST_HINTED = 200_000
"""Changes that are spread over more characters than this get no hint."""

_VERDICT = re.compile(
    r"(?i)\b(?:true|false|yes|no|ok|okay|pass(?:ed|es)?|fail(?:ed|s|ures?)?|success(?:ful)?"
    r"|succeeded|errors?|done|denied|null|none)\b"
)
_FLAG_NAME = re.compile(
    r"(?i)(?:^|[\W_])(?:ok|success(?:ful)?|status|passed|failed|failures|errors?|is_?error"
    r"|(?:exit|return|status)[ _-]?(?:code|status)|exited with(?: code)?)\W*$"
)
_VERDICT_AFTER_COUNT = re.compile(r"(?i) ?(?:tests? )?(?:pass|fail|error|skipped)")
_NAMES_NOISE = re.compile(
    r"(?i)nonce|random|salt|elapsed|duration|latency|took|timestamp|uptime|(?:^|[\W_])pid\W*$"
)
_MEASURES_TIME = re.compile(r"(?i)(?:\bin|took|time|elapsed|duration|latency)\W*$")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w-]{6,}|.*\d\d:\d\d:\d\d.*")


@dataclass(frozen=True, slots=True)
class VaryingPart:
    """A part of a text that varies, with the steady text on either side of it."""

    before: str
    samples: tuple[str, ...]
    """What it was in the recording, and then in each run."""
    after: str
    starts_text: bool
    ends_text: bool


def patterns_for(
    path: JsonPath, samples: Sequence[Side], is_in_files: IsInFiles
) -> list[str | None]:
    """Return what covers the variation. `None` is the whole value; nothing means no safe rule.

    `samples` are the recorded value, and then the live ones.
    """
    if _FLAG_NAME.search(field_name(path)):
        return []
    if all(isinstance(sample, str) for sample in samples):
        patterns: list[str | None] = []
        for part in varying_parts([str(sample) for sample in samples]):
            if not _may_be_covered(part, is_in_files) or not (pattern := _pattern_for(part)):
                return []
            patterns.append(None if part.starts_text and part.ends_text else pattern)
        if None in patterns and isinstance(path[-1], int):
            return []  # A list in another order: a rule would let any list pass.
        return patterns
    if all(type(sample) in (int, float) for sample in samples) and isinstance(path[-1], str):
        return [None]
    return []


def hint_for(url: str, found: Sequence[Difference], is_in_files: IsInFiles) -> str | None:
    """Offer rules for a finding in which every difference looks like noise."""
    rules: list[Rule] = []
    for difference in found:
        samples = [difference.expected, difference.actual]
        if _is_widely_changed(*samples) or not _looks_like_noise(difference.path, samples):
            return None
        patterns = patterns_for(difference.path, samples, is_in_files)
        if not patterns:
            return None
        for pattern in patterns:
            host, path = endpoint_of(url, difference)
            rules.append(Rule(host, path, field_for([difference.path], history=True), pattern))
    if not rules:
        return None
    intro = (
        "This looks like noise, but wiretape has no evidence that it is. "
        "If it does vary by itself, add this to wiretape.toml:"
    )
    return "\n".join([intro, *(rule.as_toml() for rule in dict.fromkeys(rules))])


def endpoint_of(url: str, difference: Difference | None = None) -> tuple[str | None, str | None]:
    """Return a rule's host and path. `difference` may show that a part of the path varies."""
    if not url:
        return None, None
    parts = urlsplit(url)
    path = with_wildcards(glob.escape(unquote(parts.path))) or "/"
    if difference and difference.path == ("url", "path"):
        pairs = zip(path.split("/"), str(difference.actual).split("/"), strict=False)
        path = "/".join(old if old == new else "*" for old, new in pairs)
    return parts.hostname, path


def field_for(paths: Sequence[JsonPath], *, history: bool = False) -> str:
    """Write one path for all of these, with `[*]` where their indexes differ.

    With `history`, a message's place in its conversation is left open too.
    """
    parts: list[str | int] = []
    for column in zip(*paths, strict=True):
        is_shared = len(set(column)) == 1
        parts.append(column[0] if is_shared else _ANY_INDEX)
    if history and len(parts) > 3 and layout_of().purpose_at(tuple(parts)) == "history":
        parts[2] = _ANY_INDEX
    return format_path(tuple(parts)).replace(f"[{_ANY_INDEX}]", "[*]")


def varying_parts(texts: Sequence[str]) -> Iterator[VaryingPart]:
    """Find the parts of the first text in which any of the others differs from it."""
    tokens = [_TOKEN.findall(text) for text in _around_changes(texts)]
    recorded = tokens[0]
    gaps = _gaps(tokens)
    # The steady text around a gap reaches as far as the gaps beside it.
    steady_starts = [0, *(gap.right[0] for gap in gaps)]
    steady_ends = [*(gap.left[0] + 1 for gap in gaps), len(recorded)]
    for n, (left, right) in enumerate(gaps):
        spans = zip(tokens, left, right, strict=True)
        yield VaryingPart(
            before="".join(recorded[steady_starts[n] : steady_ends[n]]),
            samples=tuple("".join(each[first + 1 : last]) for each, first, last in spans),
            after="".join(recorded[steady_starts[n + 1] : steady_ends[n + 1]]),
            starts_text=left[0] < 0,
            ends_text=right[0] == len(recorded),
        )


class _Gap(NamedTuple):
    """The steady tokens on both sides of a varying part. Each has an index in every text."""

    left: list[int]
    right: list[int]


def _gaps(tokens: list[list[str]]) -> list[_Gap]:
    """Find the gaps between the tokens that all texts have kept."""
    recorded = tokens[0]
    kept_by_text = [_equal_tokens(recorded, other) for other in tokens[1:]]
    steady = [[-1] * len(tokens)]
    for n in range(len(recorded)):
        if all(n in kept for kept in kept_by_text):
            steady.append([n, *(kept[n] for kept in kept_by_text)])
    steady.append([len(each) for each in tokens])
    gaps: list[_Gap] = []
    for left, right in pairwise(steady):
        if all(end - start == 1 for start, end in zip(left, right, strict=True)):
            continue
        if gaps and _JOINS_ONE_VALUE.fullmatch("".join(recorded[gaps[-1].right[0] : left[0] + 1])):
            gaps[-1] = _Gap(gaps[-1].left, right)
        else:
            gaps.append(_Gap(left, right))
    return gaps


def _around_changes(texts: Sequence[str]) -> list[str]:
    """Cut off most of the beginning and the end that all of them share."""
    first = texts[0]
    spans = [changed_span(first, other)[0] for other in texts[1:] if other != first]
    head = min((span.start for span in spans), default=0)
    tail = min((len(first) - span.stop for span in spans), default=0)
    start, cut = max(head - _KEPT_AROUND, 0), max(tail - _KEPT_AROUND, 0)
    return [text[start : len(text) - cut] for text in texts]


def _equal_tokens(old: list[str], new: list[str]) -> dict[int, int]:
    """Map each token of `old` that `new` has kept to its place there."""
    if len(old) == len(new):
        return {n: n for n in range(len(old)) if old[n] == new[n]}
    a, b = changed_span(old, new)
    kept = {n: n for n in range(a.start)}
    kept |= {n: n - a.stop + b.stop for n in range(a.stop, len(old))}
    if max(len(a), len(b)) <= _MOST_TOKENS:
        matcher = SequenceMatcher(None, old[a.start : a.stop], new[b.start : b.stop])
        for i, j, size in matcher.get_matching_blocks():
            kept |= {a.start + i + n: b.start + j + n for n in range(size)}
    return kept


def _may_be_covered(part: VaryingPart, is_in_files: IsInFiles) -> bool:
    """Tell whether a rule for this part would be safe: it must not hide a real change."""
    live = part.samples[1:]
    if len(live) > 1 and len(set(live)) == 1:
        return False  # The same in every run, so it has changed.
    if any(_VERDICT.search(sample) for sample in part.samples):
        return False
    before, after = part.before.rpartition("\n")[2], part.after.partition("\n")[0]
    if before.rstrip().endswith("sha256"):
        return False  # A hash differs because its content does.
    if _FLAG_NAME.search(before) or _VERDICT_AFTER_COUNT.match(after):
        return False
    return not any(
        _is_in_files_with_context(before, each, after, is_in_files) for each in part.samples
    )


def _is_in_files_with_context(before: str, sample: str, after: str, is_in_files: IsInFiles) -> bool:
    """Look it up with some of its line, as a short value by itself is in every project."""
    if len(sample) >= 8 and is_in_files(sample):
        return True
    # A tool may put a line number or a mark before each line of a file.
    before = re.sub(r"\A\s*(?:\d+[:\t→|]|[-+>])\s*", "", before)
    nearby = (before[-8:] + sample + after[:4]).strip()
    return bool(nearby) and (nearby != sample or sample.isalpha()) and is_in_files(nearby)


def _pattern_for(part: VaryingPart) -> str | None:
    """Write a pattern for the part, tied to the words before it, after it, or to an end."""
    kind = _character_class(part.samples)
    if kind is None:
        return None
    # The words before it tie it to its place. Numbers among them may well vary too.
    anchor = re.split(r"\n|\d\S*", part.before)[-1][-_CONTEXT:]
    start = "^" if part.starts_text else _escaped(anchor)
    if kind == _NUMBER and re.match(_DURATION_UNIT, part.after):
        return start + kind + _DURATION_UNIT
    is_tied = bool(re.search(r"\w", anchor))
    lengths = set(map(len, part.samples))
    if kind != _NUMBER and len(lengths) == 1 and not (is_tied and kind == _HEX):
        kind = f"{kind.removesuffix('+')}{{{lengths.pop()}}}"  # Or it would match any word.
    if is_tied:
        return start + kind
    following = re.split(r"\n|\d", part.after)[0][:_CONTEXT]
    if re.search(r"\w", following):
        return start + kind + _escaped(following)
    if part.ends_text:
        return start + kind + "$"
    if part.starts_text:
        return start + kind + _escaped(part.after[:1])
    return None


def _character_class(samples: Sequence[str]) -> str | None:
    """Return the narrowest pattern that all samples match. Plain words get none."""
    if all(sample.isalpha() and len(sample) < 12 for sample in samples):
        if any(re.search(r"[g-z]", sample) for sample in samples):
            return "[A-Za-z0-9]+" if any(map(_is_unlike_a_word, samples)) else None
    for kind in _CHARACTER_CLASSES:
        if all(re.fullmatch(kind, sample) for sample in samples):
            return kind
    return None


def _is_unlike_a_word(sample: str) -> bool:
    return bool(re.search(r"[a-z][A-Z].*[a-z][A-Z]|[^aeiouyAEIOUY]{5}", sample))


def _is_widely_changed(old: Side, new: Side) -> bool:
    if not isinstance(old, str) or not isinstance(new, str):
        return False
    return max(map(len, changed_span(old, new))) > _LONGEST_HINTED


def _looks_like_noise(path: JsonPath, samples: Sequence[Side]) -> bool:
    if any(sample is ABSENT for sample in samples):
        return False
    if _NAMES_NOISE.search(str(path[-1])):
        return True
    if not all(isinstance(sample, str) for sample in samples):
        return all(isinstance(sample, float) and len(repr(sample)) > 8 for sample in samples)
    return all(map(_is_noisy, varying_parts([str(sample) for sample in samples])))


def _is_noisy(part: VaryingPart) -> bool:
    if all(re.fullmatch(_NUMBER, sample) for sample in part.samples):
        before = part.before[-_CONTEXT:]
        if re.match(_DURATION_UNIT, part.after):
            return "." in "".join(part.samples) or bool(_MEASURES_TIME.search(before))
        return bool(_NAMES_NOISE.search(before))
    old, new = part.samples
    if sum(a != b for a, b in zip(old, new, strict=False)) < min(4, len(old)) and ":" not in old:
        return False  # It is an edit of one value, and not a new random one.
    return all(_RANDOM.fullmatch(sample) for sample in part.samples)


def _escaped(text: str) -> str:
    return re.sub(r"\\([ -])", r"\1", re.escape(text)).replace("\\\n", "\\n")
