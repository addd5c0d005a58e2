"""Listing, previewing and withdrawing, as the platform does."""

import uuid
from datetime import timedelta

import pytest
from django.utils import timezone

from merchants import api_keys, audit
from merchants.models import AuditEntry
from testbed import Answer
from tests import steps
from tests.api.calls import PLATFORM, Caller, answer, event, refusal
from tests.withdrawals.steps import REASON, last_hour, rows_of, start, withdraw, withdrawn
from webhooks.contract.refusals import Conflict
from webhooks.history import replay
from webhooks.history.selections import Selection
from webhooks.models import BulkJob, DataFormat, Event, Withdrawal
from webhooks.support import job_leases, jobs, withdrawals


def test_events_are_listed_across_merchants_by_type_and_time(
    platform, endpoint, publish, make_merchant, dispatch
):
    first = str(publish().id)
    dispatch()
    between = timezone.now().isoformat()
    other = str(publish(merchant=make_merchant("other")).id)
    failed = str(publish("payment.failed", test=True).id)

    assert platform.ids("/events") == [failed, other, first]
    assert platform.ids("/events", type="payment.captured") == [other, first]
    assert platform.ids("/events", merchant_id="acme", since=between) == [failed]
    assert platform.ids("/events", until=between) == [first]
    page = answer(platform.get("/events", limit=2))
    [last] = answer(platform.get(page["next"]))["results"]
    assert (last["id"], last["merchant_id"], last["delivered"]) == (first, "acme", True)
    assert [row["delivered"] for row in page["results"]] == [False, False]
    refusal(platform.get("/events", type="payment.caputred"), 400, "type")
    refusal(platform.get("/events", merchant_id="nobody"), 404, "merchant_id")


def test_listing_needs_the_scope_to_read_and_withdrawing_the_scope_to_manage(merchant):
    publisher, reader = (
        Caller(PLATFORM, api_keys.issue(audit.SYSTEM, None, "a", scopes=[scope])[1])
        for scope in ("publish", "read")
    )

    answer(publisher.post("/events", **event()), 202)
    assert "read" in refusal(publisher.get("/events"), 403)
    assert len(reader.results("/events")) == 1
    refusal(reader.post("/events", **event()), 403)
    refusal(reader.post("/withdrawals", **last_hour(reason=REASON)), 403)


def test_a_preview_counts_and_changes_nothing(
    platform, shop, make_endpoint, publish, make_merchant, dispatch
):
    make_endpoint(), make_endpoint()
    withdraw(publish().id)
    publish()
    dispatch()
    publish()
    shop.get("/feed")
    publish(merchant=make_merchant("other"))
    publish("payment.failed")

    preview = platform.post("/withdrawals", **last_hour(type="payment.captured", dry_run=True))

    assert answer(preview) == {
        "events": 3,
        "delivered": 1,
        "in_feed": 2,
        "merchants": 2,
        "already_withdrawn": 1,
    }
    assert (Withdrawal.objects.count(), len(withdrawn())) == (1, 1)


def test_a_range_takes_only_its_own_events(
    platform, endpoint, receiver, publish, make_merchant, dispatch, monkeypatch
):
    monkeypatch.setattr(replay, "STEP", 2)
    before = publish().id
    since = timezone.now().isoformat()
    wrong = {publish().id for _ in range(5)}
    other_type = publish("payment.failed").id
    publish(merchant=make_merchant("other"))
    fields = last_hour(since=since, type="payment.captured", merchant="acme", reason=REASON)
    after = publish().id

    started = answer(platform.post("/withdrawals", **fields, expected=5), 202)
    jobs.run()
    dispatch()

    assert (started["total"], started["withdrawn"], started["finished_at"]) == (5, 0, None)
    done = answer(platform.get(f"/withdrawals/{started['id']}"))
    assert (done["status"], done["withdrawn"], done["cancelled"]) == ("FINISHED", 5, 5)
    assert done["finished_at"]
    assert platform.results("/withdrawals") == [done]
    assert withdrawn() == wrong
    sent = {uuid.UUID(request.json()["id"]) for request in receiver.requests}
    assert sent == {before, other_type, after}
    shown = answer(platform.get(f"/events/{min(wrong)}"))
    assert (shown["withdrawal_id"], shown["payload"]["data"]["amount"]) == (done["id"], 4999)
    log = AuditEntry.objects.filter(target=done["id"]).order_by("id")
    assert [(entry.action, entry.detail["events"]) for entry in log] == [
        ("withdrawal.started", 5),
        ("withdrawal.finished", 5),
    ]
    assert log[0].detail["reason"] == REASON


def test_ids_are_taken_as_they_are_pasted(platform, publish):
    wrong, _ = publish().id, publish()

    ids = [f" {str(wrong).upper()} ", wrong.hex]
    started = answer(platform.post("/withdrawals", ids=ids, reason=REASON, expected=1), 202)
    jobs.run()

    assert (started["ids"], withdrawn()) == ([str(wrong)], {wrong})


