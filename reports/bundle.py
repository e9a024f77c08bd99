"""Write and verify a bundle: a zip of a cassette, its page, check results and their hashes."""

import hashlib
import io
import json
import re
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ..traffic.cassette import integrity
from ..traffic.errors import LimitError, WiretapeError
from ..traffic.limits import MIB
from ..traffic.wire import jsontree

BUNDLE_VERSION = 1
CASSETTE = "cassette.jsonl"
PAGE = "index.html"
CHECKS = "checks.json"
MANIFEST = "manifest.json"
UNPACKED_BYTES = 1024 * MIB

_UNIX = 3
_PLAIN_FILE = 0o100644 << 16
_ENCRYPTED = 1
# Other methods unpack without a bound, whatever size their entry states.
_SAFE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_LEAVES_FOLDER = re.compile(r"^[/\\]|^[A-Za-z]:|(?:^|[/\\])\.\.(?:[/\\]|$)")


@dataclass(frozen=True, slots=True)
class Alteration:
    """A file that is not as the manifest says."""

    kind: Literal["changed", "missing", "added"]
    file: str
    reason: str


def pack(files: Mapping[str, bytes]) -> bytes:
    """Zip the files with a manifest. The same files always give the same bytes.

    So nothing is compressed: another build of zlib would give other bytes.
    """
    hashes = {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}
    manifest = json.dumps({"wiretape_bundle": BUNDLE_VERSION, "sha256": hashes}, indent=2) + "\n"
    members = {MANIFEST: manifest.encode(), **files}
    _check_size(sum(map(len, members.values())))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(members):
            entry = zipfile.ZipInfo(name)
            entry.create_system = _UNIX
            entry.external_attr = _PLAIN_FILE
            archive.writestr(entry, members[name])
    return buffer.getvalue()


def changes(bundle: bytes) -> list[Alteration]:
    """List how a bundle differs from its manifest. It is read in memory, and never unpacked."""
    files = _members(bundle)
    if MANIFEST not in files:
        if CASSETTE not in files:
            raise WiretapeError(f"it is not a bundle: it holds no {MANIFEST} and no {CASSETTE}")
        return [Alteration("missing", MANIFEST, "without it, no other file can be verified")]
    hashes = _hashes(files.pop(MANIFEST))
    if hashes is None:
        return [Alteration("changed", MANIFEST, "it is damaged, so no other file can be verified")]
    found: list[Alteration] = []
    for name in sorted(files.keys() | hashes.keys()):
        if name not in files:
            found.append(Alteration("missing", name, "the manifest lists it"))
        elif name not in hashes:
            found.append(Alteration("added", name, "the manifest does not list it"))
        elif fault := _content_fault(name, files[name], hashes[name]):
            found.append(Alteration("changed", name, fault))
    return found


def _content_fault(name: str, data: bytes | None, expected_hash: str) -> str | None:
    if data is None or hashlib.sha256(data).hexdigest() != expected_hash:
        return "it does not match its hash in the manifest"
    if name == CASSETTE:
        return integrity.fault(integrity.as_written(data))
    return None


def _members(bundle: bytes) -> dict[str, bytes | None]:
    """Read each file of a zip. One that fails the zip's own checks is `None`."""
    files: dict[str, bytes | None] = {}
    try:
        with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
            _check_entries(archive.infolist())
            for entry in archive.infolist():
                if entry.file_size or not entry.is_dir():
                    files[entry.filename] = _read(archive, entry)
    except (zipfile.BadZipFile, ValueError, OverflowError, NotImplementedError):
        raise WiretapeError("it is not a zip file, or it is cut short") from None
    return files


def _check_entries(entries: list[zipfile.ZipInfo]) -> None:
    names: set[str] = set()
    for entry in entries:
        name = entry.filename
        if not name or _LEAVES_FOLDER.search(name):
            raise WiretapeError(f"the name {name!r} points outside the bundle")
        if name.casefold() in names:
            raise WiretapeError(f"it holds the name {name!r} twice")
        if entry.flag_bits & _ENCRYPTED or entry.compress_type not in _SAFE_METHODS:
            raise WiretapeError(f"{name!r} is encrypted, or compressed other than by deflate")
        names.add(name.casefold())
    _check_size(sum(entry.file_size for entry in entries))


def _check_size(size: int) -> None:
    if size > UNPACKED_BYTES:
        raise LimitError(
            f"the bundle unpacks to more than the limit of {UNPACKED_BYTES // MIB} MiB"
        )


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes | None:
    try:
        with archive.open(entry) as file:
            return file.read(entry.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        return None


def _hashes(manifest: bytes | None) -> dict[str, str] | None:
    """Return each file's hash, or `None` if the manifest is damaged."""
    value = jsontree.container(manifest or b"")
    if not isinstance(value, dict):
        return None
    version, hashes = value.get("wiretape_bundle"), value.get("sha256")
    if isinstance(version, int) and version > BUNDLE_VERSION:
        raise WiretapeError(
            f"it has bundle format version {version}, which is newer than this wiretape reads "
            f"(version {BUNDLE_VERSION}). Upgrade wiretape."
        )
    if version != BUNDLE_VERSION or not isinstance(hashes, dict) or CASSETTE not in hashes:
        return None
    return {name: str(digest) for name, digest in hashes.items()}
