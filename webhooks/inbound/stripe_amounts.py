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
    """Like `paths.find`, but each amount in the value comes back in ISO 4217 minor units."""
    return _converted(event, path.split("."), paths.find(event, path))


def _converted(event: object, steps: list[str], value: object) -> object:
    if isinstance(value, dict):
        return {name: _converted(event, [*steps, name], inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_converted(event, [*steps, str(index)], item) for index, item in enumerate(value)]
    if type(value) is not int or not _MONEY.fullmatch(steps[-1]):
        return value
    currency = _currency(event, steps)
    if currency not in DECIMALS:
        return value
    theirs, iso = DECIMALS[currency]
    amount, fraction = divmod(value * 10**iso, 10**theirs)
    if fraction:
        path = ".".join(steps)
        raise Invalid(f"is not a whole number of {currency} at {path}, and is never rounded.")
    return amount


def _currency(event: object, steps: list[str]) -> str:
    """The currency that is named closest to an amount: beside it, or in an object around it."""
    for depth in reversed(range(len(steps))):
        # A price lists its amounts in other currencies under their codes.
        if depth >= 2 and steps[depth - 2] == "currency_options":
            return steps[depth - 1].upper()
        for field in _CURRENCY_FIELDS:
            if isinstance(code := paths.find(event, ".".join([*steps[:depth], field])), str):
                return code.upper()
    return ""
