import gzip
import json
from pathlib import Path

import jsonschema_rs
import pytest

from merchants.models import AuditEntry
from tests.api.calls import answer, event, refusal
from tests.captures import BOTH, SCHEMA_2, TYPE, V1, V2, predicate, put, second
from webhooks.models import EventType

ASYNCAPI_SCHEMA = Path(__file__).parent / "asyncapi_schema" / "3.0.0.json.gz"


@pytest.fixture
def save(platform):
    def save(version, name=TYPE, **fields):
        return platform.send("PUT", f"/event-types/{name}/versions/{version}", second(**fields))

    return save


def test_a_first_version_is_live_at_once_and_later_ones_when_told(save):
    statuses = [
        answer(save(1, "refund.made"), 201)["status"],
        answer(save(2, "refund.made"), 201)["status"],
        answer(save(2, "refund.made", live=True))["status"],
        answer(save(2, "refund.made"))["status"],
    ]

    assert statuses == ["live", "draft", "live", "live"]
    assert AuditEntry.objects.filter(action__startswith="event_type.").count() == 3
    refusal(save(2, "refund.made", live=False), 409, "live")


def test_a_draft_can_change_freely_and_a_live_version_only_grow(save):
    smaller = {"type": "object", "properties": {"payment_id": {"type": "string"}}}
    answer(save(2), 201)
    answer(save(2, schema=smaller))
    answer(save(2, live=True))

    detail = refusal(save(2, schema=smaller), 409, "schema")

    assert "money is removed; payment_id is no longer required" in detail
    assert EventType.objects.get(name=TYPE, version=2).schema == SCHEMA_2


def test_a_remote_reference_is_refused_and_never_fetched(save, make_receiver):
    server = make_receiver(plain_http=True)

    for schema in ({"$ref": server.url()}, {"$schema": server.url()}):
        assert "nothing is ever fetched" in refusal(save(2, schema=schema), 400, "schema")
    assert not server.requests


@pytest.mark.parametrize(
    ("version", "fields", "status", "field"),
    [
        (2, {"schema": {"type": "text"}}, 400, "schema.type"),
        (
            2,
            {"schema": {"properties": {"a": {"pattern": "("}}}},
            400,
            "schema.properties.a.pattern",
        ),
        (2, {"schema": {"$ref": "#/$defs/missing"}}, 400, "schema"),
        (2, {"schema": []}, 400, "schema"),
        (2, {"example": V1}, 400, "example.money"),
        (2, {"example": V2 | {"note": "\0"}}, 400, "example"),
        (2, {"description": " "}, 400, "description"),
        (2, {"deprecated_at": "2090-01-01"}, 400, "deprecated_at"),
        (2, {"live": True, "deprecated_at": "next year"}, 400, "deprecated_at"),
        (
            2,
            {"live": True, "deprecated_at": "9999-12-01", "sunset_at": "9999-12-31"},
            400,
            "sunset_at",
        ),
        (0, {}, 400, "version"),
        (10**6, {}, 400, "version"),
        (1, {"name": "Refund Made"}, 400, "type"),
        (1, {"name": "webhook.ping"}, 400, "type"),
    ],
)
def test_a_bad_version_is_refused_by_field(save, version, fields, status, field):
    refusal(save(version, **fields), status, field)

    assert EventType.objects.count() == 2


def test_no_version_can_be_slipped_in_below_the_first(save):
    answer(save(5, "refund.made"), 201)

    refusal(save(4, "refund.made"), 409, "version")


def test_a_date_that_is_left_out_stays_and_null_clears_it(save):
    answer(save(2, live=True, deprecated_at="2090-01-01", sunset_at="2091-01-01"), 201)

    assert answer(save(2))["sunset_at"] == "2091-01-01T00:00:00Z"
    assert answer(save(2, deprecated_at=None, sunset_at=None))["status"] == "live"


