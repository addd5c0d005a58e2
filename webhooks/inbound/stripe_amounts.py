"""Reading Stripe's amounts in ISO 4217 minor units, which is what merchants are promised."""

import re

from webhooks.contract.refusals import Invalid
from webhooks.inbound import paths

# The decimals that Stripe counts in (https://docs.stripe.com/currencies), and those of ISO 4217.
# The two agree on Stripe's other zero-decimal and three-decimal currencies. They also agree on HUF
# and TWD, whose payouts must be whole but are still written with two decimals.
DECIMALS = {"ISK": (2, 0), "UGX": (2, 0), "MGA": (0, 2)}

# How Stripe names the whole numbers that are money, as opposed to times, counts and quantities.
_MONEY = re.compile(
    r"(\w+_)?(amount|balance)(_\w+)?|(sub)?total(_excluding_tax)?|fee|net|unit_cost"
)
_CURRENCY_FIELDS = ("currency", "presentment_currency", "source_currency")


def find(event: object, path: str) -> object:
    """Like `paths.find`, but an amount comes back in ISO 4217 minor units."""
    value, steps = paths.find(event, path), path.split(".")
    if type(value) is not int or not _MONEY.fullmatch(steps[-1]):
        return value
    currency = _currency(event, steps)
    if currency not in DECIMALS:
        return value
    theirs, iso = DECIMALS[currency]
    amount, fraction = divmod(value * 10**iso, 10**theirs)
    if fraction:
        raise Invalid(f"is not a whole number of {currency} at {path}, and is never rounded.")
    return amount


def _currency(event: object, steps: list[str]) -> str:
    """The currency that is named closest to an amount: beside it, or in an object around it."""
    for depth in reversed(range(len(steps))):
        for field in _CURRENCY_FIELDS:
            if isinstance(code := paths.find(event, ".".join([*steps[:depth], field])), str):
                return code.upper()
    return ""
