"""The further addresses to which a merchant has its notices sent."""

from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from merchants import accounts, audit
from merchants.models import Merchant
from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid

MOST = 10


def save(actor: audit.Actor, merchant: Merchant, given: Iterable[object]) -> Merchant:
    addresses: dict[str, str] = {}
    for typed in given:
        address = typed_input.line(typed, "addresses", 254)
        try:
            validate_email(address)
        except ValidationError:
            raise Invalid(
                f"holds {address!r}, which is not an email address.", "addresses"
            ) from None
        addresses.setdefault(address.lower(), address)
        if len(addresses) > MOST:
            raise Invalid(f"can hold up to {MOST} addresses.", "addresses")
    return accounts.update(actor, merchant, notice_addresses=list(addresses.values()))
