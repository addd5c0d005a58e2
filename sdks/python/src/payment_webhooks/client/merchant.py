"""The merchant's API. Each method is named for its operation in the service's /docs."""

# mypy: no-warn-return-any

import time
from collections.abc import Iterator, Mapping
from typing import Any, Unpack

from payment_webhooks.client import _json, types
from payment_webhooks.client._transport import Transport, given, segment
from payment_webhooks.client.types import Id, Time


class MerchantClient(Transport):
    """Takes a `whmk_…` key. Lists are iterators, newest first, that fetch pages as they go."""

    _prefix = "/v1/merchants/webhooks"

    def create_endpoint(
        self, url: str, *, secret: str | None = None, **options: Unpack[types.EndpointOptions]
    ) -> types.RegisteredEndpoint:
        """The answer holds the signing secret, which is never shown again."""
        return self._call("POST", "/endpoints", {"url": url, **given(secret=secret), **options})

    def list_endpoints(self, *, page_size: int = 100) -> Iterator[types.Endpoint]:
        return self._list("/endpoints", limit=page_size)

    def get_endpoint(self, endpoint_id: Id) -> types.Endpoint:
        return self._get(_endpoint(endpoint_id))

    def update_endpoint(
        self, endpoint_id: Id, **changes: Unpack[types.EndpointChanges]
    ) -> types.Endpoint:
        return self._call("PATCH", _endpoint(endpoint_id), changes)

    def delete_endpoint(self, endpoint_id: Id) -> None:
        self._call("DELETE", _endpoint(endpoint_id))

    def rotate_secret(
        self, endpoint_id: Id, *, overlap_seconds: int | None = None
    ) -> types.Rotation:
        body = given(overlap_seconds=overlap_seconds)
        return self._call("POST", f"{_endpoint(endpoint_id)}/rotate-secret", body)

    def get_endpoint_stats(self, endpoint_id: Id, *, since: Time | None = None) -> types.Statistics:
        return self._get(f"{_endpoint(endpoint_id)}/stats", since=since)

    def test_endpoint(
        self, endpoint_id: Id, event_type: str, *, version: int | None = None
    ) -> types.Sample:
        """Send it a sample, and wait for its answer."""
        body = given(event_type=event_type, version=version)
        return self._call("POST", f"{_endpoint(endpoint_id)}/test", body)

    def try_filters(
        self,
        endpoint_id: Id,
        *,
        filters: list[types.Predicate] | None = None,
        limit: int | None = None,
    ) -> types.FilterTrial:
        """Which recent events would pass these filters, or its own. Nothing is saved or sent."""
        body = given(filters=filters, limit=limit)
        return self._call("POST", f"{_endpoint(endpoint_id)}/try-filters", body)

    def verify_endpoint(self, endpoint_id: Id | None = None) -> types.Verification:
        """Ping it, and end its suspension if it answers 2xx."""
        return self._call("POST", "/verify", given(endpoint_id=endpoint_id))

    def recover_endpoint(
        self, endpoint_id: Id, since: Time, *, until: Time | None = None, type: str | None = None
    ) -> types.Recovery:
        """Send it everything that it missed."""
        body = given(since=since, until=until, type=type)
        return self._call("POST", f"{_endpoint(endpoint_id)}/recover", body)

    def get_job(self, job_id: Id) -> types.Job:
        """See how far a large recovery has got."""
        return self._get(f"/jobs/{segment(job_id)}")

    def list_events(
        self,
        *,
        since: Time | None = None,
        until: Time | None = None,
        type: str | None = None,
        subject: str | None = None,
        payment_id: str | None = None,
        order_id: str | None = None,
        external_id: str | None = None,
        lookup: str | None = None,
        mode: types.Mode | None = None,
        page_size: int = 100,
    ) -> Iterator[types.Event]:
        filters = given(type=type, subject=subject, payment_id=payment_id, order_id=order_id)
        filters |= given(external_id=external_id, lookup=lookup, mode=mode)
        return self._list("/events", since=since, until=until, limit=page_size, **filters)

    def get_event(self, event_id: Id) -> types.Event:
        return self._get(f"/events/{segment(event_id)}")

    def redeliver_event(self, event_id: Id, *, endpoint_id: Id | None = None) -> types.Redelivery:
        body = given(endpoint_id=endpoint_id)
        return self._call("POST", f"/events/{segment(event_id)}/redeliver", body)

    def list_deliveries(
        self,
        *,
        since: Time | None = None,
        until: Time | None = None,
        event_id: Id | None = None,
        endpoint_id: Id | None = None,
        status: types.DeliveryStatus | None = None,
        page_size: int = 100,
    ) -> Iterator[types.Delivery]:
        filters = given(event_id=event_id, endpoint_id=endpoint_id, status=status)
        return self._list("/deliveries", since=since, until=until, limit=page_size, **filters)

    def get_delivery(self, delivery_id: Id) -> types.DeliveryDetail:
        """With every attempt, even if they take more than one answer."""
        path = f"/deliveries/{segment(delivery_id)}"
        delivery = self._get(path)
        page = delivery["attempts"]
        while page and page[0]["number"] > 1:
            page = self._get(path, attempts_before=page[0]["number"])["attempts"]
            delivery["attempts"] = page + delivery["attempts"]
        return delivery

    def read_feed(
        self,
        cursor: str | None = None,
        *,
        since: Time | None = None,
        versions: Mapping[str, int] | None = None,
        mode: types.Mode | None = None,
        page_size: int = 100,
    ) -> types.FeedPage:
        """One poll. With no cursor it starts at `since`: a time, "now", or the oldest event."""
        pins = ",".join(f"{type}:{number}" for type, number in (versions or {}).items())
        query = given(cursor=cursor, since=since, versions=pins or None, mode=mode, limit=page_size)
        text = self._text("GET", f"{self._prefix}/feed", query=query)
        page = _json.loads(text)
        _add_bodies(page["results"], text)
        return page

    def follow_feed(
        self,
        cursor: str | None = None,
        *,
        since: Time | None = None,
        versions: Mapping[str, int] | None = None,
        mode: types.Mode | None = None,
        interval: float = 1,
    ) -> Iterator[types.FeedPage]:
        """Poll for ever. Store each page's cursor once it is handled, even if the page is empty.

        `since` is where to start while there is no cursor yet.
        """
        while True:
            page = self.read_feed(
                cursor, since=since if cursor is None else None, versions=versions, mode=mode
            )
            cursor = page["cursor"]
            yield page
            if not page["more"]:
                time.sleep(interval)

    def add_feed_sample(self, event_type: str, *, version: int | None = None) -> types.FeedEntry:
        """Put a test event in the feed. No endpoint gets it."""
        body = given(event_type=event_type, version=version)
        text = self._text("POST", f"{self._prefix}/feed/samples", body)
        entry = _json.loads(text)
        _add_bodies([entry], text)
        return entry

    def list_event_types(self) -> Iterator[types.EventType]:
        return self._list("/event-types")

    def get_notice_addresses(self) -> types.NoticeAddresses:
        return self._get("/notice-addresses")

    def put_notice_addresses(self, addresses: list[str]) -> types.NoticeAddresses:
        return self._call("PUT", "/notice-addresses", {"addresses": addresses})

    def get_source_addresses(self) -> types.SourceAddresses:
        return self._get("/source-addresses")

    def get_jwks(self) -> types.KeySet:
        return _json.loads(self._text("GET", "/.well-known/jwks.json"))


def _endpoint(endpoint_id: Id) -> str:
    return f"/endpoints/{segment(endpoint_id)}"


def _add_bodies(entries: list[dict[str, Any]], text: str) -> None:
    for entry, body in zip(entries, _json.raw_members(text, "payload"), strict=True):
        entry["body"] = body
