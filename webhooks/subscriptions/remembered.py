"""The subscriptions that this process has parsed, so that no event pays for that.

One merchant's filters can come to megabytes, which is too much to fetch for each commit. So they
are kept by the endpoint's revision, and read again only when that has changed.
"""

import json
from collections.abc import Mapping
from functools import lru_cache, partial
from uuid import UUID

from django.db import transaction

from webhooks.models import Endpoint
from webhooks.subscriptions.routing import Subscription

# Once this many endpoints with filters are remembered, all are forgotten, deleted ones included.
MOST_ENDPOINTS = 32_768

_by_endpoint: dict[UUID, tuple[int, Subscription]] = {}


@lru_cache(maxsize=4096)
def without_filters(events_json: str, versions_json: str) -> Subscription:
    return Subscription(json.loads(events_json), json.loads(versions_json))


def with_filters(revisions: Mapping[UUID, int]) -> dict[UUID, Subscription]:
    """The subscription of each of these endpoints, as of its given revision or a later one."""
    found = {
        id: known[1]
        for id, revision in revisions.items()
        if (known := _by_endpoint.get(id)) and known[0] == revision
    }
    if unknown := revisions.keys() - found.keys():
        endpoints = Endpoint.objects.only("revision", "events", "versions", "filters")
        read = {
            id: (endpoint.revision, Subscription.of(endpoint))
            for id, endpoint in endpoints.in_bulk(unknown).items()
        }
        # A revision that is rolled back is used again, for other filters.
        transaction.on_commit(partial(_remember, read))
        found |= {id: subscription for id, (_, subscription) in read.items()}
    return found


def _remember(read: dict[UUID, tuple[int, Subscription]]) -> None:
    if len(_by_endpoint) >= MOST_ENDPOINTS:
        _by_endpoint.clear()
    _by_endpoint.update(read)
