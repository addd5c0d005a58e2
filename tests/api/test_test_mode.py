"""Test events and live events never mix."""

import pytest
from django.utils import timezone

from tests.api.calls import answer, event, refusal


@pytest.fixture
def ends(shop, receiver):
    return {
        mode: answer(shop.post("/endpoints", url=receiver.url(f"/{mode}"), mode=mode), 201)["id"]
        for mode in ("live", "test")
    }


@pytest.fixture
def events(platform, ends):
    """They have the same key, which makes neither a repeat."""
    return {
        mode: answer(
            platform.post("/events", **event(test=mode == "test", idempotency_key="1")), 202
        )["id"]
        for mode in ends
    }


def test_each_goes_only_to_its_own_kind_however_it_is_sent(shop, ends, events, receiver, dispatch):
    dispatch()
    for mode, other in (("live", "test"), ("test", "live")):
        answer(shop.post(f"/events/{events[mode]}/redeliver"), 202)
        crossing = shop.post(f"/events/{events[mode]}/redeliver", endpoint_id=ends[other])
        refusal(crossing, 409, "endpoint_id")
        recovered = shop.post(f"/endpoints/{ends[mode]}/recover", since=str(timezone.now().date()))
        assert answer(recovered, 202)["deliveries"] == 0
    dispatch()

    for mode, marked in (("live", None), ("test", True)):
        arrived = [(r.event_id, r.json().get("test")) for r in receiver.received(f"/{mode}")]
        assert arrived == [(events[mode], marked)] * 2


@pytest.mark.parametrize("path", ["/events", "/feed"])
def test_test_events_are_read_only_in_test_mode(shop, events, path):
    assert shop.ids(path) == [events["live"]]
    assert shop.ids(path, mode="TEST") == [events["test"]]
    refusal(shop.get(path, mode="sandbox"), 400, "mode")


def test_a_cursor_belongs_to_its_mode_and_the_other_mode_never_ends_a_page(shop, publish):
    ids = [str(publish(test=test).id) for test in (False, True, True, True, False)]

    first = answer(shop.get("/feed", limit=1))

    assert first["more"]
    assert shop.ids("/feed", cursor=first["cursor"]) == ids[-1:]
    refusal(shop.get("/feed", cursor=first["cursor"], mode="test"), 400, "cursor")


def test_an_endpoint_keeps_its_mode(shop, ends):
    refusal(shop.patch(f"/endpoints/{ends['test']}", mode="live"), 409, "mode")
    assert answer(shop.patch(f"/endpoints/{ends['test']}", mode="test"))["mode"] == "test"
