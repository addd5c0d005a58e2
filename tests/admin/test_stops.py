"""Making, seeing and lifting stops in admin."""

from django.contrib.auth.models import User
from django.test import Client

from tests.admin.pages import Staff, last_change
from tests.steps import STAFF
from webhooks.admin.display import list_url
from webhooks.deliveries import stops
from webhooks.models import Delivery, Endpoint, Stop

NEW = f"{list_url(Stop)}-/new/"
REASON = "<b>Checkout</b> 4.2 is wrong"


def test_operations_stop_and_lift(operations, endpoint, publish, dispatch):
    form = operations.open(NEW)
    assert "No merchant has" in form.submit(reason=REASON, merchant="nobody")
    assert "Stopped payment.captured for acme." in form.submit(
        reason=REASON, type="payment.captured", merchant=" Shop ACME "
    )
    stop = Stop.objects.get()
    publish()
    dispatch()

    assert "In force 1 delivery" in operations.open(Stop)
    assert "Held by platform" in operations.open(Delivery)
    assert "The platform is holding it" in operations.open(Delivery.objects.get())
    assert "A stop covers it" in operations.press(Delivery.objects.get(), "retry")
    lifted = operations.press(stop, "lift")
    assert "It is lifted" in lifted
    assert "Stopped:" not in lifted
    assert last_change() == ("operations", "stop.lifted", str(stop.id))


def test_every_page_says_who_why_and_how_much(root, endpoint, publish, dispatch):
    stops.create(STAFF, REASON)
    publish(), publish()
    dispatch()

    menu = root.open("/admin/").links("/admin/")
    for where in {*menu, endpoint, User.objects.get(), "/admin/search/?q=x", "/admin/nothing/"}:
        page = root.open(where)
        assert f"Stopped: all events “{REASON}” By support" in page
        assert "2 deliveries waiting" in page
    assert "Checkout" not in Staff(Client()).open(Endpoint)


def test_further_stops_are_behind_a_link(viewer):
    stops.lift(STAFF, stops.create(STAFF, "Long over").id)
    for number in range(5):
        stops.create(STAFF, f"Reason {number}")

    page = viewer.open("/admin/")
    assert "And 2 more stops" in page
    assert "Reason 4" not in page
    listed = viewer.open(page.links("in_force")[0])
    assert "Reason 4" in listed
    assert "Long over" not in listed


def test_support_can_only_look(support):
    stop = stops.create(STAFF, REASON)

    assert support.open(stop).status == 200
    assert support.post(NEW, reason=REASON).status == support.press(stop, "lift").status == 403
    assert Stop.objects.in_force().get() == stop
