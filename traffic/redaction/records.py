"""Tell which values of a record are secrets by what stands around them.

A field's own name is often just `value`. What it holds is told by a field beside it, by the name
of the record, by the heading of its column, or by the kind of document. Each rule here looks at one
map or list, and gives the paths from it to its secrets.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ..wire.jsontree import Json, JsonPath, value_at
from ..wire.late_regex import late_regex
from ..wire.walk import children, with_value
from . import groups, names, values
from .fields import is_secret

type Record = dict[str, Json]

REACH = 4
"""The longest path from a record to a secret that it tells of, lists and maps of values aside."""

_VALUE = late_regex(r"value$|^(?:val|computed|raw|result|default|setting)$")
_LABEL = late_regex(r"(?:name|key|label)$|^(?:id|variable|field|property|parameter|purpose)$")
_FLAG = late_regex(r"(?:is)?(?:sensitive|secret|masked|secured?|concealed)")
_SECRET_TYPE = late_regex(
    r"(?i)secure_?string|concealed|secret(?:_?text)?|password|sensitive|encrypted"
)
_ONLY_KEYS_HAVE = late_regex(
    r"^(?:scopes?|permissions|acl|last4|revoked|stagekeys|keyname|keyid|apikey|lastused\w*)$"
)
_TELLS_WHERE = late_regex(
    r"(?i)(?:user(?:name)?|login|host(?:name)?|port|database|name|namespace|region|engine|type"
    r"|\.crt|\.pub)\Z"
)
"""The members of a stored secret that say what it is for."""
_BLOB = late_regex(r"secretbinary|plaintext|privatekeydata")
_RESOURCE = late_regex(r"random_password|.*_secret_version|aws_ssm_parameter|.*_vault_secret")
_ADDRESS_OF_A_SECRET = late_regex(r"\S*/secrets/[^\s/]+(?:/\S+)?")


class SecretPath(NamedTuple):
    path: JsonPath
    is_encoded: bool = False
    """Whether clients decode it from base64."""


def secrets_of(node: Json) -> Iterator[SecretPath]:
    """Yield the place of each secret that this map or list tells of."""
    if isinstance(node, list):
        yield from _in_list(node)
    elif isinstance(node, dict):
        for rule in _rules_for(tuple(node)):
            yield from rule(node)


def is_secret_at(root: Json, path: JsonPath, value: str) -> bool:
    """Tell whether this value would be a secret, if it stood at this path."""
    changed: Json = value
    for depth in range(len(path) - 1, max(len(path) - 2 * REACH, -1), -1):
        changed = with_value(value_at(root, path[:depth]), path[depth : depth + 1], changed)
        if any(place.path == path[depth:] for place in secrets_of(changed)):
            return True
    return False


def in_columns(headings: Sequence[Json], rows: Sequence[Json]) -> Iterator[tuple[int, int]]:
    """Yield the row and column of each secret in a table."""
    titles = [_title(heading) for heading in headings]
    named = [column for column, title in enumerate(titles) if names.field(title)]
    for number, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != len(titles):
            continue
        for column in named:
            if isinstance(cell := row[column], str) and _is_secret_cell(titles[column], cell):
                yield number, column
        for place in secrets_of(dict(zip(titles, row, strict=True))):
            if len(place.path) == 1:
                yield number, titles.index(str(place.path[0]))


def stored_secrets(node: Json) -> list[str]:
    """List the members to mask in something that is a secret as a whole."""
    members = _strings(node, ("",), REACH)
    return [value for path, value in members if is_stored_secret(str(path[-1]), value)]


def is_stored_secret(name: str, value: str) -> bool:
    """Judge a member of something that is known to be a secret as a whole."""
    return not _TELLS_WHERE.search(name) and _may_be_secret(value)


@lru_cache(maxsize=4096)
def _rules_for(keys: tuple[str, ...]) -> list[Callable[[Record], Iterator[SecretPath]]]:
    """Choose the rules that may apply. Most records have the same few keys, and need none."""
    plain = {names.letters(key) for key in keys}
    needs = (
        (_beside_a_label, any(map(_VALUE.search, plain))),
        (_in_a_key_record, any(map(_ONLY_KEYS_HAVE.search, plain))),
        (_under_a_name, any(names.field(key) or groups.is_group(key) for key in keys)),
        (_in_a_blob, any(map(_BLOB.fullmatch, plain))),
        (_in_kubernetes, bool(plain & {"data", "stringdata"})),
        (_in_a_secret_store, bool(plain & {"value", "payload", "data"})),
        (_in_terraform, "type" in plain and bool(plain & {"instances", "values"})),
        (_in_rows, bool(plain & {"columns", "fields", "headers", "cols"})),
    )
    return [rule for rule, is_needed in needs if is_needed]


def _beside_a_label(record: Record) -> Iterator[SecretPath]:
    """Read `{"name": "DB_PASSWORD", "value": …}` and `{"sensitive": true, "value": …}`."""
    labels: list[str] = []
    is_marked = False
    for key, said in record.items():
        plain = names.letters(key)
        if _FLAG.fullmatch(plain) and said in (True, "true"):
            is_marked = True
        elif isinstance(said, str) and plain in ("type", "kind"):
            is_marked = is_marked or bool(_SECRET_TYPE.fullmatch(said))
        elif isinstance(said, str) and _LABEL.search(plain):
            labels.append(said)
    for key in _value_keys(record):
        value = record[key]
        if is_marked:
            yield from _members(record, (key,))
        elif isinstance(value, str) and any(_is_named(label, value) for label in labels):
            yield SecretPath((key,))


def _in_a_key_record(record: Record) -> Iterator[SecretPath]:
    """Read a record that describes a key, by its scopes for example, and also holds it."""
    for key, value in record.items():
        if key.lower() in ("key", "value", "encoded") and isinstance(value, str):
            if values.looks_secret(value):
                yield SecretPath((key,))


def _under_a_name(record: Record) -> Iterator[SecretPath]:
    """Read `{"DB_PASSWORD": {"value": …}}`, and maps and lists of secrets such as `api_keys`."""
    for name, inner in record.items():
        if isinstance(inner, dict):
            held = _value_keys(inner)
            for key, value in inner.items():
                if not isinstance(value, str):
                    continue
                is_its_value = key in held and key != "default" and _is_named(name, value)
                if is_its_value or groups.is_secret_member(name, key, value):
                    yield SecretPath((name, key))
        elif isinstance(inner, list) and groups.is_group(name):
            # Plain `keys` may be a cache's, unless they come with a credential.
            has_credential = any(names.field(other) == "credential" for other in record)
            group = "secrets" if name == "keys" and has_credential else name
            for number, item in enumerate(inner):
                for path, value in _strings(item, (name, number), depth=1):
                    is_its_value = path[-1] in (number, "value", "key")
                    if is_its_value and groups.is_secret_item(group, value):
                        yield SecretPath(path)


def _in_a_blob(record: Record) -> Iterator[SecretPath]:
    for key, value in record.items():
        if _BLOB.fullmatch(names.letters(key)) and isinstance(value, str):
            if values.is_base64(value):
                yield SecretPath((key,), is_encoded=True)


def _in_kubernetes(record: Record) -> Iterator[SecretPath]:
    """Read a Secret. In a list of them it has no `kind`, but it has a `type`."""
    has_its_type = str(record.get("type")).startswith(("Opaque", "kubernetes.io/", "helm.sh/"))
    if record.get("kind") == "Secret" or has_its_type:
        yield from _members(record, ("data",), is_encoded=True)
        yield from _members(record, ("stringData",))


def _in_a_secret_store(record: Record) -> Iterator[SecretPath]:
    """Read the answers of Azure's Key Vault, Google's Secret Manager and HashiCorp's Vault."""
    address = record.get("id") or record.get("name")
    if isinstance(address, str) and _ADDRESS_OF_A_SECRET.fullmatch(address):
        if isinstance(record.get("value"), str):
            yield from _members(record, ("value",))
        yield from _members(record, ("payload", "data"), is_encoded=True)
    metadata = record.get("metadata")
    if (record.get("mount_type") == "kv" and value_at(record, ("data", "metadata")) is None) or (
        isinstance(metadata, dict) and "destroyed" in metadata
    ):
        yield from _members(record, ("data",))


