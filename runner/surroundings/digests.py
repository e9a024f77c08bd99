"""Short digests of files, which give no secret away.

Whoever has a digest can try guesses against it. So a small file of secrets gets none, and in any
other small file the secrets are masked first.
"""

import hashlib
import os

from ...traffic.wire.late_regex import late_regex
from .dotenv_files import is_dotenv

SMALL = 1024
LENGTH = 8
SOURCE = late_regex(
    r"\.(?:py|pyi|[cm]?[jt]sx?|(?:ba|z)?sh|rb|pl|php|lua|go|rs|java|kt|[ch](?:pp)?|cc|cs|swift)\Z"
)
_NAMES_A_SECRET = late_regex(
    r"(?i)(?<![a-z])(?:pass(?:word|wd|phrase)?|pwd?|pin|secret|credential|token|(?:api)?key)s?"
    r"(?![a-z])|\.(?:netrc|pgpass|htpasswd|pypirc|envrc|env)\Z"
)
_NAMES_A_SHORT_SECRET = late_regex(r"(?i)code|otp|salt|card|account|phone|ssn")
_HOLDS_SECRETS = late_regex(r"(?i)(?:\A|[/.])(?:secrets?|credentials|keys|ssh)\Z")
_HINTS_AT_A_SECRET = late_regex(rb"(?i)pass|pwd|secret|credential|token|key|auth|://[^/\s]+@")


def is_secret_file(path: str, size: int) -> bool:
    """Judge by the file's name, and by that of its folder."""
    if is_dotenv(path):
        return True
    if size > SMALL or SOURCE.search(path):
        return False
    folder, name = os.path.split(path)
    return bool(_NAMES_A_SECRET.search(name) or _HOLDS_SECRETS.search(folder))


def names_a_secret(variable: str) -> bool:
    return bool(_NAMES_A_SECRET.search(variable) or _NAMES_A_SHORT_SECRET.search(variable))


def blob_id(content: bytes) -> str:
    """Hash it as git does, so that the index can answer for a file that it holds."""
    if len(content) <= SMALL and _HINTS_AT_A_SECRET.search(content):
        from ...traffic.redaction.redactor import Redactor  # noqa: PLC0415 (slow to load)

        content = os.fsencode(Redactor({}).text(os.fsdecode(content)))
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def digest_of(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:LENGTH]
