"""Reading a CSV file of endpoints, as a spreadsheet saves it. No refusal quotes a cell."""

import csv
import difflib
import io
from collections.abc import Iterator
from dataclasses import dataclass, field

from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid

REQUIRED = ("merchant", "name", "email", "url", "secret")
OPTIONAL = ("events", "profile")
DELIMITERS = ",;\t"


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str] = field(repr=False)
    # True if it has more cells than the header, so that some may be in the wrong column.
    overlong: bool


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]
    ignored_columns: list[str]


def read(content: bytes) -> Sheet:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid(f"Line {line} is not UTF-8. Save the file as CSV UTF-8.") from None
    for delimiter in DELIMITERS:
        lines = _lines(text, delimiter)
        # Anything above the header is a title.
        for _, cells in lines:
            if set(REQUIRED) <= set(header := [cell.lower() for cell in cells]):
                return Sheet(_rows(header, lines), _ignored(header))
    raise Invalid(f"No line has all of the columns {', '.join(REQUIRED)}.")


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    first = 1
    try:
        for cells in reader:
            yield first, list(map(typed_input.unpadded, cells))
            first = reader.line_num + 1
    except csv.Error as error:
        raise Invalid(f"Line {first} cannot be read: {error}.") from None


def _rows(header: list[str], lines: Iterator[tuple[int, list[str]]]) -> list[Row]:
    width = max(place for place, name in enumerate(header, 1) if name)
    blank = dict.fromkeys((*REQUIRED, *OPTIONAL), "")
    return [
        Row(line, blank | dict(zip(header, cells, strict=False)), any(cells[width:]))
        for line, cells in lines
        if any(cells) and [cell.lower() for cell in cells] != header
    ]


def _ignored(header: list[str]) -> list[str]:
    known = (*REQUIRED, *OPTIONAL)
    for name in known:
        if header.count(name) > 1:
            raise Invalid(f"The column {name} is there twice.")
    others = [name for name in header if name and name not in known]
    for name in set(OPTIONAL) - set(header):
        # Ignoring a misspelt `events` would subscribe every endpoint to everything.
        if near := difflib.get_close_matches(name, others, n=1):
            raise Invalid(f"The column {near[0]!r} looks like {name}. Rename it, or remove it.")
    return others
