"""Reading a CSV file of endpoints, as a spreadsheet or a database saves it.

No refusal quotes a cell, since in a muddled row any cell could be the secret.
"""

import csv
import difflib
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid

REQUIRED = ("merchant", "name", "email", "url", "secret")
OPTIONAL = ("events", "profile", "enabled", "disabled", "mode", "headers", "tls_1_2_until")
DELIMITERS = ",;\t"
# A cell that is a URL and nothing else.
_URL = re.compile(r"https?://\S+", re.IGNORECASE)
# How databases write a cell that has no value.
_NULLS = ("NULL", "null", "\\N")
# What other systems call the columns that it would be harmful to ignore.
_OTHER_NAMES = {
    "events": re.compile(
        r"event.*|(enabled|subscribed|webhook)_?events?.*|(topic|subscription)s?|filter_?types"
    ),
    "headers": re.compile(r"(custom|extra|http|request)_?headers?"),
    "profile": re.compile(r"profile.*|(compatibility|signature)_?profile"),
    "tls_1_2_until": re.compile(r"tls_?v?1[._]?2_?until"),
}
# How alike two names must be, from 0 to 1, for one to count as a misspelling of the other.
_MISSPELT = 0.8


@dataclass(frozen=True)
class Row:
    line: int
    # By column, in the header's order. An optional column that the file lacks is left out.
    cells: dict[str, str] = field(repr=False)
    # Why its cells cannot be trusted to be in the right columns, if they cannot.
    fault: str = ""

    @property
    def ignored(self) -> dict[str, str]:
        return {name: cell for name, cell in self.cells.items() if not _is_read(name)}


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]
    ignored_columns: list[str]


class _Record(NamedTuple):
    line: int
    cells: list[str]
    # The text that it was read from, which is several lines if a quoted cell has line breaks.
    text: str

    @property
    def is_header(self) -> bool:
        return set(REQUIRED) <= {cell.lower() for cell in self.cells}


def read(content: bytes) -> Sheet:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid(f"Line {line} is not UTF-8. Save the file as CSV UTF-8.") from None
    for delimiter in DELIMITERS:
        if any(record.is_header for record in _records(text, delimiter)):
            rows = list(_rows(_records(text, delimiter), delimiter))
            ignored = dict.fromkeys(name for row in rows if not row.fault for name in row.ignored)
            return Sheet(rows, list(ignored))
    raise Invalid(f"No line has all of the columns {', '.join(REQUIRED)}.")


def _records(text: str, delimiter: str) -> Iterator[_Record]:
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            source = "".join(lines[start : reader.line_num])
            yield _Record(start + 1, list(map(typed_input.unpadded, cells)), source)
            start = reader.line_num
    except csv.Error as error:
        raise Invalid(f"Line {start + 1} cannot be read: {error}.") from None


def _rows(records: Iterator[_Record], delimiter: str) -> Iterator[Row]:
    header: list[str] = []
    for record in records:
        # Exports that were joined into one file each keep their own header.
        if record.is_header:
            header = _header(record.cells)
        elif header and any(record.cells):
            _check_quotes(record, delimiter)
            yield _row(header, record)
        # What stands above the header is a title, unless sorting has put endpoints there.
        elif sum(map(bool, record.cells)) > 2 and any(map(_URL.fullmatch, record.cells)):
            yield Row(record.line, {}, "It is above the header. Move the header to the top.")


def _check_quotes(record: _Record, delimiter: str) -> None:
    """A stray quote would swallow the rows after it, or vanish from a secret."""
    # Spaces after a closing quote are only padding, although a strict reader refuses them.
    lines = io.StringIO(re.sub('" +', '"', record.text), newline="")
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise Invalid(
            f"Line {record.line} has a quote that does not close at the end of its cell. "
            'Put quotes around the whole cell, and write each " inside it as "".'
        ) from None


def _row(header: list[str], record: _Record) -> Row:
    cells: dict[str, str] = {}
    for place, (name, cell) in enumerate(zip_longest(header, record.cells, fillvalue=""), 1):
        if name or cell:
            cells[name or f"column {place}"] = "" if cell in _NULLS else cell
    row = Row(record.line, cells)
    width = max(place for place, name in enumerate(header, 1) if name)
    # A cell that was split at a comma pushes the rest along, where an ignored column can hide it.
    hidden = len(record.cells) > len(header) and any(row.ignored.values())
    if hidden or any(record.cells[width:]):
        fault = "It has more cells than the header. Put quotes around any cell that has a comma."
        return Row(record.line, cells, fault)
    return row


def _header(cells: list[str]) -> list[str]:
    header = [cell.lower() for cell in cells]
    others = [name for name in header if not _is_read(name)]
    for name in (*REQUIRED, *OPTIONAL):
        if header.count(name) > 1:
            raise Invalid(f"The column {name} is there twice.")
        # Ignoring a misspelt `events` would subscribe every endpoint to everything.
        if name not in header and (near := next((o for o in others if _is_like(o, name)), None)):
            raise Invalid(f"The column {near!r} looks like {name}. Rename it, or remove it.")
    return header


def _is_read(column: str) -> bool:
    return column in REQUIRED or column in OPTIONAL


def _is_like(column: str, name: str) -> bool:
    if name in _OTHER_NAMES and _OTHER_NAMES[name].fullmatch(re.sub(r"[ -]", "_", column)):
        return True
    # A longer name, such as disabled_at, is another column and no misspelling.
    likeness = difflib.SequenceMatcher(None, column, name).ratio()
    return likeness > _MISSPELT and len(column) <= len(name) + 1
