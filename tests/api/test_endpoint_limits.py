import pytest

from merchants.models import AuditEntry
from tests.api.calls import answer, event, refusal
from webhooks.models import DataFormat

URL = "https://shop.example/webhooks"


def test_the_platform_raises_a_limit_and_every_endpoint_gets_the_event(platform, shop):
    assert answer(platform.get("/merchants/acme"))["endpoint_limit"] == 20

    assert answer(platform.patch("/merchants/acme", endpoint_limit=100))["endpoint_limit"] == 100

    assert AuditEntry.objects.latest("id").detail == {"endpoint_limit": {"from": 20, "to": 100}}
    for _ in range(100):
        answer(shop.post("/endpoints", url=URL), 201)
    assert refusal(shop.post("/endpoints", url=URL), 409) == (
        "This merchant can have 100 endpoints. Delete one first."
    )
    assert answer(platform.post("/events", **event()), 202)["deliveries"] == 100


def test_a_merchant_can_be_created_with_a_limit(platform):
    new = {"id": "big", "name": "Big", "email": "a@example.com", "endpoint_limit": 35}

    assert answer(platform.post("/merchants", **new), 201)["endpoint_limit"] == 35
    assert AuditEntry.objects.latest("id").detail["endpoint_limit"] == 35


def test_lowering_a_limit_deletes_nothing(platform, shop):
    for _ in range(2):
        shop.post("/endpoints", url=URL)

    answer(platform.patch("/merchants/acme", endpoint_limit=1))

    assert len(shop.results("/endpoints")) == 2
    assert "ask the platform" in refusal(shop.post("/endpoints", url=URL), 409)


@pytest.mark.parametrize("limit", [0, 101, None, "many", 2.5, True])
def test_a_limit_is_a_whole_number_up_to_100(platform, merchant, limit):
    refusal(platform.patch("/merchants/acme", endpoint_limit=limit), 400, "endpoint_limit")


def test_another_limit_waits_for_the_end_of_an_upgrade(platform, merchant):
    DataFormat.objects.create(number=2)

    refusal(platform.patch("/merchants/acme", endpoint_limit=50), 409, "endpoint_limit")
