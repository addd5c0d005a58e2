"""Drafts, replacing and deleting, look-up fields, and syncing a folder."""

import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from tests.api.calls import answer, event, refusal
from webhooks.catalogue import shipped_types
from webhooks.models import EventType
from webhooks.support import search

TEXT = {"type": "string"}
REFUND = {
    "description": "Money has gone back.",
    "schema": {"type": "object", "required": ["refund_id"], "properties": {"refund_id": TEXT}},
    "example": {"refund_id": "re_1"},
}
RENAMED = REFUND | {"schema": {"type": "object", "properties": {"id": TEXT}}, "example": {}}
V1, V2 = (f"/event-types/REFUND_CREATED/versions/{number}" for number in (1, 2))
A_REFUND = event(type="REFUND_CREATED", data={"refund_id": "re:7"})


def test_a_first_version_can_be_a_draft_and_be_deleted(platform, endpoint, shop, client):
    assert answer(platform.put(V1, **REFUND, live=False), 201)["status"] == "draft"

    assert "draft" in refusal(platform.post("/events", **A_REFUND), 400, "type")
    refusal(platform.put(V2, **REFUND, live=True), 409, "live")
    assert "REFUND" not in client.get("/catalogue").text
    answer(shop.patch(f"/endpoints/{endpoint.id}", events=["*", "REFUND_CREATED"]))
    assert platform.delete(V1).status_code == 204
    assert "REFUND" not in shop.get("/event-types").text


def test_a_live_version_can_be_replaced_or_deleted_until_it_is_published(
    platform, endpoint, receiver, dispatch
):
    answer(platform.put(V1, **RENAMED), 201)
    assert "never published" in refusal(platform.put(V1, **REFUND), 409, "schema")
    answer(platform.put(V1, **REFUND, replace=True))

    answer(platform.post("/events", **A_REFUND), 202)
    dispatch()

    assert receiver.requests[0].headers["X-Webhook-Event"] == "REFUND_CREATED"
    refusal(platform.put(V1, **RENAMED, replace=True), 409, "schema")
    refusal(platform.delete(V1), 409)
    refusal(platform.put("/event-types/refund_created/versions/1", **REFUND), 409, "type")


def test_a_shipped_type_stays_deleted_and_its_pins_go(platform, shop, endpoint):
    assert platform.delete("/event-types/payment.failed/versions/1").status_code == 204
    shipped_types.install()

    assert answer(shop.get(f"/endpoints/{endpoint.id}"))["versions"] == {"payment.captured": 1}
    assert not EventType.objects.filter(name="payment.failed").exists()


def test_what_an_endpoint_relies_on_is_not_taken_from_it(platform, make_endpoint):
    answer(platform.put(V1, **REFUND), 201)
    answer(platform.put(V2, **REFUND, live=True), 201)
    make_endpoint(filters=[{"field": "refund_id", "op": "present"}])

    assert "filter" in refusal(platform.put(V2, **RENAMED, replace=True), 409, "schema")
    assert "Move it" in refusal(platform.delete(V2), 409)
    assert "later version" in refusal(platform.delete(V1), 409)


def test_events_are_found_by_their_types_own_fields(platform, shop, outsider):
    refusal(platform.put(V1, **REFUND, lookup_fields=["refund"]), 400, "lookup_fields")
    answer(platform.put(V1, **REFUND, lookup_fields=["refund_id"]), 201)
    id = answer(platform.post("/events", **A_REFUND), 202)["id"]
    answer(platform.post("/events", **A_REFUND | {"data": {"refund_id": "x" * 999}}), 202)

    assert shop.ids("/events", lookup="refund_id: re:7") == [id]
    assert outsider.ids("/events", lookup="refund_id:re:7") == []
    assert [str(found.id) for found in search.find("re:7").all] == [id]
    refusal(shop.get("/events", lookup="refund:re:7"), 400, "lookup")


@pytest.fixture
def sync(db, tmp_path):
    def sync(*options, **files):
        for name, content in files.items():
            body = {"type": "REFUND_CREATED", "version": int(name[1:]), **content}
            (tmp_path / f"{name}.json").write_text("\ufeff" + json.dumps(body))
        output = StringIO()
        call_command("sync_catalogue", tmp_path, *options, stdout=output)
        return output.getvalue()

    return sync


def refunds():
    return [
        (each.description, each.status) for each in EventType.objects.filter(name="REFUND_CREATED")
    ]


def test_a_check_shows_the_difference_and_a_sync_applies_it(sync):
    assert "Add REFUND_CREATED v1 (live)" in sync("--check", v1=REFUND)
    assert refunds() == []
    sync()
    assert "already matches" in sync()

    difference = sync("--check", v1=REFUND | {"description": "New."})

    assert '-  "description": "Money has gone back.",\n+  "description": "New.",' in difference
    assert refunds() == [("Money has gone back.", "live")]


@pytest.mark.parametrize("options", [[], ["--check"]])
def test_a_breaking_change_fails_and_nothing_else_is_applied(sync, options):
    sync(v1=REFUND)

    with pytest.raises(CommandError, match=r"v1\.json: schema: would break .*refund_id"):
        sync(*options, v1=RENAMED, v2=REFUND)

    assert len(refunds()) == 1
    assert "Applied" in sync("--replace")


def test_a_sunset_and_its_successor_come_in_one_sync_which_can_be_repeated(sync):
    dates = {"deprecated_at": "2090-01-01", "sunset_at": "2091-01-01"}

    sync(v1=REFUND | dates, v2=RENAMED | {"live": True})

    assert [status for _, status in refunds()] == ["deprecated", "live"]
    assert "already matches" in sync()


def test_pruning_deletes_only_what_was_never_published(sync, publish):
    publish()

    report = sync("--prune", v1=REFUND)

    assert "Delete payment.failed v1" in report
    assert sorted(map(str, EventType.objects.all())) == ["REFUND_CREATED v1", "payment.captured v1"]


def test_a_misspelt_member_names_its_file(sync):
    with pytest.raises(CommandError, match=r"v1\.json: .*unknown field `lookups`"):
        sync(v1=REFUND | {"lookups": []})
