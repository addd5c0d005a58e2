"""The queue is usually empty when PostgreSQL measures it, and may be huge a moment later."""

from contextlib import contextmanager
from datetime import timedelta
from uuid import uuid4

import pytest
from celery import current_app
from django.db import connection, transaction
from django.utils import timezone

from tests.steps import OWNER, event_for
from webhooks import endpoints, publishing
from webhooks.models import Delivery
from webhooks.operations import beat_jobs, incidents, metrics

pytestmark = pytest.mark.postgresql

WAITING = 3000


def entries_read():
    with connection.connection.cursor() as cursor:
        cursor.execute(
            """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
               WHERE oid = 'webhooks_delivery_queue'::regclass OR oid IN (
                   SELECT indexrelid FROM pg_index
                   WHERE indrelid = 'webhooks_delivery_queue'::regclass
               )"""
        )
        return cursor.fetchone()[0]


@contextmanager
def reading(entries):
    """Collects the statements that read this many of the queue's rows and index entries."""
    statements = set()

    def watch(execute, statement, *rest):
        before, result = entries_read(), execute(statement, *rest)
        if entries_read() - before >= entries:
            statements.add(statement)
        return result

    with connection.execute_wrapper(watch):
        yield statements


@pytest.mark.parametrize("measured", [0, 2, 40])
@pytest.mark.parametrize("ordered", [False, True])
def test_sending_never_reads_the_retries_that_are_not_due(
    merchant, make_endpoint, publish, dispatch, ordered, measured
):
    make_endpoint(ordered=ordered)
    publish()
    retry = Delivery.objects.values().get() | {"attempt_count": 1, "priority": 1}

    def add_retries(count, hours=1):
        for row in (rows := [Delivery(**retry) for _ in range(count)]):
            row.id, row.event_id, row.created_at = uuid4(), uuid4(), timezone.now()
            row.due_at = row.created_at + timedelta(hours=hours)
            row.order_key = str(row.id) if ordered else None
        Delivery.objects.bulk_create(rows)

    with connection.cursor() as cursor:
        cursor.execute("TRUNCATE webhooks_delivery_queue")  # Earlier tests left dead rows.
        add_retries(WAITING, hours=2)  # These only make the table and its indexes large.
        cursor.execute("DELETE FROM webhooks_delivery")
        add_retries(measured)
        cursor.execute("ANALYZE webhooks_delivery_queue")
    add_retries(WAITING)

    with reading(WAITING) as wasteful:
        publishing.publish_each([event_for(merchant, subject=f"order-{n % 4}") for n in range(12)])
        dispatch()

    assert not wasteful, "\n\n".join(wasteful)
    assert Delivery.objects.filter(status="DELIVERED").count() == 12


def test_no_job_reads_all_held_deliveries_once_for_each_endpoint(make_endpoint, publish):
    busy = make_endpoint()
    publish()
    stopped, *_ = (make_endpoint() for _ in range(19))
    endpoints.disable(OWNER, stopped)
    copy = """INSERT INTO webhooks_delivery
                  (id, event_id, version, "trigger", created_at, day, endpoint_id, status, due_at)
              SELECT gen_random_uuid(), event_id, version, "trigger", now(), day, %s, %s, %s
              FROM (SELECT * FROM webhooks_delivery LIMIT 1) AS one, generate_series(1, %s)"""
    with connection.cursor() as cursor:
        # A backlog this long makes the index by endpoint one level deeper than that of held rows.
        cursor.execute(copy, [busy.id, "PENDING", timezone.now(), 10 * WAITING])
        cursor.execute("ANALYZE webhooks_delivery_queue")
        cursor.execute(copy, [stopped.id, "HELD", None, WAITING])

    current_app.loader.import_default_modules()
    jobs = [current_app.tasks[job.task] for job in beat_jobs.JOBS]
    for job in [*jobs, incidents.review, metrics.exposition]:
        # A job's planner settings would otherwise last for the rest of the test's transaction.
        with transaction.atomic(), reading(15 * WAITING) as wasteful:
            job()
            transaction.set_rollback(True)
        assert not wasteful, "\n\n".join(wasteful)
