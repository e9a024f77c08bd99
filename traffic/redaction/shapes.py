"""Find keys and tokens by their shape, wherever they stand.

To add a kind of key, add a row to `_KEYS`.
"""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from ..wire.runs import Alphabet
from .values import is_reference, looks_secret


class Shape(NamedTuple):
    name: str
    hint: str
    """A literal in every match: looking for it is far cheaper than running the pattern."""
    pattern: str
    """Compiled when its hint is first seen."""


_PRIVATE_KEY = r"[A-Z ]*PRIVATE KEY(?: BLOCK)?-----"
_BEFORE_A_KEY = (
    *(r"\\[nrt]", r"\\u[0-9a-fA-F]{4}", r"%[0-9A-F]{2}"),  # an escape
    *(r"\[[mK]", r"[\[;]\d[mK]", r"[\[;]\d\dm", r";\d\d\dm"),  # a colour code
    *(r"\A-", r"\n-", r"\\n-"),  # a line that a diff removes
)
"""A key starts a word, or follows one of these."""
_KEY_MATERIAL = r"(?:[^-]|-(?!-)){0,200}?[A-Za-z0-9+]{16}"
_MIXED = r"(?=[\w-]{0,60}[A-Z])(?=[\w-]{0,60}\d)"
_SLASH = r"\\{0,31}/"
_COMMAND_LINE = r"(?:[^\n\\|;]|\\{1,31}+[^nr]|(?<= )\\{1,31}+n){0,200}?"
_ARGUMENT = r"""[^\s"'\\`]"""


def _key(name: str, prefix: str, rest: str) -> Shape:
    """Describe a key by its prefix and a pattern for the rest.

    A pattern that starts with a literal is fast. So the prefix comes first, and only then does the
    pattern look back at what stands before it.
    """
    literal = re.escape(prefix)
    starts = [rf"(?<![\w-]{literal})"]
    starts += [f"(?<={before}{literal})" for before in _BEFORE_A_KEY]
    return Shape(name, prefix, rf"(?a)({literal}(?:{'|'.join(starts)}){rest})")


