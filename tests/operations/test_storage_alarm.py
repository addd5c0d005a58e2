"""Several processes' alarms, against a real Redis and mail server, with no database at all."""

import time

import pytest

from webhooks.operations import incidents, storage
from webhooks.operations.storage_alarm import StorageAlarm


@pytest.fixture
def alarms(settings, mailbox, tmp_path):
    settings.WEBHOOKS_OPS_EMAILS = ["oncall@example.com"]
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", mailbox.port
    settings.WEBHOOKS_DATA_DIR, settings.REDIS_URL = tmp_path, ""
    return [StorageAlarm() for _ in range(3)]


def look(alarms, *faults):
    for fault in faults:
        for alarm in alarms:
            alarm.follow(fault)


@pytest.mark.parametrize("with_redis", [False, True])
def test_one_email_covers_all_processes_and_a_relapse(
    alarms, mailbox, settings, redis_server, with_redis
):
    settings.REDIS_URL = redis_server.url() if with_redis else ""

    look(alarms, *[storage.FULL] * 5, None, *[storage.FULL] * 5)

    assert len(mailbox.messages(to="oncall@example.com")) == 1


def test_without_redis_too_each_process_sends_one(alarms, mailbox, settings, redis_server):
    settings.REDIS_URL = redis_server.url()
    redis_server.kill()

    look(alarms, *[storage.SILENT] * 5)

    assert len(mailbox.messages()) == len(alarms)


def test_a_restart_of_the_database_is_no_incident(alarms, mailbox):
    look(alarms, storage.SILENT, None, storage.SILENT, None)

    assert mailbox.messages() == []


def test_the_email_goes_once_the_mail_server_is_back(alarms, mailbox):
    mailbox.stop()
    look(alarms, storage.FULL, storage.FULL, None)

    mailbox.start()
    look(alarms, None, None)

    assert len(mailbox.messages()) == 1


def test_a_fault_after_a_calm_is_a_new_incident(alarms, mailbox, monkeypatch):
    look(alarms, storage.FULL, storage.FULL)
    monotonic, calm = time.monotonic, incidents.OVER_AFTER.total_seconds()
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + calm + 1)

    look(alarms, None, storage.FULL, storage.FULL)

    assert len(mailbox.messages()) == 2
