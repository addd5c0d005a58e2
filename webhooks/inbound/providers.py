"""Setting up providers and their rules. Each change is checked here, and audited."""

from typing import Any

from django.db import IntegrityError, transaction
from django.forms import model_to_dict

from merchants import audit
from webhooks.catalogue import editing
from webhooks.contract import typed_input
from webhooks.contract.refusals import Conflict, Invalid, Refusal
from webhooks.inbound import handlers, paths
from webhooks.inbound.models import Provider, Rule

# The name cannot change, because idempotency keys contain it. The scheme cannot change, because a
# public key could then be read as a shared secret.
FIXED = ("name", "scheme")
# What a Stripe provider's first rule starts as.
STRIPE_RULE = {
    "event_type": "payment_intent.succeeded",
    "handler": "publish",
    "once_per": "data.object.id",
    "options": {
        "type": "payment.captured",
        "merchant": "data.object.metadata.merchant",
        "time": "created | unix_time",
        "data": {
            "payment_id": "data.object.id",
            "amount": "data.object.amount_received",
            "currency": "data.object.currency | upper",
            "order_id": "data.object.metadata.order_id",
        },
    },
}


@transaction.atomic
def save(provider: Provider, actor: audit.Actor) -> Provider:
    provider.refuse_if_copied()
    provider.event_id_path = paths.read(provider.event_id_path, "event_id_path")
    provider.event_type_path = paths.read(provider.event_type_path, "event_type_path")
    if provider.success_status == 204 and provider.success_body:
        raise Invalid("must be empty with a 204, which has no body.", "success_body")
    changes = _changes(provider)
    for field in FIXED:
        if provider.pk and field in changes:
            raise Conflict("cannot change. Add another provider instead.", field)
    action = "inbound.provider_changed" if provider.pk else "inbound.provider_added"
    try:
        provider.save()
    except IntegrityError:
        raise Conflict("belongs to another provider.", "name") from None
    if changes:
        audit.record(actor, action, provider.route, None, **changes)
    return provider


def check_rule(rule: Rule) -> None:
    rule.provider.refuse_if_copied()
    rule.event_type = typed_input.line(rule.event_type, "event_type")
    if rule.event_type != "*" and {"*", ",", " "} & set(rule.event_type.removesuffix(".*")):
        raise Invalid("must be one type, a family such as charge.*, or *.", "event_type")
    rule.once_per = rule.once_per and paths.read(rule.once_per, "once_per")
    handler = handlers.build(rule.handler, rule.options)
    try:
        handler.check()
    except Refusal as refusal:
        raise refusal.within("options") from None


@transaction.atomic
def save_rule(rule: Rule, actor: audit.Actor) -> Rule:
    action = "inbound.rule_changed" if rule.pk else "inbound.rule_added"
    if changes := store_rule(rule):
        detail = {"event_type": rule.event_type} | changes
        audit.record(actor, action, rule.provider.route, None, **detail)
    return rule


@transaction.atomic
def store_rule(rule: Rule) -> dict[str, Any]:
    """Check and save it, with no audit entry. Returns what has changed."""
    # The type that it publishes must not be deleted between the check and the commit.
    editing.lock()
    check_rule(rule)
    changes = _changes(rule)
    try:
        rule.save()
    except IntegrityError:
        raise Conflict("already has a rule. Change that one.", "event_type") from None
    return changes


@transaction.atomic
def remove_rule(rule: Rule, actor: audit.Actor) -> None:
    audit.record(actor, "inbound.rule_removed", rule.provider.route, None, **_values(rule))
    rule.delete()


def _changes(row: Provider | Rule) -> dict[str, Any]:
    """What saving `row` would change, which for a new one is everything."""
    stored = type(row).objects.select_for_update(no_key=True).filter(pk=row.pk).first()
    return audit.assign(stored, _values(row)) if stored else _values(row)


def _values(row: Provider | Rule) -> dict[str, Any]:
    return model_to_dict(row, exclude=["id", "provider"])
