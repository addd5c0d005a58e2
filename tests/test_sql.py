"""Rows reach a statement unchanged, whatever they hold."""

from datetime import UTC, datetime
from uuid import UUID, uuid4

import msgspec
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from webhooks import sql


class Row(msgspec.Struct):
    id: UUID
    text: str | None
    body: sql.Utf8
    raw: bytes
    number: int | None
    fraction: float | None
    flag: bool
    at: datetime | None


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.sampled_from(
    ["", "null", "NULL", ",", '"', "\\", "'", "%s", "\x01", "\x02", "\x01\x02\x03"]
)
ROWS = st.builds(
    Row,
    id=st.uuids(),
    text=st.none() | TEXT,
    body=TEXT.map(str.encode),
    raw=st.binary(),
    number=st.none() | st.integers(-(2**62), 2**62),
    fraction=st.none() | st.floats(allow_nan=False, allow_infinity=False),
    flag=st.booleans(),
    at=st.none() | st.datetimes(timezones=st.just(UTC)),
)
BLANK = Row(uuid4(), "", b"", b"", None, None, False, None)


@pytest.fixture
def echo(db, monkeypatch):
    statement = f"SELECT {', '.join(Row.__struct_fields__)} FROM given"
    monkeypatch.setattr(sql, "_statement", lambda name, vendor: statement)


@settings(deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rows=st.lists(ROWS, min_size=1, max_size=4))
@example(rows=[BLANK] * 3)
@example(rows=[BLANK, msgspec.structs.replace(BLANK, text=None, body=b"\x01", raw=b"\0")])
def test_rows_come_back_as_they_were_given(echo, rows):
    echoed = sql.fetch("echo", Row, rows)

    for row in echoed:
        row.body, row.raw = bytes(row.body), bytes(row.raw)
    assert echoed == rows
