"""`reencrypt --history`: in steps, beside other work, and never undoing an erasure."""

import pytest
from django.core.management import CommandError
from django.db.models import Value
from django.db.models.functions import Replace

from merchants.models import AuditEntry
from testbed import Answer, wait_until
from tests import dump
from tests.api.calls import answer, event, refusal
from tests.captures import BOTH, V1, V2, put
from tests.encryption.conftest import reencrypt
from tests.races import committing, elsewhere, uncommitted
from tests.steps import STAFF, publish_many
from webhooks.health import endpoint_notices
from webhooks.keys import payload_keys
from webhooks.models import Attempt, BulkJob, Event, Notice, RejectedPublish
from webhooks.models.bulk_job import JobPing
from webhooks.operations import history_encryption
from webhooks.processes import upgrading
from webhooks.publishing import task_intake
from webhooks.support import event_erasure

pytestmark = pytest.mark.usefixtures("format_2")


def plain_events():
    return [each for each in Event.objects.all() if each.stored_body.startswith(b"{")]


def test_it_is_refused_until_the_upgrade_is_finished(make_endpoint, receiver, publish):
    make_endpoint(receiver.url("/?code=hush"))
    publish()

    with pytest.raises(CommandError, match="upgrade is finished"):
        reencrypt("--history")
    reencrypt()

    assert dump.readable("hush") == {"webhooks_endpoint.url"}
    assert len(plain_events()) == 1


def test_without_the_option_it_encrypts_only_endpoints_queries(make_endpoint, receiver, publish):
    make_endpoint(receiver.url("/?code=hush"))
    publish()
    upgrading.finish()

    reencrypt()

    assert dump.readable("hush") == set()
    assert len(plain_events()) == 1


def test_a_run_that_was_stopped_goes_on_from_there(
    merchant, endpoint, receiver, dispatch, monkeypatch
):
    monkeypatch.setattr(history_encryption, "STEP", 2)
    publish_many(merchant, 7)
    upgrading.finish()
    steps = history_encryption.history()
    assert [next(steps), next(steps)] == [2, 2]

    dispatch()

    assert {request.json()["data"]["amount"] for request in receiver.wait_for(7)} == {1999}
    assert list(history_encryption.history()) == [2, 1]
    assert plain_events() == []


def test_repeats_of_what_it_encrypted_need_no_key(platform, endpoint, configure):
    put(2, live=True)
    first = event(data=None, versions={"2": V2}, idempotency_key="k")
    answer(platform.post("/events", **first), 202)
    # As the first release stored it, and with a miss that has no envelope.
    row = Event.objects.get()
    Event.objects.update(body=row.body, size=None)
    row.misses.update(envelope=None)
    upgrading.finish()
    reencrypt("--history")
    assert Event.objects.get().size == len(row.body)
    configure(WEBHOOKS_ENCRYPTION_KEYS=[])
    payload_keys.forget_all()

    other = {"versions": {"2": V2 | {"fee": 1}}}
    refusal(platform.post("/events", **first | other), 409, "idempotency_key")
    assert answer(platform.post("/events", **first | {"versions": BOTH}))["deliveries"] == 1


def test_a_message_that_was_rejected_before_and_after_the_upgrade_keeps_both_rows(db):
    task_intake.accept_one("task", (), event(data=V1 | {"note": "hush"}))
    upgrading.finish()
    task_intake.accept_one("task", (), event(data=V1 | {"note": "hush"}))

    reencrypt("--history")

    assert dump.readable("hush") == set()
    assert ["hush" in row.payload for row in RejectedPublish.objects.all()] == [True, True]


@pytest.mark.parametrize("by", ["reencrypt", "erasure"])
def test_the_last_releases_quotes_of_a_redirect_are_removed(
    endpoint, receiver, publish, dispatch, by
):
    receiver.answer(Answer(302, {"Location": "/hush?code=1"}))
    publish()
    dispatch()
    error = Attempt.objects.get().error
    endpoint_notices.report_suspension(endpoint)
    Notice.objects.update(
        body=Replace("body", Value(Attempt.objects.get().readable_error), Value(error))
    )
    job = BulkJob.objects.create(kind="verification", selection={})
    JobPing.objects.create(job=job, endpoint=endpoint, error=error)
    AuditEntry.objects.filter(target=endpoint.id).update(detail={"error": error})
    assert len(dump.readable("hush")) == 5
    upgrading.finish()

    if by == "reencrypt":
        reencrypt("--history")
    else:
        event_erasure.erase(STAFF, Event.objects.get())

    assert dump.readable("hush") == set()
    assert "register the final URL. (1 time)" in Notice.objects.get().body


@pytest.mark.postgresql
@committing
def test_it_gives_way_to_an_erasure_and_does_not_undo_it(
    endpoint, receiver, publish, dispatch, monkeypatch
):
    receiver.answer(Answer(500, body=b"hush"), 200)
    erased = publish(data=V1 | {"note": "hush"}).id
    dispatch()
    kept = publish().id
    upgrading.finish()
    tries, locked = [], history_encryption._locked
    monkeypatch.setattr(history_encryption, "_locked", lambda rows: tries.append(1) or locked(rows))

    with uncommitted(lambda: event_erasure.erase(STAFF, Event.objects.get(id=erased))):
        run = elsewhere(lambda: sum(history_encryption.history()))
        wait_until(lambda: len(tries) > 2)
        assert not run.done()
        publish()

    # The other event, and the request of the erased one's attempt.
    assert run.result(30) == 2
    assert dump.holding("hush") == set()
    assert Event.objects.get(id=erased).erased
    assert payload_keys.key_id_of(Event.objects.get(id=kept).stored_body)
