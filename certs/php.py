"""Gives PHP's curl the trust bundle. It reads no variable for that, only an ini file."""

from pathlib import Path

from .authority import publish


def php_settings_folder(bundle: Path) -> Path:
    """Return a folder whose one ini file names the bundle. It is written on first use."""
    path = bundle.with_suffix(".php") / "wiretape.ini"
    publish(path, b"curl.cainfo='%s'\n" % bytes(bundle), mode=0o644)
    return path.parent
