"""Choose the roots that the agent trusts, and those that the proxy verifies upstreams against."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..traffic.errors import WiretapeError
from .authority import authority_file, home, publish

BUNDLE_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "HTTPLIB2_CA_CERTS",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
)
"""Each of these variables replaces a client's roots."""
EXTRA_VARIABLES = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")
"""Each of these adds to a client's roots."""

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


@dataclass(frozen=True)
class Trust:
    authority: Path
    roots: Path
    """Our CA comes first. The proxy needs it too: a port-forwarder of the run leads back to us."""
    upstream_folder: str | None
    variables: dict[str, str]
    """What to set in the agent's environment."""


def prepare_trust(environment: Mapping[str, str], *, online: bool) -> Trust:
    """Write the trust bundles for one run, unless they exist already."""
    authority = authority_file()
    ours = _CERTIFICATE.findall(authority.read_bytes())
    if not ours:
        raise WiretapeError(f"{authority} is damaged. Delete it, and a new one is made.")
    roots = _roots(environment, online=online)
    bundle = _bundle([*ours, *roots])
    return Trust(
        authority=authority,
        roots=bundle,
        upstream_folder=environment.get("SSL_CERT_DIR") or None,
        variables=dict.fromkeys((*BUNDLE_VARIABLES, *EXTRA_VARIABLES), str(bundle)),
    )


def _roots(environment: Mapping[str, str], *, online: bool) -> list[bytes]:
    """Collect the public roots, and those that the user's variables name."""
    variable_by_path: dict[str, str] = {}
    if online:  # Offline they are of no use, and they would add 120 ms to each httpx client.
        variable_by_path = dict.fromkeys(_public_roots(), "")
    for variable in (*BUNDLE_VARIABLES, *EXTRA_VARIABLES):
        if path := environment.get(variable):
            variable_by_path[path] = variable
    roots: list[bytes] = []
    for path, variable in variable_by_path.items():
        try:
            roots += certificates_in(Path(path))
        except OSError as error:
            if online:
                raise WiretapeError(f"cannot read {variable}={path}: {error.strerror}") from None
    return roots


def _public_roots() -> list[str]:
    # These take 20 ms of CPU to load. A replay starts its agent without them.
    import ssl

    import certifi

    system = ssl.get_default_verify_paths().openssl_cafile
    return [path for path in (certifi.where(), system) if Path(path).is_file()]


def certificates_in(source: Path) -> list[bytes]:
    """Return the PEM certificates in a file, or in the files of a folder."""
    files = [source]
    if source.is_dir():
        files = sorted(filter(Path.is_file, source.iterdir()))
    return [found for file in files for found in _CERTIFICATE.findall(file.read_bytes())]


def _bundle(certificates: Iterable[bytes]) -> Path:
    """Return a file that holds these certificates. Its name is a hash of its content."""
    content = b"\n".join(dict.fromkeys(certificates)) + b"\n"
    path = home() / f"roots-{hashlib.sha256(content).hexdigest()[:16]}.pem"
    publish(path, content, mode=0o644)
    return path
