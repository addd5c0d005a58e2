"""Stored events and deliveries: looking them up, the feed, replay and retention."""

from webhooks.history.lookups import (
    attempts_of,
    body_sizes,
    deliveries,
    deliveries_at,
    events,
    find_delivery,
    find_event,
    latest_attempts,
    matching_events,
    with_bodies,
)

__all__ = [
    "attempts_of",
    "body_sizes",
    "deliveries",
    "deliveries_at",
    "events",
    "find_delivery",
    "find_event",
    "latest_attempts",
    "matching_events",
    "with_bodies",
]
