"""Turn the event into one of our own, for a merchant."""

from functools import partial
from typing import Any

from merchants.models import Merchant
from webhooks import publishing
from webhooks.catalogue import Catalogue
from webhooks.contract.refusals import Invalid, Refusal
from webhooks.inbound import mapping, paths, stripe_amounts
from webhooks.inbound.handlers.handler import Arrival, Handler, register
from webhooks.inbound.models import Receipt
from webhooks.models import EventType


@register("publish")
class PublishEvent(Handler):
    """`type` is a catalogued type. The other options are mappings."""

    type: str
    merchant: str
    data: dict[str, Any]
    subject: str | None = None
    time: str | None = None

    def check(self) -> None:
        schema = Catalogue().schema(self.type)
        mapping.constants(self._mapped())
        schema = EventType.objects.get(name=self.type, version=schema.version).schema
        for field in schema.get("required", ()):
            if field not in self.data:
                raise Invalid(f"is required by {self.type}.", f"data.{field}")
        merchants, fixed = Merchant.objects.existing(), mapping.constants(self.merchant)
        if fixed is not None and not merchants.filter(id=str(fixed)).exists():
            raise Invalid(f"names {fixed!r}, and there is no such merchant.", "merchant")
        if merchants.filter(id=(path := self.merchant.strip())).exists():
            raise Invalid(
                f'is read as a path in the event. Write "={path}" for that merchant, or '
                f'"{path} | text" for a field of that name.',
                "merchant",
            )

    def change(self, receipt: Receipt) -> str:
        return self.type

    def run_all(self, arrivals: list[Arrival]) -> list[str]:
        results = publishing.publish_each([self._event(*arrival[:2]) for arrival in arrivals])
        for arrival, result in zip(arrivals, results, strict=True):
            if isinstance(result, Refusal):
                raise result
            arrival.receipt.published_as = result.id
        return [f"Published {self.type} {each.receipt.published_as}." for each in arrivals]

    def _event(self, receipt: Receipt, event: dict[str, Any]) -> dict[str, Any]:
        find = stripe_amounts.find if receipt.provider.scheme == "stripe" else paths.find
        fields: dict[str, Any] = mapping.apply(self._mapped(), partial(find, event))
        return fields | {
            "type": self.type,
            "idempotency_key": receipt.idempotency_key,
            "test": receipt.test,
        }

    def _mapped(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("merchant", "data", "subject", "time")}
