from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from webhooks.models import Heartbeat
from webhooks.operations import service_status
from webhooks.reporting import heartbeats

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def no_pulse_yet():
    heartbeats._next_pulse.clear()


def seen(role, process, **ago):
    Heartbeat.objects.create(role=role, process=process, seen_at=timezone.now() - timedelta(**ago))


def test_a_pulse_shows_its_role_alive_and_no_other():
    heartbeats.pulse("dispatcher")

    roles = service_status.heartbeats()
    assert [name for name, role in roles.items() if role.alive] == ["dispatcher"]
    assert roles["beat"].silent_for is None


def test_a_pulse_straight_after_another_writes_nothing(monkeypatch, django_assert_num_queries):
    monkeypatch.setattr(heartbeats, "PULSE_SECONDS", 3600)
    heartbeats.pulse("dispatcher")

    with django_assert_num_queries(0):
        heartbeats.pulse("dispatcher")


def test_a_process_keeps_one_row(monkeypatch):
    monkeypatch.setattr(heartbeats, "PULSE_SECONDS", 0)
    heartbeats.pulse("beat")
    Heartbeat.objects.update(seen_at=timezone.now() - timedelta(hours=1))

    heartbeats.pulse("beat")

    assert Heartbeat.objects.count() == service_status.heartbeats()["beat"].processes == 1


def test_a_failed_pulse_neither_raises_nor_spoils_the_transaction(caplog):
    with connection.cursor() as cursor:
        cursor.execute("DROP TABLE webhooks_heartbeat")

    heartbeats.pulse("dispatcher")

    assert "was not recorded" in caplog.text
    assert service_status.suspended_endpoints() == 0


def test_a_silent_process_is_not_counted():
    seen("dispatcher", "a:1", minutes=5)
    seen("dispatcher", "b:1", seconds=0)
    seen("beat", "a:2", minutes=5)

    roles = service_status.heartbeats()

    assert (roles["dispatcher"].processes, roles["beat"].processes) == (1, 0)
    assert timedelta(minutes=4) < roles["beat"].silent_for < timedelta(minutes=10)


def test_departed_processes_are_forgotten_except_each_roles_last():
    seen("beat", "a:1", days=3)
    seen("beat", "a:2", days=2)

    heartbeats.forget_departed()

    assert Heartbeat.objects.get().process == "a:2"