def _in_terraform(resource: Record) -> Iterator[SecretPath]:
    """Read a resource that holds a secret by its type, or that lists its sensitive values."""
    marks = resource.get("sensitive_values")
    for name, mark in marks.items() if isinstance(marks, dict) else ():
        if mark is True:
            yield from _members(resource, ("values", name))
    instances = resource.get("instances")
    if isinstance(instances, list) and _RESOURCE.fullmatch(str(resource.get("type"))):
        for number in range(len(instances)):
            for name in ("result", "value", "bcrypt_hash"):
                yield from _members(resource, ("instances", number, "attributes", name))


def _in_rows(result: Record) -> Iterator[SecretPath]:
    """Read a query's result that has its headings in one list, and its rows in another."""
    lists = {key: value for key, value in result.items() if isinstance(value, list)}
    for key, headings in lists.items():
        if key.lower() in ("columns", "fields", "headers", "cols"):
            for name, rows in lists.items():
                yield from (SecretPath((name, *cell)) for cell in in_columns(headings, rows))


def _in_list(items: list[Json]) -> Iterator[SecretPath]:
    """Read a table whose first row has the headings, and the words of a command."""
    if items and isinstance(items[0], list) and all(isinstance(each, str) for each in items[0]):
        for row, column in in_columns(items[0], items[1:]):
            yield SecretPath((row + 1, column))
    elif items and isinstance(items[0], str):
        for number, (flag, value) in enumerate(pairwise(items), 1):
            if isinstance(flag, str) and flag.startswith("--") and isinstance(value, str):
                if not value.startswith("-") and _is_secret_cell(flag, value):
                    yield SecretPath((number,))


def _value_keys(record: Record) -> list[str]:
    return [key for key in record if _VALUE.search(names.letters(key))]


def _is_named(label: str, value: str) -> bool:
    """Judge a value by a label, which unlike a field's name may be a whole question."""
    return label.count(" ") < 4 and is_secret(label, value)


def _is_secret_cell(heading: str, cell: str) -> bool:
    is_plain = " " not in cell and len(cell) >= 4 and not values.is_placeholder(cell)
    return (is_plain or cell == "password") and is_secret(heading, cell)


def _title(heading: Json) -> str:
    if isinstance(heading, dict):
        heading = heading.get("name")
    return heading if isinstance(heading, str) else ""


def _members(record: Record, path: JsonPath, *, is_encoded: bool = False) -> Iterator[SecretPath]:
    """Yield the strings at and below a path that is known to hold a secret."""
    for place, value in _strings(value_at(record, path), path, REACH):
        if is_stored_secret(str(place[-1]), value):
            yield SecretPath(place, is_encoded and values.is_base64(value))


def _strings(node: Json, path: JsonPath, depth: int) -> Iterator[tuple[JsonPath, str]]:
    if isinstance(node, str):
        yield path, node
    elif depth:
        for key, child in children(node):
            yield from _strings(child, (*path, key), depth - 1)


def _may_be_secret(value: str) -> bool:
    return len(value) >= 4 and not values.is_reference(value) and not values.is_remark(value)
