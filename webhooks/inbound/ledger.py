"""Recording an admitted event and acting on it, in one transaction.

The receipt is inserted first. A concurrent repeat waits on its unique constraint, and then either
finds it committed or, if a fault undid it, takes its place.
"""

import hashlib
import logging
from typing import Any, TypeVar

from django.db import IntegrityError, connection, transaction

from webhooks.contract import event_filters
from webhooks.contract.refusals import Busy, Refusal
from webhooks.inbound import handlers, paths
from webhooks.inbound.admission import Admitted
from webhooks.inbound.models import Receipt, Rule, Transition
from webhooks.sql import database_errors

# Providers are answered within 2 s. One that would wait longer, for a lock or for the first copy
# of its event, is told to retry.
STATEMENT_TIMEOUT_MS = 1500
MAX_CAUSE = 1000

Outcome = Receipt.Outcome
Row = TypeVar("Row", Receipt, Transition)

logger = logging.getLogger(__name__)


@transaction.atomic
def record(admitted: Admitted) -> Receipt | None:
    """Return the new receipt, or None for a duplicate."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL statement_timeout = %s", [STATEMENT_TIMEOUT_MS])
    late = admitted.exception is not None
    current = admitted.key.expires_at is None
    receipt = Receipt(
        provider=admitted.provider,
        event_id=admitted.event_id,
        event_type=admitted.event_type,
        test=admitted.event.get("test") is True or admitted.event.get("livemode") is False,
        body_sha256=hashlib.sha256(admitted.body).hexdigest(),
        key_id=admitted.key.key_id,
        signature=Receipt.Signature.CURRENT if current else Receipt.Signature.RETIRING,
        freshness=Receipt.Freshness.LATE if late else Receipt.Freshness.FRESH,
        signed_at=admitted.signed_at,
        outcome=Outcome.IN_REVIEW if late else Outcome.HANDLED,
        exception=admitted.exception,
        body=admitted.body if late else None,
    )
    if _reserve(receipt, "provider", "event_id", "test") is not receipt:
        return None
    if not late:
        act(receipt, admitted.event, admitted.body)
    return receipt


def act(receipt: Receipt, event: dict[str, Any], body: bytes) -> None:
    """Run the event's rule in the caller's transaction, and save the outcome on the receipt.

    If the event does not fit the rule, the handler's work is undone and the body is kept. A fault
    that may pass is raised, so that the provider or the member of staff tries again.
    """
    try:
        with transaction.atomic():
            receipt.outcome, receipt.detail = _run_rule(receipt, event, body)
    except Exception as error:
        if isinstance(error, Busy | OSError) or database_errors.is_temporary(error):
            raise
        receipt.outcome, receipt.detail = Outcome.UNFIT, _cause(error)
        logger.exception("An event from %s does not fit: %s", receipt.provider.name, receipt.detail)
    receipt.body = body if receipt.outcome in Receipt.NOT_HANDLED else None
    receipt.save()


def _cause(error: Exception) -> str:
    if not isinstance(error, Refusal):
        # The exception's own text may quote the payload, which viewers must not see.
        return f"The handler raised {type(error).__name__}. The log has the traceback."
    # A refusal can name a key from the event, and PostgreSQL cannot store a NUL.
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(error)[:MAX_CAUSE])


def _run_rule(receipt: Receipt, event: dict[str, Any], body: bytes) -> tuple[Outcome, str]:
    provider = receipt.provider
    if receipt.test and not provider.acts_on_tests:
        return Outcome.IGNORED, "It is a test event."
    rule = _closest_rule(receipt)
    if rule is None:
        return Outcome.IGNORED, "No rule matches its type."
    handler = handlers.build(rule.handler, rule.options)
    if rule.once_per:
        receipt.object_id = paths.identifier(paths.find(event, rule.once_per), rule.once_per, 255)
        change = f"{rule.handler} {handler.change(receipt)}"
        transition = Transition(
            receipt=receipt,
            provider=provider,
            object_id=receipt.object_id,
            change=f"{change} (test)" if receipt.test else change,
        )
        first = _reserve(transition, "provider", "object_id", "change")
        if first is not transition:
            return Outcome.ALREADY_DONE, f"{first.receipt} did this for {first.object_id}."
    return Outcome.HANDLED, handler.run(receipt, event, body)


def _closest_rule(receipt: Receipt) -> Rule | None:
    rules = receipt.provider.rules.all()
    matching = [r for r in rules if event_filters.matches([r.event_type], receipt.event_type)]
    return max(matching, key=lambda rule: len(rule.event_type.rstrip("*")), default=None)


def _reserve(row: Row, *unique: str) -> Row:
    """Insert `row` and return it, or return the row that holds its place."""
    try:
        with transaction.atomic():
            row.save(force_insert=True)
    except IntegrityError:
        # Any other broken constraint finds no row here, and so is never taken for a duplicate.
        return type(row).objects.get(**{name: getattr(row, name) for name in unique})
    return row
