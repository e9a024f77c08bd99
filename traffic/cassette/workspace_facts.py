"""How a header describes the workspace that a run began in, in `Machine.workspace`.

Each item is a kind, a space and a value:

    times apart                   no two files had the same time
    head 42d8043…                 the commit
    branch main                   its branch; `branch HEAD` if it had none
    upstream refs/remotes/o/main  what that branch followed
    ref refs/heads/main 42d8043…  a branch, here or on a remote
    staged calc.py                a file whose change was in the index
    unstaged other.jsonl          a cassette that differed from the index
    clone shallow                 the history was cut off
    identity known                git knew who commits
    name Dana, email d@x.org      who that was
"""

from collections.abc import Iterable

TIMES_APART = "times apart"


def values_of(kind: str, facts: Iterable[str]) -> list[str]:
    return [fact.removeprefix(f"{kind} ") for fact in facts if fact.startswith(f"{kind} ")]


def value_of(kind: str, facts: Iterable[str]) -> str:
    return next(iter(values_of(kind, facts)), "")
