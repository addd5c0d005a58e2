"""Who has a withdrawal's events, or may have, as a CSV for support to work through.

It is read from the history at each download, because the answer to a request that was in flight can
arrive after the job has ended.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Max, Q
from django.http import StreamingHttpResponse

from merchants import audit
from merchants.models import Merchant
from webhooks.contract.outcomes import Outcome
from webhooks.contract.refusals import Conflict
from webhooks.history import replay
from webhooks.models import Attempt, Delivery, Endpoint, Event, Withdrawal
from webhooks.models.days import days_of
from webhooks.support import export, withdrawals

MEDIA_TYPE = "text/csv"
HEADER = (
    *("merchant_id", "merchant_name", "merchant_email"),
    *("event_id", "type", "test", "payment_id", "order_id", "subject", "accepted_at"),
    *("how", "endpoint_id", "endpoint_url", "at"),
    # They differ from the event's merchant if the endpoint is a parent's.
    *("endpoint_merchant_id", "endpoint_merchant_email"),
)
# The failures after which a receiver may still have acted on the request.
_MAY_HAVE_ARRIVED = Q(outcome__in=(Outcome.SERVER_ERROR, Outcome.TIMEOUT)) | (
    # An attempt that ended after its delivery has lost its timings along with its URL.
    Q(outcome=Outcome.CONNECTION) & (Q(tls_ms__isnull=False) | Q(url=""))
)


class _Contact(NamedTuple):
    """An event has reached an endpoint, or may have."""

    how: str
    at: datetime | None


def response(actor: audit.Actor, withdrawal: Withdrawal) -> StreamingHttpResponse:
    if not withdrawal.job.finished_at:
        raise Conflict("This withdrawal is still running, so the list would be incomplete.")
    withdrawals.record(actor, "exported", withdrawal)
    name = f"withdrawal-{withdrawal.created_at:%Y%m%d-%H%M%S}.csv"
    return export.download(name, HEADER, _pages(withdrawal))


def _pages(withdrawal: Withdrawal) -> Iterator[Iterator[tuple[object, ...]]]:
    """Events that an earlier withdrawal took are included, so that a wider one misses nobody."""
    # The steps do not ask for withdrawn events. PostgreSQL's statistics still say that there are
    # none, so it might sort the whole range for each step.
    for step in replay.steps(withdrawals.Scope.of(withdrawal).events):
        whole = Event.objects.filter(id__in=[event.id for event in step], day__in=days_of(step))
        withdrawn = whole.exclude(withdrawn_at=None).defer("body")
        yield _rows(list(withdrawn.order_by("accepted_at", "id")))


def _rows(events: list[Event]) -> Iterator[tuple[object, ...]]:
    contacts = _contacts(events)
    merchants = Merchant.objects.in_bulk({event.merchant_id for event in events})
    brief = Endpoint.objects.select_related("merchant").only("url", "merchant__email")
    endpoints = brief.in_bulk({id for to in contacts.values() for id in to})
    for event in events:
        merchant = merchants[event.merchant_id]
        about = (
            *(merchant.id, merchant.name, merchant.email, event.id, event.type, event.test),
            *(event.payment_id, event.order_id, event.subject, event.accepted_at),
        )
        for endpoint_id, (how, at) in contacts[event.id].items():
            endpoint, owner = endpoints[endpoint_id], endpoints[endpoint_id].merchant
            yield *about, how, endpoint_id, str(endpoint), at, owner.id, owner.email
        # A poll gives an event its position just before it is read.
        if event.feed_position > 0:
            yield *about, "feed", None, None, None, None, None


def _contacts(events: list[Event]) -> dict[UUID, dict[UUID, _Contact]]:
    """By event and endpoint."""
    contacts: dict[UUID, dict[UUID, _Contact]] = defaultdict(dict)
    tried = Delivery.objects.of(events).filter(
        Q(attempt_count__gt=0) | Q(status=Delivery.Status.DELIVERED)
    )
    failed = {}
    for id, event_id, endpoint_id, status, settled_at in tried.order_by("id").values_list(
        "id", "event", "endpoint", "status", "settled_at"
    ):
        if status == Delivery.Status.DELIVERED:
            contacts[event_id].setdefault(endpoint_id, _Contact("delivered", settled_at))
        else:
            failed[id] = event_id, endpoint_id
    doubtful = Attempt.objects.filter(
        _MAY_HAVE_ARRIVED, delivery__in=failed, day__in=days_of(events)
    )
    for id, at in doubtful.values_list("delivery").annotate(Max("started_at")):
        event_id, endpoint_id = failed[id]
        contacts[event_id].setdefault(endpoint_id, _Contact("attempted", at))
    return contacts
