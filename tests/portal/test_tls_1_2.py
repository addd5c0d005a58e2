from datetime import timedelta

from django.utils import timezone

from tests.steps import STAFF
from webhooks import endpoints
from webhooks.health import tls_deadlines


def test_the_merchant_sees_its_date_and_then_why_its_events_are_held(
    owner, make_endpoint, make_receiver, settings
):
    settings.WEBHOOKS_ALLOW_TLS_1_2 = True
    last_day = timezone.now().date() + timedelta(days=3)
    endpoint = make_endpoint(make_receiver(tls12_only=True).url())
    endpoints.update(STAFF, endpoint, tls_1_2_until=last_day)

    assert "Saved" in owner.open("edit", endpoint).submit(description="Till")
    for page in (owner.open("endpoints"), owner.open("endpoint", endpoint)):
        assert f"may use TLS 1.2 until the end of {last_day}" in page

    endpoints.update(STAFF, endpoint, tls_1_2_until=None)
    tls_deadlines.check()

    for page in (owner.open("endpoints"), owner.open("endpoint", endpoint)):
        assert "Its time on TLS 1.2 ended and it lacked TLS 1.3" in page
        assert "may use TLS 1.2" not in page
