"""The queue is usually empty when PostgreSQL measures it, and may be huge a moment later."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import connection
from django.utils import timezone

from tests.steps import event_for
from webhooks import publishing
from webhooks.models import Delivery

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
    wasteful = set()

    def watch(execute, statement, *rest):
        before, result = entries_read(), execute(statement, *rest)
        if entries_read() - before >= WAITING:
            wasteful.add(statement)
        return result

    with connection.execute_wrapper(watch):
        publishing.publish_batch([event_for(merchant, subject=f"order-{n % 4}") for n in range(12)])
        dispatch()

    assert not wasteful, "\n\n".join(wasteful)
    assert Delivery.objects.filter(status="DELIVERED").count() == 12
