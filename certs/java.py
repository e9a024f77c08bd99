"""Gives Java the trust bundle. It takes no PEM file, and reads no variable in silence."""

import base64
import hashlib
import shlex
import struct
from contextlib import suppress
from pathlib import Path

from ..traffic.wire import utf8
from .authority import home, publish
from .trust import certificates_in

_MAGIC, _VERSION, _TRUSTED_CERTIFICATE = 0xFEEDFEED, 2, 2
# The JKS format ends in a checksum over a password and this fixed phrase. The store holds nothing
# secret, so it has Java's usual password, and Java reads it without one too.
_CHECKSUM_PREFIX = "changeit".encode("utf-16-be") + b"Mighty Aphrodite"
_START = """#!/bin/sh
[ -n "$WIRETAPE_JAVA_TRUST" ] || exec {java} "$@"
exec {java} "-Djavax.net.ssl.trustStore=$WIRETAPE_JAVA_TRUST" $WIRETAPE_JAVA_OPTIONS "$@"
"""


def java_trust_store(bundle: Path) -> Path:
    """Return a JKS file with the bundle's certificates. It is written on first use."""
    path = bundle.with_suffix(".jks")
    if path.exists():
        return path
    certificates = certificates_in(bundle)
    store = struct.pack(">III", _MAGIC, _VERSION, len(certificates))
    for number, pem in enumerate(certificates):
        der = base64.b64decode(pem.split(b"-----")[2])
        store += struct.pack(">I", _TRUSTED_CERTIFICATE) + _text(f"root-{number}")
        store += struct.pack(">Q", 0)  # The time at which it was added.
        store += _text("X.509") + struct.pack(">I", len(der)) + der
    checksum = hashlib.sha1(_CHECKSUM_PREFIX + store, usedforsecurity=False).digest()
    publish(path, store + checksum, mode=0o644)
    return path


def java_home_that_trusts(real_home: Path) -> Path:
    """Return a folder of links to a Java installation, whose `java` adds wiretape's options.

    JAVA_TOOL_OPTIONS would be simpler, but each JVM prints it, and so breaks a script that reads
    `java -version`, and changes the output of each tool that runs Java.
    """
    folder = home() / f"java-{hashlib.sha256(bytes(real_home)).hexdigest()[:16]}"
    if (folder / "bin/java").exists():
        return folder
    script = _START.format(java=shlex.quote(str(real_home / "bin/java")))
    links = {entry.relative_to(real_home): entry for entry in real_home.glob("*")}
    links |= {entry.relative_to(real_home): entry for entry in real_home.glob("bin/*")}
    del links[Path("bin")], links[Path("bin/java")]
    links[Path("path/java")] = folder / "bin/java"  # For PATH, which must gain nothing else.
    for name, target in links.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            (folder / name).symlink_to(target)
    publish(folder / "bin/java", utf8.encode_exactly(script), mode=0o755)
    return folder


def _text(text: str) -> bytes:
    return struct.pack(">H", len(text)) + text.encode()
