"""Read and write JSON without losing anything.

orjson does nearly all the work. It rounds an integer past 64 bits, and refuses `NaN` and a lone
surrogate; a request that holds one must still match exactly, so those take the standard parser.
"""

import json
import math
import re
from decimal import Decimal, InvalidOperation
from typing import Self

import orjson

from ..limits import JSON_DEPTH

type Json = bool | int | float | str | list[Json] | dict[str, Json] | None
type JsonPath = tuple[str | int, ...]

# With every digit turned into 0, a plain search finds the numbers that are too long for orjson.
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789eE", b"000000000..")
_PAST_53_BITS, _PAST_64_BITS = b"0" * 16, b"0" * 19
_ORJSON_DEPTH = 254
_PLAIN_KEY = re.compile(r"[A-Za-z_][\w-]*")


class _ExactNumber(float):
    """A number that no float holds, kept as it was written."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


class Spelled:
    """A value that is already JSON. For a string, orjson would reserve up to 16 times its size."""

    def __init__(self, json: bytes) -> None:
        self.json = json


def _as_fragment(value: object) -> orjson.Fragment:
    if not isinstance(value, Spelled):
        raise TypeError
    return orjson.Fragment(value.json)


def loads(data: bytes | str) -> Json:
    """Parse JSON, or raise `ValueError`."""
    if isinstance(data, str):
        data = data.encode(errors="surrogatepass")
    if not _may_be_rounded(data.translate(_DIGITS_AS_ZEROS)):
        try:
            return orjson.loads(data)
        except orjson.JSONDecodeError:
            pass
    try:
        return json.loads(data.decode(), parse_float=_parse_float, parse_constant=_ExactNumber)
    except (RecursionError, InvalidOperation) as error:
        raise ValueError("nested too deeply, or a number out of range") from error


def container(data: bytes | str) -> dict[str, Json] | list[Json] | None:
    """Parse a JSON object or array. Return `None` for anything else, or if it is too deep."""
    if data[:64].lstrip()[:1] not in ("{", "[", b"{", b"["):
        return None
    try:
        value = loads(data)
    except ValueError:
        return None
    if not isinstance(value, dict | list):
        return None
    if len(data) < 2 * JSON_DEPTH or _within_depth(value):  # Each level takes two characters.
        return value
    return None


def is_too_deep(value: Json) -> bool:
    return isinstance(value, dict | list) and not _within_depth(value)


def dumps(value: Json, *, sort: bool = False) -> bytes:
    try:
        return orjson.dumps(value, _as_fragment, orjson.OPT_SORT_KEYS if sort else 0)
    except TypeError:
        return _dumps_slowly(value, sort).encode()


def text(value: Json, *, sort: bool = False) -> str:
    return dumps(value, sort=sort).decode()


def canonical(value: Json) -> bytes:
    """Write JSON with sorted keys. Equal values give equal bytes, except that 1.0 is not 1."""
    return dumps(value, sort=True)


def identical(a: Json, b: Json) -> bool:
    """Compare strictly. Python's `==` alone would take `true` for `1`."""
    if a is b:
        return True
    if a != b:
        return False
    return isinstance(a, str) or canonical(a) == canonical(b)


def identical_in_order(a: Json, b: Json) -> bool:
    """Compare strictly, and the order of keys too."""
    if a is b:
        return True
    if a != b:
        return False
    return isinstance(a, str) or dumps(a) == dumps(b)


def same_number(a: Json, b: Json) -> bool:
    """Tell whether both are numbers of the same value, as 1 and 1.0 are."""
    if isinstance(a, bool) or isinstance(b, bool):
        return False
    if not isinstance(a, int | float) or not isinstance(b, int | float):
        return False
    x, y = text(a), text(b)
    return x == y or Decimal(x) == Decimal(y)


def is_standard(value: Json) -> bool:
    """Tell whether every JSON parser can read it: it holds no `NaN` or `Infinity`."""
    if isinstance(value, dict):
        return all(map(is_standard, value.values()))
    if isinstance(value, list):
        return all(map(is_standard, value))
    return not isinstance(value, _ExactNumber) or value.text[-1].isdigit()


def standard(value: Json) -> Json:
    """Return a copy in which each number that no float holds, such as `NaN`, is a string."""
    if isinstance(value, dict):
        return {key: standard(child) for key, child in value.items()}
    if isinstance(value, list):
        return [standard(item) for item in value]
    return value.text if isinstance(value, _ExactNumber) else value


def value_at(node: Json, path: JsonPath) -> Json:
    """Follow a path. Where it leads nowhere, the result is `None`."""
    for key in path:
        if isinstance(node, dict) and isinstance(key, str):
            node = node.get(key)
        elif isinstance(node, list) and isinstance(key, int) and key < len(node):
            node = node[key]
        else:
            return None
    return node


def format_path(path: JsonPath) -> str:
    """Write `("$", "messages", 2, "a b")` as `$.messages[2]["a b"]`."""
    root, *parts = path
    written = str(root)
    for part in parts:
        if isinstance(part, str) and _PLAIN_KEY.fullmatch(part):
            written += f".{part}"
        else:
            written += f"[{text(part)}]"
    return written


def _may_be_rounded(zeros: bytes) -> bool:
    return _PAST_53_BITS in zeros and (_PAST_64_BITS in zeros or _PAST_53_BITS + b"." in zeros)


def _parse_float(text: str) -> float:
    number = float(text)
    if math.isfinite(number) and Decimal(text) == Decimal(repr(number)):
        return number
    return _ExactNumber(text)


def _within_depth(value: Json) -> bool:
    # orjson's own depth check is the only fast one. So the value is wrapped in enough lists
    # for orjson's limit to become ours.
    padded = value
    for _ in range(_ORJSON_DEPTH - JSON_DEPTH):
        padded = [padded]
    try:
        orjson.dumps(padded)
    except TypeError:
        level = [value]
        for _ in range(JSON_DEPTH):
            level = [child for parent in level for child in _children(parent)]
        return not any(isinstance(child, dict | list) for child in level)
    return True


def _children(value: Json) -> list[Json]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def _dumps_slowly(value: Json, sort: bool) -> str:
    """Write JSON with no recursion, so that any depth will do. On the stack, bytes are output."""
    out: list[str] = []
    stack: list[Json | bytes | Spelled] = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, bytes):
            out.append(item.decode())
        elif isinstance(item, Spelled):
            out.append(item.json.decode())
        elif isinstance(item, dict | list):
            stack += reversed(_pieces(item, sort))
        else:
            out.append(item.text if isinstance(item, _ExactNumber) else _scalar(item))
    return "".join(out)


def _pieces(value: dict[str, Json] | list[Json], sort: bool) -> list[Json | bytes]:
    """List its members with the punctuation between them."""
    pieces: list[Json | bytes] = []
    if isinstance(value, list):
        for item in value:
            pieces += [b",", item]
        return [b"[", *pieces[1:], b"]"]
    for key in sorted(value) if sort else value:
        pieces += [b",", key, b":", value[key]]
    return [b"{", *pieces[1:], b"}"]


def _scalar(value: Json) -> str:
    """UTF-8 holds everything but a lone surrogate, which becomes its JSON escape."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
