"""Rows reach a statement unchanged, whatever they hold."""

from base64 import b64decode
from datetime import UTC, date, datetime
from math import inf
from uuid import UUID, uuid4

import msgspec
import pytest
from django.utils.safestring import SafeString
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from webhooks import sql


class Row(msgspec.Struct):
    id: UUID | None
    text: str | None
    day: date
    raw: bytes | None
    number: int | None
    fraction: float | None
    flag: bool
    at: datetime | None


MARKERS = [
    "",
    "null",
    "NULL",
    "None",
    "\\N",
    ",",
    '"',
    "\\",
    "'",
    "%s",
    "{}",
    "{NULL}",
    " ",
    "\x01",
]
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.sampled_from(MARKERS)
# Bytes that spell a marker, as they are or once they are encoded.
BYTES = st.binary() | TEXT.map(str.encode) | st.sampled_from(["null", "NULL"]).map(b64decode)
ROWS = st.builds(
    Row,
    id=st.none() | st.uuids(),
    text=st.none() | TEXT,
    day=st.dates(),
    raw=st.none() | BYTES,
    number=st.none() | st.integers(-(2**63), 2**63 - 1),
    fraction=st.none() | st.floats(allow_nan=False),
    flag=st.booleans(),
    at=st.none() | st.datetimes(timezones=st.just(UTC)),
)
BLANK = Row(uuid4(), "", date.min, b"", None, None, False, None)


@pytest.fixture
def echo(db, monkeypatch):
    statement = f"SELECT {', '.join(Row.__struct_fields__)} FROM given"
    monkeypatch.setattr(sql.statements, "_statement", lambda name, vendor: statement)


@settings(deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rows=st.lists(ROWS, min_size=1, max_size=4))
@example(rows=[BLANK] * 3)
@example(rows=[BLANK, msgspec.structs.replace(BLANK, text=None, raw=b"\0")])
@example(rows=[BLANK, msgspec.structs.replace(BLANK, text="NULL", raw=b64decode("null"))])
@example(rows=[BLANK, msgspec.structs.replace(BLANK, fraction=inf)])
@example(rows=[msgspec.structs.replace(BLANK, text=each) for each in ("null", " {é,'%s} ", None)])
@example(rows=[BLANK, msgspec.structs.replace(BLANK, text='"\\n\n')])
@example(rows=[BLANK, msgspec.structs.replace(BLANK, text=SafeString("<b>"))])
def test_rows_come_back_as_they_were_given(echo, rows):
    echoed = sql.fetch("echo", Row, rows)

    for row in echoed:
        row.raw = None if row.raw is None else bytes(row.raw)
    assert echoed == rows
