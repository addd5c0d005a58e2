"""Exporting and erasing a merchant's data."""

import json

import pytest

from merchants.models import AuditEntry, Merchant
from testbed import Answer
from tests.api.calls import answer, event, refusal
from tests.dump import holding
from tests.portal.visitor import Visitor
from tests.steps import PAYMENT, STAFF, statuses
from webhooks.catalogue import editing
from webhooks.deliveries import queueing
from webhooks.messaging import notices
from webhooks.models import BulkJob, Delivery, Event, EventType, Secret
from webhooks.publishing import task_intake
from webhooks.support import erasure, jobs, leaving

MARK = "private-mark"
DATA = PAYMENT | {"payment_id": MARK, "metadata": {"card": MARK}}


@pytest.fixture
def history(platform, shop, merchant, receiver, publish, dispatch):
    """Leaves the mark in every place that a merchant's data can reach."""
    shipped = EventType.objects.get(name="payment.captured")
    content = {name: getattr(shipped, name) for name in ("schema", "example", "description")}
    editing.put(STAFF, shipped.name, 1, lookup_fields=["metadata.card"], **content)
    answer(platform.patch("/merchants/acme", name=MARK, email=f"{MARK}@example.com"))
    answer(shop.put("/notice-addresses", addresses=[f"{MARK}@example.org"]))
    platform.send("POST", "/merchants/acme/portal-links", {"user": MARK}, idempotency_key="1")
    for status in (200, 500, 404):
        receiver.answer(Answer(status, body=MARK.encode()), path=f"/{MARK}/{status}")
        filters = [{"field": "payment_id", "op": "eq", "value": MARK}]
        options = {"description": MARK, "filters": filters, "headers": {"X-Key": "value-12345"}}
        answer(shop.post("/endpoints", url=receiver.url(f"/{MARK}/{status}"), **options), 201)
    ids = [publish(data=DATA, subject=MARK).id for _ in range(3)]
    dispatch()
    notices.store("a notice", merchant, MARK, MARK)
    task_intake.accept_one("task", (), event(data={"wrong": MARK}))
    return ids


def test_deleting_ends_everything_at_once_and_the_job_erases_the_rest(
    history, platform, shop, merchant, make_merchant, make_endpoint, publish, monkeypatch
):
    monkeypatch.setattr(erasure, "STEP", 2)
    other = make_merchant("other")
    make_endpoint(merchant=other)
    kept = publish(merchant=other).id
    visitor = Visitor.of(merchant)
    assert len(holding(MARK)) >= 10

    started = answer(platform.delete("/merchants/acme"), 202)

    refusal(shop.get("/endpoints"), 401)
    refusal(platform.acting_for("acme").get("/endpoints"), 404)
    refusal(platform.post("/events", **event()), 400, "merchant")
    assert visitor.open("endpoints").status == 403
    assert statuses(endpoint__merchant="acme")["PENDING"] == 0
    assert answer(platform.delete("/merchants/acme"), 202) == started

    jobs.run()
    task_intake.accept_one("late", (), event(data=DATA))

    progress = answer(platform.get("/merchants/acme/erasure"))
    assert (progress["status"], progress["total"], progress["erased"]) == ("FINISHED", 3, 3)
    assert holding(MARK) == set()
    assert (Event.objects.get().id, Delivery.objects.count(), Secret.objects.count()) == (
        kept,
        1,
        1,
    )
    assert AuditEntry.objects.get(action="merchant.deleted").actor.startswith("platform key")
    assert platform.ids("/merchants") == ["other"]
    refusal(platform.post("/merchants", id="acme", name="New", email="a@example.com"), 409, "id")


def test_an_event_that_commits_after_the_job_is_erased_too(platform, merchant, publish):
    answer(platform.delete("/merchants/acme"), 202)
    jobs.run()
    leaving.resume_erasures()
    assert BulkJob.objects.count() == 1
    deleted_at = Merchant.objects.get().deleted_at
    Merchant.objects.update(deleted_at=None)  # As a transaction that began earlier saw it.
    publish()
    Merchant.objects.update(deleted_at=deleted_at)

    leaving.resume_erasures()
    jobs.run()

    assert not Event.objects.exists()


def test_the_export_has_everything_but_secrets(history, platform):
    text = b"".join(platform.get("/merchants/acme/export").streaming_content).decode()

    records = [json.loads(line) for line in text.splitlines()]
    events = [record for record in records if record["kind"] == "event"]
    deliveries = [record for record in records if record["kind"] == "delivery"]
    assert [(e["id"], e["payloads"]["1"]["data"]) for e in events] == [
        (str(id), DATA) for id in history[::-1]
    ]
    assert [d["attempts"][0]["response_excerpt"] for d in deliveries] == [MARK] * 9
    assert {"endpoint", "notice", "rejected_publish", "key"} <= {r["kind"] for r in records}
    assert records[-1] == {"kind": "end"}
    assert not [secret for secret in ("whsec_", "value-12345", "digest") if secret in text]
    assert AuditEntry.objects.filter(action="merchant.exported").exists()


@pytest.fixture
def erased(platform, make_endpoint, receiver, publish, dispatch):
    for status in (200, 500, 404):
        receiver.answer(Answer(status, body=MARK.encode()), path=f"/{status}")
        make_endpoint(receiver.url(f"/{status}"), ordered=True)
    id = publish(data=DATA, idempotency_key="1").id
    dispatch()
    assert platform.delete(f"/events/{id}/payload").status_code == 204
    return Event.objects.get()


def test_one_payload_is_erased_and_never_sent_again(erased, shop):
    assert holding(MARK) == set()
    assert statuses() == {"DELIVERED": 1, "CANCELLED": 1, "DEAD": 1}
    assert answer(shop.get(f"/events/{erased.id}"))["payload"] is None
    for delivery in Delivery.objects.all():
        read = answer(shop.get(f"/deliveries/{delivery.id}"))
        assert (read["payload"], len(read["attempts"])) == (None, 1)
        recovery = shop.post(
            f"/endpoints/{delivery.endpoint_id}/recover", since=str(erased.accepted_at)
        )
        assert answer(recovery, 202)["deliveries"] == 0
    refusal(shop.post(f"/events/{erased.id}/redeliver"), 409)
    assert shop.results("/feed") == []
    assert AuditEntry.objects.filter(action="event.erased").count() == 1


def test_a_replay_that_raced_with_the_erasure_is_cancelled(erased, receiver, dispatch):
    to = erased.deliveries.first().endpoint_id
    [id] = queueing.enqueue(
        [queueing.Addressed(erased.id, erased.day, 1, to, "ACTIVE")], Delivery.Trigger.REDELIVERY
    )

    dispatch()

    assert (Delivery.objects.get(id=id).reason, len(receiver.requests)) == ("erased", 3)
