"""The certificate authority that signs the proxy's certificates.

It is made once for each user and trusted only by the agents that wiretape starts.
"""

import os
import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ..traffic.errors import WiretapeError

_LIFETIME = timedelta(days=3650)


def home() -> Path:
    """Return the folder in which wiretape keeps its CA and its trust bundles."""
    if chosen := os.environ.get("WIRETAPE_HOME"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "wiretape"


def authority_file() -> Path:
    """Return the file with the CA's key and certificate, and make it on first use."""
    path = home() / "ca-key.pem"
    if not path.exists():
        publish(path, _generate(), mode=0o600)
    elif path.stat().st_mode & 0o077:
        raise WiretapeError(
            f"other users can read the CA's key in {path}. Delete it, and a new one is made."
        )
    return path


def publish(path: Path, content: bytes, *, mode: int) -> None:
    """Create a file in one step. If it is there, or another process is first, keep that one."""
    if path.exists():
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            draft.write(content)
            draft.flush()
            os.chmod(draft.name, mode)
            with suppress(FileExistsError):
                os.link(draft.name, path)
    except OSError as error:
        raise WiretapeError(
            f"cannot write to {path.parent}: {error.strerror}. "
            "Set WIRETAPE_HOME to a folder where wiretape may keep its CA."
        ) from None


def _generate() -> bytes:
    """Return a new CA's key and certificate, as PEM."""
    # These take 90 ms of CPU to load, and each user needs them once.
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    serial, now = x509.random_serial_number(), datetime.now(UTC)
    # A name of its own, so that a trust store can tell two wiretape CAs apart.
    name = x509.Name.from_rfc4514_string(f"CN=wiretape local CA {serial % 16**8:08x},O=wiretape")
    usage = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), serial)
        .not_valid_before(now - timedelta(days=2))
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private + certificate.public_bytes(pem)
