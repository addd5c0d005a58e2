"""A merchant's share of a dispatcher counts the bytes of its bodies."""

from tests.steps import PAYMENT, publish_many, statuses
from webhooks.dispatch import recording, slots

LARGE = PAYMENT | {"note": "x" * 250_000}


def test_large_events_to_twenty_endpoints_stay_within_the_merchants_share(
    merchant, make_endpoint, receiver, dispatch, monkeypatch
):
    for _ in range(20):
        make_endpoint()
    publish_many(merchant, 5, data=LARGE)
    record, unrecorded = recording.record, []

    def note(flights):
        unrecorded.append(len(receiver.requests) - statuses()["DELIVERED"])
        record(flights)

    monkeypatch.setattr(recording, "record", note)

    dispatch()

    assert max(unrecorded) * len(LARGE["note"]) <= slots.SLOTS // 8 * slots.SLOT_BYTES
    assert statuses() == {"DELIVERED": 100}
    assert len(receiver.requests) == 100
    assert {request.json()["data"]["note"] for request in receiver.requests} == {LARGE["note"]}
