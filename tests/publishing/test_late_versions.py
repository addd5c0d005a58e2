import pytest

from tests.captures import BOTH, TYPE, V2, put
from webhooks import publishing


@pytest.mark.parametrize("subject", [None, "order-1"])
def test_a_version_that_is_supplied_late_keeps_its_place_at_an_ordered_endpoint(
    make_endpoint, receiver, dispatch, subject
):
    make_endpoint(ordered=True)
    put(2, live=True)

    def send(key, versions):
        options = {"idempotency_key": key, "subject": subject}
        return str(publishing.publish("acme", TYPE, versions=versions, **options).id)

    send("late", {2: V2})
    late = send("late", BOTH)
    send("next", BOTH)
    receiver.answer(500)
    dispatch()

    assert [request.event_id for request in receiver.requests] == [late]