def test_a_count_that_has_changed_withdraws_nothing(platform, publish):
    publish(), publish()

    response = platform.post("/withdrawals", **last_hour(reason=REASON, expected=1))

    assert "now 2" in refusal(response, 409, "expected")
    assert not BulkJob.objects.exists()


@pytest.mark.parametrize(
    ("fields", "status", "field"),
    [
        ({"until": "2999-01-01"}, 400, "until"),
        ({"until": None}, 400, "until"),
        ({"since": None}, 400, "since"),
        ({"since": "2999-01-01"}, 400, "since"),
        ({"reason": " "}, 400, "reason"),
        ({"reason": None}, 400, "reason"),
        ({"type": "payment.caputred"}, 400, "type"),
        ({"type": " "}, 400, "type"),
        ({"merchant": ""}, 400, "merchant"),
        ({"merchant": "nobody"}, 404, "merchant"),
        ({"ids": [str(uuid.uuid4())]}, 400, "since"),
        ({"since": None, "until": None, "ids": []}, 400, "ids"),
        ({"since": None, "until": None, "ids": ["pay_1"]}, 400, "ids"),
        ({"since": None, "until": None, "ids": [str(uuid.uuid4())]}, 404, "ids"),
        ({"since": None, "until": None, "ids": [str(uuid.uuid4())] * 1001}, 400, "ids"),
        ({"dry_run": "perhaps"}, 400, "dry_run"),
    ],
)
def test_a_doubtful_request_withdraws_nothing(platform, publish, fields, status, field):
    publish()

    refusal(platform.post("/withdrawals", **last_hour(reason=REASON) | fields), status, field)

    assert not BulkJob.objects.exists()


def test_a_range_that_is_too_large_is_refused(platform, publish, monkeypatch):
    monkeypatch.setattr(withdrawals, "MOST_EVENTS", 1)
    publish(), publish()

    assert "in parts" in refusal(platform.post("/withdrawals", **last_hour(dry_run=True)))


def test_it_waits_until_an_upgrade_is_finished(platform, publish):
    publish()
    DataFormat.objects.create(number=2)

    assert "upgrade" in refusal(platform.post("/withdrawals", **last_hour(reason=REASON)), 409)


def test_a_second_withdrawal_leaves_the_firsts_events_to_it(publish):
    first_event, second_event = publish().id, publish().id
    first, second = withdraw(first_event), withdraw()

    assert dict(Event.objects.values_list("id", "withdrawal")) == {
        first_event: first.id,
        second_event: second.id,
    }
    assert second.job.examined == 1


def test_it_cannot_be_stopped_half_way(publish):
    publish()

    with pytest.raises(Conflict, match="cannot be stopped"):
        jobs.stop(steps.STAFF, start().job)


def test_it_goes_ahead_of_other_jobs(publish, monkeypatch):
    monkeypatch.setattr(replay, "STEP", 1)
    monkeypatch.setattr(jobs, "TURN_SECONDS", 0)
    events = {publish().id for _ in range(3)}
    jobs.start(steps.STAFF, "dead_letters", Selection())
    start()

    for _ in range(4):
        jobs.run()

    assert withdrawn() == events


def test_a_worker_that_dies_loses_no_event_and_counts_none_twice(publish, monkeypatch, clock):
    monkeypatch.setattr(replay, "STEP", 2)
    events = {publish().id for _ in range(5)}
    started = start()
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "_release", lambda *arguments, **progress: False)
        jobs.run()
    assert len(withdrawn()) == 2

    clock.shift(job_leases.LEASE + timedelta(seconds=1))
    jobs.run()

    job = withdrawals.find(started.id).job
    assert (withdrawn(), job.status, job.examined) == (events, "FINISHED", 5)


def test_the_csv_lists_who_has_each_event_or_may_have(
    platform, shop, merchant, endpoint, receiver, publish, dispatch
):
    def sent(status, order_id):
        receiver.answer(Answer(status))
        id = publish(data=steps.PAYMENT | {"order_id": order_id}).id
        dispatch()
        return id

    publish(data=steps.PAYMENT | {"order_id": "polled"})
    shop.get("/feed")
    dispatch()
    replay.redeliver(steps.OWNER, Event.objects.get(id=sent(200, "=twice")))
    dispatch()
    sent(504, "gateway"), sent(404, "refused")
    publish()
    started = start()
    path = f"/withdrawals/{started.id}/recipients"
    assert "still running" in refusal(platform.get(path), 409)
    jobs.run()

    rows = rows_of(platform.get(path))

    assert [(row["order_id"], row["how"], row["endpoint_url"]) for row in rows] == [
        ("polled", "delivered", endpoint.url),
        ("polled", "feed", ""),
        ("'=twice", "delivered", endpoint.url),
        ("gateway", "attempted", endpoint.url),
    ]
    assert {(row["merchant_id"], row["merchant_email"]) for row in rows} == {
        ("acme", merchant.email)
    }
    assert AuditEntry.objects.latest("id").action == "withdrawal.exported"
