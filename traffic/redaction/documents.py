"""Find the secrets in a text by its structure: read it as records and tables, and judge those."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from ..wire import jsontree, walk
from ..wire.jsontree import Json, value_at
from . import groups, literals, names, records, sentences, snippets, tables, trees, values
from .fields import find_fields
from .shapes import find_keys
from .snippets import EditedText, Snippet
from .tables import Row

_HINTS = (
    *("key", "secret", "pass", "pwd", "credential", "sensitive", "secure", "masked", "concealed"),
    *("encrypted", "plaintext", "opaque", "destroyed", "mount_type", "auth", "variables"),
    *("pw", "pin ", "mot de passe", "contrase", "senha", "wachtwoord"),
)
"""A text with none of these, and no `token`, has nothing for the rules to go by."""
_TOKEN = re.compile(r"token(?<!pt_token)(?!s_|s\\*\": ?\d)")
_YAML_FIELDS = (
    "value:",
    "data:",
    "computed:",
    "keys:",
    "codes:",
    "scopes:",
    "permissions:",
    "variables:",
)
"""The rules for records need one of these. Reading every text as YAML would take too long."""
_DEEPEST = 6
_CONNECTION_STRING = re.compile(r"(?:[A-Za-z ]{2,40}=[^;]*+;)++(?:[A-Za-z ]{2,40}=[^;]*+)?")
_PARAGRAPH = re.compile(r"(?:[^\n]++\n?)++")


class SecretSpan(NamedTuple):
    start: int
    end: int
    is_encoded: bool = False


def find_in_documents(text: str, depth: int = 0) -> Iterator[SecretSpan]:
    if "\0" in text:  # Binary data, in which only the stretches of text are worth reading.
        for stretch in snippets.stretches_of_text(text):
            for found in find_in_documents(stretch, depth + 1):
                yield found._replace(
                    start=stretch.start + found.start, end=stretch.start + found.end
                )
        return
    lowered = text.lower()
    if depth > _DEEPEST or not _has_hint(lowered):
        return
    if bare := snippets.without_margins(text):
        yield from _in_edited(bare, 0, depth)
        return
    for string in snippets.escaped_strings(text):
        yield from _in_edited(snippets.unescaped(string), string.start, depth)
    for tree in chain(trees.in_brackets(text), trees.in_tags(text)):
        yield from _in_tree(tree)
    yield from (SecretSpan(*span) for span in sentences.find_in_sentences(text))
    for table in tables.in_tuples(text):  # Code has such tuples too, with plain words in them.
        for cell in _in_table(table):
            if values.looks_like_a_password(cell) or values.is_short_key(cell):
                yield SecretSpan(cell.start, cell.end)
    if not any(mark in lowered for mark in ("\n", "\t", "insert into", "</tr>")):
        return
    # What starts like this is JSON or a stream of it, whose lines are no rows.
    if text.startswith(('{"', "{\n", "data: {", "event: ")) and text.rstrip().endswith(("}", "]")):
        return
    if any(name in lowered for name in _YAML_FIELDS):
        yield from _in_tree(trees.by_indent(snippets.lines_of(text)))
    yield from (SecretSpan(cell.start, cell.end) for cell in _in_tables(text))


def find_parts(secret: str, depth: int = 0) -> list[SecretSpan]:
    """Find what to mask in a secret that the agent takes apart: an object, or an address.

    Return nothing if it has no parts.
    """
    if not secret.startswith("{"):
        spans = [
            match.span(1) for shape, match in find_keys(secret) if shape.name == "URL password"
        ]
        if _CONNECTION_STRING.fullmatch(secret):
            spans += find_fields(secret)
        return [SecretSpan(*span) for span in spans]
    if jsontree.container(secret):
        members = records.stored_secrets(next(trees.in_brackets(secret), None))
        return [SecretSpan(each.start, each.end) for each in members if isinstance(each, Snippet)]
    if "\\" not in secret or depth > _DEEPEST:
        return []
    edited = snippets.unescaped(secret)
    return [SecretSpan(*edited.before(*each[:2])) for each in find_parts(edited.text, depth + 1)]


def _has_hint(lowered: str) -> bool:
    return any(hint in lowered for hint in _HINTS) or bool(_TOKEN.search(lowered))


def _in_tables(text: str) -> Iterator[Snippet]:
    """Read only the paragraphs that may be a table with secrets, as reading tables is slow."""
    for table in chain(tables.in_sql(text), tables.in_html(text)):
        yield from _in_table(table)
    for paragraph in _PARAGRAPH.finditer(text):
        is_stored = "= Data =" in paragraph[0]  # Vault's title for what a secret holds.
        if not is_stored and not _has_hint(paragraph[0].lower()):
            continue
        for loose in tables.find_loose_tables(paragraph[0]):
            rows = tables.by_words(snippets.lines_of(loose, paragraph.start() + loose.start))
            yield from filter(values.looks_like_a_password, _in_table(rows))
        with_cells = " ".join(filter(tables.may_have_cells, paragraph[0].split("\n")))
        if is_stored or _has_hint(with_cells.lower()):
            for table in tables.tables_in(snippets.lines_of(paragraph[0], paragraph.start())):
                yield from _in_table(table, is_stored=is_stored)


def _in_edited(edited: EditedText, offset: int, depth: int) -> Iterator[SecretSpan]:
    for found in find_in_documents(edited.text, depth + 1):
        start, end = edited.before(found.start, found.end)
        yield found._replace(start=offset + start, end=offset + end)


def _in_tree(tree: Json) -> Iterator[SecretSpan]:
    for _, node in walk.nodes(tree):
        for place in records.secrets_of(node):
            if isinstance(secret := value_at(node, place.path), Snippet):
                yield SecretSpan(secret.start, secret.end, place.is_encoded)


def _in_table(table: list[Row], *, is_stored: bool = False) -> Iterator[Snippet]:
    """Read a table both ways: the names may stand above the values, or to their left."""
    if len(table) > 1 and tables.is_heading(table[0]) and not _has_names_at_left(table):
        rows: list[Json] = [list(row) for row in table[1:]]
        for row, column in records.in_columns(table[0], rows):
            yield table[row + 1][column]
    for row in table:
        yield from _in_row(row, is_stored=is_stored)


def _in_row(row: Row, *, is_stored: bool) -> Iterator[Snippet]:
    """Read a row that says by itself what it holds."""
    name, *cells = row
    for kind, value in pairwise(row):
        if kind == "SecureString" and values.looks_like_a_password(value):
            yield value
    if groups.is_group(name):
        yield from (cell for cell in cells if groups.is_secret_item(name, cell))
    if len(cells) != 1 or name.lower() == "key":
        return
    if is_stored and records.is_stored_secret(name, cells[0]):
        yield cells[0]
    if tables.is_heading([name]) and names.field(name) and _is_value_of(name, cells[0]):
        yield cells[0]


def _has_names_at_left(table: list[Row]) -> bool:
    """Tell a list of names and values whose first name is a credential's from a heading."""
    return len(table[0]) == 2 and _is_value_of(table[0][0], table[0][1])


def _is_value_of(name: str, cell: str) -> bool:
    """Tell a secret beside its name from what a schema or a manual says of that name."""
    if names.field(name) == "credential" and not values.looks_like_a_password(cell):
        return False
    return literals.is_secret_string(name, cell)
