"""A merchant, its endpoints and its events, for tests that run in this process."""

from datetime import UTC, datetime
from ipaddress import ip_network
from itertools import count

import pytest

pytest_plugins = ["tests.dispatching"]


@pytest.fixture
def loopback(settings, ca):
    """Lets the service reach the test's own receivers."""
    settings.WEBHOOKS_ALLOWED_NETWORKS = [ip_network("127.0.0.0/8")]
    settings.WEBHOOKS_CA_BUNDLE = str(ca.bundle)


@pytest.fixture
def make_merchant(db):
    from merchants import accounts, audit

    def make(id):
        return accounts.create(audit.SYSTEM, id=id, name=f"Shop {id}", email=f"{id}@example.com")

    return make


@pytest.fixture
def merchant(make_merchant):
    return make_merchant("acme")


@pytest.fixture
def make_endpoint(merchant, receiver, loopback):
    """Registers an endpoint, by default at `receiver`. Its `secret` is set for the test to use."""
    from merchants import audit
    from webhooks import endpoints

    def make(url=None, merchant=merchant, **options):
        actor = audit.Actor(audit.Kind.MERCHANT, "a test")
        endpoint, key = endpoints.register(actor, merchant.id, url=url or receiver.url(), **options)
        endpoint.refresh_from_db()
        endpoint.secret = key.secret
        return endpoint

    return make


@pytest.fixture
def endpoint(make_endpoint):
    return make_endpoint()


@pytest.fixture
def publish(merchant):
    """Publishes one payment and returns its receipt."""
    from webhooks import publishing

    numbers = count(1)

    def publish(type="payment.captured", data=None, merchant=merchant, **options):
        payment = {"payment_id": f"pay_{next(numbers)}", "amount": 4999, "currency": "EUR"}
        return publishing.publish(merchant.id, type, data or payment, **options)

    return publish


@pytest.fixture
def clock(time_machine):
    """The wall clock, which keeps ticking and can be moved: `clock.shift(seconds)`."""
    time_machine.move_to(datetime.now(UTC), tick=True)
    return time_machine


@pytest.fixture
def undated(monkeypatch):
    """Events that are pruned one by one. A day cannot be dropped inside a test's transaction."""
    from webhooks.history import partitions
    from webhooks.models.days import UNDATED

    monkeypatch.setattr(partitions, "day_for_new_events", lambda reads: lambda: UNDATED)
    monkeypatch.setattr(partitions, "days", list)


@pytest.fixture(autouse=True, scope="session")
def _id_salt():
    """Tests that commit end by emptying every table, including the one that a migration filled."""
    from django.db.models.signals import post_migrate

    from webhooks.models import IdSalt

    def refill(sender, plan=None, **signal):
        if plan is None and sender.label == "webhooks":
            IdSalt.objects.get_or_create(defaults={"value": bytes(range(32))})

    post_migrate.connect(refill, weak=False)


@pytest.fixture(autouse=True)
def _inbound_counts(monkeypatch):
    """Keeps one test's counts from being saved, by their timer, in the middle of another."""
    from webhooks.inbound import counts

    monkeypatch.setattr(counts, "FLUSH_SECONDS", 3600)
    yield
    counts.take()
