"""A publisher's own id is found without searching every day, whoever stored the event."""

from datetime import timedelta
from uuid import UUID, uuid4

import pytest
from django.db import connection, transaction
from django.utils import timezone

from tests import races
from tests.steps import PAYMENT
from webhooks import formats
from webhooks.contract.refusals import Conflict
from webhooks.history import own_ids, partitions, retention
from webhooks.models import Bookmark, DataFormat

ID = UUID("0c9f6a52-7d1e-4b38-a4c7-3e5b8d2f1a60")


@pytest.fixture
def earlier_days(transactional_db):
    days = [timezone.now().date() - timedelta(days=ago) for ago in (3, 2, 1)]
    partitions.make(days)
    yield [f"webhooks_event_{day:%Y%m%d}" for day in days]
    for day in days:
        partitions.drop(day)


def tables_touched(call):
    with transaction.atomic(), connection.cursor() as cursor:
        call()
        cursor.execute("SELECT relation::regclass::text FROM pg_locks WHERE pid = pg_backend_pid()")
        return {name for [name] in cursor.fetchall()}


@pytest.mark.postgresql
@races.committing
@pytest.mark.parametrize("identity", [{"id": ID}, {"idempotency_key": "one"}], ids=["id", "key"])
def test_neither_a_new_event_nor_its_repeat_reads_other_days(earlier_days, publish, identity):
    for _ in range(2):
        touched = tables_touched(lambda: publish(data=PAYMENT, **identity))

        assert "webhooks_eventkey" in touched
        assert touched.isdisjoint(earlier_days)


@pytest.mark.postgresql
@races.committing
def test_after_an_upgrade_only_the_days_until_its_end_are_searched(earlier_days, publish):
    finished = timezone.now() - timedelta(days=3)
    Bookmark.objects.create(job=own_ids.UNMARKED_UNTIL, position=finished)

    assert tables_touched(lambda: publish(id=ID)) & set(earlier_days) == {earlier_days[0]}


def test_an_id_that_format_2_drew_is_taken_during_and_after_the_upgrade(
    publish, monkeypatch, clock
):
    DataFormat.objects.create(number=2)
    upgrade = Bookmark.objects.create(job=own_ids.UNMARKED_UNTIL)
    unmarked = [ID, UUID(int=ID.int + 1)]
    monkeypatch.setattr(own_ids, "draw", lambda count: [unmarked.pop() for _ in range(count)])
    own_ids.note_finished_upgrade()
    clock.shift(86400)
    first, second = publish(), publish()

    with pytest.raises(Conflict):
        publish(id=first.id)
    formats.raise_to_newest()
    own_ids.note_finished_upgrade()
    upgrade.refresh_from_db()
    assert upgrade.position.date() == timezone.now().date()
    with pytest.raises(Conflict):
        publish(id=second.id)


@pytest.mark.usefixtures("undated")
def test_the_id_of_a_key_is_taken_each_time_that_the_key_is_used(publish, clock):
    for _ in range(2):
        with pytest.raises(Conflict):
            publish(id=publish(idempotency_key="one").id)
        clock.shift(31 * 86400)
        assert retention.prune_events() == 1


def test_a_repeat_is_found_although_its_row_has_been_used_on_a_later_day(publish, clock):
    id = uuid4()
    publish(id=id, data=PAYMENT)

    for _ in range(2):
        clock.shift(86400)
        assert publish(id=id, data=PAYMENT).repeat
