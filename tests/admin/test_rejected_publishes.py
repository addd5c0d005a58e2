import json
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from merchants.models import AuditEntry
from tests.admin.pages import PRIVATE_DATA, last_change, order
from webhooks.admin.display import list_url, url_of
from webhooks.models import Event, RejectedPublish
from webhooks.operations import housekeeping
from webhooks.publishing import task_intake, task_messages


def receive(raw):
    task_intake.accept(task_messages.read(raw, "task-1", timezone.now()))
    return RejectedPublish.objects.latest("id")


def test_a_replay_sends_what_the_publisher_wrote(operations, make_merchant):
    fee = {"__type__": "money", "__value__": "1"}
    data = order("1") | {"rate": Decimal("10.10"), "fee": fee}
    task_intake.accept_one("t", (), {"merchant": "new", "type": "payment.captured", "data": data})
    make_merchant("new")

    operations.press(RejectedPublish.objects.get(), "replay")

    sent = b'"rate":10.10,"fee":{"__type__":"money","__value__":"1"}'
    assert sent in bytes(Event.objects.get().body)


def test_each_event_of_a_misspelt_task_can_be_replayed(operations, merchant):
    events = [{"merchant": merchant.id, "type": "payment.failed", "data": order(n)} for n in "12"]
    receive(json.dumps({"task": "webhooks.batch", "kwargs": {"events": events}}).encode())

    for rejected in RejectedPublish.objects.all():
        operations.press(rejected, "replay")

    assert sorted(Event.objects.values_list("order_id", flat=True)) == ["1", "2"]


def test_an_unreadable_message_is_shown_as_text_and_cannot_be_replayed(operations, viewer):
    rejected = receive(b"\x80\x00<script>" + PRIVATE_DATA.encode())

    page = operations.open(rejected).shown()

    assert f"\\x80\\0<script>{PRIVATE_DATA}" in page
    assert "<script>card" not in page.html
    assert url_of(rejected, "replay") not in page.html
    assert "holds no event" in operations.press(rejected, "replay")
    assert PRIVATE_DATA not in viewer.open(rejected).html


def test_two_tasks_with_one_id_are_both_kept(db):
    for merchant in ("one", "two", "two"):
        task_intake.accept_one("task-1", (), {"merchant": merchant})

    assert RejectedPublish.objects.count() == 2


def test_a_body_that_decompresses_past_the_limit_is_rejected(db, monkeypatch):
    import base64
    import zlib

    monkeypatch.setattr(task_messages, "MAX_DECOMPRESSED_BYTES", 1000)
    body = base64.b64encode(zlib.compress(b" " * 1001)).decode()
    raw = json.dumps({"body": body, "headers": {"compression": "application/x-gzip"}}).encode()

    assert "over 1,000 bytes" in receive(raw).reason


def test_a_bug_that_one_event_triggers_rejects_only_that_event(merchant, monkeypatch):
    from webhooks.publishing import validation

    def read(event, *rest, original=validation.read, **options):
        if event["data"]["order_id"] == "2":
            raise KeyError(PRIVATE_DATA)
        return original(event, *rest, **options)

    monkeypatch.setattr(validation, "read", read)
    events = [{"merchant": merchant.id, "type": "payment.failed", "data": order(n)} for n in "123"]

    task_intake.accept_batch("task-1", [events], {})

    assert sorted(Event.objects.values_list("order_id", flat=True)) == ["1", "3"]
    assert "(KeyError)" in RejectedPublish.objects.get(position=1).reason


def test_one_is_dismissed(operations, support, reject):
    dismissed, other = reject("task-1"), reject("task-2")
    assert support.press(dismissed, "dismiss").status == 403

    assert "Dismissed" in operations.press(dismissed, "dismiss")

    assert last_change() == ("operations", "rejected_publish.dismissed", "task-1[0]")
    assert list(RejectedPublish.objects.waiting()) == [other]
    assert url_of(dismissed) not in operations.open(RejectedPublish).links()
    assert url_of(dismissed) in operations.open(RejectedPublish, show="all").links()
    assert "already" in operations.press(dismissed, "dismiss")


def test_a_selection_is_dismissed_as_it_was_counted(operations, support, reject):
    reject("task-1", "old-1")
    reject("task-2", "old-2")
    other = reject("task-3")
    [url] = operations.open(RejectedPublish, reason="old-").links("/dismiss/")
    question = operations.open(url)
    late = reject("task-4", "old-3")
    assert support.post(url, counted_at=question.hidden("counted_at")).status == 403

    done = operations.post(url, counted_at=question.hidden("counted_at"))

    assert "Dismiss 2 rejected publishes?" in question
    assert done.path == list_url(RejectedPublish)
    assert set(RejectedPublish.objects.waiting()) == {other, late}
    assert last_change()[:2] == ("operations", "rejected_publishes.dismissed")
    assert AuditEntry.objects.latest("id").detail["count"] == 2


@pytest.mark.parametrize("settled", ["replayed_at", "dismissed_at"])
def test_only_what_was_replayed_or_dismissed_is_pruned(reject, settled):
    waiting = reject("task-1")
    RejectedPublish.objects.filter(id=reject("task-2").id).update(**{settled: timezone.now()})
    RejectedPublish.objects.update(created_at=timezone.now() - timedelta(days=400))

    housekeeping.tidy()

    assert list(RejectedPublish.objects.all()) == [waiting]


def test_an_order_is_found_behind_a_thousand_newer_rejects(viewer, reject):
    rejected = reject("R-900")
    RejectedPublish.objects.bulk_create(
        RejectedPublish(task_id="newer", position=n, payload="{}") for n in range(1000)
    )

    assert viewer.search("R-900").path == url_of(rejected)


def test_deep_nesting_does_not_swell_the_page(operations):
    raw = b"[" * 400 + b"1," * 20_000 + b"1" + b"]" * 400
    rejected = RejectedPublish.objects.create(task_id="t", position=0, payload=raw.decode())

    page = operations.open(url_of(rejected)).shown()

    assert "1,1,1" in page
    assert len(page.html) < 2 * len(raw)
