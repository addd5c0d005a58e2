"""Trying a rule on a pasted event, in a transaction that is rolled back."""

import uuid
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from webhooks.contract import event_filters
from webhooks.contract.refusals import Invalid
from webhooks.inbound import acting, admission, ledger, paths, providers
from webhooks.inbound.handlers import Arrival
from webhooks.inbound.models import Receipt, Rule
from webhooks.models import Event
from webhooks.sql import database_errors


@dataclass(frozen=True)
class Trial:
    """What the rule would do, and the body of the event that it would publish, if any."""

    summary: str
    body: bytes = b""


@transaction.atomic
def run(rule: Rule, body: bytes) -> Trial:
    """Raises `Invalid` for a wrong rule, and names `sample` if the event does not fit it."""
    providers.check_rule(rule)
    try:
        trial = _apply(rule, body)
    except Exception as error:
        if database_errors.is_temporary(error):
            raise
        raise Invalid(f"does not fit the rule. {acting.cause_of(error)}", "sample") from None
    transaction.set_rollback(True)
    return trial


def _apply(rule: Rule, body: bytes) -> Trial:
    event, type_path = admission.parse(body), rule.provider.event_type_path
    event_type = paths.identifier(paths.find(event, type_path), type_path, 255)
    if not event_filters.matches([rule.event_type], event_type):
        raise Invalid(f"Its type is {event_type}, and the rule is for {rule.event_type}.")
    receipt = Receipt.objects.create(
        provider=rule.provider,
        event_id=f"trial-{uuid.uuid4()}",
        event_type=event_type,
        test=ledger.is_test(event),
        signed_at=timezone.now(),
    )
    acting.apply(rule, [Arrival(receipt, event, body)])
    if receipt.outcome == Receipt.Outcome.ALREADY_DONE:
        return Trial(f"It would do nothing, because {receipt.detail}")
    if receipt.outcome == Receipt.Outcome.DROPPED:
        return Trial("It would do nothing, because an event that has been erased did this already.")
    if receipt.published_as:
        published = Event.objects.get(id=receipt.published_as)
        return Trial(f"It would publish this for {published.merchant_id}.", bytes(published.body))
    return Trial(f"It fits, and its receipt would say: {receipt.detail}")
