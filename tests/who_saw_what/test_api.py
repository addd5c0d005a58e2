"""No route gives a platform key a payload, request or answer without an entry in the audit log."""

import pytest
from django.db import transaction

from merchants import accounts
from merchants.models import PLATFORM
from tests.api import test_isolation
from tests.api.calls import answer
from tests.api.test_isolation import CALLS, MERCHANT_CALLS, call
from tests.who_saw_what.markers import markers_in, recorded
from webhooks.api import payload_reads

__all__ = ["call"]

unmarked_ids = test_isolation.ids


@pytest.fixture
def ids(unmarked_ids, marked):
    return unmarked_ids | {"event_id": marked.event.id, "delivery_id": marked.delivery.id}


def walk(call, calls, token, **headers):
    for method, route in calls:
        if not route.endswith("/"):
            with transaction.atomic():
                with recorded() as entries:
                    found = markers_in(call(token, method, route, **headers))
                transaction.set_rollback(True)
            yield f"{method} {route}", found, entries


def test_every_answer_with_a_marker_makes_one_entry(call, platform):
    reads = set()
    for name, found, entries in walk(call, CALLS, platform.token, merchant_id="acme"):
        if found:
            assert [(e.actor_kind, e.merchant_id) for e in entries] == [("platform", "acme")], name
        reads |= {entry.detail["via"] for entry in entries if entry.action == "payload.read"}

    assert reads == set(payload_reads.OPERATIONS)


def test_a_merchant_that_reads_its_own_data_makes_none(call, shop):
    calls = list(walk(call, MERCHANT_CALLS, shop.token))

    assert sum(bool(found) for _, found, _ in calls) >= 6
    assert [name for name, _, entries in calls if entries] == []


@pytest.mark.parametrize("path", ["/events", "/feed"])
def test_a_list_or_poll_makes_one_entry_that_names_its_events(platform, merchant, publish, path):
    acting = platform.acting_for("acme")
    with recorded() as for_nothing:
        answer(acting.get(path))
    published = {str(publish().id) for _ in range(3)}

    with recorded() as entries:
        answer(acting.get(path))

    assert for_nothing == []
    assert [set(entry.detail["events"]) for entry in entries] == [published]


def test_a_stored_answer_that_is_given_again_is_recorded_again(platform, marked, endpoint):
    acting, path = platform.acting_for("acme"), f"/endpoints/{endpoint.id}/test"
    body = {"event_type": "payment.captured"}

    with recorded() as entries:
        _, again = (acting.send("POST", path, body, idempotency_key="1") for _ in range(2))

    assert again["Idempotent-Replayed"] == "true"
    assert [entry.target for entry in entries] == [str(endpoint.id)] * 2


def test_a_read_through_the_platforms_own_account_is_recorded_for_the_events_merchant(
    platform, merchant, make_endpoint, receiver, publish
):
    make_endpoint(receiver.url(), accounts.find(PLATFORM), children=True)
    event, acting = publish(), platform.acting_for(PLATFORM)
    [delivery_id] = acting.ids("/deliveries")

    with recorded() as entries:
        answer(acting.get(f"/events/{event.id}"))
        answer(acting.get(f"/deliveries/{delivery_id}"))

    assert [entry.merchant_id for entry in entries] == [merchant.id] * 2
