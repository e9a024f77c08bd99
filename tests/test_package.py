"""The installed package: what the wheel holds, and which way imports point."""

import re
import shutil
import subprocess
import zipfile

import pytest

from harness.cli import ROOT

MAY_IMPORT = {
    "proxy": {"addons", "certs", "replay", "trajectory"},
    "addons": {"replay"},
    "certs": {"replay"},
    "trajectory": {"replay"},
    "replay": set(),
    "sdk": set(),
}


def sources(folder):
    files = (ROOT / folder).rglob("*")
    return [file for file in files if file.is_file() and "__pycache__" not in file.parts]


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not installed")
def test_wheel_holds_every_module_and_data_file(tmp_path):
    for folder in MAY_IMPORT:
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    build = ["uv", "build", "--wheel", "--offline", "--quiet"]
    subprocess.run(build, cwd=tmp_path, check=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {f"wiretape/{f.relative_to(ROOT)}" for d in MAY_IMPORT for f in sources(d)}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_point_one_way(folder):
    for file in sources(folder):
        if file.suffix == ".py":
            dots = re.escape("." * len(file.relative_to(ROOT).parts))
            used = set(re.findall(rf"from {dots}(\w+)", file.read_text())) - {folder}
            assert used <= MAY_IMPORT[folder], file
