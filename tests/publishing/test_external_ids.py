"""The id that a platform's old system gave an event."""

import pytest
import svix

from tests.admin.conftest import log_in, support
from tests.api.calls import answer, refusal
from tests.api.conftest import platform, shop
from tests.endpoints.test_other_schemes import SVIX_SECRET
from tests.endpoints.test_profiles import on_profile, sent
from tests.portal.conftest import owner
from tests.steps import OWNER, STAFF, attempts, event_for, suspend
from webhooks.health import pings
from webhooks.history import replay
from webhooks.models import Event
from webhooks.publishing import task_intake
from webhooks.support import event_erasure

__all__ = ["log_in", "on_profile", "owner", "platform", "sent", "shop", "support"]

OLD_ID = "msg_2KWPBgLlAfxdpx2AI54pPJ85f4W"


def test_a_profile_sends_and_signs_it_also_in_a_redelivery(on_profile, sent, dispatch, receiver):
    endpoint = on_profile("svix", SVIX_SECRET)
    sent(external_id=OLD_ID)
    event = Event.objects.get()
    replay.redeliver(OWNER, event, endpoint)
    dispatch()

    for request in receiver.requests:
        assert (request.headers["svix-id"], request.event_id) == (OLD_ID, str(event.id))
        svix.Webhook(SVIX_SECRET).verify(request.body, dict(request.headers))
    assert len(receiver.requests) == 2
    without = sent()
    assert without.headers["svix-id"] == without.event_id


def test_a_held_delivery_that_verifies_an_endpoint_carries_it(on_profile, publish, receiver):
    endpoint = on_profile("svix", SVIX_SECRET)
    suspend(endpoint)
    publish(external_id=OLD_ID)
    receiver.answer(400, 200)

    pings.verify(OWNER, endpoint)

    assert receiver.requests[-1].headers["svix-id"] == OLD_ID


def test_an_endpoint_on_no_profile_gets_nothing_of_it(endpoint, sent):
    request = sent(external_id=OLD_ID)
    assert OLD_ID not in f"{dict(request.headers)}{request.body}"


def test_calls_batches_and_tasks_take_it(platform, merchant):
    def event(id):
        return event_for(merchant, external_id=id)

    answer(platform.post("/events", **event(" one\n")), 202)
    answer(platform.post("/events/batch", events=[event(2), event(None), event("")]), 202)
    task_intake.accept_one("a", (), event("three"))
    task_intake.accept_batch("b", (), {"events": [event("four")]})

    stored = Event.objects.exclude(external_id=None).values_list("external_id", flat=True)
    assert (sorted(stored), Event.objects.count()) == (["2", "four", "one", "three"], 6)


@pytest.mark.parametrize("id", ["a\r\nX-Other: 1", "a b", "é", "x" * 256, ["a"]])
def test_one_that_no_header_can_hold_is_refused(platform, merchant, id):
    refusal(platform.post("/events", **event_for(merchant, external_id=id)), 400, "external_id")


def test_a_repeat_cannot_change_it(platform, merchant):
    event = event_for(merchant, idempotency_key="capture-1")
    answer(platform.post("/events", **event, external_id=OLD_ID), 202)

    answer(platform.post("/events", **event, external_id=OLD_ID))
    answer(platform.post("/events", **event))
    other = platform.post("/events", **event, external_id="msg_other")
    assert "external_id differs" in refusal(other, 409, "idempotency_key")


def test_its_merchant_finds_it_and_no_other_event(shop, owner, publish, make_merchant):
    ours = publish(external_id=OLD_ID)
    publish(external_id="msg_other")
    publish(external_id=OLD_ID, merchant=make_merchant("b"))

    [found] = answer(shop.get("/events", external_id=OLD_ID))["results"]

    assert (found["id"], found["external_id"]) == (str(ours.id), OLD_ID)
    [link] = owner.open("events", q=OLD_ID.lower()).links(f"/events/{ours.id}")
    assert OLD_ID in owner.open(link)


def test_support_finds_it_in_a_pasted_email(support, publish):
    event = publish(external_id=OLD_ID)

    assert support.search(f"We never got {OLD_ID}, why?").links(str(event.id))
    assert OLD_ID in support.search(OLD_ID)


def test_an_erased_event_is_still_found_and_its_log_holds_no_subject(on_profile, sent, shop):
    on_profile("svix", SVIX_SECRET)
    request = sent(external_id=OLD_ID, subject="jane")

    event_erasure.erase(STAFF, Event.objects.get())

    assert len(answer(shop.get("/events", external_id=OLD_ID))["results"]) == 1
    assert request.headers["X-Webhook-Envelope"] not in attempts()[0].request_headers
