"""Turn the event into one of our own, for a merchant."""

from functools import partial
from typing import Any

from merchants.models import Merchant
from webhooks import publishing
from webhooks.catalogue import Catalogue
from webhooks.contract.refusals import Invalid
from webhooks.inbound import mapping, paths, stripe_amounts
from webhooks.inbound.handlers.handler import Handler, register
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
        fixed = mapping.constants(self.merchant)
        if fixed is not None and not Merchant.objects.existing().filter(id=str(fixed)).exists():
            raise Invalid(f"there is no merchant {fixed!r}.", "merchant")

    def change(self, receipt: Receipt) -> str:
        return self.type

    def run(self, receipt: Receipt, event: dict[str, Any], body: bytes) -> str:
        find = stripe_amounts.find if receipt.provider.scheme == "stripe" else paths.find
        fields = mapping.apply(self._mapped(), partial(find, event))
        published = publishing.publish_event(
            fields
            | {"type": self.type, "idempotency_key": receipt.idempotency_key, "test": receipt.test}
        )
        receipt.published_as = published.id
        return f"Published {self.type} {published.id}."

    def _mapped(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("merchant", "data", "subject", "time")}
