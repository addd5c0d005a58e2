"""Reading all that a delivery's request needs, and whether it may still be sent, at one moment."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from uuid import UUID

import msgspec

from webhooks import sql
from webhooks.contract import deprecation, merchantid
from webhooks.contract.message import Message
from webhooks.deliveries.heads import Queued
from webhooks.keys import bodies, data_keys, payload_keys
from webhooks.keys.unavailable import Altered, KeyUnavailable
from webhooks.sql import database_errors
from webhooks.sql.halving import halve_on_failure

logger = logging.getLogger(__name__)


class Loaded(msgspec.Struct):
    id: sql.Id
    trigger: str
    created_at: datetime
    attempt_count: int
    order_key: str | None
    event_id: str
    version: int
    type: str
    merchant_id: str
    traceparent: str | None
    external_id: str | None
    # That of a stop that covers it. It then comes without its body.
    stop_priority: int | None
    # 0 or None if its event has been erased.
    size: int | None
    body: bytes | None
    # Its endpoint's, or None if that is not active.
    revision: int | None
    paused: bool
    deprecated_at: datetime | None
    sunset_at: datetime | None
    # Whether its endpoint has `children`, and so is told whose event this is.
    children: bool
    # Whether the event's merchant is no longer a child of the endpoint's, or has been deleted.
    parent_changed: bool

    @property
    def unwanted(self) -> bool:
        """Whether it is to be cancelled."""
        return not self.size or self.parent_changed

    def take_message(self) -> Message | None:
        """The body goes with it, since this object lives on until the answer has been recorded."""
        body, self.body = self.body, None
        if not body:
            return None
        if self.children:
            body = merchantid.added_to(body, self.merchant_id)
        headers = deprecation.headers(self.deprecated_at, self.sunset_at)
        return Message(self.event_id, self.type, self.version, body, headers, self.external_id)


class _Id(msgspec.Struct):
    id: sql.Id


def load(
    rows: Iterable[Queued], *, below: int, on_missing_key: Callable[[KeyUnavailable], object]
) -> dict[sql.Id, Loaded]:
    """Those that are still pending, each with its body if that is smaller than `below`.

    A body that cannot be read is left empty. Its delivery is then not sent, and uses no attempt.
    """
    by_day = defaultdict(list)
    for row in rows:
        by_day[row.day].append(_Id(row.id))
    loaded = [
        each
        for day, ids in by_day.items()
        for each in sql.fetch_by_index("dispatch/load", Loaded, ids, day=day, below=below)
    ]
    by_key = defaultdict(list)
    for each in loaded:
        if each.body:
            by_key[payload_keys.key_id_of(each.body)].append(each)
    for same_key in by_key.values():
        try:
            with data_keys.without_waiting():
                plain = halve_on_failure(same_key, _unpack, _unreadable, raises=_would_fail_any)
        except KeyUnavailable as error:
            on_missing_key(error)
            plain = [b""] * len(same_key)
        for each, body in zip(same_key, plain, strict=True):
            each.body = body
    return {each.id: each for each in loaded}


def _unpack(deliveries: Sequence[Loaded]) -> list[bytes]:
    return bodies.unpack_all(
        [(each.event_id, each.version, each.body or b"") for each in deliveries]
    )


def _would_fail_any(error: Exception) -> bool:
    missing_key = isinstance(error, KeyUnavailable) and not isinstance(error, Altered)
    return missing_key or database_errors.is_temporary(error)


def _unreadable(delivery: Loaded, error: Exception) -> list[bytes]:
    logger.error("A stored body is damaged", extra={"delivery_id": UUID(delivery.id)})
    return [b""]
