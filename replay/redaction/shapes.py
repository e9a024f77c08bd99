"""What a credential looks like, wherever it stands."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Shape(NamedTuple):
    name: str
    hint: str
    """A literal in every match: looking for it is far cheaper than running the pattern."""
    pattern: str
    """Compiled when its hint is first seen."""


_PRIVATE_KEY = r"[A-Z ]*PRIVATE KEY(?: BLOCK)?-----"


def _key(name: str, prefix: str, rest: str) -> Shape:
    """A key starts a word, or follows an escape. The literal comes first, as that is fast."""
    p = re.escape(prefix)
    starts = rf"(?<![\w-]{p})|(?<=\\[nrt]{p})|(?<=\\u[0-9a-fA-F]{{4}}{p})|(?<=%[0-9A-F]{{2}}{p})"
    return Shape(name, prefix, rf"(?a)({p}(?:{starts}){rest})")


SHAPES = (
    _key("OpenAI or Anthropic key", "sk-", r"(?=[\w-]*(?:[A-Z0-9]|[a-z]{20}))[\w-]{20,}"),
    _key("Google API key", "AIza", r"[\w-]{30,45}(?![\w+/-])"),
    _key("Google access token", "ya29.", r"[\w.-]{20,}[\w-]"),
    _key("Google client secret", "GOCSPX-", r"[\w-]{20,}"),
    _key("AWS access key ID", "AKIA", r"[A-Z0-9]{16}(?![\w+])"),
    _key("AWS access key ID", "ASIA", r"[A-Z0-9]{16}(?![\w+])"),
    _key("Bedrock API key", "ABSK", r"QmVkcm9ja0FQSUtleS[A-Za-z0-9+/]{20,}=*"),
    _key("GitHub token", "gh", r"[pousr]_[A-Za-z0-9]{30,}"),
    _key("GitHub token", "github_pat_", r"\w{40,}"),
    _key("GitLab token", "glpat-", r"[\w-]{20,}"),
    _key("Slack token", "xox", r"[abeprs]-[A-Za-z0-9-]{15,}"),
    _key("Stripe key", "sk_", r"(?:live|test)_[A-Za-z0-9]{16,}"),
    _key("Stripe key", "rk_", r"(?:live|test)_[A-Za-z0-9]{16,}"),
    _key("Hugging Face token", "hf_", r"[A-Za-z0-9]{30,}"),
    _key("Groq key", "gsk_", r"[A-Za-z0-9]{30,}"),
    _key("xAI key", "xai-", r"[A-Za-z0-9]{30,}"),
    _key("Perplexity key", "pplx-", r"[A-Za-z0-9]{30,}"),
    _key("Replicate token", "r8_", r"[A-Za-z0-9]{30,}"),
    _key("Tavily key", "tvly-", r"(?:dev-|prod-)?[A-Za-z0-9][\w-]{20,}"),
    _key("LangSmith key", "lsv2_", r"\w{30,}"),
    _key("npm token", "npm_", r"[A-Za-z0-9]{36}"),
    _key("SendGrid key", "SG.", r"[\w-]{16,}\.[\w-]{16,}"),
    _key("JSON Web Token", "eyJ", r"[\w-]{8,}+\.eyJ[\w-]{4,}+\.[\w-]{8,}"),
    Shape(
        "private key",
        "-----BEGIN ",
        (
            rf"(-----BEGIN {_PRIVATE_KEY}(?:[\w\s+/=:,.]|-(?!-)|\\+[nr/u])*+"
            rf"(?:-----END {_PRIVATE_KEY})?)"
        ),
    ),
    Shape(
        "bearer token",
        "Bearer ",
        r"(?a)Bearer ((?=[\w.~+/-]*\d)[\w.~+/-]{15,}[\w~+/-]=*)",
    ),
    Shape(
        "URL password",
        "@",
        r""":(?:\\*/){2}[^\s:/?#@"'\\]{0,200}:([^\s/?#"'\\{}<>]{1,500})@(?=[\w\[])""",
    ),
)

_TOKEN = re.compile(r"[\w.~+/=|%-]{20,}", re.ASCII)
_RUN = re.compile(r"[A-Za-z0-9]+")
_WORDS = re.compile(r"[A-Za-z_ -]+")


def find_keys(text: str) -> Iterator[tuple[Shape, re.Match[str]]]:
    """Group 1 of each match is the secret."""
    for shape in SHAPES:
        if shape.hint in text:
            for match in re.finditer(shape.pattern, text):
                yield shape, match


def looks_secret(value: str) -> bool:
    """Long and random, unlike `user:1`, `ETH`, a file name, a UUID or a `0x` address."""
    if not _TOKEN.fullmatch(value) or value.startswith("0x"):
        return False
    return any(
        not run.isalpha()
        and not run.isdigit()
        and (len(run) >= 20 or (len(run) >= 10 and not run.islower() and not run.isupper()))
        for run in _RUN.findall(value)
    )


def is_distinctive(value: str) -> bool:
    """Whether a credential can be masked wherever it occurs without masking ordinary words."""
    return len(value) >= (12 if _WORDS.fullmatch(value) or value.isdigit() else 8)
