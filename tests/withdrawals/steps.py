"""Withdrawing, and reading the list of who has the events."""

import csv
import io
from datetime import timedelta

from django.utils import timezone

from tests.steps import STAFF
from webhooks.models import Event
from webhooks.support import jobs, withdrawal_report, withdrawals

REASON = "Release 412 went wrong"


def last_hour(**fields):
    now = timezone.now()
    return {"since": (now - timedelta(hours=1)).isoformat(), "until": now.isoformat(), **fields}


def start(*ids):
    """These events, or else all so far."""
    now = timezone.now()
    scope = {"ids": list(ids)} if ids else {"since": now - timedelta(hours=1), "until": now}
    return withdrawals.start(STAFF, withdrawals.Scope(**scope), REASON)


def withdraw(*ids):
    started = start(*ids)
    jobs.run()
    withdrawal = withdrawals.find(started.id)
    assert withdrawal.job.status == "FINISHED"
    return withdrawal


def withdrawn():
    return set(Event.objects.exclude(withdrawn_at=None).values_list("id", flat=True))


def rows_of(response):
    assert response["Content-Type"] == "text/csv; charset=utf-8"
    text = b"".join(response.streaming_content).decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def recipients(withdrawal):
    rows = rows_of(withdrawal_report.response(STAFF, withdrawals.find(withdrawal.id)))
    return [(row["event_id"], row["how"]) for row in rows]
