"""A pause, as merchants and staff see it."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from payment_webhooks.cli import output

from tests.admin.conftest import log_in, support
from tests.api.calls import answer
from tests.portal.conftest import fresh_rate_limits, owner, shop
from tests.steps import OWNER
from webhooks import endpoints
from webhooks.models import Attempt, Delivery, Endpoint, EndpointState

__all__ = ["fresh_rate_limits", "log_in", "owner", "shop", "support"]


def pause(endpoint):
    now = timezone.now()
    EndpointState.objects.filter(endpoint=endpoint).update(paused_since=now, failing_since=now)
    return endpoint


def test_the_api_shows_a_pause_on_an_active_endpoint(shop, endpoint):
    path = f"/endpoints/{endpoint.id}"
    assert answer(shop.get(path))["paused_since"] is None
    pause(endpoint)

    shown = answer(shop.get(path))

    assert (shown["status"], bool(shown["paused_since"])) == ("ACTIVE", True)
    assert shop.results("/endpoints") == [shown]
    assert answer(shop.patch(path, enabled=False))["paused_since"] is None
    assert answer(shop.patch(path, enabled=True))["paused_since"] is None


@pytest.mark.parametrize("probe", [True, False])
def test_a_probe_is_marked_wherever_an_attempt_is_shown(
    shop, owner, support, endpoint, publish, receiver, dispatch, capsys, probe
):
    receiver.answer(503)
    publish()
    dispatch()
    Attempt.objects.update(probe=probe)
    delivery = Delivery.objects.get()

    [attempt] = answer(shop.get(f"/deliveries/{delivery.id}"))["attempts"]
    output.attempt(attempt)

    assert attempt["probe"] is probe
    assert ("(probe)" in capsys.readouterr().out) is probe
    for page in (owner.open("delivery", delivery), support.open(delivery)):
        assert ("Attempt 1, a probe" in page) is probe
    assert ("Probe" in support.open(endpoint)) is probe


def test_the_portal_explains_a_pause_and_offers_verify(owner, endpoint, publish):
    publish()
    pause(endpoint)

    for page in (owner.open("endpoints"), owner.open("endpoint", endpoint)):
        assert "is paused" in page
        assert ">Paused<" in page.html
        assert "1 event is waiting" in page
        assert f"{endpoint.id}/verify/" in page.html
    assert "paused" not in owner.post("verify", endpoint).text.lower()


def test_admin_lists_filters_and_explains_pauses(support, endpoint, make_endpoint, publish):
    healthy, disabled = make_endpoint(), pause(make_endpoint())
    endpoints.disable(OWNER, disabled)
    publish()
    pause(endpoint)

    listed = support.open(Endpoint, status="PAUSED")

    assert [bool(listed.links(str(e.id))) for e in (endpoint, healthy, disabled)] == [1, 0, 0]
    for page in (listed, support.open(endpoint), support.open(endpoint.merchant)):
        assert ">Paused</span>" in page.html
    for record in (endpoint, Delivery.objects.get(endpoint=endpoint)):
        assert "is paused" in support.open(record)
    assert "Its pause has ended" in support.press(endpoint, "verify")


@pytest.mark.parametrize("where", ["api", "portal", "admin", "merchant", "search"])
def test_no_list_reads_the_pause_row_by_row(where, shop, owner, support, make_endpoint, merchant):
    for _ in range(3):
        pause(make_endpoint("https://shop.example/hook"))
    lists = {
        "api": lambda: shop.get("/endpoints"),
        "portal": lambda: owner.open("endpoints").response,
        "admin": lambda: support.open(Endpoint).response,
        "merchant": lambda: support.open(merchant).response,
        "search": lambda: support.search("shop.example").response,
    }

    with CaptureQueriesContext(connection) as queries:
        assert lists[where]().text.lower().count("paused") >= 3

    assert not [query for query in queries if 'FROM "webhooks_endpointstate"' in query["sql"]]
