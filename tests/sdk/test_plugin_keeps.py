"""Recording again costs no good cassette, and no test breaks another's."""

import pytest

SWALLOWS = """
    @pytest.mark.wiretape
    def test_it(): call("/b" if CHANGED else "/a")
"""
SHARE = """
    @pytest.mark.wiretape(path="cassettes/all/shared.jsonl")
    @pytest.mark.parametrize("n", range(2))
    def test_it(n): call(f"/{n}" if CHANGED else "/0")
"""


def test_swallowed_failure_replaces_the_cassette_only_on_request(suite, upstream):
    suite.write(SWALLOWS)
    suite.record()
    good = suite.cassettes()["test_it.jsonl"]
    upstream.fallback = lambda handler: handler.reply({}, 402)
    for mode in ("new_episodes", "rewrite"):
        assert "got the status 402" in suite.record(mode=mode, code=1, CHANGED="1").out
        assert suite.cassettes()["test_it.jsonl"] == good
    suite.record("--wiretape-keep-failed", mode="rewrite", CHANGED="1")
    assert suite.cassettes()["test_it.jsonl.bak"] == good


@pytest.mark.parametrize("mode", ["rewrite", "failed"])
def test_second_test_does_not_overwrite_what_the_first_has_passed_with(suite, mode):
    suite.write(SHARE)
    suite.record()
    result = suite.record(mode=mode, code=1, CHANGED="1")
    assert "test_it[0] shares this cassette" in result.problems["test_it[1]", "failure"]
    suite.run()


def test_workers_record_a_shared_cassette_once(cold_suite, upstream):
    cold_suite.write(SHARE)
    cold_suite.record("-p", "xdist", "-n", "2", mode="rewrite")
    assert len(upstream.seen) == 1
