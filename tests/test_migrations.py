"""Data stored by an earlier release opens whole."""

import json
import uuid

import pytest
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from tests.steps import PAYMENT
from webhooks.models import Event


@pytest.mark.django_db(transaction=True)
def test_an_event_keeps_its_bodies_and_its_key(merchant, publish):
    id, body = uuid.uuid4(), json.dumps({"data": PAYMENT}).encode()
    earlier = ("webhooks", "0002_postgresql_storage")
    call_command("migrate", *earlier, verbosity=0)
    try:
        apps = MigrationLoader(connection).project_state(earlier).apps
        apps.get_model("webhooks.Event").objects.create(
            id=id,
            merchant_id=merchant.id,
            type="payment.captured",
            version=1,
            accepted_at=timezone.now(),
            idempotency_key="capture-1",
            fanout=0,
            body=body,
        )
        apps.get_model("webhooks.EventBody").objects.create(
            event_id=id, version=2, body=b'{"amount":10.10}'
        )
    finally:
        call_command("migrate", verbosity=0)

    assert publish(data=PAYMENT, idempotency_key="capture-1").id == id
    assert Event.objects.get().bodies == {1: body, 2: b'{"amount":10.10}'}
    assert not Event.objects.get().test
