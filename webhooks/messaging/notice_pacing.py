"""Emailing merchants about trouble that can go on or come back, without flooding them.

The first email about an endpoint goes at once, and each further one waits for longer. One email
covers all of a merchant's endpoints that have the same kind of trouble.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import NamedTuple
from urllib.parse import urlsplit
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from merchants.models import Merchant
from webhooks.contract.clocks import deadline_check
from webhooks.messaging import notices
from webhooks.models import Endpoint, EndpointReport

DAY = timedelta(days=1)
# The least time between two emails of one kind to a merchant, however many endpoints it has.
MERCHANT_GAP = timedelta(minutes=10)
# The least time after an endpoint's first email, after its second, and so on. The last repeats.
GROWING_GAPS = (MERCHANT_GAP, timedelta(hours=1), timedelta(hours=4), DAY)
# After this long with no email, an endpoint starts again at the first gap.
CALM = timedelta(days=2)

Facts = dict[str, object]


class Topic(NamedTuple):
    """A kind of trouble. Its email's template is named for the kind."""

    kind: EndpointReport.Kind
    # It has `{hosts}` in it.
    subject: str
    # What the template says about one endpoint, or None if there turns out to be nothing to say.
    # It may be slow, since it is called only when an email is due.
    facts: Callable[[Endpoint], Facts | None]
    gaps: tuple[timedelta, ...] = GROWING_GAPS


class Trouble(NamedTuple):
    endpoint_id: UUID
    merchant_id: str
    # Trouble with the same time is dealt with only once.
    at: datetime
    # Whether its figures are still changing. A further email then waits for them, for up to a day.
    changing: bool = False


def report(topic: Topic, troubles: Iterable[Trouble]) -> None:
    """Safe to run twice at once. It leaves to the next run what it has no time for."""
    time_is_up = deadline_check()
    by_merchant: dict[str, list[Trouble]] = defaultdict(list)
    for trouble in troubles:
        by_merchant[trouble.merchant_id].append(trouble)
    if not by_merchant:
        return
    reports = {last.endpoint_id: last for last in EndpointReport.objects.filter(kind=topic.kind)}
    just_emailed = set(_just_emailed(topic).values_list("endpoint__merchant", flat=True))
    for merchant_id, its_troubles in by_merchant.items():
        if merchant_id not in just_emailed and not time_is_up():
            _report_to(merchant_id, topic, its_troubles, reports)


def _report_to(
    merchant_id: str, topic: Topic, troubles: list[Trouble], reports: dict[UUID, EndpointReport]
) -> None:
    due: list[Trouble] = []
    early: list[Trouble] = []
    for trouble in troubles:
        last = reports.get(trouble.endpoint_id)
        if last is None or last.trouble_at != trouble.at:
            (due if _is_due(topic, trouble, last) else early).append(trouble)
    if found := _examine(topic, due):
        # The others come along, so that from now on the merchant's endpoints share their emails.
        _email(merchant_id, topic, found | _examine(topic, early), reports)


def _is_due(topic: Topic, trouble: Trouble, last: EndpointReport | None) -> bool:
    if last is None or last.emailed_at is None:
        return True
    waited = timezone.now() - last.emailed_at
    gap = topic.gaps[min(last.emails, len(topic.gaps)) - 1]
    return waited >= (DAY if trouble.changing else gap)


def _examine(topic: Topic, troubles: list[Trouble]) -> dict[Trouble, tuple[Endpoint, Facts]]:
    found = {}
    for trouble in troubles:
        endpoint = Endpoint.objects.select_related("state").get(id=trouble.endpoint_id)
        if facts := topic.facts(endpoint):
            found[trouble] = endpoint, facts
        else:
            _record(topic, trouble)
    return found


@transaction.atomic
def _email(
    merchant_id: str,
    topic: Topic,
    found: dict[Trouble, tuple[Endpoint, Facts]],
    reports: dict[UUID, EndpointReport],
) -> None:
    # The lock makes a second run see this email. It also keeps us from storing one, with its URLs,
    # just after the merchant's deletion has erased the others.
    merchant = Merchant.objects.select_for_update(no_key=True).get(id=merchant_id)
    if merchant.deleted_at or _just_emailed(topic).filter(endpoint__merchant=merchant).exists():
        return
    now = timezone.now()
    for trouble in found:
        last = reports.get(trouble.endpoint_id)
        earlier = last.emails if last and last.emailed_at and last.emailed_at > now - CALM else 0
        _record(topic, trouble, emailed_at=now, emails=earlier + 1)
    notices.queue(
        f"{topic.kind}:{merchant.id}:{now}",
        merchant,
        topic.subject.format(hosts=_hosts(endpoint for endpoint, _ in found.values())),
        f"webhooks/email/{topic.kind}.txt",
        troubles=[{"endpoint": endpoint, **facts} for endpoint, facts in found.values()],
        retention_days=settings.WEBHOOKS_RETENTION_DAYS,
    )


def _just_emailed(topic: Topic) -> QuerySet[EndpointReport]:
    since = timezone.now() - MERCHANT_GAP
    return EndpointReport.objects.filter(kind=topic.kind, emailed_at__gte=since)


def _record(topic: Topic, trouble: Trouble, **email: object) -> None:
    EndpointReport.objects.update_or_create(
        endpoint_id=trouble.endpoint_id,
        kind=topic.kind,
        defaults={"trouble_at": trouble.at, **email},
    )


def _hosts(endpoints: Iterable[Endpoint]) -> str:
    first, *others = sorted({str(urlsplit(str(endpoint)).hostname) for endpoint in endpoints})
    return f"{first} and {len(others)} more" if others else first
