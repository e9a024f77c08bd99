"""Tell which names of fields, headers and environment variables hold a credential."""

import re
from functools import lru_cache
from typing import Literal

from ..wire.late_regex import late_regex

type NameKind = Literal["credential", "ambiguous", "remote"] | None
"""An `ambiguous` name, such as `token`, counts only with a value that looks like a secret. A
`remote` one, such as `primaryKey`, counts only with one that looks like no hash or ID either."""

_CREDENTIAL = late_regex(
    r"(?:(?:api|app|secret|access|private|subscription|account|license|master|auth|preshared)key"
    r"|(?:access|refresh|id|auth|session|security|api|bearer|private|bot|subject|root)token"
    r"|secret(?:string|value|text)|(?:auth|authentication|key)string|keymaterial|passcode"
    r"|password(?:data|hash|digest)|^psk$|masterauth|userpwd|mnemonic|seedphrase"
    r"|(?<!is)(?<!has)secret|password|passwd|passphrase|authorization"
    r"|apikeys|passwords|(?:db|sql|smtp|mail|admin|root|redis|ftp|ssh|proxy|require|bind)(?:pass|pwd?)"
    r"|clientassertion|codeverifier|x(?:amz|goog)(?:signature|credential))$"
)
_AMBIGUOUS = late_regex(
    r"^(?:key|auth|sig|jwt|appid|assertion|cookie|pwd|pass)$|(?:token|credentials?)$"
    r"|(?:signing|encryption|client|service|admin|consumer|shared|hmac|jwt|webhook)key$|^setcookie$"
    r"|(?:application|unseal|recovery|certificate|root|write|ingest|integration|stream)key$"
    r"|secretid$|(?:salt|pepper)$|(?:otp|mfa|string)seed$|instrumentationkey$|^pw$"
    r"|(?:activation|recovery|registration)code$|^encrypt$"
)
_ANY_KEY = late_regex(r"[a-z](?:Key|[_. -][Kk]ey)$")
# Keys that find or sort something, and keys that are made to be shown.
_NO_SECRET_KEY = late_regex(
    r"(?:pub|public|publishable|site|host|gpg|ssh|cache|idempotency|dedup\w*|partition|sort|range"
    r"|row|hash|foreign|object|s3|file|routing|lookup|evaluated|start|next|kms)key$"
)
# Positions and counters that APIs call tokens. Masking one would hide a skipped page.
_NOT_SECRET = late_regex(
    r"(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|progress|resume"
    r"|idempotency|request|start|starting|stop|eos|bos|pad)token$"
)
_IDEMPOTENCY_TOKEN = late_regex(r"[cC]lientToken$")
"""As AWS spells it. Vault's `client_token` is a credential."""
_HOLDS_A_UUID = late_regex(
    r"secretid$|^token$|(?:client|acl|agent|deploy|vault|service)token$"
    r"|(?:instrumentation|application|client|service|admin|ingest|integration)key$"
)
_UPPER_PASSWORD = late_regex(r"[A-Z]_(?:PASS|PWD|PW)$")
_UPPER_KEY = late_regex(r"_(?:KEY|AUTH|PAT)$")
_HEADER = late_regex(r"(?:^|[-_])(?:key|token|auth|jwt|credentials?|signature)$")
_ACCOUNT_HEADER = late_regex(r"(?:openai|anthropic)-(?:organization|project)(?:-id)?")
_PLAIN_HEADER = late_regex(r"idempotency|sec-websocket|cache-key|partition-key")
_VARIABLE = late_regex(r"(?i)_(?:token|pat|pass|pwd)$|(?:^|_)(?:secret|password|api_?key)_")

SUFFIX = (
    r"_?\d{1,2}|[ ]\d{1,2}(?=:|$)"
    r"|[_-](?:base|data|prod|production|staging|dev|test|live|old|new|b64|base64)"
)
"""What may follow a credential's name, as in `API_KEY_2` and `SECRET_KEY_BASE`."""
_SUFFIX = late_regex(rf"(?i)(?:{SUFFIX})$")

WORD_ENDINGS = (
    *("key", "token", "secret", "password", "passwd", "passphrase", "authorization", "assertion"),
    *("verifier", "signature", "credential", "credentials", "auth", "sig", "jwt", "appid"),
    *("cookie", "pwd", "pass", "pw", "_pat", "string", "secretvalue", "secrettext", "material"),
    *("passcode", "passworddata", "hash", "digest", "psk", "mnemonic", "phrase", "salt", "pepper"),
    *(
        "secretid",
        "secret_id",
        "secret-id",
        "secret id",
        "secret_value",
        "seed",
        "ncode",
        "n_code",
        "ycode",
        "y_code",
        "encrypt",
    ),
)
"""Every name that `field` accepts ends in one of these, and perhaps a suffix or an `s`."""


@lru_cache(maxsize=4096)
def field(name: str) -> NameKind:
    """Classify the name of a field."""
    name = _SUFFIX.sub("", name[-200:])
    plain = letters(name)
    if _NOT_SECRET.search(plain) or _NO_SECRET_KEY.search(plain) or _IDEMPOTENCY_TOKEN.search(name):
        return None
    if _CREDENTIAL.search(plain) or _UPPER_PASSWORD.search(name):
        return "credential"
    if _AMBIGUOUS.search(plain) or _UPPER_KEY.search(name):
        return "ambiguous"
    return "remote" if _ANY_KEY.search(name) else None


@lru_cache(maxsize=4096)
def letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def may_hold_a_uuid(name: str) -> bool:
    """Tell whether a UUID under this name is a credential, and no ID."""
    return (name.isupper() and name.endswith("_TOKEN")) or bool(_HOLDS_A_UUID.search(letters(name)))


def may_hold_a_short_key(name: str) -> bool:
    """Tell whether it says whose token it is, as `client_token` does and `card_token` does not."""
    return letters(name) != "token" and may_hold_a_uuid(name)


def may_hold_data(name: str) -> bool:
    """Tell whether a random value under this name may as well say which thing is meant."""
    return field(name) in ("ambiguous", "remote") and letters(name).endswith(("key", "token"))


def is_account_header(name: str) -> bool:
    """Tell whether it says whose key it is. That opens nothing, but is nobody else's business.

    Another API's `x-org-id` chooses whose data to use, so a mask would hide a real change.
    """
    return bool(_ACCOUNT_HEADER.fullmatch(name))


@lru_cache(maxsize=4096)
def is_credential_header(name: str) -> bool:
    name = name.removesuffix("-bin")  # The mark of binary metadata in gRPC.
    if _PLAIN_HEADER.search(name) or _NOT_SECRET.search(letters(name)):
        return False
    return field(name) == "credential" or bool(_HEADER.search(name))


def variable(name: str) -> NameKind:
    """Classify the name of an environment variable."""
    if field(name) == "credential" or _VARIABLE.search(name):
        return "credential"
    if name.upper().endswith(("_KEY", "_KEY_ID", "_AUTH")):
        return "ambiguous"
    return None
