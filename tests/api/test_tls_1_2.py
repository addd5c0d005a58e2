from datetime import UTC, datetime

import pytest

from merchants.models import AuditEntry
from tests.api.calls import answer, refusal
from webhooks.models import DataFormat

URL = "https://shop.example/webhooks"
FIELD = "tls_1_2_until"


@pytest.fixture(autouse=True)
def _allowed(settings, time_machine):
    settings.WEBHOOKS_ALLOW_TLS_1_2 = True
    time_machine.move_to(datetime(2028, 2, 29, 12, tzinfo=UTC))


@pytest.fixture
def for_shop(platform, shop):
    return platform.acting_for("acme")


@pytest.fixture
def path(for_shop):
    made = answer(for_shop.post("/endpoints", url=URL, tls_1_2_until="2028-06-30"), 201)
    assert made[FIELD] == AuditEntry.objects.latest("id").detail[FIELD] == "2028-06-30"
    return f"/endpoints/{made['id']}"


@pytest.mark.parametrize("typed", ["2028-02-29", " 2029-02-28 ", "2028-07-01 00:00:00"])
def test_the_platform_gives_it_until_a_date_within_a_year(for_shop, shop, path, typed):
    answer(for_shop.patch(path, tls_1_2_until=typed))

    day = typed.split()[0]
    assert answer(shop.get(path))[FIELD] == day
    assert AuditEntry.objects.latest("id").detail == {FIELD: {"from": "2028-06-30", "to": day}}


@pytest.mark.parametrize(
    "typed", ["2028-02-28", "2029-03-01", "01/07/2028", "2028-07-01T09:00Z", "2028-02-30", True, 90]
)
def test_any_other_date_is_refused(for_shop, path, typed):
    refusal(for_shop.patch(path, tls_1_2_until=typed), 400, FIELD)


def test_a_merchant_can_give_its_time_up_but_get_none(shop, path):
    refusal(shop.post("/endpoints", url=URL, tls_1_2_until="2028-06-30"), 403, FIELD)
    refusal(shop.patch(path, tls_1_2_until="2028-07-01"), 403, FIELD)

    assert answer(shop.patch(path, tls_1_2_until=None))[FIELD] is None


def test_the_operators_must_allow_it(for_shop, path, settings):
    settings.WEBHOOKS_ALLOW_TLS_1_2 = False

    refused = for_shop.patch(path, tls_1_2_until="2028-07-01")

    assert "WEBHOOKS_ALLOW_TLS_1_2" in refusal(refused, 400, FIELD)
    assert answer(for_shop.get(path))[FIELD] is None


def test_it_waits_for_the_end_of_an_upgrade(for_shop):
    DataFormat.objects.create(number=2)

    refusal(for_shop.post("/endpoints", url=URL, tls_1_2_until="2028-06-30"), 409, FIELD)


@pytest.mark.parametrize(
    ("url", "stays"),
    [
        ("https://SHOP.example:443/elsewhere?v=2", True),
        ("https://new.example/webhooks", False),
        ("https://shop.example:8443/webhooks", False),
    ],
)
def test_a_new_host_ends_it_for_good(shop, path, url, stays):
    assert bool(answer(shop.patch(path, url=url))[FIELD]) == stays
    assert (FIELD in AuditEntry.objects.latest("id").detail) != stays
    assert bool(answer(shop.patch(path, url=URL))[FIELD]) == stays


def test_the_platform_can_move_it_with_its_date(for_shop, path):
    moved = for_shop.patch(path, url="https://new.example", tls_1_2_until="2028-06-30")

    assert answer(moved)[FIELD] == "2028-06-30"
