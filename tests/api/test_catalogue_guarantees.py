"""What publishers can rely on in a version, and who may read a draft."""

import copy

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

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


@pytest.mark.django_db(transaction=True)
def test_a_version_from_before_the_upgrade_accepts_what_it_did(save, platform, shop):
    released = [("webhooks", "0003_unchecked_bodies")]
    draft_7 = DATED | {"$schema": "http://json-schema.org/draft-07/schema#"}
    try:
        stored = MigrationExecutor(connection).migrate(released).apps
        for name, schema in (("a.b", DATED), ("a.seven", draft_7)):
            stored.get_model("webhooks", "EventType").objects.create(
                name=name, version=1, schema=schema, example={}
            )
    finally:
        executor = MigrationExecutor(connection)
        executor.migrate(executor.loader.graph.leaf_nodes())
    data = {"at": "yesterday"}

    answer(save(1, "a.b", schema=DATED, example=data, description="Reworded."))

    answer(platform.post("/events", **event(type="a.b", data=data)), 202)
    # Draft 7 has always had its formats checked.
    refusal(platform.post("/events", **event(type="a.seven", data=data)), 400, "data.at")


@pytest.mark.parametrize("path", ["/catalogue", "/asyncapi.json", "/openapi.json", "/docs"])
def test_nothing_of_a_draft_is_shown_without_a_key(client, shop, save, path):
    secret = {"type": "object", "properties": {"unannounced_field": {"type": "string"}}}
    answer(save(2, schema=secret, example={}, description="An unannounced product."), 201)
    answer(save(3, live=True), 201)

    assert "unannounced" not in client.get(path).text
    assert "unannounced_field" in shop.get("/event-types").text
