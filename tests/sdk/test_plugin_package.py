"""The light package, and how its plugin finds the `wiretape` program.

`sdk/python/check.sh` installs it for real.
"""

import ast
import json
import sys
import tomllib
from importlib import metadata

import pytest

from harness.cli import ROOT
from wiretape.sdk.plugin import program, proxy, vcr_tests
from wiretape.sdk.plugin.proxy import ProxyError, ProxyProcess
from wiretape.sdk.plugin.settings import PluginSettings
from wiretape.traffic.routes import PROVIDERS

LIGHT = ROOT / "sdk" / "python"
SETTINGS = PluginSettings("replay", False, None, "pass", "warn", False, timeout=60, program="")


def test_both_packages_ship_the_same_files_under_one_version():
    full, light = (tomllib.loads((each / "pyproject.toml").read_text()) for each in (ROOT, LIGHT))
    for key in ("version", "entry-points"):
        assert light["project"][key] == full["project"][key]
    shipped = [name for name in full["tool"]["setuptools"]["packages"] if "wiretape.sdk" in name]
    assert light["tool"]["setuptools"]["packages"] == shipped
    assert (LIGHT / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_it_is_python_3_10_and_imports_only_pytest_and_the_standard_library():
    for file in LIGHT.glob("wiretape/**/*.py"):
        for node in ast.walk(ast.parse(file.read_text(), feature_version=(3, 10))):
            modules = []
            if isinstance(node, ast.Import):
                modules = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules = [node.module]
            for module in modules:
                assert module.partition(".")[0] in {
                    *sys.stdlib_module_names,
                    "pytest",
                    "_pytest",
                }, file


def test_its_providers_are_the_proxys():
    assert {p.variable: p.upstream for p in PROVIDERS.values()} == vcr_tests.DEFAULT_BASE_URLS


@pytest.fixture
def only_light(tmp_path, monkeypatch):
    """An environment with the light package alone. Call it with the package's origin."""
    info = tmp_path / "wiretape_sdk-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: wiretape-sdk\n")
    discover = metadata.Distribution.discover
    monkeypatch.setattr(
        metadata.Distribution, "discover", lambda name: discover(name=name, path=[str(tmp_path)])
    )
    monkeypatch.setenv("PATH", str(tmp_path))
    return lambda origin: (info / "direct_url.json").write_text(json.dumps(origin))


def stand_in(path, script=""):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_a_setting_wins_over_this_environment(tmp_path):
    named = stand_in(tmp_path / "other")
    assert program.find_program("./other", tmp_path).command == [str(named)]
    assert program.find_program("", tmp_path).command[0] == sys.executable
    with pytest.raises(pytest.UsageError, match="absent is not a program"):
        program.find_program("./absent", tmp_path)


def test_a_program_on_path_gets_none_of_the_tests_python_paths(only_light, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "src")
    on_path = stand_in(tmp_path / "wiretape")
    found = program.find_program("", tmp_path)
    assert (found.command, "PYTHONPATH" in found.environment) == ([str(on_path)], False)


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        (
            {"url": "https://git.test/w", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "git+https://git.test/w@abc",
        ),
        ({"url": LIGHT.as_uri(), "dir_info": {}}, str(ROOT)),
        ({"url": "file:///wheels/wiretape_sdk.whl", "archive_info": {}}, "."),
    ],
    ids=["git", "folder", "wheel"],
)
def test_missing_program_is_to_come_from_where_the_plugin_did(only_light, tmp_path, origin, source):
    only_light(origin)
    with pytest.raises(pytest.UsageError) as raised:
        program.find_program("", tmp_path)
    assert str(raised.value).endswith(f"\n  uv tool install --force {source}")


def test_another_program_of_that_name_is_one_message(only_light, tmp_path):
    stand_in(tmp_path / "wiretape", "echo 'usage: other'")
    with pytest.raises(ProxyError, match=r"of this pytest plugin differ.*\n  uv tool install"):
        ProxyProcess(program.find_program("", tmp_path), tmp_path, SETTINGS)


def test_real_program_refuses_a_plugin_that_is_newer(tmp_path, monkeypatch):
    monkeypatch.setattr(proxy, "_PROTOCOL", "999")
    with pytest.raises(ProxyError, match="of this pytest plugin differ"):
        ProxyProcess(program.find_program("", tmp_path), tmp_path, SETTINGS)
