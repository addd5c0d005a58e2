import threading
from contextlib import suppress
from datetime import timedelta

import pytest
import time_machine
from django.db import connection, transaction
from django.utils import timezone

from merchants import api_keys, audit
from webhooks.health import suspension
from webhooks.history import retention
from webhooks.models import Acceptance, Delivery, Event, Tally
from webhooks.operations import housekeeping
from webhooks.reporting import counters

ACCEPTED = "webhooks_events_accepted_total"


def cumulative(series):
    return {name: value for name, value in series.items() if "_total" in name or "latency" in name}


def test_only_a_platform_key_may_read_them(client, merchant):
    _, key = api_keys.issue(audit.SYSTEM, merchant)

    assert client.get("/metrics").status_code == 401
    assert client.get("/metrics", headers={"Authorization": f"Bearer {key}"}).status_code == 403


def test_they_report_what_happened(scrape, answering, make_endpoint, publish, dispatch, settings):
    settings.WEBHOOKS_SUSPEND_AFTER_EVENTS = 2
    settings.WEBHOOKS_SUSPEND_MIN_SECONDS = 0
    for status in (200, 500, 410):
        answering(status)
    make_endpoint(enabled=False)
    publish()
    publish()
    dispatch()
    suspension.suspend_unhealthy()

    expected = {
        ACCEPTED: 2,
        'webhooks_attempts_total{outcome="delivered"}': 2,
        'webhooks_attempts_total{outcome="server_error"}': 2,
        'webhooks_attempts_total{outcome="timeout"}': 0,
        'webhooks_deliveries_settled_total{status="DEAD"}': 2,
        "webhooks_first_attempt_latency_seconds_count": 6,
        "webhooks_delivery_latency_seconds_count": 2,
        'webhooks_backlog{status="HELD"}': 4,
        "webhooks_dead_letters": 2,
        "webhooks_suspensions_total": 2,
        'webhooks_endpoints{status="SUSPENDED_UNHEALTHY"}': 2,
    }
    series = scrape()
    assert {name: series[name] for name in expected} == expected


def test_a_late_delivery_falls_in_the_buckets_above_its_wait(scrape, endpoint, publish, dispatch):
    publish()
    Delivery.objects.update(created_at=timezone.now() - timedelta(seconds=100))
    dispatch()

    series = scrape()

    name = "webhooks_delivery_latency_seconds"
    buckets = [series[f'{name}_bucket{{le="{bound}"}}'] for bound in ("60.0", "300.0", "+Inf")]
    assert buckets == [0, 1, 1]
    assert 100 <= series[f"{name}_sum"] < 300


def test_traffic_adds_no_series(scrape, answering, publish, dispatch):
    before = scrape()
    answering(200)
    answering(404)
    publish()
    dispatch()

    assert scrape().keys() == before.keys()


def test_repeats_and_rollbacks_are_not_counted_as_accepted(scrape, publish):
    payment = {"payment_id": "pay_1", "amount": 1, "currency": "EUR"}
    publish(data=payment, idempotency_key="once")
    publish(data=payment, idempotency_key="once")
    with suppress(InterruptedError), transaction.atomic():
        publish()
        raise InterruptedError

    assert scrape()[ACCEPTED] == 1


@pytest.mark.usefixtures("undated")
def test_counters_keep_their_values_as_history_is_pruned(
    scrape, answering, publish, dispatch, monkeypatch
):
    monkeypatch.setattr(counters, "STEP", 1)
    answering(200)
    start = timezone.now().replace(minute=0) + timedelta(hours=1)
    for minutes in (1, 2, 61):
        with time_machine.travel(start + timedelta(minutes=minutes)):
            publish()
            dispatch()
    before = cumulative(scrape())

    rows = []
    for days in (0.5, 2, 32):
        with time_machine.travel(start + timedelta(days=days)):
            counters.tally_acceptances()
            retention.prune_events()
            housekeeping.tidy()
        assert cumulative(scrape()) == pytest.approx(before)
        rows.append(Tally.objects.filter(metric=Tally.Metric.ATTEMPTS).count())

    assert before[ACCEPTED] == 3
    assert rows == [3, 2, 1]
    assert not Event.objects.exists()
    assert not Acceptance.objects.exists()


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
def test_a_slow_publisher_blocks_nobody_and_counts_when_it_commits(scrape, publish):
    def publish_and_count():
        with connection.cursor() as cursor:
            cursor.execute("SET lock_timeout = '5s'")
        publish()
        counters.tally_acceptances()
        seen.extend(t.count for t in counters.totals() if t.metric == Tally.Metric.ACCEPTED)
        connection.close()

    seen = []
    with transaction.atomic():
        publish()
        other = threading.Thread(target=publish_and_count)
        other.start()
        other.join()

    assert seen == [1]
    assert scrape()[ACCEPTED] == 2
