"""The one word diff, which findings, `accept`, `diff` and reviews all use."""

from hypothesis import example, given
from hypothesis import strategies as st

from wiretape.traffic.text import excerpts
from wiretape.traffic.wire import edits
from wiretape.traffic.wire.edits import Edit
from wiretape.traffic.wire.word_diff import hunks

TEXTS = st.lists(st.sampled_from(["a", "bc", " ", ". ", "\n", "济", "x" * 45]), max_size=12).map(
    "".join
)


def words(old, new, tolerated=()):
    return [hunk.sides(old, new) for hunk in hunks(old, new, tolerated)]


def test_it_finds_whole_words_and_joins_near_ones():
    assert words("Add two prices.", "Add two scores.") == [("prices", "scores")]
    assert words("Be brief and kind.", "Be long and rude.") == [("brief and kind", "long and rude")]


def test_a_change_that_touches_a_tolerated_one_takes_all_of_it():
    date = [Edit(3, 13, "2026-03-13")]
    assert words("On 2026-03-10x go", "On 2026-03-13y go", date) == [("2026-03-10x", "2026-03-13y")]


def test_a_change_deep_in_a_very_long_word_is_shown():
    for length in (500, 500_000):
        old, new = excerpts("A" * length + "B" + "A" * length, "A" * length + "C" + "A" * length)
        assert "B" in old and "C" in new and len(old) < 200


@given(TEXTS, TEXTS, TEXTS, TEXTS, TEXTS)
@example("", "", "a. bc. a. bc", "", "bc. bc. a. a")
def test_the_hunks_and_the_tolerated_changes_make_the_new_text(start, then, now, end, new):
    old, tolerated = start + then + end, Edit(len(start), len(start + then), now)
    found = hunks(old, new, [tolerated])
    made, done, at = "", 0, 0
    for hunk in found:
        assert done <= hunk.old_start <= hunk.old_end and at <= hunk.new_start <= hunk.new_end
        kept = new[at : hunk.new_start]
        assert kept == old[done : hunk.old_start] or now in kept
        made += kept + hunk.sides(old, new)[1]
        done, at = hunk.old_end, hunk.new_end
    assert made + new[at:] == new
    assert bool(found) == (edits.apply(old, [tolerated]) != new)
