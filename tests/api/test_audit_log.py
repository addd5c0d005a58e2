"""The audit log as a collector, a reviewer and a log shipper see it."""

import csv
import io
import json
import threading
import uuid
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone

from merchants import access_log, api_keys, audit
from merchants.models import ApiKey, AuditEntry
from tests.api.calls import PLATFORM, Caller, answer, refusal
from webhooks.history import audit_feed
from webhooks.operations.logs import JsonFormatter

ANN = audit.Actor.staff("ann")


def note(target, action="test.noted", actor=ANN, merchant=None, **detail):
    audit.record(actor, action, target, merchant, **detail)


def collect(platform, cursor=None, **filters):
    """The targets from the cursor on, and the cursor to go on from."""
    page = answer(platform.get("/audit", **filters, **({"cursor": cursor} if cursor else {})))
    entries = page["results"]
    while page["next"]:
        page = answer(platform.get(page["next"]))
        entries += page["results"]
    return [entry["target"] for entry in entries], page["cursor"]


def test_a_collector_gets_each_entry_once_and_in_order(platform, monkeypatch):
    monkeypatch.setattr(audit_feed, "NUMBERED_AT_ONCE", 4)
    for number in range(11):
        note(number, "test.odd" if number % 2 else "test.even")

    odd, odd_cursor = collect(platform, action="test.odd", limit=2)
    everything, cursor = collect(platform, action="test", limit=3)
    note("later", "test.odd")

    assert odd == ["1", "3", "5", "7", "9"]
    assert everything == [str(number) for number in range(11)]
    assert collect(platform, odd_cursor, action="test.odd")[0] == ["later"]
    later, cursor = collect(platform, cursor)
    assert later == ["later"]
    assert collect(platform, cursor) == ([], cursor)


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("slow_work", ["insert", "erasure"])
def test_an_entry_of_a_slow_transaction_is_not_missed_and_holds_nobody_up(platform, slow_work):
    _, cursor = collect(platform)
    written, may_commit = threading.Event(), threading.Event()
    if slow_work == "erasure":
        note("slow")

    def slow():
        with transaction.atomic():
            if slow_work == "insert":
                note("slow")
            AuditEntry.objects.filter(target="slow").update(detail={})
            written.set()
            may_commit.wait(30)
        connection.close()

    writer = threading.Thread(target=slow)
    writer.start()
    try:
        assert written.wait(30)
        note("quick")
        first, cursor = collect(platform, cursor)
    finally:
        may_commit.set()
        writer.join()

    assert (first, collect(platform, cursor)[0]) == (["quick"], ["slow"])
    assert AuditEntry.objects.get(target="slow").id < AuditEntry.objects.get(target="quick").id


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
def test_collectors_that_race_with_writers_each_get_everything_once(platform):
    got = [[], []]

    def write(name):
        for number in range(40):
            with transaction.atomic():
                note(f"{name}{number}")
                connection.cursor().execute("SELECT pg_sleep(random() / 100)")
        connection.close()

    def read(targets):
        cursor, writing = None, True
        while writing:
            writing = any(writer.is_alive() for writer in writers)
            more, cursor = collect(platform, cursor, action="test", limit=7)
            targets += more
        connection.close()

    writers = [threading.Thread(target=write, args=[name]) for name in "abc"]
    threads = [*writers, *(threading.Thread(target=read, args=[targets]) for targets in got)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert got[0] == got[1]
    assert sorted(got[0]) == sorted(f"{name}{number}" for name in "abc" for number in range(40))


@pytest.mark.parametrize("clock_then", [0, 86_400])
def test_a_cursor_from_before_a_restore_misses_nothing_after_it(platform, clock, clock_then):
    collect(platform)
    with transaction.atomic():
        clock.shift(clock_then)
        for number in range(5):
            note(number)
        _, cursor = collect(platform)
        clock.shift(-clock_then)
        transaction.set_rollback(True)
    note("after the restore")

    assert "after the restore" in collect(platform, cursor)[0]


def test_a_damaged_or_blank_cursor_is_refused(platform):
    _, cursor = collect(platform)
    other = "B" if cursor[8] == "A" else "A"

    for damaged in ("", cursor[:-1], f"{cursor[:8]}{other}{cursor[9:]}", "é"):
        refusal(platform.get("/audit", cursor=damaged), 400, "cursor")


def test_a_person_is_found_by_their_whole_name(platform):
    for name in ("ann", "joanna", "ann marie", "ann (portal visit 0a1b2c3d)"):
        note(name, actor=audit.Actor.staff(name))
    key = ApiKey.objects.get()
    note("by the key", actor=audit.Actor.key(key))

    assert collect(platform, actor=" Ann ")[0] == ["ann", "ann (portal visit 0a1b2c3d)"]
    assert collect(platform, actor="an")[0] == collect(platform, actor="test")[0] == []
    for name in ("tests", str(key), str(key.id).upper()):
        assert collect(platform, actor=name)[0] == ["by the key"]
    assert collect(platform, actor_kind="platform")[0] == ["by the key"]


REPLAYS = ["delivery.replayed", "dead_letters.started", "rejected_publishes.started"]
OTHERS = ["dead_letters.exported", "event.erased", "event_type.created", "jwt_key.rotated"]


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("replay", REPLAYS),
        ("Replayed", REPLAYS),
        ("Replay dead letters: started", ["dead_letters.started"]),
        ("DELIVERY.REPLAYED", ["delivery.replayed"]),
        ("Event type created", ["event_type.created"]),
        ("event", ["event.erased"]),
        ("export, jwt_key", ["dead_letters.exported", "jwt_key.rotated"]),
        ("sign in", ["user.signed_in"]),
        ("key", []),
        ("play", []),
        ("%", []),
        (",", []),
    ],
)
def test_an_action_is_found_whole_or_by_its_noun_or_verb(platform, typed, found):
    for action in (*REPLAYS, *OTHERS, "user.signed_in"):
        note(action, action)

    assert collect(platform, action=typed, actor="ann")[0] == found


