"""What works, what waits and what is a 503 while Vault is sealed, or the ring lacks a key."""

import os
from decimal import Decimal

import pytest
from django.utils import timezone

from testbed import Answer, wait_until
from tests.api.calls import answer, event, refusal
from tests.captures import BOTH, V1, V2, predicate, put
from tests.encryption import flows
from tests.inbound.conftest import add_rule, messages_on
from tests.inbound.senders import payment_intent
from tests.keys.test_vault_outages import findings
from tests.portal.visitor import Visitor
from tests.steps import STAFF, recovery_job, suspend
from webhooks import endpoints
from webhooks.admin.display import list_url
from webhooks.health import endpoint_notices
from webhooks.history import retention
from webhooks.history.selections import Selection
from webhooks.inbound import relay
from webhooks.inbound.models import Forward, Receipt
from webhooks.keys import key_pairs, payload_keys
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.models import (
    Attempt,
    BulkJob,
    Delivery,
    Endpoint,
    EndpointState,
    Event,
    Notice,
    PayloadKey,
    RejectedPublish,
)
from webhooks.publishing import task_intake
from webhooks.support import jobs


@pytest.fixture
def seal(vault, configure):
    """Seals Vault, and forgets every key as a restart does."""

    def seal():
        key_pairs.ensure()
        vault.seal()
        configure(WEBHOOKS_ENCRYPTION_KEYS=[])
        payload_keys.forget_all()

    return seal


def unseal(vault, configure):
    vault.unseal()
    configure()


def test_publishing_and_its_repeats_need_no_key_service(seal, platform, merchant):
    data = '{"payment_id": "p", "amount": 100, "currency": "EUR", "fee": {"rate": 10.10, "n": 1}}'
    same = (
        '{"fee": {"n": 1.0, "rate": 1.01e1}, "currency": "EUR", "amount": 100, "payment_id": "p"}'
    )

    def post(key, data):
        body = (
            '{"merchant": "acme", "type": "payment.captured", "idempotency_key": "%s", "data": %s}'
        )
        return platform.send("POST", "/events", body % (key, data))

    earlier = answer(post("earlier", data), 202)["id"]
    seal()

    later = answer(post("later", data), 202)["id"]
    for key, id in (("earlier", earlier), ("later", later)):
        assert answer(post(key, data))["id"] == answer(post(key, same))["id"] == id
        for other in (data.replace("10.10", "10.11"), data.replace('"n": 1', '"n": true')):
            assert "data differs" in refusal(post(key, other), 409, "idempotency_key")
    assert not task_intake.accept_one("wrong", (), event(type="payment.unknown"))
    assert RejectedPublish.objects.count() == 1


def test_a_missed_version_is_supplied_with_no_key_service(
    vault, configure, seal, platform, endpoint, receiver, dispatch
):
    put(2, live=True)
    first = event(data=None, versions={"2": V2}, idempotency_key="k", time="2026-01-02T03:04:05Z")
    answer(platform.post("/events", **first), 202)
    seal()

    assert answer(platform.post("/events", **first | {"versions": BOTH}))["deliveries"] == 1

    unseal(vault, configure)
    dispatch()
    [sent] = [request.json() for request in receiver.requests]
    assert (sent["version"], sent["data"], sent["time"]) == (1, V1, "2026-01-02T03:04:05.000Z")


def test_after_secret_key_has_changed_a_repeat_is_compared_by_its_payload_or_waits(
    seal, platform, merchant, settings
):
    first = event(data=V1 | {"fee": Decimal("1.5")}, idempotency_key="k")
    assert task_intake.accept_one("first", (), first)
    settings.SECRET_KEY = "another" * 8

    assert task_intake.accept_one("again", (), first)
    refusal(platform.post("/events", **event(idempotency_key="k")), 409, "idempotency_key")

    seal()
    refusal(platform.post("/events", **event(idempotency_key="k")), 503)
    with pytest.raises(KeyUnavailable):
        task_intake.accept_one("again", (), first)
    assert not RejectedPublish.objects.exists()


