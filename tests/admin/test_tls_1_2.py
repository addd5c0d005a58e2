from datetime import timedelta

import pytest
from django.utils import timezone

from tests.admin.pages import last_change
from webhooks.health import tls_deadlines
from webhooks.models import Endpoint


@pytest.fixture
def last_day(settings):
    settings.WEBHOOKS_ALLOW_TLS_1_2 = True
    return timezone.now().date() + timedelta(days=3)


def test_only_operations_allow_it_and_only_where_the_setting_does(
    operations, support, endpoint, last_day, settings
):
    assert "Allow TLS 1.2" in operations.open(endpoint)
    assert support.press(endpoint, "allow_tls_1_2", tls_1_2_until=last_day).status == 403
    assert "a year ahead" in operations.press(endpoint, "allow_tls_1_2", tls_1_2_until="2001-01-01")
    settings.WEBHOOKS_ALLOW_TLS_1_2 = False

    assert "Allow TLS 1.2" not in operations.open(endpoint)
    page = operations.press(endpoint, "allow_tls_1_2", tls_1_2_until=last_day)
    assert "WEBHOOKS_ALLOW_TLS_1_2" in page
    assert Endpoint.objects.get().tls_1_2_until is None


def test_the_list_shows_who_is_on_it_and_whose_time_is_over(
    operations, endpoint, make_endpoint, make_receiver, last_day
):
    old = make_endpoint(make_receiver(tls12_only=True).url("/old"))

    page = operations.press(old, "allow_tls_1_2", tls_1_2_until=last_day)

    assert f"TLS 1.3, or TLS 1.2 until {last_day}" in page
    assert last_change() == ("operations", "endpoint.updated", str(old.id))
    listed = operations.open(Endpoint, tls_1_2="allowed")
    assert f"TLS 1.2 until {last_day}" in listed
    assert (old.url in listed, endpoint.url in listed) == (True, False)
    assert old.url not in operations.open(Endpoint, tls_1_2="over")

    assert "TLS 1.3 only" in operations.press(old, "allow_tls_1_2", tls_1_2_until="")
    tls_deadlines.check()

    assert old.url not in operations.open(Endpoint, tls_1_2="allowed")
    listed = operations.open(Endpoint, tls_1_2="over")
    assert (old.url in listed, "No TLS 1.3" in listed, endpoint.url in listed) == (
        True,
        True,
        False,
    )
    assert "lacked TLS 1.3" in operations.open(old)
