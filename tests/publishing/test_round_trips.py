"""What a group's commit costs on the wire, and what is left when it fails on the way."""

from contextlib import ExitStack
from uuid import uuid4

import pytest
from django import db
from django.db import connection

from merchants import accounts, api_keys, audit
from merchants.models import PLATFORM
from testbed import payment
from testbed.pooler import Pooler
from testbed.relay import Relay
from tests.races import committing, elsewhere
from webhooks.models import Delivery, Event, EventKey
from webhooks.publishing.submissions import Submission, commit
from webhooks.support import parenting

pytestmark = [pytest.mark.postgresql, committing, pytest.mark.usefixtures("endpoint")]

# PostgreSQL's message `ReadyForQuery`, which ends each of its answers.
READY = b"Z\0\0\0\5"


def event(**changes):
    data = payment() | {"order_id": str(uuid4())}
    usual = {"merchant": "acme", "type": "payment.captured", "idempotency_key": str(uuid4())}
    return usual | {"data": data} | changes


@pytest.fixture(params=["directly", "through PgBouncer"])
def wire(request, postgres):
    """Reconnects through a relay, and gives the list of all that then passes through it."""
    passed, port = [], postgres.port
    with ExitStack() as stack:
        if request.param == "through PgBouncer":
            port = stack.enter_context(Pooler(postgres)).port
        relay = stack.enter_context(Relay(port, lambda data: passed.append(data) or data))
        connection.close()
        connection.settings_dict["PORT"] = relay.port
        yield passed
        connection.close()
        connection.settings_dict["PORT"] = postgres.port


@pytest.mark.parametrize("size", [1, 40])
def test_a_group_takes_four_round_trips(wire, size):
    key, _ = api_keys.issue(audit.SYSTEM, None, "checkout")
    commit([Submission([event()])])  # A type's first event is noted in the catalogue.
    first, group = ([Submission([event()], key_id=key.id) for _ in range(size)] for _ in "12")
    commit(first)  # A connection prepares each statement once.
    wire.clear()

    commit(group)

    assert b"".join(wire).count(READY) == 4
    assert elsewhere(Delivery.objects.count).result() == 1 + 2 * size


def test_parents_endpoints_add_no_round_trip(wire, merchant, make_merchant, make_endpoint):
    parenting.set_parent(audit.SYSTEM, merchant, (market := make_merchant("market")).id)
    for parent in market, accounts.find(PLATFORM):
        make_endpoint(merchant=parent, children=True)
    for _ in "12":
        commit([Submission([event()])])
    wire.clear()

    commit([Submission([event()])])

    assert b"".join(wire).count(READY) == 4
    assert Delivery.objects.count() == 3 * 3


def test_a_group_whose_last_statement_fails_leaves_nothing(wire):
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE webhooks_acceptance ADD CONSTRAINT one CHECK (count = 1)")
    try:
        with pytest.raises(db.IntegrityError):
            commit([Submission([event(), event()])])
        assert Event.objects.count() == EventKey.objects.count() == 0

        commit([Submission([event()])])
        assert elsewhere(Delivery.objects.count).result() == 1
    finally:
        with connection.cursor() as cursor:
            cursor.execute("ALTER TABLE webhooks_acceptance DROP CONSTRAINT one")


def test_a_refused_batch_is_rolled_back_and_no_setting_outlasts_the_commit(wire):
    kept = Submission([event()])

    commit([Submission([event(), event(data={})], atomic=True), kept])

    assert Event.objects.get().id == EventKey.objects.get().id == kept.results[0].id
    with connection.cursor() as cursor:
        cursor.execute("SHOW lock_timeout")
        assert cursor.fetchone() == ("0",)
