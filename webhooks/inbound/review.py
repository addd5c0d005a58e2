"""Late but authentic deliveries: the exceptions that let them wait, and the decision on each."""

from datetime import timedelta

from django.db import transaction
from django.forms import model_to_dict
from django.utils import timezone

from merchants import audit
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.inbound import acting, admission
from webhooks.inbound.handlers import Arrival
from webhooks.inbound.models import LateException, Receipt

MAX_EXCEPTION = timedelta(days=366)


@transaction.atomic
def grant_exception(exception: LateException, actor: audit.Actor) -> LateException:
    if {"*", ",", " "} & set(exception.event_type):
        raise Invalid("must be one type. Make an exception for each.", "event_type")
    if not timedelta(0) < exception.expires_at - timezone.now() <= MAX_EXCEPTION:
        raise Invalid("must be in the future, and within a year.", "expires_at")
    exception.save()
    terms = model_to_dict(exception, exclude=["id", "provider"]) | {"exception": exception.id}
    audit.record(actor, "inbound.exception_granted", exception.provider.route, None, **terms)
    return exception


@transaction.atomic
def end_exception(exception: LateException, actor: audit.Actor) -> None:
    """What already waits for review stays."""
    now = timezone.now()
    if LateException.objects.filter(id=exception.id, expires_at__gt=now).update(expires_at=now):
        detail = {"exception": exception.id, "event_type": exception.event_type}
        audit.record(actor, "inbound.exception_ended", exception.provider.route, None, **detail)


@transaction.atomic
def approve(receipt: Receipt, actor: audit.Actor) -> Receipt:
    """Handle it as if it had come on time. If it does not fit its rule, it stays in review."""
    receipt = _decide(receipt, actor, "inbound.approved")
    body = bytes(receipt.body or b"")
    receipt.outcome = Receipt.Outcome.HANDLED  # As for a new event, until its rule says otherwise.
    acting.act([Arrival(receipt, admission.parse(body), body)])
    if receipt.outcome == Receipt.Outcome.UNFIT:
        raise Invalid(receipt.detail)
    return receipt


@transaction.atomic
def decline(receipt: Receipt, actor: audit.Actor, reason: str) -> Receipt:
    """The receipt stays, so the event is a duplicate if it comes again."""
    receipt = _decide(receipt, actor, "inbound.rejected", reason=reason)
    receipt.outcome, receipt.detail, receipt.body = Receipt.Outcome.DECLINED, reason, None
    receipt.save()
    return receipt


def _decide(receipt: Receipt, actor: audit.Actor, action: str, **detail: str) -> Receipt:
    """Lock a receipt that waits for review, and record who decides. The caller saves it."""
    locked = Receipt.objects.select_for_update().get(id=receipt.id)
    if locked.outcome != Receipt.Outcome.IN_REVIEW:
        raise Conflict(f"{receipt} is not waiting for review.")
    locked.reviewed_by, locked.reviewed_at = actor.name, timezone.now()
    audit.record(actor, action, locked.provider.route, None, event_id=locked.event_id, **detail)
    return locked
