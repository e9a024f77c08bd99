"""Read the tables in a text: CSV, boxes, lined-up columns, tuples, and an SQL dump's rows."""

import re
from collections.abc import Iterator, Sequence

from ..wire.late_regex import late_regex
from .snippets import Snippet

type Row = list[Snippet]

_RULE = late_regex(r"[\s|+:=\u2500-\u257f-]+|-\[ RECORD.*")
_BAR = late_regex(r"[|│┃║]")
_BETWEEN_BARS = late_regex(r"(?:[^|│┃║]|(?<=\S)\|(?=\S))++")
_BETWEEN_TIGHT_BARS = late_regex(r"(?:\A|(?<=\|))[^|]*+")
_BETWEEN_GAPS = late_regex(r"\S++(?: \S++)*+")
_SEPARATED = {
    mark: late_regex(rf'(?:\A|(?<={mark}))(?:"(?:[^"]|"")*+"|[^{mark}]*+)') for mark in "\t,;"
}
_DIVIDER = late_regex(r'[|│┃║\t]|  |[,;]\S|\) "')
_WORD = late_regex(r"[^\s,]\S*?(?=,?(?:\s|\Z))")
_LOOSE_TABLE = late_regex(
    r"(?m)^(?:[A-Z_]++(?: [A-Z_]++)++|\w++(?:, \w++)++|[\w ]++\r?\n-++ [- ]++)\r?(?:\n.++)++"
)
_HTML_PART = late_regex(r"<t[dh]\b[^<>]*+>(?:<\w[^<>]*+>)*+(?P<cell>[^<>]*+)|</tr>|</table>")
_HEADING = late_regex(r"[\w #.()/-]{0,40}")
_COLUMNS = late_regex(
    r"(?:(?P<copy>COPY)|INSERT INTO|insert into) [\w.`\"]{1,99} ?\((?P<names>[\w`\", ]{1,2000})\)"
    r"\s*(?:FROM stdin;\n|VALUES|values)"
)
_TUPLE = late_regex(r"[\s,]*+\(((?:'(?:[^'\\]|\\.)*+'|[^'()]|\([^()]{0,99}\))*+)\)")
_SQL_VALUE = late_regex(r"(?:'(?:[^'\\]|\\.)*+'|\([^()]{0,99}\)|[^',])++")
_TUPLE_OF_NAMES = late_regex(r"\('[\w -]{1,40}'(?:, ?'[\w -]{1,40}')++\)")
_NUMBERED_ITEM = late_regex(r' *\d+\) (".*")')


def tables_in(lines: Sequence[Snippet]) -> Iterator[list[Row]]:
    """Yield each table as its rows. The first may or may not hold headings."""
    filled = [line for line in lines if not _RULE.fullmatch(line)]
    yield _pairs_of_items(filled)
    for cells_of in (_by_bars, _by_gaps, _by_tabs, _by_commas, _by_semicolons):
        table: list[Row] = []
        for line in filled:
            row = cells_of(line)
            if table and len(row) == len(table[0]) + 1 and row[0].isdigit():
                row = row[1:]  # A data frame's index has no heading.
            if cells_of is _by_gaps and table and len(row) != len(table[0]):
                row = _under_headings(line, table[0], row)
            if table and len(row) != len(table[0]):
                yield table
                table = []
            if len(row) > 1:
                table.append(row)
        if table:
            yield table


def in_html(text: str) -> Iterator[list[Row]]:
    table: list[Row] = []
    row: Row = []
    for part in _HTML_PART.finditer(text) if "</tr>" in text else ():
        if part["cell"] is not None:
            row.append(Snippet(part["cell"], part.start("cell")).part(0, len(part["cell"])))
        elif part[0] == "</tr>":
            table += [row] if len(row) > 1 else []
            row = []
        else:
            yield table
            table = []
    yield table


def by_words(lines: Sequence[Snippet]) -> list[Row]:
    """Read a table with only a space between its cells. Code and prose can look the same."""
    return [_cells(line, _WORD) for line in lines if line and not _RULE.fullmatch(line)]