_KEYS = (
    _key("OpenAI or Anthropic key", "sk-", r"(?=[\w-]*(?:[A-Z0-9]|[a-z]{20}))[\w-]{20,}"),
    _key("Google API key", "AIza", r"[\w-]{30,45}(?![\w+/-])"),
    _key("Google access token", "ya29.", r"[\w.-]{20,}[\w-]"),
    _key("Google client secret", "GOCSPX-", r"[\w-]{20,}"),
    _key("AWS access key ID", "AKIA", r"[A-Z0-9]{16}(?![\w+])"),
    _key("AWS access key ID", "ASIA", r"[A-Z0-9]{16}(?![\w+])"),
    _key("Bedrock API key", "ABSK", r"QmVkcm9ja0FQSUtleS[A-Za-z0-9+/]{20,}=*"),
    _key("GitHub token", "gh", r"[pousr]_[A-Za-z0-9]{30,}"),
    _key("GitHub token", "ghs_", r"[A-Za-z0-9]{1,20}_eyJ[\w-]++\.[\w-]++\.[\w-]+"),
    _key("GitHub token", "github_pat_", r"\w{40,}"),
    _key("GitLab token", "glpat-", r"[\w-]{20,}(?:\.[0-9a-z]{2}\.?[0-9a-z]{7,9}\b)?"),
    _key("GitLab token", "gl", rf"(?:dt|rt|ptt|cbt|oas|agent|soat|ft|imt)-{_MIXED}[\w-]{{20,}}"),
    _key("Slack token", "xox", r"[abcdeoprs]-[A-Za-z0-9-]{15,}"),
    _key("Stripe key", "sk_", r"(?:live|test|prod)_[A-Za-z0-9]{16,}"),
    _key("Stripe key", "rk_", r"(?:live|test|prod)_[A-Za-z0-9]{16,}"),
    _key("Hugging Face token", "hf_", r"[A-Za-z0-9]{30,}"),
    _key("Groq key", "gsk_", r"[A-Za-z0-9]{30,}"),
    _key("xAI key", "xai-", r"[A-Za-z0-9]{30,}"),
    _key("Perplexity key", "pplx-", r"[A-Za-z0-9]{30,}"),
    _key("Replicate token", "r8_", r"[A-Za-z0-9]{30,}"),
    _key("Tavily key", "tvly-", r"(?:dev-|prod-)?[A-Za-z0-9][\w-]{20,}"),
    _key("LangSmith key", "lsv2_", r"\w{30,}"),
    _key("npm token", "npm_", r"[A-Za-z0-9]{36}"),
    _key("SendGrid key", "SG.", r"[\w-]{16,}\.[\w-]{16,}"),
    _key("Gemini key", "AQ.", rf"{_MIXED}[\w-]{{30,}}"),
    _key("Google refresh token", "1//0", rf"{_MIXED}[\w-]{{40,}}"),
    _key("OpenAI ephemeral key", "ek_", r"(?=[A-Za-z]{0,40}\d)[A-Za-z0-9]{20,}"),
    _key("Bedrock API key", "bedrock-api-key-", r"[A-Za-z0-9+/]{28,}=*"),
    _key("Slack token", "xapp-", r"\d-[A-Za-z0-9-]{20,}"),
    _key("PyPI token", "pypi-Ag", r"E[\w-]{40,}"),
    _key("RubyGems key", "rubygems_", r"[0-9a-f]{48}"),
    _key("Docker token", "dckr_", r"[po]at_[\w-]{24,}"),
    _key("webhook secret", "whsec_", r"[A-Za-z0-9+/]{24,}=*"),
    _key("Hugging Face token", "api_org_", r"[A-Za-z]{34}"),
    _key("NVIDIA key", "nvapi-", r"[\w-]{40,}"),
    _key("Pinecone key", "pcsk_", r"\w{40,}"),
    _key("Supabase key", "sb_secret_", r"[\w-]{20,}"),
    _key("Supabase token", "sbp_", r"[0-9a-f]{40}"),
    _key("Databricks token", "dapi", r"[0-9a-f]{32}(?:-\d)?"),
    _key("DigitalOcean token", "do", r"[opr]_v1_[0-9a-f]{64}"),
    _key("Doppler token", "dp.", r"(?:pt|ct|sa|st(?:\.[\w-]{1,35})?)\.[A-Za-z0-9]{40,}"),
    _key("Vault token", "hv", rf"[sb]\.{_MIXED}[\w-]{{24,}}"),
    _key("1Password token", "ops_eyJ", r"[\w+/-]{100,}=*"),
    _key("age key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{58}"),
    _key("Alibaba access key ID", "LTAI", r"[A-Za-z0-9]{20}(?![\w+/])"),
    _key("Artifactory key", "AKCp", r"[A-Za-z0-9]{69}(?![\w+/])"),
    _key("Atlassian token", "ATATT3", r"[\w=-]{100,}"),
    _key("Fly.io token", "fm2_", r"[A-Za-z0-9+/]{100,}=*"),
    _key("Grafana token", "glsa_", r"\w{41}"),
    _key("Grafana token", "glc_", r"[A-Za-z0-9+/]{32,}=*"),
    _key("Heroku key", "HRKU-", r"[\w-]{36,}"),
    _key("Linear key", "lin_api_", r"[A-Za-z0-9]{40}"),
    _key("New Relic key", "NRAK-", r"[A-Za-z0-9]{27}"),
    _key("Notion token", "ntn_", r"[A-Za-z0-9]{40,}"),
    _key("OpenShift token", "sha256~", r"[\w-]{43}"),
    _key("PlanetScale token", "pscale_", r"(?:tkn|pw|oauth)_[\w-]{32,}"),
    _key("Postman key", "PMAK-", r"[0-9a-f-]{59}"),
    _key("Pulumi token", "pul-", r"[0-9a-f]{40}"),
    _key("Brevo key", "xkeysib-", r"[A-Za-z0-9-]{64,}"),
    _key("Sentry token", "sntry", r"[su]_[\w+/=]{60,}"),
    _key("Shopify token", "shp", r"(?:at|ca|pa|ss)_[0-9a-fA-F]{32}"),
    _key("Square token", "sq0", r"(?:atp|csp)-[\w-]{22,}"),
    _key("Docker Swarm token", "SWM", r"(?:TKN|KEY)-1-[A-Za-z0-9+/-]{40,}"),
    _key("Tailscale key", "tskey-", r"[a-z]+-[\w-]{20,}"),
    _key("JSON Web Token", "eyJ", r"[\w-]{8,}+\.eyJ[\w-]{4,}+\.[\w-]{8,}"),
    Shape("Azure client secret", "Q~", r"(?a)(?<![\w~.-])([\w~.-]{3}\dQ~[\w~.-]{31,34})(?![\w~])"),
    Shape("Terraform token", ".atlasv1.", r"(?a)\.atlasv1\.([\w=-]{60,})"),
    Shape("Airtable token", "pat", r"(?a)(pat[A-Za-z0-9]{14}\.[0-9a-f]{64})"),
)
"""Each hint here is part of a word of 20 characters or more."""

_REST_OF_PGPASS_LINE = (
    r"""(?:(?:[A-Za-z_][\w.@-]{0,62}|\*):){2}([^\s:"\\]{4,})(?=["\r\n]|\\+[nr"]|\Z)"""
)
"""What follows the host and port: `database:user:password`."""

