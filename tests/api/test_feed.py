from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from tests.api.calls import answer, event, refusal
from tests.races import at_once, committing, elsewhere, uncommitted
from webhooks import publishing
from webhooks.history import feed, retention
from webhooks.models import Acceptance, Delivery, Event, Feed, FeedSample
from webhooks.operations import housekeeping

DAY = timedelta(days=1)


class Reader:
    def __init__(self, caller, **first):
        self.caller, self.query = caller, first

    def poll(self, **options):
        page = answer(self.caller.get("/feed", **self.query, **options))
        self.query, self.more = {"cursor": page["cursor"]}, page["more"]
        return [entry["id"] for entry in page["results"]]

    def drain(self, **options):
        ids = self.poll(**options)
        while self.more:
            ids += self.poll(**options)
        return ids


@pytest.fixture
def reader(shop):
    return Reader(shop)


@pytest.fixture
def new(publish):
    return lambda count=1: [str(publish().id) for _ in range(count)]


def test_each_event_comes_once_in_order_while_more_arrive(reader, new):
    first = new(3)
    assert (reader.poll(limit=2), reader.more) == (first[:2], True)
    later = new(2)
    assert (reader.poll(limit=3), reader.more) == (first[2:] + later, False)
    assert reader.poll() == []


def test_a_cursor_can_be_used_again_and_readers_do_not_disturb_each_other(shop, reader, new):
    reader.poll()
    saved, ids = reader.query, new(3)

    assert reader.poll() == Reader(shop, **saved).poll() == Reader(shop).poll() == ids


def test_the_payload_is_the_body_byte_for_byte(shop, publish):
    publish(data='{"payment_id":"é","amount":1,"currency":"EUR","z":10.10,"a":"\\u0000"}')

    assert bytes(Event.objects.get().body) in shop.get("/feed").content


def test_starting_now_leaves_the_past_unread_and_unwritten(shop, new, clock):
    old = new(2)
    clock.shift(feed.CLOCK_CORRECTION)
    live = Reader(shop, since=" Now ")
    assert live.poll() == []
    recent = new()
    assert live.poll() == recent
    assert Event.objects.filter(feed_position=0).count() == 2

    # Another reader puts the old events ahead of the first one's cursor.
    assert sorted(Reader(shop).drain(limit=1)) == sorted(old + recent)
    assert live.poll() == []


def test_a_feed_can_start_at_a_time(shop, new, clock):
    new()
    clock.shift(DAY)
    since = timezone.now().isoformat()
    ids = new(2)

    assert Reader(shop, since=since).drain(limit=1) == ids


@pytest.mark.postgresql
@committing
def test_an_event_that_commits_late_is_not_skipped_and_holds_nothing_up(reader, new):
    with uncommitted(new) as slow:
        later = new(3)
        assert reader.drain(limit=2) == later
    assert Event.objects.earliest("accepted_at").id.hex == slow[0].replace("-", "")
    assert reader.poll() == slow
    assert reader.poll() == []


@pytest.mark.postgresql
@committing
def test_a_poll_in_progress_does_not_block_a_publisher(merchant, new):
    new()
    with uncommitted(lambda: feed.read(merchant.id, feed.start_at(merchant.id, None), 10, {})):
        assert elsewhere(new).result(20)


@committing
def test_racing_readers_and_publishers_miss_and_repeat_nothing(shop, new):
    readers = [Reader(shop) for _ in range(3)]

    def follow(reader):
        return lambda: [id for _ in range(25) for id in reader.poll(limit=4)]

    *read, one, other = at_once(*map(follow, readers), lambda: new(40), lambda: new(40))

    orders = [ids + reader.drain() for ids, reader in zip(read, readers, strict=True)]
    assert sorted(orders[0]) == sorted(one + other)
    assert orders[0] == orders[1] == orders[2]


def test_a_cursor_from_after_a_backup_misses_nothing_once_that_is_restored(shop, reader, new):
    new()
    reader.poll()
    backed_up_head = Feed.objects.get().head
    lost = new(5)
    reader.poll()
    Event.objects.filter(id__in=lost).delete()
    Feed.objects.update(head=backed_up_head)

    assert reader.poll() == []
    ids = new(2)
    Reader(shop).poll()
    assert reader.poll() == ids


def test_a_clock_that_steps_back_hides_nothing(reader, new, clock):
    new()
    reader.poll()
    clock.shift(-DAY)
    ids = new()

    assert reader.poll() == ids


def test_a_cursor_older_than_retention_is_told_so(shop, reader, clock):
    reader.poll()
    clock.shift(31 * DAY)

    assert "30 days" in refusal(shop.get("/feed", **reader.query), 410, "cursor")


