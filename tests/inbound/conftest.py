from datetime import timedelta
from types import SimpleNamespace

import pytest
from celery import current_app
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from kombu import Connection

from merchants import audit
from merchants.models import Merchant
from testbed import Redis
from tests.inbound.senders import CAPTURED, Sender
from webhooks.inbound import counts, keyring, providers, relay, review
from webhooks.inbound.models import LateException, Provider, Rule
from webhooks.inbound.schemes import SCHEMES

STAFF = audit.Actor.staff("operator")


def provider_of(sender):
    return Provider.objects.get(name=sender.name)


def add_key(sender, **options):
    return keyring.add(provider_of(sender), sender.secret, STAFF, key_id=sender.key_id, **options)


def add_rule(sender, event_type, handler="publish", options=CAPTURED, once_per=""):
    fields = {"event_type": event_type, "handler": handler, "options": options}
    return providers.save_rule(
        Rule(provider=provider_of(sender), once_per=once_per, **fields), STAFF
    )


def allow_late(sender, event_type="payment_intent.succeeded", days=7):
    exception = LateException(
        provider=provider_of(sender),
        event_type=event_type,
        compensating_control="Compare with the settlement report.",
        risk_owner="Payments risk",
        remediation_owner="Integrations",
        expires_at=timezone.now() + timedelta(days=days),
    )
    return review.grant_exception(exception, STAFF)


@pytest.fixture
def make_sender(db):
    """A provider whose `payment_intent.succeeded` becomes a `payment.captured`, once a payment."""
    Merchant.objects.create(id="shop", name="Shop", email="shop@merchant.example")

    def make(scheme="stripe", name="acquirer", **fields):
        sender = Sender(name, scheme)
        providers.save(Provider(name=name, scheme=scheme, **fields), STAFF)
        add_key(sender)
        add_rule(sender, "payment_intent.succeeded", once_per="data.object.id")
        return sender

    return make


@pytest.fixture
def stripe(make_sender):
    return make_sender()


@pytest.fixture(params=SCHEMES)
def sender(request, make_sender):
    return make_sender(request.param)


@pytest.fixture
def broker(monkeypatch):
    """A Redis of the test's own, which only the relay writes to."""
    with Redis() as server:
        connect = lambda **options: Connection(server.url(), **options)  # noqa: E731
        app = SimpleNamespace(connection_for_write=connect, send_task=current_app.send_task)
        monkeypatch.setattr(relay, "current_app", app)
        yield server


def messages_on(broker, name):
    with Connection(broker.url()) as connection, connection.SimpleQueue(name) as queue:
        return [queue.get(timeout=30) for _ in range(queue.qsize())]


@pytest.fixture
def rejection(monkeypatch):
    """Sends a delivery that must be turned away without a trace, and returns the counted reason."""
    messages = []
    monkeypatch.setattr("webhooks.messaging.wakeups.after_commit", messages.append)

    def send(delivery):
        counts.take()
        messages.clear()
        with CaptureQueriesContext(connection) as queries:
            answer = delivery.send()
        assert (answer.status_code, answer.json()["detail"]) == (
            400,
            "The request was not accepted.",
        )
        assert all(query["sql"].startswith("SELECT") for query in queries)
        assert len(queries) <= 3
        assert not messages
        [label] = [label for metric, label in counts.take() if metric == "inbound_rejected"]
        return label.split()[1]

    return send
