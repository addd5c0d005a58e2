from tests.steps import STAFF
from webhooks.deliveries import stops
from webhooks.models import Delivery


def test_the_portal_shows_the_hold_but_not_the_reason(
    owner, endpoint, receiver, publish, dispatch, clock
):
    receiver.answer(500)
    publish()
    dispatch()
    stops.create(STAFF, "Checkout 4.2 is wrong")
    clock.shift(60)
    dispatch()

    listed = owner.open("deliveries")
    page = owner.open("delivery", Delivery.objects.get())

    assert "Held by platform" in listed
    assert "The platform is holding it for now" in page
    assert "The next attempt" not in page
    assert "Checkout" not in listed.html + page.html
