"""What becomes of each kind of row."""

import json

import pytest

from testbed import Outbox
from tests.publishing.outbox.conftest import accepted, turn
from tests.steps import STAFF
from webhooks.models import Event, RejectedPublish
from webhooks.publishing import raw_events, rejections
from webhooks.publishing.outbox import reader, table
from webhooks.support import rejected_publishes

pytestmark = pytest.mark.postgresql


def test_rows_become_events_in_the_order_of_their_ids_and_are_deleted(outbox, read, event):
    outbox.insert(*map(event, range(1100)))
    # This moves the first rows to the end of the table's file.
    outbox.query("UPDATE webhook_outbox SET event = event WHERE id < 10")

    assert read() is None

    assert accepted() == [str(number) for number in range(1100)]
    assert outbox.waiting() == 0


def test_a_row_keeps_its_digits_and_its_own_key(outbox, read, event, endpoint, receiver, dispatch):
    data = '{"payment_id":"pay_1","currency":"EUR","amount":7,"rate":10.10,"to":"Zoë 😀 100%"}'
    text = json.dumps(event("a", idempotency_key="own", external_id="msg_1", data="DATA")).replace(
        '"DATA"', data
    )
    outbox.insert(text, f"\ufeff {text}\n")

    read()
    dispatch()

    [request] = receiver.requests
    assert data.encode() in request.body
    assert Event.objects.get().external_id == "msg_1"
    assert not RejectedPublish.objects.exists()


def test_equal_rows_without_a_key_are_two_events(outbox, read, event):
    outbox.insert(event("a"), event("a"))

    read()

    assert accepted() == ["a", "a"]


def test_a_row_that_commits_late_goes_late_and_one_that_rolls_back_never(outbox, read, event):
    with outbox.uncommitted(event("slow")), outbox.uncommitted(event("undone")) as undone:
        outbox.insert(event("quick"))
        read()
        assert accepted() == ["quick"]
        undone.rollback()

    read()

    assert accepted() == ["quick", "slow"]


def test_a_row_that_is_read_twice_is_one_event_or_one_rejection(outbox, make_reader, event):
    outbox.insert(event("a"), "not JSON")
    outbox.query("CREATE TABLE backup AS TABLE webhook_outbox")
    turn(make_reader(outbox))
    outbox.query("INSERT INTO webhook_outbox OVERRIDING SYSTEM VALUE TABLE backup")
    outbox.query(f"ALTER ROLE {outbox.role} SET timezone = 'Asia/Tokyo'")

    assert turn(make_reader(outbox)) is None

    assert (accepted(), RejectedPublish.objects.count(), outbox.waiting()) == (["a"], 1, 0)


def test_a_new_address_does_not_make_a_row_new(outbox, make_reader, event):
    outbox.insert(event("a"))
    outbox.query("CREATE TABLE backup AS TABLE webhook_outbox")
    turn(make_reader(outbox))
    outbox.query("INSERT INTO webhook_outbox OVERRIDING SYSTEM VALUE TABLE backup")

    turn(make_reader(outbox, name="another-host:6432/shop"))

    assert (accepted(), outbox.waiting()) == (["a"], 0)


def test_ids_that_begin_again_are_new_events(outbox, read, event):
    for _ in range(2):
        outbox.insert(event("a"))
        read()
        outbox.query("TRUNCATE webhook_outbox RESTART IDENTITY")

    assert accepted() == ["a", "a"]


def test_a_new_row_with_the_id_of_one_being_committed_is_not_deleted_for_it(
    outbox, read, event, monkeypatch
):
    def begin_again_and_parse(*arguments, parse=raw_events.parse):
        monkeypatch.setattr(raw_events, "parse", parse)
        outbox.query("TRUNCATE webhook_outbox RESTART IDENTITY")
        outbox.insert(event("second"))
        return parse(*arguments)

    outbox.insert(event("first"))
    monkeypatch.setattr(raw_events, "parse", begin_again_and_parse)

    assert (read(), outbox.waiting()) == (None, 1)
    read()

    assert accepted() == ["first", "second"]


def test_a_bad_row_is_kept_and_blocks_nothing(outbox, read, event, make_merchant):
    unknown = json.dumps(event("later", merchant="nobody"))
    bad = ["not JSON", "[]", "", "[" * 5000, " " * 300_000 + "{}", '{"subject":"\\ud800"}', unknown]
    outbox.insert(event("before"), *bad, event("after"))

    assert read() is None

    assert (accepted(), outbox.waiting()) == (["before", "after"], 0)
    kept = list(RejectedPublish.objects.order_by("id"))
    assert [bytes(each.message).decode() for each in kept] == bad
    assert kept[-1].task_id == f"outbox:8:{outbox.name}"
    assert "no merchant 'nobody'" in kept[-1].reason
    make_merchant("nobody")
    rejected_publishes.replay_one(STAFF, kept[-1])
    assert accepted()[-1] == "later"


def test_a_bad_row_stays_until_its_rejection_is_stored(outbox, read, event, monkeypatch):
    outbox.insert(event("a"), "not JSON")
    with monkeypatch.context() as patch:
        patch.setattr(rejections, "keep", lambda *_, **__: 1 / 0)
        read()
    assert outbox.waiting() == 2

    read()

    assert (accepted(), RejectedPublish.objects.count(), outbox.waiting()) == (["a"], 1, 0)


def test_a_huge_row_is_read_only_in_part(outbox, read, event, monkeypatch):
    for module in (table, reader):
        monkeypatch.setattr(module, "MOST_BYTES", 400_000)
    outbox.insert("x" * 2_000_000, event("after"))

    read()
    assert outbox.waiting() == 1
    read()

    kept = RejectedPublish.objects.get()
    assert len(kept.message) == 400_000
    assert "only 400,000 characters were kept" in kept.reason
    assert accepted() == ["after"]


def test_a_database_in_another_encoding_gives_the_same_text(postgres, make_reader, event):
    outbox = Outbox(postgres, "ENCODING 'LATIN1' LOCALE 'C'")
    outbox.insert(json.dumps(event("Zoë"), ensure_ascii=False))

    turn(make_reader(outbox))

    assert accepted() == ["Zoë"]


def test_bytes_that_are_no_text_block_nothing(postgres, make_reader, event):
    outbox = Outbox(postgres, "ENCODING 'SQL_ASCII' LOCALE 'C'")
    outbox.query(r"INSERT INTO webhook_outbox (event) VALUES (E'\xff')")
    outbox.insert(json.dumps(event("Zoë"), ensure_ascii=False))

    assert turn(make_reader(outbox)) is None

    assert accepted() == ["Zoë"]
    assert bytes(RejectedPublish.objects.get().message) == b"\xff"


def test_a_table_that_was_made_a_little_differently_is_read(outbox, read, event):
    outbox.query(
        "ALTER TABLE webhook_outbox ALTER id TYPE integer, ALTER event TYPE json USING event::json,"
        " ALTER event DROP NOT NULL, ALTER created_at DROP NOT NULL, ADD note text"
    )
    insert = "INSERT INTO webhook_outbox (event, created_at) VALUES (NULL, now()), (%s, NULL)"
    outbox.query(insert, [json.dumps(event("a"))])

    assert read() is None

    assert (Event.objects.count(), RejectedPublish.objects.count(), outbox.waiting()) == (1, 1, 0)
