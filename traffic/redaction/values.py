"""Tell a secret from code, a placeholder or prose, by the value alone."""

import base64
import re

from ..wire.late_regex import late_regex

_TOKEN = late_regex(r"[\w.~+/=|%-]{20,}", re.ASCII)
_ADDRESS_IN_HEX = late_regex(r"0x[0-9a-fA-F]+")
_RUN = late_regex(r"[A-Za-z0-9]+")
_WORDS = late_regex(r"[A-Za-z_ -]+")
_FILE = late_regex(r"\A(?:[.~]{0,2}/)?[a-z]{4,}/|\A[.~]{1,2}/|\.[a-z][a-z0-9]{1,6}\Z")
_PIECE = late_regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SPEAKABLE = late_regex(r"(?i)(?=.*[aeiouy])(?!.*[^aeiouy]{5})[a-z]{3,20}|\d{2,}")
_REFERENCE = late_regex(
    r"""(?x)(?:Bearer[ ]|Basic[ ]|[Tt]oken[ ])?(?:
        \$?\{\{[^{}]+\}\} | [$\#%]\{[^{}]+\} | \$\([^()]+\) | <%.+%>     # templates and shells
      | \$[A-Z]+(?:_[A-Z0-9]+)* | %[A-Z_]+% | @[a-z_.]+@
      | \{[a-z_][\w.\[\]]*\} | <[A-Za-z][\w .|/-]*> | %s | %\(\w+\)s
      | (?:[A-Z]+_)+(?:KEY|TOKEN|SECRET|PASSWORD)                        # a variable's name
      | (?i:your[ _-][a-z _-]+)
    )"""
)
_STARTS_REFERENCE = late_regex(
    r"\$?\{\{|[$#%]\{|\$\(|[{<]%|\$env:|\$(?:[a-z_]+\d?|[a-z]+(?:[A-Z][a-z]+)+|\d)\Z|%[a-z]\Z"
)
_BLANKED = late_regex(r"(?i)\*{3}|\.{3}|…|x{5}|•|redacted|\A(.)\1*\Z")
# Not "dummy": that is what CI holds in place of a secret, so it has to count as one.
_TO_FILL_IN = frozenset({"your", "example", "placeholder", "fake", "here", "todo"})
_NAME_WORDS = """
    x api apikey access auth authorization client db user new old current confirm key token secret
    password passwd passphrase pass pwd credential credentials
"""
_IN_NAMES = frozenset(_NAME_WORDS.split())
_COMMON_WORDS = """
    string str bytes int integer number bool boolean object any text unknown undefined none null
    nil true false yes no on off required optional missing invalid incorrect wrong expired empty
    unset hidden masked enabled disabled default value changed unchanged updated correct provided
    needed unavailable present absent accepted rejected denied failed inherit include omit always
    never bearer basic digest oauth oauth2 utf8 base64 sha256 uint8array varchar
    ok passed skipped error success pending valid revoked active inactive set configured
    allowed blocked locked rotated weak strong latest
"""
_COMMON = frozenset(_COMMON_WORDS.split())
_REMARK_WORDS = """
    too not must should cannot required invalid incorrect missing expired mismatch characters
    blank enter please forgot
"""
_IN_REMARKS = frozenset(_REMARK_WORDS.split())
_PLAIN_WORDS = late_regex(r"(?:(?:[A-Z]+|[A-Z]?[a-z']+|\d{1,3})(?:[ _.,:?-]+|\Z))++")
_VERSION = late_regex(r"[v^~<>= ]{0,3}\d{1,4}(?:\.\d{1,4}){1,2}(?:-[a-z]+\.?\d*)?")
_BLANK = late_regex(
    r"(?i)(?:[a-z]{2,4}[_-]){0,2}\w{0,4}(?:\*{3,}|\.{3}|…|•{3,})\w{0,4}|x{5,}"
    r"|[\[<(](?:redacted|filtered|hidden)[\]>)]|redacted"
)
_PATH = late_regex(r"[.~]{0,2}/?[a-z_-]{2,}(?:/[a-z0-9_.-]+){2,}")
_MIXED = late_regex(r"[A-Za-z]\d+[A-Za-z]+\d|\d[A-Za-z]+\d+[A-Za-z]")
_UUID = late_regex(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HASH = late_regex(r"(?i)(?:[a-z]+\d*[-_])*(?:[0-9a-f]{32}|[0-9a-f]{40}|(?:[0-9a-f]{64}){1,2})")
_OBJECT_ID = late_regex(r"[a-z]{2,5}_[A-Za-z0-9]{14,40}")
_BASE64 = late_regex(r"[A-Za-z0-9+/]{6,}={0,2}")
_PASSWORD = late_regex(r"(?=.*[A-Za-z])(?=.*(?:\d|[!@#$%^&*+?].*\w|\w!\Z))[!-~]{6,200}")
_NO_PASSWORD = late_regex(
    r"""(?ix)(?:sha|md|argon|pbkdf|base|utf|aes|oauth|rsa|pkcs|ed|x|scram|hmac|u?int|iso|rfc|v
        |python|fido|erc|tls|win)[\d_-][\w.-]{0,9}                  # a standard
      | [a-z_.]+[(\[<].* | [a-z]+!                                 # code, or a word
      | [\d.+-]+[a-z-]* | \d{4}-\d\d-.* | \#\d+ | (?-i:[A-Z]+)-\d+  # a measure, a date, a ticket
      | (?-i:[a-z]{2,5})_[a-z\d]{6,}                               # an ID
      | .*://.* | [\w.+-]+@[\w-]+\.[a-z.]+ | [a-z]+@[a-z]+:? | [~.]*/[\w./-]+
      | (?-i:[a-z]+\d?(?:[_.=][a-z]+\d?)+[,:]?)
    """
)
_WORD_FOR_A_SECRET = late_regex(
    r"(?i)passwor[td]|kennwort|schl.ssel|mot de passe|\bcl[eé]f?\b|contrase.a|\bclave\b|\bsenha\b"
    r"|\bchave\b|\bchiave\b|wachtwoord|has.o\b|\bheslo|l.senord|passord|adgangskode|salasana"
    r"|jelsz.|.ifre\b|\bparol[aă]\b|kata sandi|m.t kh.u|\b(?:key|token|secret)\b"
)
_IN_A_SENTENCE = late_regex(
    r"(?i)\b(?:ist|sind|nicht|bitte|muss|ihr|est|doit|votre|pas|es|debe|su|não|deve|è|non|niet"
    r"|moet|jest|nie)\b"
)
"""The small words that a message has in other languages, as `_IN_REMARKS` are in English."""
_LABEL = late_regex(r"[¿¡]?[^\W\d_]+(?:[ '’,-]{1,2}[^\W\d_]+)*+(?P<stop> ?[?.:…!？。：]{1,3})?")


def looks_secret(value: str) -> bool:
    """Tell whether it is long and random, unlike `user:1`, a file name, a UUID or `0x1f…`."""
    if not _TOKEN.fullmatch(value) or _ADDRESS_IN_HEX.fullmatch(value) or is_file(value):
        return False
    if is_base64(value) and ("+" in value or "=" in value):  # Its signs may cut it into short runs.
        value = re.sub("[+/]", "", value)
    return has_random_part(value)


def looks_like_a_password(value: str) -> bool:
    """Tell `hunter2` and `xK$mQz` from a word, a type, a date and `sha256`."""
    if looks_secret(value) or is_uuid(value):
        return True
    if not _PASSWORD.fullmatch(value) or is_placeholder(value):
        return False
    return not _NO_PASSWORD.fullmatch(value)


def is_uuid(value: str) -> bool:
    return bool(_UUID.fullmatch(value))


def is_object_id(value: str) -> bool:
    """Tell whether it is a short word for a type and then an ID, as Stripe's are."""
    return bool(_OBJECT_ID.fullmatch(value))


def is_hash(value: str) -> bool:
    return bool(_HASH.fullmatch(value))


def is_generated_key(value: str) -> bool:
    """Tell whether it is longer and more mixed than IDs and hashes are."""
    is_mixed = not value.islower() and not value.isupper()
    return len(value) >= 32 and is_mixed and looks_secret(value)


def is_short_key(value: str) -> bool:
    """Tell whether it is random, though perhaps too short to be told from an ID by itself."""
    plain = re.sub(r"[_.*+=-]", "", value)
    if len(plain) < 12 or not _RUN.fullmatch(plain) or plain.isdigit():
        return False
    return _share_in_words(value) < 0.6 or has_random_part(value)


def is_base64(value: str) -> bool:
    return len(value) % 4 == 0 and not value.islower() and bool(_BASE64.fullmatch(value))


def decoded(value: str) -> str | None:
    """Return the text that a value spells in base64, if it does."""
    if not is_base64(value):
        return None
    try:
        return base64.b64decode(value).decode()
    except ValueError:
        return None


def is_distinctive(value: str) -> bool:
    """Tell whether it can be masked wherever it occurs, without masking ordinary words."""
    if _WORDS.fullmatch(value) or value.isdigit():
        return len(value) >= 12
    return len(value) >= 8


def is_file(value: str) -> bool:
    return bool(_FILE.search(value))


def is_random(run: str) -> bool:
    """Tell whether a run of letters and digits is unlike a name such as `Invoice2026Q1`."""
    if len(run) < 10 or run.isdigit():
        return False
    if run.islower() or run.isupper():
        return len(run) >= 20 and not run.isalpha()
    if run.isalpha():
        return len(run) >= 20 and _share_in_words(run) < 0.6
    return _share_in_words(run) < 0.8


def has_random_part(value: str) -> bool:
    return any(is_random(run) for run in _RUN.findall(value))


def mixes_letters_and_digits(value: str) -> bool:
    """Tell `Bq7wEr21` from `sha256` and `Argon2id`."""
    return bool(_MIXED.search(value))


def is_remark(value: str) -> bool:
    """Tell whether it is said about a secret: a status, a complaint, a blank, a path, a version.

    Masking the value in `{"test_reset_password": "passed"}` would let `failed` pass for it.
    """
    if value.lower() in _COMMON or _VERSION.fullmatch(value):
        return True
    if _BLANK.fullmatch(value) or (_PATH.fullmatch(value) and not has_random_part(value)):
        return True
    if _is_label(value):
        return True
    if not _PLAIN_WORDS.fullmatch(value):
        return False
    return not _IN_REMARKS.isdisjoint(re.split(r"[^a-z]+", value.lower()))


def is_reference(value: str) -> bool:
    """Tell whether it stands for a value that is kept elsewhere, as `${KEY}` and `<key>` do."""
    return bool(_REFERENCE.fullmatch(value))


def is_placeholder(value: str) -> bool:
    """Tell whether it only speaks of a secret, as `your-api-key`, `****` and `required` do."""
    if is_reference(value) or _STARTS_REFERENCE.match(value) or is_remark(value):
        return True
    if has_random_part(value):
        return False
    if _BLANKED.search(value):
        return True
    if re.search(r"\d\d|\d\Z|[!@#$%^&*]", value):  # As in `Password123`.
        return False
    words = [piece.lower() for piece in _PIECE.findall(value)]
    if _IN_NAMES.issuperset(words) or _TO_FILL_IN.intersection(words):
        return True
    return words[-1] in ("key", "token") and "secret" not in words


def _is_label(value: str) -> bool:
    """Tell whether it is the text of a form, in any language: "Passwort vergessen?"."""
    value = re.sub(r"\\+u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), value[:300])
    label = _LABEL.fullmatch(value)
    if not label:
        return False
    if not re.search("[A-Za-z]{4}", value) and not value.isascii():
        return True
    if not value.lstrip("¿¡")[0].isupper() or re.search("[a-z][A-Z]", value):
        return False
    if " " in value:
        return bool(
            label["stop"] or _WORD_FOR_A_SECRET.search(value) or _IN_A_SENTENCE.search(value)
        )
    return not label["stop"] and bool(_WORD_FOR_A_SECRET.fullmatch(value.rpartition("-")[2]))


def _share_in_words(run: str) -> float:
    """Return the share of its characters that form words which one could speak."""
    words = [piece for piece in _PIECE.findall(run) if _SPEAKABLE.fullmatch(piece[:21])]
    in_words = sum(map(len, words))
    # Random text falls into many short pieces. A name with few pieces may have `Db` or `Q1`.
    if len(words) >= 2 and len(run) - in_words <= 2:
        return 1.0
    return in_words / len(run)