def test_every_read_is_a_503_and_every_list_still_opens(
    vault, seal, platform, shop, merchant, receiver, dispatch, stripe, root
):
    flows.run_all(platform, shop, receiver, dispatch, stripe)
    first, endpoint = Event.objects.earliest("accepted_at"), Endpoint.objects.earliest("created_at")
    deliveries = [Delivery.objects.filter(status=each).first() for each in ("DELIVERED", "DEAD")]
    rejected, kept = RejectedPublish.objects.first(), Receipt.objects.get(outcome="unfit")
    visitor, trial = Visitor.of(merchant), {"filters": [predicate("currency", "eq", "EUR")]}
    reads = {
        "event": lambda: shop.get(f"/events/{first.id}"),
        "events": lambda: shop.get("/events"),
        "feed": lambda: shop.get("/feed"),
        "endpoint": lambda: shop.get(f"/endpoints/{endpoint.id}"),
        "endpoints": lambda: shop.get("/endpoints"),
        "filter trial": lambda: shop.post(f"/endpoints/{endpoint.id}/try-filters", **trial),
        "export": lambda: platform.get("/merchants/acme/export"),
        "portal's event": lambda: visitor.open("event", first).response,
        "portal's endpoints": lambda: visitor.open("endpoints").response,
        "admin's event": lambda: root.open(first).shown().response,
        "admin's rejected publish": lambda: root.open(rejected).shown().response,
        "admin's receipt": lambda: root.open(kept).shown().response,
        "admin's CSV": lambda: root.client.get(f"{list_url(RejectedPublish)}export/"),
    }
    for each in deliveries:
        reads[f"{each.status}"] = lambda each=each: shop.get(f"/deliveries/{each.id}")
        reads[f"portal's {each.status}"] = lambda each=each: visitor.open("delivery", each).response
        reads[f"admin's {each.status}"] = lambda each=each: root.open(each).shown().response
    assert {name: read().status_code for name, read in reads.items()} == dict.fromkeys(reads, 200)

    seal()

    answers = {name: read() for name, read in reads.items()}
    assert {name: each.status_code for name, each in answers.items()} == dict.fromkeys(reads, 503)
    assert answers["event"]["Retry-After"]
    assert "Our keys cannot be read" in answers["admin's event"].content.decode()
    lists = (Event, Delivery, Attempt, Endpoint, RejectedPublish, Receipt, endpoint, "/admin/")
    assert [each for each in lists if root.open(each).status != 200] == []
    assert root.search(f"pay_1 {receiver.url()}").status == 200
    stop = answer(platform.post("/stops", reason="A drill"), 201)
    assert platform.delete(f"/stops/{stop['id']}").status_code < 300
    withdrawal = answer(platform.post("/withdrawals", ids=[str(first.id)], reason="Wrong"), 202)
    jobs.run()
    assert answer(platform.get(f"/withdrawals/{withdrawal['id']}"))["finished_at"]
    assert visitor.open("deliveries").status == shop.get("/deliveries").status_code == 200
    assert b"redirect" in b"".join(root.client.get(f"{list_url(Delivery)}export/")).lower()


def test_an_endpoint_with_a_query_is_suspended_and_disabled_with_no_key(
    vault, configure, seal, make_endpoint, receiver, publish, dispatch
):
    url = receiver.url("/?code=1")
    endpoint = make_endpoint(url)
    receiver.answer(Answer(302, {"Location": "/elsewhere"}))
    publish()
    dispatch()
    seal()

    suspend(endpoint)
    endpoint_notices.report_suspension(endpoint)
    endpoints.disable(STAFF, endpoint)

    assert "302 Found" in Notice.objects.get().body
    unseal(vault, configure)
    assert Endpoint.objects.get(status="DISABLED").url == url


