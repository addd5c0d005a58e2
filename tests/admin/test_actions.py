from datetime import timedelta

import pytest
from django.utils import timezone

from testbed import Answer
from tests import steps
from tests.admin.pages import last_change
from webhooks import endpoints
from webhooks.admin.display import url_of
from webhooks.models import BulkJob, Delivery, Event
from webhooks.support import jobs


def test_retry_now_brings_the_next_attempt_forward(support, attempted, receiver, dispatch):
    delivery = attempted(Answer(500))
    Delivery.objects.update(due_at=timezone.now() + timedelta(hours=6))
    receiver.answer(200)

    assert "It goes out now" in support.press(delivery, "retry")
    dispatch()

    assert steps.statuses() == {"DELIVERED": 1}
    assert last_change() == ("support", "delivery.retried", str(delivery.id))


def test_retry_now_leaves_a_delivery_that_is_due_alone(support, attempted):
    delivery = attempted(500)
    Delivery.objects.update(due_at=(due_at := timezone.now()))

    assert "It is due already" in support.press(delivery, "retry")
    assert Delivery.objects.get().due_at == due_at


@pytest.mark.parametrize(
    ("status", "action", "reason"),
    [(200, "retry", "no next attempt"), (404, "retry", "no next attempt"), (500, "replay", "Only")],
)
def test_a_button_on_a_stale_page_changes_nothing(support, attempted, status, action, reason):
    delivery = attempted(status)
    before = list(Delivery.objects.values())

    assert reason in support.press(delivery, action)
    assert list(Delivery.objects.values()) == before


def test_opening_an_action_does_not_do_it(support, dead_letter):
    assert support.open(url_of(dead_letter, "replay")).status == 200
    assert steps.statuses() == {"DEAD": 1}


def test_a_dead_letter_is_replayed_once_however_often_it_is_pressed(
    support, dead_letter, receiver, dispatch
):
    receiver.answer(200)

    page = support.press(dead_letter, "replay")
    again = support.press(dead_letter, "replay")
    dispatch()

    assert page.path == url_of(Delivery.objects.get(status="DELIVERED"))
    assert "has been sent to the endpoint again" in again
    assert steps.statuses() == {"DEAD": 1, "DELIVERED": 1}
    assert last_change() == ("support", "delivery.replayed", str(dead_letter.id))


def test_redeliver_sends_the_same_body_again(support, attempted, receiver, dispatch):
    delivery = attempted(200)

    assert "Queued 1 new delivery" in support.press(delivery.event, "redeliver")
    assert "sends it again" in support.press(delivery, "redeliver")
    dispatch()

    assert [request.body for request in receiver.requests] == [bytes(delivery.event.body)] * 3


def test_redeliver_says_when_nobody_subscribes(support, publish):
    assert "Nothing was sent" in support.press(Event(id=publish().id), "redeliver")


def test_disabling_needs_a_reason_and_holds_deliveries_until_enabled(support, endpoint, publish):
    publish()
    assert "required" in support.press(endpoint, "disable", reason="  ")
    assert steps.statuses() == {"PENDING": 1}

    assert "reason: fraud review" in support.press(endpoint, "disable", reason=" fraud review\n")
    assert steps.statuses() == {"HELD": 1}

    support.press(endpoint, "enable")
    assert steps.statuses() == {"PENDING": 1}
    assert last_change() == ("support", "endpoint.enabled", str(endpoint.id))


def test_only_a_good_ping_ends_a_suspension(support, dead_letter, endpoint, receiver, publish):
    steps.suspend(endpoint)
    publish()

    assert "still suspended" in support.press(endpoint, "enable")
    assert "The ping failed. The endpoint answered 404" in support.press(endpoint, "verify")
    assert steps.statuses() == {"DEAD": 1, "HELD": 1}

    receiver.answer(200)
    page = support.press(endpoint, "verify")

    assert "Its suspension has ended. Held deliveries now going out: 1. We gave up on 1" in page
    assert steps.statuses() == {"DEAD": 1, "PENDING": 1}


def test_a_deleted_endpoint_cannot_be_brought_back(support, dead_letter, endpoint):
    endpoints.delete(steps.OWNER, endpoint)
    today = timezone.now().date()

    for action in ("enable", "verify", "recover"):
        assert "has been deleted" in support.press(endpoint, action, since=today)
    assert "has been deleted" in support.press(dead_letter, "replay")
    assert steps.statuses() == {"DEAD": 1}
    assert not BulkJob.objects.exists()


def test_recover_sends_only_what_the_endpoint_missed(support, attempted, endpoint):
    attempted(200, "1")
    missed = attempted(404, "2")
    yesterday = timezone.now() - timedelta(days=1)

    page = support.press(endpoint, "recover", since=f" {yesterday:%Y-%m-%d %H:%M} UTC")
    assert ("Recover 1 event" in page, BulkJob.objects.exists()) == (True, False)
    page = page.submit()
    jobs.run()

    assert "1 queued to be sent 1 skipped Looked at 2 of 2" in support.open(page.path)
    assert Delivery.objects.get(status="PENDING").event == missed.event
    assert last_change() == ("support", "recovery.started", str(endpoint.id))


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"since": "2020-01-01"}, "“From” is more than 30 days ago"),
        ({"since": "last week"}, "“From” must be a date or time"),
        ({"type": "payment.captred"}, "not one of the available choices"),
    ],
)
def test_a_bad_recovery_is_refused_before_it_starts(support, endpoint, form, cause):
    assert cause in support.press(endpoint, "recover", **{"since": timezone.now().date()} | form)
    assert not BulkJob.objects.exists()


def test_operations_can_revoke_a_key(operations, key):
    assert "Revoked" in operations.press(key, "revoke")
    assert last_change() == ("operations", "key.revoked", str(key.id))


def test_a_page_names_the_buttons_that_apply(support, viewer, endpoint):
    assert "Recover missed events… Ping and verify Disable…" in support.open(endpoint)
    assert "Ping and verify" not in viewer.open(endpoint)


def test_a_ping_says_so_when_the_secret_cannot_be_read(support, endpoint, receiver):
    endpoint.secrets.all().delete()

    page = support.press(endpoint, "verify")

    assert (page.status, receiver.requests) == (503, [])
    assert "Our keys cannot be read just now" in page
    assert f"tell operations: endpoint {endpoint.id} has no secret." in page


def test_recovery_starts_from_the_first_missed_event(support, dead_letter, endpoint):
    question = support.open(url_of(endpoint, "recover"))

    job = question.submit()

    assert question.fields["since"] == f"{dead_letter.event.accepted_at:%Y-%m-%d %H:%M:%S}"
    assert {url_of(endpoint), url_of(endpoint.merchant)} <= set(job.links())


def test_a_held_delivery_leads_to_the_page_that_releases_it(support, endpoint, publish):
    support.press(endpoint, "disable", reason="Not live yet")
    publish()

    assert "Open the endpoint" in support.open(endpoint.deliveries.get())


def test_retry_is_not_offered_once_it_is_due(support, attempted):
    delivery = attempted(503)
    assert "Retry now" in support.open(delivery)

    Delivery.objects.update(due_at=timezone.now())

    assert "Retry now" not in support.open(delivery)


def test_a_change_links_to_its_entry_where_times_read_as_elsewhere(support, endpoint, dead_letter):
    today = timezone.now().date()
    support.press(endpoint, "recover", since=today).submit()

    newest = support.open(endpoint).links("/change/")
    entry = support.open(next(url for url in newest if "auditentry" in url))

    assert f"<div>since: {today} 00:00:00 UTC</div>" in entry.html
