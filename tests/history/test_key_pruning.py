"""Old idempotency keys go in steps, each of which reads only its own part of the table."""

from datetime import timedelta
from itertools import chain, repeat
from uuid import uuid4

import pytest
from django.db import connection, transaction
from django.utils import timezone

from tests import races
from webhooks.history import key_pruning
from webhooks.models import EventKey


@pytest.fixture(autouse=True)
def _small_steps(monkeypatch):
    monkeypatch.setattr(key_pruning, "STEP_PAGES", 2)


def add_keys(*ages, times):
    today = timezone.now().date()
    EventKey.objects.bulk_create(
        EventKey(id=uuid4(), used_on=today - timedelta(days=age)) for age in ages * times
    )


def prune(steps=1000):
    key_pruning.prune(chain(repeat(False, steps), repeat(True)).__next__, rest=0)


@pytest.mark.django_db
def test_a_run_carries_on_where_the_last_stopped_and_each_day_starts_again(clock):
    add_keys(93, 92, 1, times=500)

    prune(steps=3)
    assert 1000 < EventKey.objects.count() <= 1500
    prune()
    assert EventKey.objects.count() == 1000

    clock.shift(86400)
    prune()
    assert EventKey.objects.count() == 500


def open_a_dump():
    with connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    return EventKey.objects.count()


def blocks_fetched():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_get_xact_blocks_fetched('webhooks_eventkey'::regclass)")
        return cursor.fetchone()[0]


@pytest.mark.postgresql
@races.committing
def test_what_has_been_deleted_is_not_read_again_while_a_dump_is_open():
    with connection.cursor() as cursor:
        cursor.execute("TRUNCATE webhooks_eventkey")  # Earlier tests left dead rows.
    add_keys(100, times=6000)
    costs = []

    with races.uncommitted(open_a_dump):
        for _ in range(30):
            with transaction.atomic():
                before = blocks_fetched()
                prune(steps=1)
                costs.append(blocks_fetched() - before)

    assert not EventKey.objects.exists()
    assert max(costs[2:]) <= costs[1] + 2
    assert costs[-1] == 0
