import codecs
import json

import pytest

from tests.api.calls import answer, event, refusal
from webhooks.contract import payloads
from webhooks.models import Event

pytestmark = pytest.mark.usefixtures("merchant")

PAYMENT = '"payment_id":"pay_1","amount":4999,"currency":"EUR"'


def written(extra):
    """An event as JSON text, with `extra` among the members of its data."""
    return f'{{"merchant":"acme","type":"payment.captured","data":{{{extra},{PAYMENT}}}}}'


def test_publishing_counts_the_endpoints_that_want_the_event(platform, make_endpoint):
    for patterns in (["*"], ["payment.*"], ["payment.failed"]):
        make_endpoint(events=patterns)

    receipt = answer(platform.post("/events", **event()), 202)

    assert receipt == {"id": str(Event.objects.get().id), "deliveries": 2}


@pytest.mark.parametrize(
    "extra",
    [
        '"big":7615917337495251231,"huge":123456789012345678901234567890',
        '"price":10.10,"far":1e400',
        '"order":{"z":1, "a":2}',
        '"emoji":"🧾 \\ud83e\\uddfe"',
        '"nul":"\\u0000"',
        '"deep":' + "[" * 63 + "]" * 63,
    ],
)
def test_data_is_sent_and_shown_as_it_was_written(
    platform, shop, endpoint, receiver, dispatch, extra
):
    one = answer(platform.send("POST", "/events", written(extra)), 202)
    answer(platform.send("POST", "/events/batch", f'{{"events":[{written(extra)}]}}'), 202)
    dispatch()

    bodies = {request.event_id: request.body for request in receiver.wait_for(2)}
    for body in bodies.values():
        assert body.endswith(f'"data":{{{extra},{PAYMENT}}}}}'.encode())
        assert body in shop.get("/events").content
    assert bodies[one["id"]] in shop.get(f"/events/{one['id']}").content


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ('"half":"\\ud800"', "lone surrogate"),
        ('"half":"\\udc00 and more"', "lone surrogate"),
        ('"\\ud800":1', "lone surrogate"),
        ('"n":NaN', "NaN"),
        ('"n":-Infinity', "Infinity"),
        ('"amount":1', "repeats the key 'amount'"),
        ('"deep":' + "[" * 64 + "]" * 64, "64 levels"),
    ],
)
def test_awkward_data_is_refused_with_its_cause_and_place(platform, extra, cause):
    batch = f'{{"events":[{json.dumps(event())},{written(extra)}]}}'

    assert cause in refusal(platform.send("POST", "/events", written(extra)), 400, "data")
    assert cause in refusal(platform.send("POST", "/events/batch", batch), 400, "events[1].data")
    assert not Event.objects.exists()


@pytest.mark.parametrize("path", ["/events", "/events/batch", "/merchants"])
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"[]", "must be a JSON object"),
        (b"null", "must be a JSON object"),
        (b'{"a":1,}', "not valid JSON"),
        (b'{"a":1}{"a":2}', "not valid JSON"),
        (b"merchant=acme&type=payment.captured", "not valid JSON"),
        ('{"a":1}'.encode("utf-16"), "not UTF-8"),
        (b'{"caf\xe9":1}', "not UTF-8"),
        pytest.param(b'{"a":' + b"[" * 30_000 + b"]" * 30_000 + b"}", "64 levels", id="deep"),
    ],
)
def test_a_body_that_is_not_a_json_object_is_refused(platform, path, body, cause):
    assert cause in refusal(platform.send("POST", path, body), 400, "body")


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"merchant": "nobody"}, "merchant"),
        ({"merchant": None}, "merchant"),
        ({"type": "payment.captrued"}, "type"),
        ({"data": "{}"}, "data"),
        ({"data": {"payment_id": "p", "amount": "49.99", "currency": "EUR"}}, "data.amount"),
        ({"idempotencyKey": "k"}, "idempotencyKey"),
        ({"idempotency_key": "a\0b"}, "idempotency_key"),
        ({"subject": "a\r\nb"}, "subject"),
        ({"subject": "\ud800"}, "subject"),
        ({"time": "04/05/2026"}, "time"),
    ],
)
def test_a_bad_field_is_named_and_fails_its_whole_batch(platform, changes, field):
    batch = [event(), event(**changes)]

    refusal(platform.post("/events", **event(**changes)), 400, field)
    refusal(platform.post("/events/batch", events=batch), 400, f"events[1].{field}")
    assert not Event.objects.exists()


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "events"),
        ({"events": {}}, "events"),
        ({"events": [1]}, "events[0]"),
        ({"events": [], "merchant": "acme"}, "merchant"),
    ],
)
def test_a_batch_must_be_a_list_of_events(platform, body, field):
    refusal(platform.send("POST", "/events/batch", body), 400, field)


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain", ""])
def test_a_file_from_windows_is_read_whatever_its_content_type(platform, content_type):
    body = codecs.BOM_UTF8 + json.dumps(event(), indent=2).replace("\n", "\r\n").encode()

    answer(platform.send("POST", "/events", body, content_type, accept="text/html"), 202)


