"""Operational events: telling the platform's own endpoints what has happened at its merchants'.

A recurring job compares each endpoint with what was last announced. So one event covers everything
of its kind since the last run, and a flood of failures makes no flood of events.
"""

from collections import Counter, defaultdict

from django.db import transaction
from django.db.models import Case, F, Q, Value, When

from merchants.models import PLATFORM
from webhooks.catalogue import Catalogue, operational_types
from webhooks.models import Endpoint, EndpointState, RejectedPublish
from webhooks.publishing import accepting, validation

ITEMS_IN_AN_EVENT = 100
# The next run takes any more.
ROWS_IN_A_RUN = 10_000

Status = Endpoint.Status
Items = dict[str, list[dict[str, object]]]
_PAUSED = "PAUSED"
_TYPES = {
    _PAUSED: operational_types.PAUSED,
    Status.ACTIVE.value: operational_types.REACTIVATED,
    Status.DISABLED.value: operational_types.DISABLED,
    Status.SUSPENDED_UNHEALTHY.value: operational_types.SUSPENDED,
}


def announce() -> None:
    for take in (_take_endpoints, _take_rejections):
        with transaction.atomic():
            _publish(take())


def _take_endpoints() -> Items:
    standing = Case(
        When(paused_since__isnull=False, endpoint__status=Status.ACTIVE, then=Value(_PAUSED)),
        default=F("endpoint__status"),
    )
    # The platform's own endpoints are left out, so that these events never cause further ones.
    states = EndpointState.objects.exclude(endpoint__merchant=PLATFORM).annotate(standing=standing)
    due = states.filter(~Q(announced=F("standing")) | Q(unannounced_deaths__gt=0))
    # A row that a dispatcher is writing waits for the next run.
    locked = due.select_for_update(no_key=True, skip_locked=True, of=["self"])
    items: Items = defaultdict(list)
    by_standing = defaultdict(list)
    columns = ("pk", "endpoint__merchant", "standing", "announced", "unannounced_deaths")
    for id, merchant_id, now, before, deaths in locked.values_list(*columns)[:ROWS_IN_A_RUN]:
        item: dict[str, object] = {"merchant_id": merchant_id, "endpoint_id": str(id)}
        if now != before and now in _TYPES:
            items[_TYPES[now]].append(item)
        if deaths:
            items[operational_types.DIED].append(item | {"count": deaths})
        by_standing[now].append(id)
    for name, ids in by_standing.items():
        EndpointState.objects.filter(pk__in=ids).update(announced=name, unannounced_deaths=0)
    return items


def _take_rejections() -> Items:
    new = RejectedPublish.objects.filter(announced=False).select_for_update(skip_locked=True)
    merchants = dict(new.values_list("id", "merchant")[:ROWS_IN_A_RUN])
    RejectedPublish.objects.filter(id__in=list(merchants)).update(announced=True)
    counts = Counter(merchants.values()).items()
    return {operational_types.REJECTED: [{"merchant_id": id, "count": n} for id, n in counts]}


def _publish(items: Items) -> None:
    events = [
        {"merchant": PLATFORM, "type": type, "data": {"items": some[at : at + ITEMS_IN_AN_EVENT]}}
        for type, some in items.items()
        for at in range(0, len(some), ITEMS_IN_AN_EVENT)
    ]
    if events and Endpoint.objects.existing().filter(merchant=PLATFORM).exists():
        catalogue = Catalogue(PLATFORM)
        accepting.store([validation.read(event, catalogue) for event in events])
