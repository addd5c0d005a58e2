"""Small steps and look-ups that the use cases' tests share."""

import hmac
import uuid
from collections import Counter

from django.utils import timezone

from merchants import audit
from webhooks import endpoints, publishing
from webhooks.history import lookups, replay
from webhooks.models import Delivery
from webhooks.support import jobs

OWNER = audit.Actor(audit.Kind.MERCHANT, "a merchant key")
STAFF = audit.Actor.staff("support")

PAYMENT = {"payment_id": "pay_1", "amount": 1999, "currency": "EUR"}


def event_for(merchant, **fields):
    return {"merchant": merchant.id, "type": "payment.captured", "data": PAYMENT} | fields


def publish_many(merchant, count, **fields):
    """Return the ids of the new events, oldest first."""
    receipts = publishing.publish_each([event_for(merchant, **fields)] * count)
    return [receipt.id for receipt in receipts]


def suspend(endpoint):
    with endpoints.changing(endpoint):
        endpoint.suspended_at = timezone.now()


def recovery_job(endpoint):
    """A job such as a merchant's large recovery starts. Returns the id that the merchant sees."""
    job = jobs.recover(OWNER, endpoint, replay.window_start(), None, None)
    job.merchant, job.public_id = endpoint.merchant, uuid.uuid4()
    job.save()
    return job.public_id


def statuses(**where):
    return Counter(Delivery.objects.filter(**where).values_list("status", flat=True))


def attempts(**where):
    """Those of the matching deliveries, oldest first, wherever they are stored."""
    found = [a for each in Delivery.objects.filter(**where) for a in lookups.attempts_of(each)]
    return sorted(found, key=lambda attempt: attempt.finished_at)


def signed_with(request, *secrets):
    """Whether it is signed by exactly these secrets, in this order, by the documented formula."""
    start = f"t={request.headers['X-Webhook-Timestamp']}"
    signed = f"{start}.".encode() + request.body
    digests = [f"v1={hmac.digest(secret.encode(), signed, 'sha256').hex()}" for secret in secrets]
    return bool(secrets) and request.headers["X-Webhook-Signature"] == ",".join([start, *digests])