_BOOTSTRAP_TOKEN = (
    r"(?a)(?:(?<![\w.-])|(?<=\\n))(?=[a-z.]{0,22}\d)([a-z0-9]{6}\.[a-z0-9]{16})(?![\w(])"
)
_IDENTIFIED_BY = (
    r"""(?i)(?:USER|ROLE|TO) \S{1,99} IDENTIFIED (?:WITH \w+ )?BY \\*["']([^\s"'\\]{4,})\\*["']"""
)
_UP_TO_HOST = r"""([^\s"'\\@]{4,200})@"""
_PASSWORD_HASH = (
    r"\$(?:(?:2[aby]|[156y]|apr1|argon2id?)\$|4096:(?=[\w+/=]++\$[\w+/=]++:))"
    r"([\w=,$+/.]{30,300}+(?:(?<==):[\w+/]{43}=)?)"
)
"""As `crypt` writes one. The password can be guessed from it."""
_KEY_IN_PATH = rf"{_SLASH}(?![a-z]{{2,5}}_)((?=[A-Za-z_-]{{0,40}}\d)[\w-]{{20,200}}+)(?![.%:])"
_BEFORE_KEY_IN_PATH = (
    "/api",
    "/key",
    "/apikey",
    "/api_key",
    "/api-key",
    "/token",
    "/hooks",
    "/webhook",
)
"""In a path, an ID follows the name of its collection. A key follows the version, or these."""
_NEXT_CELL = r"""(?:[ \t,;:|"']|\\{1,31}+[t"]){1,40}+"""
_AFTER_AWS_ID = (
    rf"[A-Z0-9]{{16}}(?:{_NEXT_CELL}[\w:.+-]{{1,39}}+){{0,4}}?{_NEXT_CELL}"
    r"(?=[a-z\d+/]{0,39}[A-Z])(?=[A-Z\d+/]{0,39}[a-z])"
)
"""Leads from a key's ID to a later cell of its row that has letters in both cases."""
_AWS_SECRET = r"[A-Za-z0-9+/]{40}"


def _after_flag(program: str, flag: str) -> Shape:
    return _in_command(program, rf"""{program}\w{{0,8}} (?:[\w .=:/@-]{{0,100}}? )??{flag} ?""")


def _after_user(program: str, verb: str, arguments: int) -> Shape:
    """Describe a password that follows the verb after so many other arguments."""
    return _in_command(program, rf"{program} {verb}(?: [\w.:/@-]{{1,99}}){{{arguments}}} ")


def _piped_to(reader: str) -> Shape:
    start = r"(?:echo(?: -n)?|printf(?: %s)?) "
    return _in_command(reader, start, rf"""(?=\\*["']? ?\| ?[\w .=:/@$-]{{0,150}}?{reader})""")


def _in_command(hint: str, before: str, after: str = "") -> Shape:
    password = rf"""\\*["']?(?!\$[({{a-z])({_ARGUMENT}{{4,200}})"""
    return Shape("command-line password", hint, before + password + after)


