"""A cursor names one place, and one that was damaged or made up is refused or does no harm."""

import base64
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from hypothesis import assume
from hypothesis import strategies as st

from tests.fuzz.inputs import as_bytes, damaged, fuzz, texts, undone, words
from webhooks.contract.refusals import Invalid
from webhooks.history import audit_feed, paging
from webhooks.history.feed_cursor import Cursor

ID = "6f1c2a9e-3b4d-4c5e-8f70-1a2b3c4d5e6f"
EDGES = [datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)]
times = st.datetimes(timezones=st.just(UTC)) | st.sampled_from(EDGES)
positions = st.integers(0, 2**63 - 2) | st.sampled_from([0, 2**63 - 2])
types = words | st.just("payment.captured")
feed_cursors = st.builds(
    Cursor, positions, times, times, st.just(False), st.dictionaries(types, positions, max_size=2)
)


@fuzz(cursor=feed_cursors, data=st.data())
def test_a_feed_cursor_reads_back_and_only_whole_and_in_its_own_feed(cursor, data):
    text = cursor.encode("acme")
    other = data.draw(damaged(text, "A", "="))
    assume(other != text)

    assert Cursor.decode(text, "acme") == cursor
    for given, merchant_id, test in (
        (other, "acme", False),
        (text, "shop", False),
        (text, "acme", True),
    ):
        with pytest.raises(Invalid):
            Cursor.decode(given, merchant_id, test=test)


@fuzz(position=positions, data=st.data())
def test_an_audit_cursor_reads_back_and_only_whole(position, data):
    text = audit_feed.cursor_at(position)
    other = data.draw(damaged(text, "A", "="))
    assume(other != text)

    assert audit_feed.position_of(text) == position
    with pytest.raises(Invalid):
        audit_feed.position_of(other)


def list_cursor(time, id):
    return paging.next_cursor([SimpleNamespace(at=time, pk=id)] * 2, 1, "at")


@fuzz(time=times, id=st.uuids(), merchant_id=texts.filter(str.isprintable).map(str.strip))
def test_a_lists_cursor_reads_back_and_is_refused_if_it_is_cut_short(time, id, merchant_id):
    text = list_cursor(time, id)

    assert paging.read_cursor(text) == (time, id)
    assert paging.read_cursor(list_cursor(time, merchant_id), str) == (time, merchant_id)
    for length in range(1, len(text)):
        with pytest.raises(Invalid):
            paging.read_cursor(text[:length])


@fuzz(cursor=feed_cursors, cost=3)
def test_a_made_up_feed_cursor_gets_a_page_or_410(shop, publish, cursor):
    """Its checksum is no secret."""
    with undone():
        publish()
        response = shop.get("/feed", cursor=cursor.encode("acme"))
        assert response.status_code in (200, 410)
        if response.status_code == 200:
            assert shop.get("/feed", cursor=response.json()["cursor"]).status_code in (200, 410)


@fuzz(
    cursor=st.builds(
        list_cursor, times, st.sampled_from([ID, "1", "9" * 25]) | texts.filter(str.isprintable)
    )
    | damaged(f"2026-04-17T12:34:56+00:00|{ID}").map(
        lambda text: base64.urlsafe_b64encode(as_bytes(text)).decode()
    )
    | texts,
    path=st.sampled_from(["/merchants", "/events", "/dead-letters", "/audit"]),
    page=st.sampled_from(["merchants/auditentry", "webhooks/delivery", "webhooks/notice"]),
    cost=4,
)
def test_a_made_up_list_cursor_gets_a_page_or_400(platform, support, cursor, path, page):
    sent = quote(as_bytes(cursor))

    assert platform.get(f"{path}?cursor={sent}").status_code in (200, 400)
    assert support.client.get(f"/admin/{page}/?after={sent}").status_code in (200, 400)
