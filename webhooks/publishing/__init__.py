"""Accepting events: checking them, choosing their endpoints, and committing both."""

from webhooks.publishing.accepting import (
    MAX_BATCH_BYTES,
    MAX_BATCH_EVENTS,
    Receipt,
    publish,
    publish_each,
    publish_event,
)

__all__ = [
    "MAX_BATCH_BYTES",
    "MAX_BATCH_EVENTS",
    "Receipt",
    "publish",
    "publish_each",
    "publish_event",
]
