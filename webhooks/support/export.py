"""CSV that is streamed, and whose text stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from django.http import StreamingHttpResponse

# A spreadsheet runs the first kind as a formula, and turns the second into a number or a date,
# which loses the zeros of order 00123 and the last digits of a long one.
_NOT_KEPT_AS_TEXT = re.compile(r"^[\t\r\n']|^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|^[\d\s.,:/%eE+-]+$")


def download(
    name: str, header: Sequence[str], pages: Iterable[Iterable[Sequence[object]]]
) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        as_csv(header, pages),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def as_csv(header: Sequence[str], pages: Iterable[Iterable[Sequence[object]]]) -> Iterator[str]:
    # Without the byte order mark, Excel does not take the file for UTF-8.
    yield "\ufeff" + _lines([header])
    yield from map(_lines, pages)


def _lines(rows: Iterable[Sequence[object]]) -> str:
    lines = io.StringIO()
    # Quoted throughout, so that a spreadsheet that splits on semicolons finds no new cell.
    csv.writer(lines, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
    return lines.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%SZ}"
    return f"'{value}" if isinstance(value, str) and _NOT_KEPT_AS_TEXT.search(value) else value
