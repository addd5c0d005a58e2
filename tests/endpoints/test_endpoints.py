import threading
from contextlib import suppress

import pytest

from merchants.models import AuditEntry
from testbed import Answer
from tests import races
from tests.steps import OWNER, STAFF, attempts, statuses
from webhooks import endpoints
from webhooks.contract.refusals import Conflict, Invalid, NotFound
from webhooks.deliveries import holding
from webhooks.models import Endpoint, Secret

pytestmark = pytest.mark.django_db


def test_registering_sends_nothing_and_applies_the_defaults(merchant, receiver, loopback):
    endpoint, _ = endpoints.register(OWNER, merchant.id, url=receiver.url())

    assert (endpoint.status, endpoint.events) == ("ACTIVE", ["*"])
    assert (endpoint.rate_limit, endpoint.secret_rotation) == (500, 48 * 3600)
    assert receiver.connections == 0


def test_a_bad_option_is_refused_by_name_and_changes_nothing(endpoint):
    before = Endpoint.objects.values().get()
    for field, value in [
        ("url", "ftp://shop.example"),
        ("events", []),
        ("events", ["payment.captured", "paymnet.*"]),
        ("events", ["payment.\0"]),
        ("description", "two\nlines"),
        ("rate_limit", 0),
        ("secret_rotation", 7 * 24 * 3600 + 1),
    ]:
        with pytest.raises(Invalid, match=f"^{field}: "):
            endpoints.update(OWNER, endpoint, enabled=False, **{field: value})

    assert Endpoint.objects.values().get() == before


@races.committing
def test_registrations_at_once_stop_at_twenty_and_deleting_frees_a_place(make_endpoint):
    first, *_ = [make_endpoint() for _ in range(19)]

    def register():
        with suppress(Conflict):
            return make_endpoint()

    assert len(list(filter(None, races.at_once(*[register] * 4)))) == 1
    endpoints.delete(OWNER, first)
    assert register()


def test_another_merchants_endpoint_is_not_found(endpoint, make_merchant):
    outsider = make_merchant("outsider")

    with pytest.raises(NotFound):
        endpoints.find(outsider.id, endpoint.id)


def test_a_new_url_applies_to_a_retry_that_is_already_waiting(
    endpoint, receiver, publish, dispatch, clock
):
    receiver.answer(500, 200)
    publish()
    dispatch()

    endpoints.update(OWNER, endpoint, url=receiver.url("/moved"))
    clock.shift(15)
    dispatch()

    assert receiver.requests[1].path == "/moved"
    assert statuses() == {"DELIVERED": 1}


def test_a_change_made_through_a_stale_copy_undoes_no_other(endpoint):
    stale = Endpoint.objects.get()
    endpoints.disable(OWNER, endpoint)

    endpoints.update(OWNER, stale, description="Orders")

    assert Endpoint.objects.values_list("status", "description").get() == ("DISABLED", "Orders")


def test_the_audit_log_leaves_out_a_urls_query(merchant, receiver, loopback):
    endpoint, _ = endpoints.register(OWNER, merchant.id, url=receiver.url("/a?private=1"))
    endpoints.update(OWNER, endpoint, url=receiver.url("/b?private=2"))

    details = str(list(AuditEntry.objects.values_list("detail")))
    assert receiver.url("/b") in details
    assert "private" not in details


def test_only_staff_lift_a_disable_made_by_staff(endpoint):
    endpoints.disable(STAFF, endpoint, "Under review")
    endpoints.update(STAFF, endpoint, enabled=False)
    endpoints.disable(OWNER, endpoint)

    with pytest.raises(Conflict, match="only they can enable it"):
        endpoints.enable(OWNER, endpoint)
    assert (endpoint.status, endpoint.disabled_reason) == ("DISABLED", "Under review")

    endpoints.enable(STAFF, endpoint)
    endpoints.enable(OWNER, endpoint)
    assert (endpoint.status, endpoint.disabled_reason) == ("ACTIVE", "")


def test_deleting_cancels_retries_erases_secrets_and_keeps_the_history(
    merchant, endpoint, receiver, publish, dispatch, clock
):
    receiver.answer(200, 500)
    publish(), publish()
    dispatch()

    endpoints.delete(OWNER, endpoint)
    clock.shift(3600)
    dispatch()

    assert statuses() == {"DELIVERED": 1, "CANCELLED": 1}
    assert len(attempts()) == len(receiver.requests) == 2
    assert not Secret.objects.exists()
    with pytest.raises(NotFound):
        endpoints.find(merchant.id, endpoint.id)
    with pytest.raises(NotFound):
        endpoints.enable(OWNER, endpoint)


@pytest.mark.parametrize(
    ("change", "answer", "status"),
    [
        (endpoints.delete, 200, "DELIVERED"),
        (endpoints.delete, 500, "CANCELLED"),
        (endpoints.disable, 200, "DELIVERED"),
        (endpoints.disable, 500, "HELD"),
    ],
)
@races.committing
@pytest.mark.usefixtures("long_attempts")
def test_a_request_in_flight_during_a_change_is_still_recorded(
    endpoint, receiver, publish, dispatch, change, answer, status
):
    changed = threading.Event()
    receiver.answer(Answer(answer, gate=changed))
    publish()

    def meanwhile():
        receiver.wait_for(1)
        change(OWNER, endpoint)
        changed.set()

    changing = races.elsewhere(meanwhile)
    dispatch()
    changing.result(30)
    holding.reconcile()

    assert statuses() == {status: 1}
    assert [attempt.status_code for attempt in attempts()] == [answer]
