"""The copy of a large folder of packages is used again, and is as good as a fresh one."""

import os
import shutil
import subprocess

import pytest

from wiretape.runner.surroundings import bulk, shelf
from wiretape.runner.surroundings.workspace import copy_of


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("WIRETAPE_HOME", str(tmp_path))
    monkeypatch.setattr(bulk, "FEWEST_FILES", 3)
    monkeypatch.setattr(bulk.Bulk, "_is_settled", lambda *_: True)
    modules = tmp_path / "shop/web/node_modules"
    for name in ("a/index.js", "a/lib/x.js", "b/index.js", "untouched/index.js"):
        (modules / name).parent.mkdir(parents=True, exist_ok=True)
        (modules / name).write_text(name)
        os.utime(modules / name, (1e9, 1e9))
    (modules / "c").symlink_to("a")
    return tmp_path / "shop"


def state(folder):
    found = {}
    for path in folder.rglob("*"):
        status = path.lstat()
        content = path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes()
        found[path.relative_to(folder)] = content, status.st_mode
    return found


def identity(copy):
    status = (copy.folder / "web/node_modules/untouched/index.js").stat()
    return status.st_ino, status.st_ctime_ns


def run(folder, command):
    subprocess.run(command, shell=True, cwd=folder / "web/node_modules", check=True)


CHANGES = [
    "printf A/INDEX.JS > a/index.js && touch -r b/index.js a/index.js",
    "chmod +x a/index.js && chmod 500 a/lib",
    "rm -r a/lib b/index.js c",
    "mv a t && mv b a && mv t b",
    "mkdir -p .cache/x && touch .cache/x/y a/new.js && chmod 500 .cache/x .cache",
    "rm a/index.js && mkdir a/index.js && rm -r a/lib && touch a/lib",
]


@pytest.mark.parametrize("command", CHANGES)
@pytest.mark.parametrize("by_the_agent", [True, False])
def test_a_change_on_either_side_is_mended_and_the_rest_is_kept(shop, command, by_the_agent):
    before = state(shop)
    with copy_of(shop) as copy:
        first = identity(copy)
        run(copy.folder if by_the_agent else shop, command)
    assert (state(shop) == before) == by_the_agent
    with copy_of(shop) as copy:
        assert (state(copy.folder), identity(copy)) == (state(shop), first)


@pytest.mark.parametrize("name", ["web", "web/node_modules", "web/node_modules/a"])
def test_a_link_that_the_agent_leaves_is_not_followed(shop, name):
    before = state(shop)
    with copy_of(shop) as copy:
        shutil.rmtree(copy.folder / name)
        (copy.folder / name).symlink_to(shop / name)
    with copy_of(shop) as copy:
        assert state(copy.folder) == state(shop) == before


def test_runs_side_by_side_get_a_copy_each_and_the_shelf_has_a_limit(shop, tmp_path, monkeypatch):
    for _ in range(2):
        with copy_of(shop) as one, copy_of(shop) as other:
            assert identity(one) != identity(other)
    copies = tmp_path / "copies"
    assert (len(list(copies.glob("*/node_modules"))), copies.stat().st_mode & 0o077) == (2, 0)
    monkeypatch.setattr(shelf, "MOST_BYTES", 1)
    with copy_of(shop):
        pass
    assert not list(copies.glob("*/node_modules"))


def test_paths_in_a_kept_folder_lead_to_each_new_copy(shop):
    run(shop, f"mkdir .bin && echo {shop}/web > .bin/tool && ln -s {shop}/web link")
    for _ in range(2):
        with copy_of(shop) as copy:
            modules = copy.folder / "web/node_modules"
            assert (modules / ".bin/tool").read_text() == f"{copy.folder}/web\n"
            assert (modules / "link").resolve() == copy.folder / "web"


def test_a_damaged_copy_on_the_shelf_is_made_anew(shop, tmp_path):
    for name in ("marks.json", "node_modules/a/index.js"):
        with copy_of(shop):
            pass
        next(tmp_path.glob(f"copies/*/{name}")).write_text("[1]")
        with copy_of(shop) as copy:
            assert state(copy.folder) == state(shop)