def find_loose_tables(text: str) -> Iterator[Snippet]:
    """Yield the text of each table for `by_words`, which only its heading gives away."""
    return (Snippet(table[0], table.start()) for table in _LOOSE_TABLE.finditer(text))


def may_have_cells(line: str) -> bool:
    return bool(_DIVIDER.search(line.lstrip()))


def is_heading(row: Row) -> bool:
    return all(_HEADING.fullmatch(cell) for cell in row)


def _cells(line: Snippet, pattern: re.Pattern[str]) -> Row:
    return [line.part(*cell.span()).unquoted() for cell in pattern.finditer(line)]


def _by_bars(line: Snippet) -> Row:
    if not _BAR.search(line):
        return []
    if " |" not in line and "|" in line[1:-1]:
        return _cells(line, _BETWEEN_TIGHT_BARS)
    cells = _cells(line.part(0, len(line)), _BETWEEN_BARS)
    if line.endswith("|") and not line.lstrip().startswith("|"):  # Its last cell is empty.
        cells.append(Snippet("", line.end))
    return cells


def _by_gaps(line: Snippet) -> Row:
    if "  " not in line.lstrip() or " | " in line:
        return []
    return _cells(line, _BETWEEN_GAPS)


def _by_tabs(line: Snippet) -> Row:
    return _cells(line, _SEPARATED["\t"]) if "\t" in line.lstrip() else []


def _by_commas(line: Snippet) -> Row:
    is_code_or_prose = line.startswith(" ") or line.count(",") == line.count(", ")
    return [] if is_code_or_prose else _cells(line, _SEPARATED[","])


def _by_semicolons(line: Snippet) -> Row:
    return _cells(line, _SEPARATED[";"]) if ";" in line[:-1] else []


def _under_headings(line: Snippet, headings: Row, cells: Row) -> Row:
    """Place the cells of a row that has empty ones. Return them as they are if they do not fit."""
    columns = [heading.start - headings[0].start for heading in headings]
    by_column = {cell.start - line.start: cell for cell in cells}
    if not cells or not by_column.keys() <= set(columns):
        return cells
    return [by_column.get(column, Snippet("", line.end)) for column in columns]


def _pairs_of_items(lines: Sequence[Snippet]) -> list[Row]:
    """Read a map as redis-cli prints it, with names and values in turns."""
    items: Row = []
    for line in lines:
        if item := _NUMBERED_ITEM.fullmatch(line):
            items.append(line.part(*item.span(1)).unquoted())
    return [list(pair) for pair in zip(items[::2], items[1::2], strict=False)]


def in_sql(text: str) -> Iterator[list[Row]]:
    """Yield the rows of each `INSERT` and `COPY`, under the names of their columns."""
    if not any(word in text for word in ("COPY ", "INSERT INTO", "insert into")):
        return
    for columns in _COLUMNS.finditer(text):
        table = [_cells(Snippet(columns["names"], columns.start("names")), _SQL_VALUE)]
        position = columns.end()
        while columns["copy"] and (end := text.find("\n", position)) > 0:
            row = _by_tabs(Snippet(text[position:end], position))
            if len(row) != len(table[0]):
                break
            table.append(row)
            position = end + 1
        table += _tuples_at(text, position)[0]
        yield [row for row in table if len(row) == len(table[0])]


def in_tuples(text: str) -> Iterator[list[Row]]:
    """Yield rows as Python prints them, if the first may hold headings."""
    position = 0
    while headings := _TUPLE_OF_NAMES.search(text, position):
        table, position = _tuples_at(text, headings.start())
        yield [row for row in table if len(row) == len(table[0])]


def _tuples_at(text: str, position: int) -> tuple[list[Row], int]:
    """Return the tuples that follow each other from here, and where they end."""
    rows: list[Row] = []
    while values := _TUPLE.match(text, position):
        row = _cells(Snippet(values[1], values.start(1)), _SQL_VALUE)
        # Only what stands in quotes is a value. The rest is a parameter or a call.
        rows.append([cell if text[cell.start - 1] == "'" else cell.part(0, 0) for cell in row])
        position = values.end()
    return rows, position
