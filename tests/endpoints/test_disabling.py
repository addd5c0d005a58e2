"""The merchant and staff each have a disable of their own, and each lifts only its own."""

import pytest

from tests.admin.conftest import log_in, support
from tests.portal.visitor import Visitor
from tests.steps import OWNER, STAFF, statuses
from webhooks import endpoints
from webhooks.models import Endpoint

__all__ = ["log_in", "support"]

STEPS = {
    "merchant-off": (OWNER, False),
    "staff-off": (STAFF, False),
    "staff-on": (STAFF, True),
}


@pytest.mark.parametrize(
    "history",
    [
        "merchant-off staff-off staff-on",
        "staff-off merchant-off staff-on",
        "merchant-off staff-on staff-off staff-on",
        "merchant-off staff-off staff-off staff-on staff-on",
    ],
)
def test_a_merchants_disable_outlasts_whatever_staff_do(endpoint, publish, history):
    publish()
    for step in history.split():
        actor, enabled = STEPS[step]
        endpoints.update(actor, endpoint, enabled=enabled)

    assert (endpoint.status, endpoint.disabled_by) == ("DISABLED", "merchant")
    assert statuses() == {"HELD": 1}

    endpoints.enable(OWNER, endpoint)
    endpoints.disable(STAFF, endpoint)
    endpoints.enable(STAFF, endpoint)
    assert (endpoint.status, statuses()) == ("ACTIVE", {"PENDING": 1})


def test_the_portal_takes_a_disable_during_staffs(endpoint, merchant, support):
    owner = Visitor.of(merchant)
    support.press(endpoint, "disable", reason="Under review")
    assert "/disable/" in owner.open("endpoint", endpoint).html

    assert "You have disabled it too" in owner.post("disable", endpoint)
    page = support.press(endpoint, "enable")

    assert "stays disabled, because the merchant has disabled it" in page
    assert "The merchant disabled the endpoint, so" in page


def test_staff_lift_a_merchants_disable_only_on_purpose(endpoint, support):
    endpoints.disable(OWNER, endpoint)
    assert "required" in support.press(endpoint, "enable_for_merchant")

    page = support.press(endpoint, "enable_for_merchant", reason="Asked in ticket 7")

    assert "reason: Asked in ticket 7" in page
    assert Endpoint.objects.get().status == "ACTIVE"