def test_a_delivery_waits_for_its_payloads_key_and_uses_no_attempt(
    settings, configure, merchant, make_endpoint, receiver, publish, dispatch, clock
):
    old, new = *settings.WEBHOOKS_ENCRYPTION_KEYS, os.urandom(32)
    key_pairs.ensure()
    configure(WEBHOOKS_ENCRYPTION_KEYS=[new, old])
    make_endpoint()
    waiting = publish().id
    key_pairs.replace()
    readable = publish().id
    configure(WEBHOOKS_ENCRYPTION_KEYS=[new])

    for _ in range(3):
        dispatch()
        clock.shift(3)

    assert [request.event_id for request in receiver.requests] == [str(readable)]
    delivery = Delivery.objects.get(event=waiting)
    assert (delivery.status, delivery.attempt_count, delivery.failures) == ("PENDING", 0, 0)
    assert EndpointState.objects.get().failing_since is None
    assert "WEBHOOKS_ENCRYPTION_KEYS lacks" in findings()

    configure(WEBHOOKS_ENCRYPTION_KEYS=[new, old])
    dispatch()
    assert set(Delivery.objects.values_list("status", "attempt_count")) == {("DELIVERED", 1)}
    assert receiver.requests[1].json()["data"]["payment_id"] == "pay_1"


def test_sealing_vault_ends_the_reading_of_a_key_that_is_in_memory(vault, configure, shop, publish):
    configure(WEBHOOKS_VAULT_CACHE_SECONDS=1)
    path = f"/events/{publish().id}"
    answer(shop.get(path))

    vault.seal()

    wait_until(lambda: shop.get(path).status_code == 503, interval=0.2)


def test_jobs_wait_for_the_key_and_hold_up_no_other(
    vault, configure, seal, platform, make_merchant, make_endpoint, publish
):
    publish()
    filtered = make_endpoint(filters=[predicate("currency", "eq", "EUR")])
    plain = make_endpoint()
    for merchant in ("late", "leaving"):
        task_intake.accept_one(merchant, (), event(merchant=merchant))
        make_merchant(merchant)
    recovery_job(filtered)
    jobs.start(STAFF, BulkJob.Kind.REJECTED_PUBLISHES, Selection())
    assert platform.delete("/merchants/leaving").status_code < 300
    other = recovery_job(plain)
    seal()

    jobs.run()

    assert [job.public_id for job in BulkJob.objects.exclude(finished_at=None)] == [other]
    unseal(vault, configure)
    jobs.run()
    assert set(BulkJob.objects.values_list("status", flat=True)) == {"FINISHED"}
    assert filtered.deliveries.count() == Event.objects.filter(merchant="late").count() == 1
    assert not RejectedPublish.objects.filter(merchant="leaving").exists()


def test_a_forward_waits_for_the_key(vault, configure, seal, stripe, broker):
    add_rule(stripe, "charge.refunded", "forward", {"task": "ledger.book"})
    sent = stripe.sign(payment_intent(type="charge.refunded"))
    assert sent.send().status_code == 200
    seal()

    relay.send_due()

    assert Forward.objects.get().sent_at is None
    unseal(vault, configure)
    Forward.objects.update(due_at=timezone.now())
    relay.send_due()
    [message] = messages_on(broker, "celery")
    assert message.payload[1]["body"] == sent.body.decode()


def test_erasing_an_event_is_a_503_that_changes_nothing(vault, configure, seal, platform, publish):
    path = f"/events/{publish().id}/payload"
    seal()

    refusal(platform.delete(path), 503)

    assert not Event.objects.get().erased
    unseal(vault, configure)
    assert platform.delete(path).status_code == 204
    assert Event.objects.get().stored_body == b""


def test_retention_needs_no_key_and_takes_none_away(
    vault, configure, seal, undated, make_endpoint, publish, dispatch, clock
):
    make_endpoint()
    publish()
    dispatch()
    make_endpoint(enabled=False)
    held = publish().id
    seal()
    clock.shift(31 * 24 * 3600)

    assert retention.prune_events() == 1

    assert PayloadKey.objects.count() == 1
    unseal(vault, configure)
    assert b"pay_2" in Event.objects.get(id=held).body
