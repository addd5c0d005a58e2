"""How many endpoints a merchant can have."""

from merchants.models.merchant import DEFAULT_ENDPOINT_LIMIT, MAX_ENDPOINT_LIMIT
from webhooks import formats
from webhooks.contract import typed_input
from webhooks.contract.refusals import Conflict


def checked(limit: int) -> int:
    """A limit may be below what a merchant has. Its endpoints stay, and it can add none."""
    if limit != DEFAULT_ENDPOINT_LIMIT:
        formats.require_newest("Another endpoint limit", "endpoint_limit")
    return typed_input.between(limit, "endpoint_limit", 1, MAX_ENDPOINT_LIMIT)


def check_room(count: int, limit: int) -> None:
    """`count` is how many endpoints the merchant would have."""
    if count > limit:
        or_ask = ", or ask the platform for a higher limit" if limit < MAX_ENDPOINT_LIMIT else ""
        endpoints = "1 endpoint" if limit == 1 else f"{limit} endpoints"
        raise Conflict(f"This merchant can have {endpoints}. Delete one first{or_ask}.")
