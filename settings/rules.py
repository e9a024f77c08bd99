"""Read the user's `ignore` rules, which say what may differ."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from urllib.parse import unquote, urlsplit

from ..traffic.text import printable
from ..traffic.user_names import checked, names_in
from ..traffic.user_patterns import as_meant
from ..traffic.wire.fieldpath import FieldPath
from ..traffic.wire.jsontree import JsonPath

_ROOTS = ("$", "query", "form", "body", "url", "method", "headers", "files", "outcome")
_HOST_AND_PATH = re.compile(r"[\w.*-]*(?::\d+)?(?:/\S*)?")
_SCHEME = re.compile(r"(?i)^(?:http|ws)s?://")
_BETWEEN_PATHS = re.compile(r"[,;|\s]+(?=/)")

# A host's name may start as a field does: `query.wikidata.org`, `body.example.com`.
_STARTS_AS_FIELD = re.compile(r"(?:query|form|body|url|method|headers|files|outcome)(?:$|[.\[])")
_HAS_NAMED_PARTS = ("query.", "form.", "headers.", "files.", "outcome.")
_URL_FIELDS = ("url.path", "url.origin", "url.*")
_DOMAIN = re.compile(
    r"(?i)(?:[\w*-]+\.){2,}"
    r"(?:com|org|net|edu|gov|io|ai|co|dev|app|cloud|tech|xyz|internal|local|localhost|example|test"
    r"|eu|us|uk|de|fr|nl|ch|ru|cn|jp|kr|au|ca|br)"
)


@dataclass(frozen=True)
class Rule:
    """`host` and `path` choose calls, `field` a place in them, and `regex` a part of its text.

    With neither `field` nor `regex`, the whole call is left out of the trajectory.
    """

    host: str | None = None
    path: str | None = None
    field: str | None = None
    regex: str | None = None

    def __post_init__(self) -> None:
        if not self.parts:
            raise ValueError("a rule needs a host, a path, a field or a regex")
        if self._field and self._field.root not in _ROOTS:
            raise ValueError(f"field {self.field!r} must start with one of {', '.join(_ROOTS)}")
        try:
            _ = self.pattern
        except re.error as error:
            raise ValueError(f"regex {self.regex!r} is not valid: {error}") from None

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.parts.items())

    @classmethod
    def parse(cls, text: str) -> "Rule":
        """Read the short form that `--ignore` takes."""
        name, _, value = text.partition(":")
        if name.lower() in ("host", "path", "field", "regex"):
            return cls(**{name.lower(): value})
        if _SCHEME.match(text):
            return cls(host=text)
        if _is_field(text):
            return cls(field=text)
        if _HOST_AND_PATH.fullmatch(text):
            host, slash, path = text.partition("/")
            return cls(host=host or None, path=slash + path or None)
        raise ValueError(f"{text!r} is no JSONPath, host or path; write a pattern as regex:PATTERN")

    def as_meant(self) -> list["Rule"]:
        """Read a rule that a user wrote. It gives one rule for each host and path that it lists."""
        regex = self.regex and as_meant(self.regex)
        field = self.field
        if field and field.startswith("headers"):
            field = field.lower()
        rules: list[Rule] = []
        for address in names_in(self.host) if self.host else [""]:
            host, slash, rest = _SCHEME.sub("", address).partition("/")
            if rest and self.path:
                raise ValueError(f"host {address!r} has a path, and so has its rule")
            paths = [slash + rest] if rest else _paths_in(self.path)
            rules += [Rule(host or None, path, field, regex) for path in paths]
        return rules

    @property
    def parts(self) -> dict[str, str]:
        named = {"host": self.host, "path": self.path, "field": self.field, "regex": self.regex}
        return {name: value for name, value in named.items() if value}

    def as_toml(self, table: str = "ignore") -> str:
        lines = [f"[[{table}]]"]
        for key, value in self.parts.items():
            if key == "regex":  # Else it would be read back as a slip.
                value = re.sub("\\\\?([\v\f])|([\0-\b])", _as_escape, value)
            lines.append(f"{key} = {toml_string(value)}")
        return "\n".join(lines)

    @property
    def is_whole_call(self) -> bool:
        return not self.field and not self.regex

    @cached_property
    def pattern(self) -> re.Pattern[str] | None:
        """Compile `regex`. To search with it, use `traffic.timed_pattern`, which cannot stall."""
        return re.compile(self.regex) if self.regex else None

    @cached_property
    def _field(self) -> FieldPath | None:
        return FieldPath(self.field) if self.field else None

    def applies_to(self, url: str) -> bool:
        parts = urlsplit(url)
        hosts = (parts.hostname or "", parts.netloc.lower())
        if self.host and not any(fnmatchcase(host, self.host.lower()) for host in hosts):
            return False
        paths = (unquote(parts.path) or "/", parts.path)
        return not self.path or any(fnmatchcase(path, self.path) for path in paths)

    def covers(self, path: JsonPath) -> bool:
        return self._field is None or self._field.covers(path)


def parse_rules(texts: Iterable[str]) -> list[Rule]:
    """Read what `--ignore` and a test's `ignore` take. One text may list several rules."""
    rules: list[Rule] = []
    for text in texts:
        # A pattern or a quoted key may hold any character.
        is_one = re.match(r"(?i)regex:|host:|path:", text) or re.search(r"""\[\s*["']""", text)
        for part in [text] if is_one else _listed_rules(text):
            rules += Rule.parse(part).as_meant()
    return rules


def _listed_rules(text: str) -> Sequence[str]:
    """Take a text apart only if no part is a plain word, as those of a bare pattern would be."""
    parts = re.split(r"[,\s]+", text.strip(", "))
    return parts if all(re.search(r"[./:]|^localhost$", part) for part in parts) else [text]


def _paths_in(text: str | None) -> list[str | None]:
    if not text:
        return [None]
    paths: list[str | None] = []
    for path in _BETWEEN_PATHS.split(checked(text).strip()):
        if re.search(r"\?\w+=", path):
            raise ValueError(
                f"path {path!r} has a query. Name a value in it as the field query.NAME"
            )
        if _SCHEME.match(path):
            raise ValueError(f"path {path!r} is a URL. Give it as the host")
        paths.append(path if path.startswith(("/", "*", "?", "[")) else f"/{path}")
    return paths


def _is_field(text: str) -> bool:
    """Tell a field from a host. Raise `ValueError` if it may well be either."""
    if text.startswith("$"):
        return True
    if not _STARTS_AS_FIELD.match(text):
        return False
    if text in _ROOTS or text in _URL_FIELDS or not _HOST_AND_PATH.fullmatch(text):
        return True
    host = re.split("[:/]", text)[0]
    is_domain = bool(_DOMAIN.fullmatch(host))
    has_named_parts = text.startswith(_HAS_NAMED_PARTS)
    if has_named_parts and not is_domain:
        return True
    if not has_named_parts and is_domain:
        return False
    if host != text:  # No field has a port or a path.
        return False
    message = f"{text!r} may be a host or a field: write host:{text} or field:{text}"
    if text.startswith("body."):
        message += f". A field of a JSON body is ${text.removeprefix('body')}"
    raise ValueError(message)


def _as_escape(control: re.Match[str]) -> str:
    return f"\\x{ord(control[0][-1]):02x}"


def toml_string(text: str) -> str:
    if "'" not in text and printable(text) == text:
        return f"'{text}'"
    return printable(json.dumps(text, ensure_ascii=False))
