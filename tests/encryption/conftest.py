import io

import pytest
from django.core.management import call_command

from tests.admin.conftest import log_in, root
from tests.api.conftest import fresh_rate_limits, looked_up, platform, shop
from tests.inbound.conftest import broker, make_sender, stripe
from tests.keys.conftest import configure, server, vault
from webhooks.keys import payload_keys
from webhooks.models import DataFormat

__all__ = [
    "broker",
    "configure",
    "fresh_rate_limits",
    "log_in",
    "looked_up",
    "make_sender",
    "platform",
    "root",
    "server",
    "shop",
    "stripe",
    "vault",
]


@pytest.fixture(autouse=True)
def _no_keys_in_memory():
    payload_keys.forget_all()


@pytest.fixture
def format_2(db):
    """An upgrade that is not finished. What is stored meanwhile is as the last release's."""
    DataFormat.objects.create(number=2)


def reencrypt(*arguments):
    output = io.StringIO()
    call_command("reencrypt", *arguments, stdout=output, stderr=output)
    return output.getvalue()
