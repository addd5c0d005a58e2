from datetime import timedelta

import pytest
from django.utils import timezone

from tests.operations.test_alerts import all_alive, firing
from webhooks.models import Heartbeat, Outbox, UnreadSource
from webhooks.publishing.outbox import leases

__all__ = ["all_alive"]

NAME = "db.internal:5432/shop"


def ago(seconds):
    return timezone.now() - timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("silent", "lag", "expected"),
    [
        (0, 1, set()),
        (0, 70, {"OutboxLagging"}),
        (3600, 3600, {"OutboxStalled", "OutboxLagging"}),
        pytest.param(90_000, 90_000, set(), id="retired"),
    ],
)
def test_a_reader_that_stops_or_falls_behind(silent, lag, expected):
    Heartbeat.objects.create(role="outbox", process="host:1", seen_at=ago(silent))
    Outbox.objects.create(name=NAME, renewed_at=ago(silent), read_until=ago(lag))

    assert set(firing()) == expected


def test_a_reader_is_expected_as_soon_as_an_outbox_is_configured(settings):
    settings.WEBHOOKS_OUTBOXES = {NAME: {}}

    assert firing() == ["OutboxStalled"]


def test_an_outbox_that_cannot_be_read_is_an_alert():
    UnreadSource.objects.create(kind="outbox", name=NAME, reason="It is away.", seen_at=ago(0))

    assert firing() == ["OutboxUnread"]


def test_an_outbox_that_has_left_the_settings_is_forgotten():
    for name, silent in ((NAME, 70), ("retired", 70), ("another reader's", 0)):
        Outbox.objects.create(name=name, renewed_at=ago(silent), read_until=ago(silent))

    leases.forget_all_but([NAME])

    assert leases.lag_seconds().keys() == {NAME, "another reader's"}
