"""Judge what is assigned to a credential's name in a file of unknown format.

`password: hunter2` is a setting and `password: str` is code, and only the value and the look of
its line can tell. A wrong guess costs in both directions: a miss leaves a secret on disk, and a
masked identifier is masked wherever else it occurs.
"""

import re

from ..wire.late_regex import late_regex
from . import names, values

_ADDRESS = late_regex(r"[a-z][a-z0-9+]*:\\*/|arn:|urn:|projects/")
_INTERPOLATED = late_regex(r"\$\{|\{\{|\{[a-z_][\w.]*[}\[(]|\{\}")
_PASSPHRASE = late_regex(r"[a-z0-9]+(?: [a-z0-9]+){2,}")
_SENTENCE = late_regex(r"\b(?:a|an|the|is|are|be|to|of|for|or|not|no|must|in|if|with)\b")
_APPROVAL = late_regex(r"[A-Za-z_-]*+[A-Z\d_/.#-]{0,24}")
_NAME_OF_A_SECRET = late_regex(r"(?:[a-z]+-)+(?:tls|certs?|creds|credentials|config|registry)")
_SHORTEST = 4
_MOST_WORDS = 8

_NAME = r"[A-Za-z_$][\w$]*+"
_PREFIX = r"(?:[-*&!@:$(\[{]|\.\.\.|\[\])*+"
_CALL = late_regex(rf"{_PREFIX}(?:{_NAME}(?:[?!]?\.|::|->))*+{_NAME}(?:\?\.|!)?[(\[<{{]")
_ATTRIBUTE = late_regex(rf"{_PREFIX}{_NAME}(?:(?:[?!]?\.|::|->|\|){_NAME})++[?!]?(?:[,;)}}].*)?")
_VARIABLE = late_regex(rf"{_PREFIX}(?P<name>{_NAME})[?!]?(?:[,;)}}=].*)?")
_TYPE = late_regex(
    r"(?:Key|Token|Secret|Str|Bytes|Array|Types?|Field|String|Credentials?)\Z|\A[a-z]{1,3}\d\Z"
)
_PUNCTUATION = late_regex(r"[\W\d]{0,5}|[(\[{<=/].*|\d+(?:\.\d+)+")


def is_secret_string(name: str, value: str) -> bool:
    """Tell whether a value in quotes is a secret. The quotes show that it is not code."""
    if names.field(name) != "credential":
        return is_secret_under_ambiguous_name(name, value)
    if is_ordinary(name, value):
        return False
    if len(value) < _SHORTEST or _ADDRESS.match(value) or _INTERPOLATED.search(value):
        return False
    if "/" in value and values.is_file(value):
        return False
    if " " in value:
        return _is_passphrase(value)
    return not values.is_placeholder(value)


def is_secret_word(name: str, value: str, *, is_setting: bool) -> bool:
    """Judge a value without quotes. `is_setting` says that its line does not look like code."""
    if not is_secret_string(name, value):
        return False
    if values.is_uuid(value) or (values.looks_secret(value) and not {".", "_"} & set(value)):
        return True
    if value.endswith("=") and values.decoded(value):
        return True
    if is_setting and _CALL.match(value) and values.mixes_letters_and_digits(value):
        return True  # A real call would end in a bracket, and so would be no setting.
    if values.has_random_part(value) and not _TYPE.search(value):
        return not _CALL.match(value)
    if _PUNCTUATION.fullmatch(value) or _CALL.match(value) or _ATTRIBUTE.fullmatch(value):
        return False
    if value.isdigit():
        return is_setting
    variable = _VARIABLE.fullmatch(value)
    if not variable or _has_mixed_symbols(value):
        return is_setting or not value.replace("-", "").isalpha()
    return _is_secret_identifier(name, value, variable["name"], is_setting=is_setting)


def is_secret_under_ambiguous_name(name: str, value: str) -> bool:
    """Judge the value of a name such as `key`, which is often no credential."""
    if names.field(name) == "remote":
        return values.is_generated_key(value)
    if name.lower() in ("pw", "pwd", "pass") and not values.is_file(value):
        return values.looks_like_a_password(value)
    if name.lower() == "key" and values.is_hash(value):
        return False  # What a cache or a store keeps something under.
    if names.may_hold_a_short_key(name) and value.isalnum() and values.is_short_key(value):
        return True
    return values.looks_secret(value) or (values.is_uuid(value) and names.may_hold_a_uuid(name))


def is_ordinary(name: str, value: str) -> bool:
    """Tell whether a credential's name has its other meaning here.

    A payment has an `authorization` such as `AUTH-20931`. A pod names its `secret`, as `web-tls`.
    """
    if names.letters(name).endswith(("existingsecret", "pullsecret")) and len(value) < 64:
        return not values.looks_secret(value)
    if name.lower().endswith("secret"):
        return bool(_NAME_OF_A_SECRET.fullmatch(value))
    if not names.letters(name).endswith("authorization"):
        return False
    return bool(_APPROVAL.fullmatch(value)) and not values.looks_secret(value)


def _is_passphrase(value: str) -> bool:
    """Tell a secret with spaces in it from a sentence."""
    if value.count(" ") < _MOST_WORDS and values.mixes_letters_and_digits(value):
        return True
    return bool(_PASSPHRASE.fullmatch(value)) and not _SENTENCE.search(value)


def _is_secret_identifier(name: str, value: str, word: str, *, is_setting: bool) -> bool:
    """Judge a value that could be a variable's name. `word` is the value without its signs."""
    if _TYPE.search(word) or (word.isupper() and "_" in word):
        return False
    if any(letter.isdigit() for letter in word):
        return is_setting or "_" not in word
    if not is_setting or value != word or len(word) < 6:
        return False
    if word.islower() or name.isupper():
        return True
    # In camel case it is a variable or a class, though few classes are made for passwords.
    return "password" in name.lower() and word[0].isupper() and not word.isupper()


def _has_mixed_symbols(value: str) -> bool:
    """Tell `xK$mQz` and `*wPq!` from `$name` and `*pointer`."""
    return "$" in value[1:] or (not value[0].isalpha() and bool(re.search("[A-Z]{2}", value)))
