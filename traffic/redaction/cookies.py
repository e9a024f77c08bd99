"""Tell a cookie that holds a setting, such as `lang=en`, from one that may hold a session."""

import re

_OF_A_SESSION = re.compile(
    r"(?i)sess|auth|token|key|secret|pass|pwd|srf|login|jwt|remember|user|sig|ticket|code|id\Z"
)
_SETTING = re.compile(r"(?:(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,5}|\d{1,4})(?:[_/.:, -]|%2[0CF]|\Z)){1,4}")
_NUMBERED_WORD = re.compile(r"(?=[a-z]*[aeiouy])(?=[a-z]*[g-z])[a-z]{3,12}\d{1,4}")
_TELLING_NAME = re.compile(r"(?i)(?!.*cred)[a-z_-]{4,}")
_OF_A_LOGIN = re.compile(r"(?i)sess|auth|token|secret|srf|jwt|sid\Z")


def is_named_for_a_login(name: str) -> bool:
    return bool(_OF_A_LOGIN.search(name))


def is_setting(name: str, value: str) -> bool:
    """Tell whether it is a few words or a small number, under a name that is no session's."""
    if _OF_A_SESSION.search(name):
        return False
    if _TELLING_NAME.fullmatch(name.strip()) and _NUMBERED_WORD.fullmatch(value):
        return True
    return bool(_SETTING.fullmatch(value))
