from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from webhooks.history import held_expiry, retention
from webhooks.messaging import notices
from webhooks.models import Delivery, Endpoint, Event
from webhooks.operations import housekeeping


@pytest.fixture
def on_day(undated, make_endpoint, receiver, publish):
    """Holds one delivery, and returns a function that runs the jobs so many days later."""
    make_endpoint(receiver.url("/hook?shop=private"), enabled=False)
    publish()
    start = timezone.now()

    def run(day):
        with time_machine.travel(start + timedelta(days=day, hours=1)):
            housekeeping.tidy()
            retention.prune_events()
            notices.send_due()
        return list(Delivery.objects.order_by("created_at").values_list("status", flat=True))

    return run


def test_a_held_delivery_is_warned_of_once_then_dies_then_goes(on_day, mailoutbox):
    assert (on_day(26), len(mailoutbox)) == (["HELD"], 0)
    assert (on_day(27), len(mailoutbox)) == (["HELD"], 1)
    assert on_day(29) == ["HELD"]
    assert on_day(30) == on_day(36) == ["DEAD"]
    assert on_day(38) == []

    assert not Event.objects.exists()
    assert [mail.to for mail in mailoutbox] == [["acme@example.com"]]


def test_the_warning_gives_the_deadline_and_the_way_out(on_day, mailoutbox):
    deadline = Delivery.objects.get().created_at + timedelta(days=30)

    on_day(27)

    assert f"{deadline:%Y-%m-%d %H:%M} UTC" in mailoutbox[0].body
    assert '{"enabled": true}' in mailoutbox[0].body
    assert "private" not in mailoutbox[0].body


def test_a_suspended_endpoints_merchant_is_told_to_verify(on_day, mailoutbox):
    Endpoint.objects.update(disabled_by="", suspended_at=timezone.now())

    on_day(27)

    assert "/verify" in mailoutbox[0].body
    assert "enabled" not in mailoutbox[0].body


def test_nothing_expires_unwarned_when_the_job_has_not_run(on_day, mailoutbox):
    assert (on_day(40), len(mailoutbox)) == (["HELD"], 1)
    assert on_day(41.1) == ["DEAD"]


def test_only_the_deliveries_that_are_old_enough_expire(on_day, publish, monkeypatch):
    monkeypatch.setattr(held_expiry, "STEP", 2)
    publish()
    publish()
    with time_machine.travel(timezone.now() + timedelta(days=5)):
        publish()

    on_day(27)

    assert on_day(30) == ["DEAD", "DEAD", "DEAD", "HELD"]
