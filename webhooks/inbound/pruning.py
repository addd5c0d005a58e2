"""Forgetting what no retry, replay or dispute can need any more."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from webhooks.history.retention import delete_in_steps
from webhooks.inbound import keyring
from webhooks.inbound.models import Forward, Provider, Receipt

# Keeps the statement that erases bodies short. The next run takes the rest.
BODIES_PER_RUN = 20_000


def prune() -> None:
    now = timezone.now()
    keyring.erase_retired()
    # These hold payment data, so they go when our own events do.
    bodies_since = now - timedelta(days=settings.WEBHOOKS_RETENTION_DAYS)
    delete_in_steps(Forward.objects.filter(sent_at__lt=bodies_since))
    kept = _untouched_since(bodies_since).filter(body__isnull=False)
    kept.filter(pk__in=kept.values("pk")[:BODIES_PER_RUN]).update(body=None)
    unsent = Forward.objects.filter(sent_at=None).values("pk")
    for provider in Provider.objects.all():
        old = _untouched_since(now - provider.retention).filter(provider=provider)
        delete_in_steps(old.exclude(pk__in=unsent))


def _untouched_since(time: datetime) -> QuerySet[Receipt]:
    """Receipts that wait for nobody, and that neither arrived nor were acted on after `time`."""
    old = Receipt.objects.filter(received_at__lt=time).exclude(reviewed_at__gte=time)
    return old.exclude(outcome__in=Receipt.WAITING_FOR_STAFF)
