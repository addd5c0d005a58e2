"""Making, listing and lifting stops, and what merchants and operators see of them."""

import json
import uuid
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from merchants.models import AuditEntry
from tests.api.calls import answer, event, refusal
from tests.operations.conftest import scrape
from tests.steps import STAFF
from webhooks.deliveries import stops
from webhooks.models import DataFormat, Notice, Stop
from webhooks.operations import incidents

__all__ = ["scrape"]

REASON = "Checkout 4.2 is wrong"


def test_a_stop_is_made_listed_lifted_and_logged(platform, endpoint, dispatch):
    scope = {"type": "payment.captured", "merchant": "acme"}
    made = answer(platform.post("/stops", reason=f" {REASON}\n", **scope), 201)
    answer(platform.post("/events", **event()), 202)
    dispatch()

    assert made.items() >= {"reason": REASON, "waiting": 0, **scope}.items()
    assert platform.results("/stops") == [made | {"waiting": 1}]
    assert [platform.delete(f"/stops/{made['id']}").status_code for _ in range(2)] == [204, 204]
    assert platform.results("/stops") == []
    logged = AuditEntry.objects.filter(target=made["id"]).order_by("id")
    assert [(each.action, each.actor, each.detail) for each in logged] == [
        (action, made["created_by"], {"reason": REASON, **scope})
        for action in ("stop.created", "stop.lifted")
    ]
    refusal(platform.delete(f"/stops/{uuid.uuid4()}"), 404)


@pytest.mark.parametrize(
    ("given", "status", "field"),
    [
        ({"reason": None}, 400, "reason"),
        ({"reason": "\u200b"}, 400, "reason"),
        ({"reason": "x" * 1001}, 400, "reason"),
        ({"type": "payment.capture"}, 400, "type"),
        ({"type": "payment.*"}, 400, "type"),
        ({"type": ""}, 400, "type"),
        ({"merchant": " "}, 400, "merchant"),
        ({"merchant": "nobody"}, 404, "merchant"),
        ({"merchant_id": "acme"}, 400, "merchant_id"),
    ],
)
def test_a_slip_stops_neither_nothing_nor_everything(platform, merchant, given, status, field):
    refusal(platform.post("/stops", **{"reason": REASON} | given), status, field)
    assert not Stop.objects.exists()


def test_it_waits_for_the_end_of_an_upgrade(platform):
    DataFormat.objects.create(number=2)

    assert "upgrade" in refusal(platform.post("/stops", reason=REASON), 409)


def test_there_is_a_limit_and_no_two_in_force_share_their_queues(platform, monkeypatch):
    monkeypatch.setattr(stops, "MOST_IN_FORCE", 2)
    monkeypatch.setattr(stops, "PRIORITIES", range(4, 7))
    stops.create(STAFF, "It stays")
    for _ in range(4):
        made = answer(platform.post("/stops", reason=REASON), 201)
        assert "limit" in refusal(platform.post("/stops", reason=REASON), 409)
        platform.delete(f"/stops/{made['id']}")


def test_the_merchant_sees_the_hold_but_not_the_reason(platform, shop, endpoint, publish, dispatch):
    made = stops.create(STAFF, REASON, "payment.captured", "acme")
    publish(), publish("payment.failed")

    clear, held = shop.results("/deliveries")
    assert (held["held_by_platform"], held["next_attempt_at"]) == (True, None)
    assert not clear["held_by_platform"]
    assert clear["next_attempt_at"]
    dispatch()
    detail = answer(shop.get(f"/deliveries/{held['id']}"))
    assert (detail["status"], detail["held_by_platform"]) == ("PENDING", True)
    export = b"".join(platform.get("/merchants/acme/export").streaming_content).decode()
    assert held["id"] in export
    assert REASON not in json.dumps(detail) + export

    stops.lift(STAFF, made.id)
    assert not answer(shop.get(f"/deliveries/{held['id']}"))["held_by_platform"]


def test_operators_have_metrics_and_after_15_minutes_an_alert(
    endpoint, publish, dispatch, scrape, clock
):
    made = stops.create(STAFF, REASON)
    publish()
    dispatch()
    alerts = Notice.objects.filter(subject__contains="A stop has been in force")

    clock.shift(timedelta(minutes=14))
    incidents.review()
    assert not alerts.exists()
    clock.shift(timedelta(minutes=1))
    incidents.review()
    assert f"(“{REASON}”, id {made.id}). Deliveries waiting: 1." in alerts.get().body
    series = scrape()
    assert series["webhooks_stops"] == series["webhooks_stopped_deliveries"] == 1
    assert 900 <= series["webhooks_oldest_stop_age_seconds"] < 960


def run(*arguments):
    call_command("stops", *arguments, stdout=(output := StringIO()))
    return output.getvalue()


def test_the_command(merchant):
    id = run("add", "--reason", REASON, "--merchant", "acme").split()[-1]

    assert f"{id}  all events for acme: 0 waiting\n  By the command line" in run("list")
    assert "is lifted" in run("lift", id.upper())
    assert run("list") == "No stop is in force.\n"


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["add", "--reason", REASON, "--type", ""], "type: may not be blank"),
        (["add", "--reason", REASON, "--merchant", "nobody"], "There is no merchant 'nobody'"),
        (["lift", "7"], "must be a UUID"),
    ],
)
def test_the_command_refuses_a_slip(db, arguments, error):
    with pytest.raises(CommandError, match=error):
        run(*arguments)