_IN_CONTEXT = (
    Shape(
        "Slack webhook",
        "hooks.slack.com",
        rf"hooks\.slack\.com{_SLASH}(?:services|workflows|triggers)"
        rf"(?:{_SLASH}[A-Z0-9]{{1,20}}){{2,3}}{_SLASH}([A-Za-z0-9]{{16,}})",
    ),
    Shape(
        "Discord webhook",
        "discord",
        rf"(?a)\.com{_SLASH}api{_SLASH}webhooks{_SLASH}\d{{1,25}}{_SLASH}([\w-]{{60,}})",
    ),
    *(
        Shape("AWS secret key", start, rf"{start}{_AFTER_AWS_ID}({_AWS_SECRET})(?![\w+/=.-])")
        for start in ("AKIA", "ASIA")
    ),
    Shape(
        "AWS session token",
        "ASIA",
        rf"ASIA{_AFTER_AWS_ID}{_AWS_SECRET}{_NEXT_CELL}([A-Za-z0-9+/]{{100,}}=*)",
    ),
    Shape("Teams webhook", "IncomingWebhook", rf"IncomingWebhook{_SLASH}([0-9a-f]{{32}})"),
    Shape("Telegram bot token", ":AA", r"(?a):(?<=\d{8}:)(AA[\w-]{33})(?![\w-])"),
    Shape(
        "command-line password",
        "curl ",
        rf"curl (?:{_COMMAND_LINE} )??(?:-u|--user) "
        rf"""\\*["']?[\w.@-]{{1,80}}:({_ARGUMENT}{{4,}})""",
    ),
    Shape(
        "command-line password",
        "mysql",
        rf"""mysql\w{{0,5}} (?:[\w .=-]{{0,100}}? )??-p'?({_ARGUMENT}{{4,}})""",
    ),
    Shape(
        "password in code",
        "uth",
        r"""uth(?:=|(?<=BasicAuth))\(\\*["'][\w.@-]{1,80}\\*["'], ?\\*["']"""
        rf"""((?=[A-Za-z]{{0,40}}[^A-Za-z\s"'\\]){_ARGUMENT}{{6,}})""",
    ),
    Shape(".pgpass password", "432:", rf"[56]432:{_REST_OF_PGPASS_LINE}"),
    Shape(".pgpass password", ":*:", rf":\*:{_REST_OF_PGPASS_LINE}"),
    Shape("Go DSN password", "@tcp(", r"""(?<=\w):([^\s:"'\\{}<>%]{4,200})@tcp\("""),
    Shape(
        "command-line password",
        "docker login",
        rf"""docker login (?:[\w .=:/@-]{{0,100}}? )??-p \\*["']?({_ARGUMENT}{{4,}})""",
    ),
    _after_flag("sshpass", "-p"),
    _after_flag("redis-cli", "-a"),
    _after_flag("mongo", "-p"),
    _after_flag("sqlcmd", "-P"),
    _after_flag("az login", "-p"),
    _after_flag("ldap", "-w"),
    _after_user("rabbitmqctl", "(?:add_user|change_password)", 1),
    _after_user("htpasswd", r"-\w{0,4}b\w{0,4}", 2),
    _after_user("mc alias", "set", 3),
    _piped_to("--password-stdin"),
    _piped_to("--with-token"),
    _piped_to("sudo -S"),
    _piped_to("chpasswd"),
    *(Shape("Kubernetes token", word, _BOOTSTRAP_TOKEN) for word in ("token", "TOKEN")),
    Shape("key in a URL", "/v", rf"/v\d{{1,2}}{_KEY_IN_PATH}"),
    *(Shape("key in a URL", word, word + _KEY_IN_PATH) for word in _BEFORE_KEY_IN_PATH),
    *(Shape("SQL password", word, _IDENTIFIED_BY) for word in ("IDENTIFIED ", "identified ")),
    Shape("Oracle password", "sqlplus", rf"sqlplus (?:-\w+ )?\w+/{_UP_TO_HOST}"),
    Shape("Oracle password", "oracle:", rf"oracle:\w+:\w+/{_UP_TO_HOST}"),
    Shape("Redis password", "SETUSER ", rf"SETUSER [\w ~*+@:-]{{1,100}}>({_ARGUMENT}{{4,200}})"),
    Shape("password hash", "$", _PASSWORD_HASH),
    Shape("password hash", "md5", r"md5(?<!\wmd5)([0-9a-f]{32})\b"),
    Shape("K3s token", "::", r"(K10[0-9a-f]{64}::[\w.]{1,40}:\w{8,200})"),
    Shape(
        "private key",
        "-----BEGIN ",
        (
            rf"(-----BEGIN {_PRIVATE_KEY}(?={_KEY_MATERIAL})"
            r"(?:[\w\s+/=:,.→|]|-(?!-)|\\+[nrt/u])*+"
            rf"(?:-----END {_PRIVATE_KEY})?)"
        ),
    ),
    Shape(
        "bearer token",
        "Bearer ",
        r"(?a)Bearer ((?=[\w.~+/-]*\d)[\w.~+/-]{15,}[\w~+/-]=*)",
    ),
    Shape("key in a URL", "@", rf":{_SLASH}{_SLASH}([\w-]{{20,200}}+)@"),
    Shape(
        "URL password",
        "@",
        r""":(?:\\*/){2}[^\s:/?#@"'\\]{0,200}:([^\s/?#"'\\{}<>]{1,500})@(?=[\w\[])""",
    ),
)

SHAPES = _KEYS + _IN_CONTEXT

_KEY_LETTERS = Alphabet(string.ascii_letters + string.digits + "_.~+/=-")


def find_keys(text: str) -> Iterator[tuple[Shape, re.Match[str]]]:
    """Yield each match with its shape. Group 1 of the match is the secret."""
    for shape in _hinted_shapes(text):
        for match in re.finditer(shape.pattern, text):
            if shape.name == "key in a URL" and not looks_secret(match[1]):
                continue
            if not is_reference(match[1]):
                yield shape, match


def _hinted_shapes(text: str) -> list[Shape]:
    """List the shapes whose hint is in the text."""
    shapes: list[Shape] = []
    # Many hints are looked for, so only in the words that are long enough to be keys.
    if words := " ".join(text[start:end] for start, end in _KEY_LETTERS.runs(text, 20)):
        # One character is found many times faster than a word. An image in base64 has none of
        # these, which rules out most hints at once.
        absent = {mark for mark in "_-.~" if mark not in words}
        shapes += [each for each in _KEYS if absent.isdisjoint(each.hint) and each.hint in words]
    return shapes + [each for each in _IN_CONTEXT if each.hint in text]
