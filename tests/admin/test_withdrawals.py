"""Withdrawing events in admin."""

from datetime import timedelta

import pytest
from django.utils import timezone

from tests.admin.pages import order
from tests.withdrawals.conftest import _no_resting  # noqa: F401
from tests.withdrawals.steps import REASON, rows_of, withdraw, withdrawn
from webhooks.admin.display import list_url, url_of
from webhooks.admin.models import DeadLetter
from webhooks.history.selections import Selection
from webhooks.models import Event, Withdrawal
from webhooks.support import jobs

NEW = "/admin/webhooks/withdrawal/new/"


def an_hour_ago():
    return f"{timezone.now() - timedelta(hours=1):%Y-%m-%d %H:%M}"


def test_from_the_list_of_events_to_the_list_of_who_has_them(
    operations, attempted, publish, make_merchant
):
    delivered = attempted(200).event_id
    wrong = {delivered, publish().id, publish(merchant=make_merchant("other")).id}
    publish("payment.failed")
    events = operations.open(Event, type="payment.captured", since=an_hour_ago())
    assert "3 in all" in events

    preview = operations.open(events.links("/withdraw/")[0]).submit(reason=REASON)
    assert "3 events of 2 merchants. Of those, 1 has reached an endpoint" in preview
    assert not Withdrawal.objects.exists()
    assert "Give a reason" in preview.submit(reason=" ")
    started = preview.submit()
    assert "0 of 3" in started
    assert not started.links("/export/")
    jobs.run()

    done = operations.open(started.path)
    assert "3 events withdrawn 1 waiting delivery cancelled" in done
    assert withdrawn() == wrong
    [row] = rows_of(operations.client.get(done.links("/export/")[0]))
    assert (row["event_id"], row["order_id"]) == (str(delivered), "'1234")
    assert operations.open(done.links("/event/?")[0]).text.count("Withdrawn") == 3
    assert operations.open(Withdrawal.objects.get().job).path == started.path


def test_other_events_than_were_previewed_are_not_withdrawn(operations, publish):
    first, second = publish().id, publish().id
    preview = operations.open(NEW).submit(ids=str(first), reason=REASON)

    changed = preview.submit(ids=str(second))
    assert "preview has changed" in changed
    withdraw(second)

    assert "nothing to withdraw" in changed.submit()
    assert Withdrawal.objects.count() == 1


@pytest.mark.parametrize("pasted", ["{}\r\n{}\r\n", '["{}", "{}"]', " {}; {} "])
def test_ids_are_read_as_they_are_pasted(operations, publish, pasted):
    ids = pasted.format(publish().id, publish().id)

    assert "Withdraw 2 events" in operations.open(NEW).submit(ids=ids)


@pytest.mark.parametrize(
    ("typed", "error"),
    [
        ({"ids": "pay_1"}, "“pay_1” is not a whole event id"),
        ({"since": "2020-01-01", "until": "2999-01-01"}, "“Until” cannot be in the future"),
        ({}, "“From” is required"),
    ],
)
def test_a_mistake_is_named(operations, typed, error):
    assert error in operations.open(NEW).submit(**typed)


def test_a_list_of_one_order_withdraws_only_that(operations, publish):
    wrong, _ = publish(data=order("1234")).id, publish(data=order("1235"))
    link = operations.open(Event, order_id="1234").links("/withdraw/")[0]

    operations.open(link).submit(reason=REASON).submit()
    jobs.run()

    assert withdrawn() == {wrong}


def test_a_withdrawn_event_says_why_and_offers_no_resending(operations, dead_letter):
    operations.press(dead_letter.event, "withdraw", reason="<b>Wrong</b>")
    jobs.run()

    for record in (dead_letter.event, dead_letter):
        page = operations.open(record)
        assert "The reason: <b>Wrong</b>" in page
        assert "Redeliver" not in page
    assert "Event withdrawn" in operations.open(DeadLetter)
    assert "withdrawn" in operations.open(url_of(dead_letter.endpoint, "recover"))
    job = jobs.start(jobs.audit.SYSTEM, "dead_letters", Selection())
    jobs.run()
    assert "skipped 1, because the platform has withdrawn" in operations.open(job)


def test_only_operations_withdraw_and_a_viewer_downloads_nothing(support, viewer, publish):
    event = Event.objects.get(id=publish().id)

    assert support.open(NEW).status == 403
    assert support.open(f"{list_url(Event)}withdraw/").status == 403
    assert support.press(event, "withdraw", reason=REASON).status == 403
    withdrawal = withdraw()
    [link] = support.open(withdrawal).links("/export/")
    assert (REASON in viewer.open(withdrawal), viewer.open(link).status) == (True, 403)
