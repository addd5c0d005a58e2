from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from webhooks.contract.refusals import Invalid
from webhooks.inbound.models import Receipt


class Arrival(NamedTuple):
    receipt: Receipt
    event: dict[str, Any]
    body: bytes


class Handler(msgspec.Struct, forbid_unknown_fields=True):
    """A subclass's fields are the options that staff give it in a rule."""

    def check(self) -> None:
        """Raise `Invalid` for options that cannot work. Runs when a rule is saved."""

    def change(self, receipt: Receipt) -> str:
        """Names the effect, which a rule with `once_per` allows once for each object."""
        return receipt.event_type

    def run(self, receipt: Receipt, event: dict[str, Any], body: bytes) -> str:
        """Make the change, and describe it for the ledger.

        This runs in the receipt's transaction while the provider waits, so it may use the
        database and nothing else. Any exception undoes its changes. Raise `Invalid` for an event
        that does not fit, which is then kept for staff. `receipt.test` marks a test event.
        """
        raise NotImplementedError

    def run_all(self, arrivals: list[Arrival]) -> list[str]:
        """Override this in place of `run` if the change costs less for many events at once.

        If it raises, it is undone and called again with fewer of them.
        """
        return [self.run(*arrival) for arrival in arrivals]


HANDLERS: dict[str, type[Handler]] = {}


def register(name: str) -> Callable[[type[Handler]], type[Handler]]:
    def add(handler: type[Handler]) -> type[Handler]:
        HANDLERS[name] = handler
        return handler

    return add


def build(name: str, options: object) -> Handler:
    if name not in HANDLERS:
        raise Invalid(f"must be one of {', '.join(HANDLERS)}.", "handler")
    try:
        return msgspec.convert(options, HANDLERS[name])
    except msgspec.ValidationError as error:
        fields = ", ".join(HANDLERS[name].__struct_fields__)
        raise Invalid(f"must fit {name}, which takes {fields}. {error}.", "options") from None