def test_each_version_keeps_its_digits_and_order(platform, shop, receiver, dispatch):
    put(2, live=True)
    created = answer(shop.post("/endpoints", url=receiver.url()), 201)
    written = '{"z":10.10,"payment_id":"p","money":{"minor":7615917337495251231,"currency":"EUR"}}'
    body = json.dumps(event(data=None, versions={"2": "HERE", "1": V1})).replace('"HERE"', written)

    id = answer(platform.send("POST", "/events", body), 202)["id"]
    dispatch()

    assert created["versions"] == {TYPE: 2, "payment.failed": 1}
    [request] = receiver.requests
    assert request.body.endswith(f'"data":{written}}}'.encode())
    assert request.body in shop.get(f"/events/{id}").content
    [delivery] = shop.ids("/deliveries")
    assert request.body in shop.get(f"/deliveries/{delivery}").content
    refusal(platform.post("/events", **event(versions=BOTH)), 400, "versions")


def test_filters_can_be_tried_without_saving_them(shop, endpoint, publish):
    small, large = publish(data=V1).id, publish(data=V1 | {"amount": 9000}).id
    path = f"/endpoints/{endpoint.id}"

    trial = answer(shop.post(f"{path}/try-filters", filters=[predicate("amount", "gt", 5000)]))

    assert (trial["tried"], trial["passed"]) == (2, 1)
    assert [(row["event_id"], row["excluded_by"]) for row in trial["results"]] == [
        (str(large), None),
        (str(small), "amount is above 5000"),
    ]
    assert answer(shop.get(path))["filters"] == []
    refusal(shop.patch(path, filters=[predicate("amount", "gt", 50.5)]), 400, "filters[0].value")
    refusal(shop.patch(path, versions={TYPE: 2}), 400, f"versions.{TYPE}")


def test_the_asyncapi_document_is_valid_and_describes_what_is_sent(client, shop, save, receiver):
    answer(save(2, live=True, deprecated_at="2090-01-01", sunset_at="2091-01-01"), 201)
    answer(save(3), 201)
    id = answer(shop.post("/endpoints", url=receiver.url()), 201)["id"]
    answer(shop.post(f"/endpoints/{id}/test", event_type=TYPE))
    official = jsonschema_rs.validator_for(
        json.loads(gzip.decompress(ASYNCAPI_SCHEMA.read_bytes())), offline=True
    )

    document = answer(client.get("/asyncapi.json"))

    official.validate(document)
    assert not official.is_valid(document | {"operations": {"a": {"action": "post"}}})
    messages = document["components"]["messages"]
    assert set(messages) == {f"{TYPE}.v1", f"{TYPE}.v2", "payment.failed.v1", "webhook.ping.v1"}
    [request] = receiver.requests
    jsonschema_rs.validate(messages[f"{TYPE}.v2"]["headers"], dict(request.headers))
    assert "Sunset" in messages[f"{TYPE}.v2"]["headers"]["required"]
    # A schema's own references still lead somewhere inside each document.
    webhook = f"{TYPE}%20v2/post/requestBody/content/application~1json/schema"
    for root in (
        document | {"$ref": f"#/components/messages/{TYPE}.v2/payload"},
        answer(client.get("/openapi.json")) | {"$ref": f"#/webhooks/{webhook}"},
    ):
        payload = jsonschema_rs.validator_for(root, offline=True)
        payload.validate(request.json())
        assert not payload.is_valid(request.json() | {"data": V2 | {"money": {}}})


def test_the_page_and_the_list_show_each_versions_changes(client, shop, save):
    answer(save(2, description="<script>alert(1)</script>", live=True), 201)

    page = client.get("/catalogue").text
    [captured, _] = shop.results("/event-types")

    assert "<code>amount</code> is removed" in page
    assert "<code>money.minor</code>" in page
    assert "<script>" not in page
    removed = {"field": "amount", "what": "is removed", "breaking": True}
    assert removed in captured["versions"][1]["changes"]