def test_polling_keeps_a_quiet_merchants_cursor_alive(reader, clock):
    for _ in range(3):
        assert reader.poll() == []
        clock.shift(29 * DAY)


@pytest.mark.usefixtures("undated")
def test_a_cursor_is_as_old_as_its_oldest_unread_event(shop, reader, new, clock):
    new()
    clock.shift(29 * DAY)
    live = Reader(shop, since="now")
    live.poll()
    recent = new(2)
    live.poll()
    assert reader.poll(limit=1) == recent[:1]
    clock.shift(2 * DAY)

    assert retention.prune_events() == 1
    refusal(shop.get("/feed", **reader.query), 410, "cursor")
    assert live.poll() == []


def test_a_mangled_blank_or_foreign_cursor_is_refused(shop, outsider, reader):
    reader.poll()
    cursor = reader.query["cursor"]
    altered = cursor[:9] + ("A" if cursor[9] != "A" else "B") + cursor[10:]

    for wrong in (cursor[:-2], altered, "é", "_" * len(cursor), "f" * len(cursor), "", "null"):
        refusal(shop.get("/feed", cursor=wrong), 400, "cursor")
    refusal(outsider.get("/feed", cursor=cursor), 400, "cursor")
    refusal(shop.get("/feed", cursor=cursor, since="now"), 400, "since")


@pytest.mark.parametrize("since", ["yesterday", "2001-01-01", "2999-01-01"])
def test_a_start_that_cannot_be_honoured_is_refused(shop, since):
    refusal(shop.get("/feed", since=since), 400, "since")


def test_a_reader_gets_the_version_that_it_asks_for_or_the_newest_lower_one(shop, platform, new):
    def put(live):
        fields = {"schema": {"type": "object"}, "example": {}, "description": "2", "live": live}
        return platform.send("PUT", "/event-types/payment.captured/versions/2", fields)

    def versions(**query):
        entries = shop.results("/feed", **query)
        assert all(entry["version"] == entry["payload"]["version"] for entry in entries)
        return [entry["version"] for entry in entries]

    answer(put(live=False), 201)
    new()
    both = {"1": event()["data"], "2": {}}
    answer(platform.post("/events", merchant="acme", type="payment.captured", versions=both), 202)
    assert versions(versions="payment.captured:2") == [1, 1]
    answer(put(live=True))

    assert versions() == [1, 1]
    assert versions(versions=" payment.failed:1, payment.captured: 2,") == [1, 2]
    for wrong in ("2", "payment.captured:3", "payment.caught:1", "payment.captured:x"):
        refusal(shop.get("/feed", versions=wrong), 400, "versions")


def test_a_sample_is_in_its_merchants_feed_and_marked(shop, outsider, reader, new):
    before = new()
    reader.poll()
    sample = answer(shop.post("/feed/samples", event_type="payment.failed"), 201)
    after = new()

    assert sample["test"] is sample["payload"]["test"] is True
    assert Reader(shop).drain(limit=1) == [*before, sample["id"], *after]
    assert [entry["test"] for entry in shop.results("/feed")] == [False, True, False]
    assert outsider.results("/feed") == []
    refusal(shop.post("/feed/samples", event_type="payment.caught"), 400, "event_type")


def test_a_sample_is_never_delivered_recovered_or_counted(shop, endpoint, clock):
    id = answer(shop.post("/feed/samples", event_type="payment.captured"), 201)["id"]

    since = (timezone.now() - DAY).isoformat()
    recovered = answer(shop.post(f"/endpoints/{endpoint.id}/recover", since=since), 202)
    assert recovered == {"deliveries": 0}
    refusal(shop.post(f"/events/{id}/redeliver"), 404)
    assert shop.results("/events") == []
    assert not Delivery.objects.exists()
    assert not Acceptance.objects.exists()

    clock.shift(31 * DAY)
    housekeeping.tidy()
    assert not FeedSample.objects.exists()


def test_an_idle_poll_writes_nothing_and_uses_the_feeds_index(merchant, reader):
    payment = {"payment_id": "pay_1", "amount": 1, "currency": "EUR"}
    publishing.publish_each([{"merchant": "acme", "type": "payment.failed", "data": payment}] * 500)
    with connection.cursor() as database:
        database.execute("ANALYZE webhooks_event")
        reader.drain(limit=250)
        cursor = feed.Cursor.decode(reader.query["cursor"], merchant.id)
        with CaptureQueriesContext(connection) as queries:
            feed.read(merchant.id, cursor, 50, {})
        statements = [query["sql"] for query in queries]
        [search] = [statement for statement in statements if "feed_position < 1" in statement]
        database.execute(f"{connection.ops.explain_query_prefix()} {search}")
        assert "event_feed" in str(database.fetchall())
    assert not [statement for statement in statements if "UPDATE" in statement]
