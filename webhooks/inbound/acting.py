"""Running the rules of recorded events, in the caller's transaction."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from django.db import transaction

from webhooks.contract import digests
from webhooks.contract.refusals import Busy, Erased, Refusal
from webhooks.inbound import erasing, handlers, owners, paths
from webhooks.inbound.handlers import Arrival, Handler
from webhooks.inbound.models import Receipt, Rule, Transition
from webhooks.inbound.models.rule import closest
from webhooks.keys import payload_keys
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.sql import database_errors
from webhooks.sql.halving import halve_on_failure

MAX_CAUSE = 1000
_RESULT = (
    *("outcome", "detail", "merchant", "object_id", "published_as", "body"),
    *("reviewed_by", "reviewed_at"),
)

Outcome = Receipt.Outcome

logger = logging.getLogger(__name__)


def act(arrivals: list[Arrival]) -> None:
    """Run each event's rule, and save the outcome on its receipt. All are of one provider.

    If an event does not fit its rule, the handler's work is undone and the body is kept. A fault
    that may pass is raised, so that the provider or the member of staff tries again.
    An event that waits for review is not run. Nothing is kept of a deleted merchant's event.
    """
    if not arrivals:
        return
    provider = arrivals[0].receipt.provider
    rules, by_rule = list(provider.rules.all()), defaultdict(list)
    deleted = owners.label(rules, arrivals)
    for arrival in arrivals:
        receipt = arrival.receipt
        rule = closest(rules, receipt.event_type)
        if receipt.outcome == Outcome.IN_REVIEW:
            continue
        # Other handlers still run, since a ledger needs a dispute even after its merchant has left.
        if receipt.merchant in deleted and rule and rule.handler == "publish":
            receipt.outcome = Outcome.DROPPED
        elif receipt.test and not provider.acts_on_tests:
            receipt.outcome, receipt.detail = Outcome.IGNORED, "It is a test event."
        elif rule:
            by_rule[rule].append(arrival)
        else:
            receipt.outcome, receipt.detail = Outcome.IGNORED, "No rule matches its type."
    for rule, matching in by_rule.items():
        halve_on_failure(matching, partial(_apply_or_undo, rule), _does_not_fit, raises=_may_pass)
    for receipt, _, body in arrivals:
        receipt.body = body if receipt.outcome in Receipt.WITH_BODY else None
    # An upsert of rows that exist, because `bulk_update` takes far longer to build its statement.
    with payload_keys.one_look():
        Receipt.objects.bulk_create(
            [arrival.receipt for arrival in arrivals],
            update_conflicts=True,
            unique_fields=["id"],
            update_fields=_RESULT,
        )
    receipts = (arrival.receipt for arrival in arrivals)
    erasing.erase([r for r in receipts if r.merchant in deleted or r.outcome == Outcome.DROPPED])


def _apply(rule: Rule, arrivals: list[Arrival]) -> None:
    """Set each receipt's outcome, or raise if any of the events does not fit."""
    handler = handlers.build(rule.handler, rule.options)
    first = _first_of_their_objects(rule, handler, arrivals) if rule.once_per else arrivals
    for arrival, detail in zip(first, handler.run_all(first), strict=True):
        arrival.receipt.outcome, arrival.receipt.detail = Outcome.HANDLED, detail


def _cause_of(error: Exception) -> str:
    if not isinstance(error, Refusal):
        # The exception's own text may quote the payload, which viewers must not see.
        return f"The handler raised {type(error).__name__}. The log has the traceback."
    # A refusal can name a key from the event, and PostgreSQL cannot store a NUL.
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(error)[:MAX_CAUSE])


def _apply_or_undo(rule: Rule, arrivals: Sequence[Arrival]) -> list[None]:
    try:
        with transaction.atomic():
            _apply(rule, list(arrivals))
    except Exception:
        for receipt, *_ in arrivals:
            receipt.detail, receipt.published_as = "", None
        raise
    return []


def _may_pass(error: Exception) -> bool:
    return isinstance(error, Busy | KeyUnavailable | OSError) or database_errors.is_temporary(error)


def _does_not_fit(arrival: Arrival, error: Exception) -> list[None]:
    receipt = arrival.receipt
    receipt.detail = _cause_of(error)
    if isinstance(error, Erased):
        receipt.outcome = Outcome.DROPPED
    else:
        receipt.outcome = Outcome.UNFIT
        name = receipt.provider.name
        logger.error("An event from %s does not fit: %s", name, receipt.detail, exc_info=error)
    return []


def _first_of_their_objects(rule: Rule, handler: Handler, arrivals: list[Arrival]) -> list[Arrival]:
    """Reserve each event's change of its object. The others are marked as already done."""
    wanted = []
    for receipt, event, _ in arrivals:
        receipt.object_id = paths.identifier(paths.find(event, rule.once_per), rule.once_per, 255)
        change = f"{rule.handler} {handler.change(receipt)}{' (test)' * receipt.test}"
        wanted.append(
            Transition(
                receipt=receipt, provider=rule.provider, object_id=receipt.object_id, change=change
            )
        )
    Transition.objects.bulk_create(wanted, ignore_conflicts=True)
    ids = [id for each in wanted for id in (each.object_id, digests.of(each.object_id))]
    made = Transition.objects.filter(object_id__in=ids)
    rows = made.values_list("provider", "object_id", "change", "receipt")
    makers = {(provider, id, change): maker for provider, id, change, maker in rows}
    first = []
    for arrival, each in zip(arrivals, wanted, strict=True):
        receipt = arrival.receipt
        # An erased record has a digest for its id, so it did not keep ours from being inserted.
        if (each.provider_id, digests.of(each.object_id), each.change) in makers:
            Transition.objects.filter(receipt=receipt).delete()
            receipt.outcome = Outcome.DROPPED
        elif (maker := makers[each.provider_id, each.object_id, each.change]) == receipt.id:
            first.append(arrival)
        else:
            earlier = Receipt.objects.only("event_id").get(id=maker)
            receipt.outcome = Outcome.ALREADY_DONE
            receipt.detail = f"{earlier} did this for {each.object_id}."
    return first
