"""Data stored by an earlier release opens whole."""

import pytest
from django.core.management import call_command

from webhooks.models import Event, EventBody


@pytest.mark.django_db(transaction=True)
def test_bodies_outlive_the_removal_of_their_constraint(publish):
    call_command("migrate", "webhooks", "0002", verbosity=0)
    try:
        event = Event.objects.get(id=publish().id)
        EventBody.objects.create(event=event, version=2, body=b'{"amount":10.10}')
    finally:
        call_command("migrate", verbosity=0)

    assert Event.objects.get().bodies == {1: bytes(event.body), 2: b'{"amount":10.10}'}