def test_a_repeat_gets_the_first_id_and_a_different_one_a_conflict(platform):
    first = answer(platform.post("/events", **event(idempotency_key="k")), 202)

    assert answer(platform.post("/events", **event(idempotency_key="k")), 200) == first
    different = platform.post("/events", **event(idempotency_key="k", subject="other"))
    assert first["id"] in refusal(different, 409, "idempotency_key")


def test_the_idempotency_header_stands_in_for_the_field(platform):
    first = answer(platform.send("POST", "/events", event(), idempotency_key="k"), 202)

    assert answer(platform.post("/events", **event(idempotency_key="k")), 200) == first
    answer(platform.send("POST", "/events", event(idempotency_key="own"), idempotency_key="k"), 202)


def test_the_idempotency_header_makes_a_batch_safe_to_repeat(platform):
    batch = {"events": [event(), event()]}

    first = answer(platform.send("POST", "/events/batch", batch, idempotency_key="k"), 202)

    assert answer(platform.send("POST", "/events/batch", batch, idempotency_key="k"), 202) == first
    assert Event.objects.count() == 2


def test_a_batch_is_answered_in_order(platform):
    batch = [event(idempotency_key=key, subject=key) for key in "baba"]

    results = answer(platform.post("/events/batch", events=batch), 202)["results"]

    assert [Event.objects.get(id=result["id"]).subject for result in results] == [*"baba"]
    assert Event.objects.count() == 2


def test_data_can_be_exactly_as_large_as_the_limit(platform):
    def of_size(size):
        return written('"pad":"' + "x" * (size - len(f'{{"pad":"",{PAYMENT}}}')) + '"')

    answer(platform.send("POST", "/events", of_size(payloads.MAX_BYTES)), 202)
    refusal(platform.send("POST", "/events", of_size(payloads.MAX_BYTES + 1)), 413, "data")


def test_a_batch_can_have_500_events(platform):
    answer(platform.post("/events/batch", events=[event()] * 500), 202)
    refusal(platform.post("/events/batch", events=[event()] * 501), 413, "events")


def test_a_batch_can_be_8_mib(platform):
    batch = json.dumps({"events": [event()]})

    answer(platform.send("POST", "/events/batch", batch.ljust(8 << 20)), 202)
    refusal(platform.send("POST", "/events/batch", batch.ljust((8 << 20) + 1)), 413, "body")


def test_a_batch_makes_no_query_per_event(platform, endpoint, django_assert_max_num_queries):
    with django_assert_max_num_queries(22):
        answer(platform.post("/events/batch", events=[event()] * 200), 202)


def five_bad_among_good():
    bad = [event(merchant="nobody"), event(type="no.such"), event(data={}), "text", event(time="x")]
    return [event(), *bad, event()]


def test_every_bad_event_of_a_batch_is_named(platform):
    problem = platform.post("/events/batch", events=five_bad_among_good())

    refusal(problem, 400, "events[1].merchant")
    places = [error["field"].partition(".")[0] for error in problem.json()["errors"]]
    assert places == [f"events[{n}]" for n in range(1, 6)]
    assert not Event.objects.exists()


def test_a_partial_batch_keeps_its_good_events(platform):
    response = platform.post("/events/batch", events=five_bad_among_good(), partial=True)

    first, *bad, last = answer(response, 202)["results"]
    assert [each["error"]["status"] for each in bad] == [400] * 5
    assert {str(stored.id) for stored in Event.objects.all()} == {first["id"], last["id"]}
