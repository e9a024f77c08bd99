"""Puts chosen differences into a recorded request, and leaves all else in it as it was.

The live request cannot simply take the recorded one's place. Its folders, dates and IDs are those
of this run, and the cassette's evidence is for those of the recording.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from ...traffic.cassette.model import Document, Request
from ...traffic.wire import edits, jsontext, jsontree, walk
from ...traffic.wire.jsontree import Json, JsonPath
from ...traffic.wire.word_diff import hunks
from ..difference import ABSENT, Difference


def merged_request(
    recorded: Request,
    live: Request,
    differences: Sequence[Difference],
    is_taken: Callable[[Difference], bool],
    as_recorded: Callable[[str], str] = str,
) -> Request:
    """`as_recorded` rewrites each new text that is taken from the live request."""
    merge = _Merge(differences, [each for each in differences if is_taken(each)], as_recorded)
    url, body = recorded.url, recorded.body
    if any(each.path == ("url", "path") for each in merge.taken):
        url = urlsplit(url)._replace(path=urlsplit(live.url).path).geturl()
    if isinstance(body, Document) and isinstance(live.body, Document):
        body = Document(merge.value(("$",), body.value, live.body.value))
    return replace(recorded, url=url, body=body)


def merged_value(
    root: str,
    recorded: Json,
    live: Json,
    differences: Sequence[Difference],
    is_taken: Callable[[Difference], bool],
    as_recorded: Callable[[str], str],
) -> Json:
    """Do the same for a value whose differences have paths that start with `root`."""
    merge = _Merge(differences, [each for each in differences if is_taken(each)], as_recorded)
    return merge.value((root,), recorded, live)


@dataclass(frozen=True)
class _Merge:
    differences: Sequence[Difference]
    taken: Sequence[Difference]
    as_recorded: Callable[[str], str]

    def value(self, path: JsonPath, recorded: Json, live: Json) -> Json:
        within = [each for each in self.taken if each.path[: len(path)] == path]
        if not within:
            return recorded
        if isinstance(recorded, dict) and isinstance(live, dict):
            return self._object(path, recorded, live)
        if isinstance(recorded, list) and isinstance(live, list):
            return self._array(path, recorded, live)
        if isinstance(recorded, str) and isinstance(live, str):
            return self._text(path, recorded, live, within)
        return self._new(live)

    def _new(self, live: Json) -> Json:
        return walk.with_texts(live, lambda _, text: self.as_recorded(text))

    def _object(self, path: JsonPath, recorded: dict[str, Json], live: dict[str, Json]) -> Json:
        taken = {each.path for each in self.taken}
        merged: dict[str, Json] = {}
        has_new_order = path in taken or any(
            (*path, key) in taken for key in live.keys() - recorded
        )
        for key in live | recorded if has_new_order else recorded | live:
            is_taken = (*path, key) in taken
            if key in recorded and key in live:
                merged[key] = self.value((*path, key), recorded[key], live[key])
            elif key in live and is_taken:
                merged[key] = self._new(live[key])
            elif key in recorded and not is_taken:
                merged[key] = recorded[key]
        return merged

    def _array(self, path: JsonPath, recorded: list[Json], live: list[Json]) -> Json:
        """A removed item's path counts in the recorded array, and any other's in the live one."""
        here = [each for each in self.differences if each.path[:-1] == path]
        removed = {each.path[-1]: each for each in here if each.actual is ABSENT}
        added = {each.path[-1]: each for each in here if each.recorded is ABSENT}
        merged: list[Json] = []
        old = new = 0
        while old < len(recorded) or new < len(live):
            if old in removed:
                if removed[old] not in self.taken:
                    merged.append(recorded[old])
                old += 1
            elif new in added:
                if added[new] in self.taken:
                    merged.append(self._new(live[new]))
                new += 1
            elif old < len(recorded) and new < len(live):
                merged.append(self.value((*path, new), recorded[old], live[new]))
                old, new = old + 1, new + 1
            else:
                return self._new(live)  # The two are spelled too differently to be paired.
        return merged

    def _text(self, path: JsonPath, recorded: str, live: str, within: list[Difference]) -> str:
        for difference in within:
            if difference.path == path and difference.recorded == recorded:
                return self._with_recorded_values(recorded, live, difference.tolerated)
        old, new = jsontree.container(recorded), jsontree.container(live)
        if old is None or new is None:
            return self.as_recorded(live)
        return jsontext.written_like(self.value(path, old, new), live)

    def _with_recorded_values(
        self, recorded: str, live: str, tolerated: Sequence[edits.Edit]
    ) -> str:
        """Return the live text, with each value that only varies put back as it was recorded."""
        if not tolerated:
            return self.as_recorded(live)
        changes: list[edits.Edit] = []
        for hunk in hunks(recorded, live, tolerated):
            rest, text = live[hunk.new_start : hunk.new_end], ""
            for edit in sorted(tolerated, key=lambda each: each.start):
                if edit.text and hunk.old_start <= edit.start < hunk.old_end and edit.text in rest:
                    new_words, _, rest = rest.partition(edit.text)
                    text += self.as_recorded(new_words) + recorded[edit.start : edit.end]
            changes.append(edits.Edit(hunk.old_start, hunk.old_end, text + self.as_recorded(rest)))
        return edits.apply(recorded, changes)
