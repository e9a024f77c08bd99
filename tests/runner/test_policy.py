"""The rules for a test that its runner retries. `tests/sdk/test_one_policy.py` has the others."""

import pytest

from wiretape.runner.policy import EarlierAttempt, is_undoing_a_live_run, mode_after


@pytest.mark.parametrize(
    ("ending", "facts", "mode", "is_undoing"),
    [
        ("failed", "", "once", False),
        ("failed", "was_saved", "record", False),
        ("failed", "went_live", "replay", True),
        ("failed", "went_live has_problem", "replay", False),
        ("passed", "went_live was_saved", "replay", False),
    ],
)
def test_retry_records_only_after_a_failure_with_no_live_call(ending, facts, mode, is_undoing):
    names = ("has_problem", "went_live", "was_saved")
    earlier = [EarlierAttempt(ending, **{name: name in facts for name in names})]
    assert (mode_after(earlier, "once"), is_undoing_a_live_run(earlier)) == (mode, is_undoing)
