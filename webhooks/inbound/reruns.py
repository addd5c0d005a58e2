"""Running a kept event again once its rule is right, or dismissing one that needs nothing."""

from contextlib import suppress

import msgspec
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from merchants import audit
from webhooks.contract import digests
from webhooks.contract.refusals import Conflict
from webhooks.history.selections import Selection, Step
from webhooks.inbound import acting, admission
from webhooks.inbound.handlers import Arrival
from webhooks.inbound.models import Receipt

# A step is one transaction, and a new event about an object in it waits until it commits.
STEP = 20

Outcome = Receipt.Outcome


@transaction.atomic
def run_again(receipt: Receipt, actor: audit.Actor) -> Receipt:
    """Run the rule that matches it now. The lock makes a second caller see the first's result."""
    receipt = Receipt.objects.select_for_update().get(id=receipt.id)
    receipt.provider.refuse_if_copied()
    if receipt.outcome not in Receipt.NOT_HANDLED:
        raise Conflict(f"{receipt} cannot be run again: {receipt.get_outcome_display().lower()}.")
    if receipt.body is None:
        raise Conflict(f"The body of {receipt} is no longer kept.")
    body = bytes(receipt.body)
    receipt.reviewed_by, receipt.reviewed_at = actor.name, timezone.now()
    acting.act([Arrival(receipt, admission.parse(body), body)])
    detail = {"event_id": receipt.event_id, "outcome": receipt.outcome}
    audit.record(actor, "inbound.run_again", receipt.provider.route, None, **detail)
    return receipt


@transaction.atomic
def dismiss(receipt: Receipt, actor: audit.Actor, reason: str) -> None:
    if not _dismiss(Receipt.objects.filter(id=receipt.id), actor, reason):
        raise Conflict(f"{receipt} is not waiting for a person.")
    detail = {"event_id": receipt.event_id, "reason": reason}
    audit.record(actor, "inbound.dismissed", receipt.provider.route, None, **detail)


@transaction.atomic
def dismiss_all(selection: Selection, actor: audit.Actor, reason: str) -> int:
    if count := _dismiss(matching(selection), actor, reason):
        detail = msgspec.to_builtins(selection) | {"count": count, "reason": reason}
        audit.record(actor, "inbound.dismissed", "Receipts", None, **detail)
    return count


def selected(receipts: QuerySet[Receipt], selection: Selection) -> QuerySet[Receipt]:
    named = Q()
    if text := selection.q:
        ids = text, digests.of(text)
        named = Q(event_id__in=ids) | Q(object_id__in=ids) | Q(body_sha256=text.lower())
    lookups = {
        "provider__name": selection.provider,
        "event_type": selection.type,
        "outcome": selection.outcome,
        "signature": selection.signature,
        "freshness": selection.freshness,
        "key_id": selection.key_id,
    }
    given = {lookup: value for lookup, value in lookups.items() if value}
    return receipts.filter(selection.within("received_at"), named, **given)


def matching(selection: Selection) -> QuerySet[Receipt]:
    """The selected receipts that can be run again. Dismissed ones must be asked for by outcome."""
    outcomes = Receipt.NOT_HANDLED if selection.outcome else (Outcome.UNFIT, Outcome.IGNORED)
    return selected(Receipt.objects.filter(outcome__in=outcomes, body__isnull=False), selection)


def run_step(selection: Selection, cursor: str) -> Step:
    """One step of a bulk job, oldest first. The job's own audit entry names who started it."""
    rest = matching(selection).filter(id__gt=int(cursor or 0))
    receipts = list(rest.order_by("id").only("id")[:STEP])
    handled = 0
    for receipt in receipts:
        # Someone else may have run or dismissed it since it was selected.
        with suppress(Conflict):
            handled += run_again(receipt, audit.SYSTEM).outcome == Outcome.HANDLED
    return Step(len(receipts), handled, str(receipts[-1].id) if receipts else "")


def _dismiss(receipts: QuerySet[Receipt], actor: audit.Actor, reason: str) -> int:
    return receipts.filter(outcome=Outcome.UNFIT).update(
        outcome=Outcome.DISMISSED, detail=reason, reviewed_by=actor.name, reviewed_at=timezone.now()
    )
