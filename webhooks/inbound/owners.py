"""Whose a provider's event is, so that it can be erased with its merchant."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from merchants.models import Merchant
from webhooks.contract import typed_input, unchecked_events
from webhooks.contract.refusals import Refusal
from webhooks.inbound import mapping, paths
from webhooks.inbound.handlers.handler import Arrival
from webhooks.inbound.models import Rule
from webhooks.inbound.models.rule import closest

# An event can have any number of fields, and each guess is a parameter of a query.
_MOST_GUESSES = 20


def label(rules: Sequence[Rule], arrivals: Sequence[Arrival]) -> set[str]:
    """Set each receipt's `merchant`, unsaved, and return those merchants that have been deleted."""
    guesses = [_guesses(rules, receipt.event_type, event) for receipt, event, _ in arrivals]
    named = Merchant.objects.filter(id__in={id for each in guesses for id in each})
    deleted_at = dict(named.values_list("id", "deleted_at"))
    for (receipt, *_), ids in zip(arrivals, guesses, strict=True):
        receipt.merchant = next((id for id in ids if id in deleted_at), None)
    return {id for id, time in deleted_at.items() if time}


def _guesses(rules: Sequence[Rule], event_type: str, event: dict[str, Any]) -> list[str]:
    """The ids that its merchant may have, the likeliest first."""
    publishing = [rule for rule in rules if rule.handler == "publish"]
    own = closest(publishing, event_type)
    if own and (mapped := _mapped(own.options.get("merchant"), event)):
        return [mapped]
    # A provider's other types of event name their merchant in the same place. A constant says
    # nothing about them, unless the provider publishes for that merchant alone.
    templates = dict.fromkeys(str(rule.options.get("merchant", "")) for rule in publishing)
    usable = [each for each in templates if len(templates) == 1 or not _mapped(each, {})]
    found = filter(None, (_mapped(each, event) for each in usable))
    return [*found, *unchecked_events.merchants_in(event)][:_MOST_GUESSES]


def _mapped(template: object, event: dict[str, Any]) -> str | None:
    with suppress(Refusal):
        return typed_input.optional_line(mapping.apply(template, partial(paths.find, event)), "")
    return None
