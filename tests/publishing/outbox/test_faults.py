"""Outboxes that cannot or must not be read, and readers that share one."""

from datetime import timedelta

import pytest
from django.db.models import F

from merchants import audit
from tests import races
from tests.publishing.outbox.conftest import accepted, turn
from webhooks import models
from webhooks.adoption import copies
from webhooks.publishing import group_commit
from webhooks.publishing.outbox import leases, reader

pytestmark = pytest.mark.postgresql


@pytest.mark.parametrize(
    ("breaking", "mending", "reason"),
    [
        ("REVOKE DELETE ON {table} FROM {role}", "GRANT DELETE ON {table} TO {role}", "permission"),
        ("ALTER TABLE {table} RENAME TO other", "ALTER TABLE other RENAME TO {table}", "not exist"),
        ("ALTER ROLE {role} NOLOGIN", "ALTER ROLE {role} LOGIN", "not permitted to log in"),
        (
            "ALTER ROLE {role} SET default_transaction_read_only = on",
            "ALTER ROLE {role} RESET ALL",
            "read-only",
        ),
    ],
)
def test_a_fault_is_named_while_the_outbox_is_empty_and_logged_once(
    outbox, read, event, caplog, breaking, mending, reason
):
    outbox.query(breaking.format(table="webhook_outbox", role=outbox.role))

    for _ in range(3):
        assert reason in read()
    outbox.query(mending.format(table="webhook_outbox", role=outbox.role))
    outbox.insert(event("a"))

    assert (read(), accepted()) == (None, ["a"])
    assert [record.levelname for record in caplog.records] == ["ERROR", "WARNING"]


@pytest.mark.parametrize(
    ("action", "reason"),
    [("RETURN NULL", "keeps its rows from being deleted"), ("RAISE '%', OLD", "SQLSTATE P0001")],
)
def test_rows_that_a_trigger_keeps_are_reported_without_their_content(
    outbox, read, event, action, reason
):
    outbox.query(
        f"CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {action}; END $$;"
        "CREATE TRIGGER keep BEFORE DELETE ON webhook_outbox FOR EACH ROW EXECUTE FUNCTION keep()"
    )
    outbox.insert(event("private"))

    for fault in (read(), read()):
        assert reason in fault
        assert "private" not in fault
    assert accepted() == ["private"]


def test_rows_stay_and_keep_their_order_while_one_cannot_be_committed(
    outbox, read, event, publish, monkeypatch
):
    monkeypatch.setattr(group_commit, "BLOCKED_SECONDS", 0.1)
    own = event("held", idempotency_key="key")
    outbox.insert(own, event("next"))

    with races.uncommitted(
        lambda: publish(data=own["data"], idempotency_key="key", subject="held")
    ):
        read()
        assert (accepted(), outbox.waiting()) == ([], 2)
    read()

    assert (accepted(), outbox.waiting()) == (["held", "next"], 0)


def test_a_second_reader_waits_until_the_first_is_silent(outbox, read, event, monkeypatch):
    monkeypatch.setattr(leases, "LEASE", timedelta(hours=1))
    assert leases.take(outbox.name, None)
    models.Outbox.objects.update(reader="elsewhere:1")
    outbox.insert(event("a"))

    read()
    assert accepted() == []
    models.Outbox.objects.update(renewed_at=F("renewed_at") - leases.LEASE)
    read()

    assert accepted() == ["a"]


def test_a_lease_from_a_clock_that_ran_ahead_is_taken(outbox, read, event):
    leases.take(outbox.name, None)
    models.Outbox.objects.update(reader="elsewhere:1", renewed_at=F("renewed_at") + timedelta(1))
    outbox.insert(event("a"))

    read()

    assert accepted() == ["a"]


def test_a_reader_that_cannot_read_leaves_the_outbox_to_another(outbox, read):
    outbox.query(f"ALTER ROLE {outbox.role} NOLOGIN")

    read()

    assert models.Outbox.objects.get().reader == ""


def test_two_readers_at_once_make_each_event_once_and_in_order(outbox, make_reader, event):
    """In one process they share a lease, as if one of them had been frozen past its own."""
    both = [make_reader(outbox), make_reader(outbox)]
    outbox.insert(*map(event, range(1200)))

    assert races.at_once(*(lambda each=each: turn(each) for each in both)) == [None, None]

    assert accepted() == [str(number) for number in range(1200)]
    assert (outbox.waiting(), models.RejectedPublish.objects.count()) == (0, 0)


def test_the_lag_is_the_age_of_the_oldest_row(outbox, read, event):
    outbox.insert(event("a"))
    outbox.query("UPDATE webhook_outbox SET created_at = now() - interval '1 hour'")
    outbox.query("CREATE RULE keep AS ON DELETE TO webhook_outbox WHERE true DO INSTEAD NOTHING")

    read(), read()
    assert leases.lag_seconds()[outbox.name] == pytest.approx(3600, abs=60)
    outbox.query("TRUNCATE webhook_outbox")
    read(), read()

    assert leases.lag_seconds()[outbox.name] < 60


def test_a_copy_reads_only_an_outbox_that_says_it_is_not_productions(outbox, read, event):
    assert read() is None
    copies.adopt(audit.COMMAND_LINE, "https://webhooks.example.com")
    assert leases.lag_seconds() == {}
    outbox.insert(event("a"))

    fault = read()
    assert (accepted(), outbox.waiting()) == ([], 1)
    outbox.query(fault.partition("run there: ")[2])

    assert reader.FOR_COPIES in fault
    assert (read(), accepted()) == (None, ["a"])
