"""The API, the portal and admin all say what an ordered endpoint's delivery is waiting for."""

import pytest

from tests.admin.conftest import log_in
from tests.api.calls import answer
from tests.portal.visitor import ENDPOINT_FORM
from webhooks.models import Delivery

__all__ = ["log_in"]


@pytest.fixture
def line(shop, receiver, publish, dispatch):
    """A delivery that failed, and one for the same subject that waits behind it."""
    assert answer(shop.post("/endpoints", url=receiver.url(), ordered=True), 201)["ordered"]
    receiver.answer(500)
    events = [publish(subject="order-1").id for _ in range(2)]
    dispatch()
    return [Delivery.objects.get(event=id) for id in events]


def test_the_api_names_the_earlier_delivery(shop, line):
    first, second = (answer(shop.get(f"/deliveries/{delivery.id}")) for delivery in line)

    assert (first["waiting_for"], first["attempt_count"]) == (None, 1)
    assert (second["waiting_for"], second["next_attempt_at"]) == (first["id"], None)


def test_the_portal_and_admin_link_to_it(owner, log_in, line):
    first, second = line

    for page in (owner.open("delivery", second), log_in("viewer").open(second)):
        assert "The endpoint is ordered" in page
        assert page.links(str(first.id))


def test_the_portal_switches_it_on_and_off(owner, endpoint):
    form = {"url": endpoint.url, **ENDPOINT_FORM}
    assert 'type="checkbox" name="ordered"' in owner.open("edit", endpoint).html

    assert "In order for each subject" in owner.post("edit", endpoint, **form, ordered="on")
    assert "In order for each subject" not in owner.post("edit", endpoint, **form)
