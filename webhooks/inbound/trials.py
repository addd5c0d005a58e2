"""Trying a rule on a pasted event.

The rule is saved and the event is acted on as a real one is, in a transaction that is rolled back.
"""

import copy
import uuid
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from webhooks.contract import event_filters
from webhooks.contract.refusals import Invalid, Refusal
from webhooks.inbound import acting, admission, ledger, providers
from webhooks.inbound.handlers import Arrival
from webhooks.inbound.models import Receipt, Rule
from webhooks.inbound.models.rule import closest
from webhooks.inbound.schemes import SCHEMES
from webhooks.models import Event

Outcome = Receipt.Outcome


@dataclass(frozen=True)
class Trial:
    """What would happen, and the body of the event that would be published, if any."""

    summary: str
    # Whether this very rule would act on the event.
    as_meant: bool
    body: bytes = b""


@transaction.atomic
def run(rule: Rule, body: bytes) -> Trial:
    """Raises `Invalid` for a wrong rule, and names `sample` if the event does not fit it."""
    rule = copy.copy(rule)
    providers.store_rule(rule)
    provider, own_id = rule.provider, f"trial-{uuid.uuid4()}"
    try:
        header = own_id if SCHEMES[provider.scheme].has_id_header else None
        event, event_id, event_type = admission.identify(provider, body, header)
    except Refusal as refusal:
        raise Invalid(f"would be refused with a 400, because {refusal}", "sample") from None
    if not event_filters.matches([rule.event_type], event_type):
        reason = f"Its type is {event_type}, and the rule is for {rule.event_type}."
        raise Invalid(f"does not fit the rule. {reason}", "sample")
    test = ledger.is_test(event)
    # Its own id may have a receipt, since a rule is often mended with the event that it failed on.
    receipt = Receipt.objects.create(
        provider=provider,
        event_id=own_id,
        event_type=event_type,
        test=test,
        signed_at=timezone.now(),
    )
    acting.act([Arrival(receipt, event, body)])
    taker = closest(provider.rules.all(), event_type)
    if receipt.outcome == Outcome.UNFIT and taker == rule:
        raise Invalid(f"does not fit the rule. {receipt.detail}", "sample")

    obstacles = []
    if not provider.enabled:
        obstacles.append("The provider is disabled, so it would be refused. Otherwise:")
    if ledger.has_receipt(provider, event_id, test=test):
        obstacles.append("It has come before, so it would be a duplicate. Were it new:")
    if taker and taker != rule and receipt.outcome != Outcome.IGNORED:
        obstacles.append(f"The closer rule for {taker.event_type} would take it, not this one.")
    summary, published = _effect(receipt)
    transaction.set_rollback(True)
    as_meant = receipt.outcome == Outcome.HANDLED and not obstacles
    return Trial(" ".join([*obstacles, summary]), as_meant, published)


def _effect(receipt: Receipt) -> tuple[str, bytes]:
    if receipt.outcome == Outcome.HANDLED and receipt.published_as:
        event = Event.objects.get(id=receipt.published_as)
        what = "this test event" if event.test else "this"
        return f"It would publish {what} for {event.merchant_id}.", event.bodies[event.version]
    effects: dict[str, str] = {
        Outcome.HANDLED: f"It fits, and its receipt would say: {receipt.detail}",
        Outcome.UNFIT: f"It would not fit, and would be kept for a person. {receipt.detail}",
        Outcome.ALREADY_DONE: f"It would do nothing, because {receipt.detail}",
        # The rule matches its type, which leaves only this reason.
        Outcome.IGNORED: "It would be ignored, because it is a test event and the provider's "
        "“Acts on tests” is off.",
        Outcome.DROPPED: "It would do nothing, because its merchant, or an event that did this "
        "already, has been erased.",
    }
    return effects[receipt.outcome], b""