def test_an_id_is_found_in_capitals_but_not_in_part(platform):
    id = uuid.uuid4()
    for target in (id, "Shop", "shop", "kiosk"):
        note(target)

    for typed in (str(id).upper(), id.hex):
        assert collect(platform, target=typed)[0] == [str(id)]
    assert collect(platform, target=str(id)[:8])[0] == []
    assert [collect(platform, target=typed)[0] for typed in ("KIOSK", "Shop")] == [
        ["kiosk"],
        ["Shop"],
    ]


def test_the_merchant_and_times_narrow_it(platform, merchant):
    note("theirs", merchant="acme")
    note("nobody's")
    tomorrow = (timezone.now() + timedelta(days=1)).date()

    assert collect(platform, merchant_id="acme", action="test", until=tomorrow)[0] == ["theirs"]
    assert collect(platform, since=tomorrow)[0] == []
    refusal(platform.get("/audit", merchant_id="acne"), 404)


def test_an_events_readers_are_found_also_when_they_saw_it_in_a_list(platform, publish):
    seen, acting = publish().id, platform.acting_for("acme")
    acting.get("/events")
    platform.get(f"/events/{seen}")
    unseen = publish().id

    assert collect(platform, event_id=seen)[0] == ["Events", str(seen)]
    assert collect(platform, event_id=unseen)[0] == []


def test_the_csv_has_the_matching_entries_as_text_and_is_itself_recorded(platform, monkeypatch):
    monkeypatch.setattr("webhooks.support.audit_export.ROWS_AT_ONCE", 2)
    error = "It points to https://shop.example/?sig=opensesame"
    for target in ("a", "=1+1", "c"):
        note(target, error=error, key="whsec_c2VjcmV0")

    text = b"".join(platform.get("/audit/export", actor="ann")).decode("utf-8-sig")

    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["target"] for row in rows] == ["c", "'=1+1", "a"]
    hidden = {"error": "It points to https://shop.example/?[hidden]", "key": "whsec_[hidden]"}
    assert json.loads(rows[0]["detail"]) == hidden
    assert platform.results("/audit", target="a")[0]["detail"] == hidden
    [exported] = platform.results("/audit", action="export")
    assert (exported["action"], exported["detail"]) == ("audit_log.exported", {"actor": "ann"})


def test_it_never_gives_the_query_of_an_endpoints_url(platform, shop, receiver):
    made = answer(shop.post("/endpoints", url=receiver.url("/a?code=opensesame")), 201)
    answer(shop.patch(f"/endpoints/{made['id']}", url=receiver.url("/b?code=opensesame")))

    for text in (platform.get("/audit").text, b"".join(platform.get("/audit/export")).decode()):
        assert (receiver.url("/b") in text, "opensesame" in text) == (True, False)


def test_each_committed_entry_is_one_log_line(merchant, caplog, django_capture_on_commit_callbacks):
    key, _ = api_keys.issue(audit.SYSTEM, merchant)
    with django_capture_on_commit_callbacks(execute=True):
        note("two\nlines", merchant="acme", email="owner@shop.example")
        api_keys.revoke(ANN, key)
        with transaction.atomic():
            note("undone")
            transaction.set_rollback(True)

    lines = [JsonFormatter().format(each) for each in caplog.records if each.name == "audit"]

    noted, revoked = (json.loads(line)["audit"] for line in lines)
    assert noted == {
        "id": AuditEntry.objects.get(action="test.noted").id,
        "actor_kind": "staff",
        "actor": "ann",
        "action": "test.noted",
        "merchant_id": "acme",
        "target": "two\nlines",
    }
    assert revoked["id"] == AuditEntry.objects.get(action="key.revoked").id
    assert "owner@shop.example" not in lines[0]


def refusals():
    entries = AuditEntry.objects.filter(action__startswith="access.").order_by("id")
    return list(entries.values_list("action", "merchant", "target"))


def test_a_known_key_that_is_refused_is_recorded_and_a_stranger_is_not(shop, merchant):
    key, narrow = api_keys.issue(audit.SYSTEM, None, scopes=["publish"])

    refusal(Caller(PLATFORM, shop.token).get("/audit", actor="private"), 403)
    refusal(Caller("", narrow).get("/metrics"), 403)
    api_keys.revoke(audit.SYSTEM, key)
    refusal(Caller(PLATFORM, narrow).post("/events"), 401)
    refusal(Caller(PLATFORM, "whpk_unknown").get("/audit"), 401)
    refusal(shop.get("/events", limit=0), 400, "limit")

    assert refusals() == [
        ("access.refused", "acme", "/v1/platform/audit"),
        ("access.refused", None, "/metrics"),
        ("access.refused", None, "/v1/platform/events"),
    ]
    last = AuditEntry.objects.latest("id")
    assert (last.actor, last.detail["reason"]) == (str(key), "The key has been revoked.")


def test_a_flood_of_refusals_cannot_fill_the_log_or_hide_anothers(shop, outsider):
    for _ in range(access_log.REFUSALS.most + 5):
        Caller(PLATFORM, shop.token).get("/keys")
    Caller(PLATFORM, outsider.token).get("/keys")

    assert len(refusals()) == access_log.REFUSALS.most + 2
    assert [entry[:2] for entry in refusals()[-2:]] == [
        ("access.refusals_omitted", "acme"),
        ("access.refused", "outsider"),
    ]
