"""No way to leave a test hides a call that it left out, or a result that changed."""

import pytest

LEAVING = """
    import unittest
    pytestmark = pytest.mark.wiretape

    WAYS = {
        "skip": pytest.skip,
        "xfail": pytest.xfail,
        "importorskip": lambda: pytest.importorskip("absent"),
        "unittest": unittest.TestCase().skipTest,
    }

    def leave(way="skip"):
        if CHANGED:
            WAYS[way](*["why"] * (way == "unittest"))

    @pytest.mark.parametrize("way", WAYS)
    def test_between(way): call("/a"), leave(way), call("/b")

    @pytest.mark.parametrize("way", WAYS)
    def test_before(way): leave(way), call("/a")

    def test_after(): call("/a"), leave()

    @pytest.mark.xfail(CHANGED, reason="broken")
    def test_marked(): call("/a"), 1 / (not CHANGED), call("/b")

    def test_before_its_result(wiretape): call("/a"), leave(), wiretape.outcome(1)

    @pytest.fixture
    def begun(): call("/a"), leave()
    def test_in_a_fixture(begun): call("/b")

    @pytest.fixture
    def closing():
        yield
        call("/close")
    def test_before_with_a_teardown(closing): leave(), call("/a")

    @pytest.fixture(scope="module")
    def wide(wiretape_module): call("/a"), leave(), call("/b")
    def test_in_a_wide_fixture(wide): pass
"""
FAILING = {
    "test_between[skip]",
    "test_between[xfail]",
    "test_between[importorskip]",
    "test_between[unittest]",
    "test_marked",
    "test_before_its_result",
    "test_in_a_fixture",
    "test_in_a_wide_fixture",
}


def test_skip_between_two_calls_fails_and_one_before_them_does_not(suite):
    suite.write(LEAVING)
    suite.record()
    recorded = suite.cassettes()
    assert {name for name, _ in suite.run(code=1, CHANGED="1").problems} == FAILING
    live = suite.record(mode="failed", code=1, CHANGED="1")
    assert {name for name, _ in live.problems} == FAILING
    assert suite.cassettes() == recorded


@pytest.mark.parametrize(
    ("tests", "code"),
    [
        ('def test_it(): call("/a"), leave(), call("/b")', 1),
        ('def test_it(): call(f"/a?{CHANGED}"), leave()', 1),
        ('def test_it(leaves_in_setup): call("/b")', 1),
        ('def test_it(): call(f"/a?{CHANGED}")\ndef test_next(): leave()', 1),
        ('def test_it(): call("/a")\ndef test_next(): leave(), call("/b")', 0),
    ],
)
def test_exit_with_0_hides_nothing(suite, tests, code):
    suite.write(
        "pytestmark = pytest.mark.wiretape\n"
        'def leave(): CHANGED and pytest.exit("enough", returncode=0)\n'
        f'@pytest.fixture\ndef leaves_in_setup(): call("/a"), leave()\n{tests}'
    )
    suite.record()
    assert ("a test ended the run" in suite.run(code=code, CHANGED="1").out) == bool(code)


RESULTS = """
    pytestmark = pytest.mark.wiretape

    def test_changes(wiretape): call("/a"), wiretape.outcome({"is": CHANGED})
    def test_drops(wiretape): call("/a"), CHANGED or wiretape.outcome(1)

    @pytest.mark.wiretape(expect={"steady": 1})
    def test_expects(wiretape): call("/a"), wiretape.outcome({"steady": 1, "is": CHANGED})

    @pytest.fixture
    def reports_last(wiretape):
        yield
        wiretape.outcome("last")
    def test_reports_twice(wiretape, reports_last): call("/a"), wiretape.outcome("first")
"""


def test_changed_result_fails_until_it_is_taken(suite):
    suite.write(RESULTS)
    suite.record()
    recorded = suite.cassettes()
    problems = suite.run(code=1, CHANGED="1").problems
    assert {name for name, _ in problems} == {"test_changes", "test_drops"}
    suite.record(mode="new_episodes", code=1, CHANGED="1")

    suite.run("--wiretape-accept", CHANGED="1")
    suite.run(CHANGED="1")
    changed = {name for name, text in suite.cassettes().items() if text != recorded[name]}
    assert changed == {"test_changes.jsonl", "test_drops.jsonl"}
