"""What publishers can rely on in a version, and who may read a draft."""

import copy

import pytest

from tests.api.calls import answer, event, refusal
from tests.captures import SCHEMA_2, TYPE, V2, second

DATED = {"type": "object", "properties": {"at": {"type": "string", "format": "date-time"}}}


@pytest.fixture
def save(platform):
    def save(version, name=TYPE, **fields):
        return platform.send("PUT", f"/event-types/{name}/versions/{version}", second(**fields))

    return save


def test_a_live_version_cannot_start_refusing_what_publishers_send(save, platform, shop):
    answer(save(2, live=True), 201)
    schema = copy.deepcopy(SCHEMA_2)
    schema["properties"]["note"] = {"type": "string", "maxLength": 10}
    answer(save(2, schema=schema))
    schema["required"].append("note")
    schema["$defs"]["money"]["properties"]["minor"]["minimum"] = 1

    detail = refusal(save(2, schema=schema, example=V2 | {"note": "a"}), 409, "schema")

    assert "note is now required" in detail
    assert "money.minor has a new or tighter minimum" in detail
    answer(platform.post("/events", **event(data=None, versions={"2": V2})), 202)


def test_a_new_version_checks_formats(save, platform, shop):
    refusal(save(1, "a.b", schema=DATED, example={"at": "yesterday"}), 400, "example.at")
    answer(save(1, "a.b", schema=DATED, example={}), 201)

    refusal(platform.post("/events", **event(type="a.b", data={"at": "yesterday"})), 400, "data.at")
    answer(platform.post("/events", **event(type="a.b", data={"at": "2026-04-17T12:34:56Z"})), 202)


@pytest.mark.parametrize("path", ["/catalogue", "/asyncapi.json", "/openapi.json", "/docs"])
def test_nothing_of_a_draft_is_shown_without_a_key(client, shop, save, path):
    secret = {"type": "object", "properties": {"unannounced_field": {"type": "string"}}}
    answer(save(2, schema=secret, example={}, description="An unannounced product."), 201)
    answer(save(3, live=True), 201)

    assert "unannounced" not in client.get(path).text
    assert "unannounced_field" in shop.get("/event-types").text
