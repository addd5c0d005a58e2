"""The platform's API. Each method is named for its operation in the service's /docs."""

# mypy: no-warn-return-any

from collections.abc import Iterable, Iterator, Mapping
from typing import Unpack

from payment_webhooks.client import types
from payment_webhooks.client._transport import Transport, given, segment
from payment_webhooks.client.types import Id, Time


class PlatformClient(Transport):
    """Takes a `whpk_…` key. Lists are iterators, newest first, that fetch pages as they go."""

    _prefix = "/v1/platform"

    def publish_event(
        self,
        merchant: str,
        type: str,
        data: types.Data | None = None,
        *,
        versions: Mapping[int, types.Data] | None = None,
        idempotency_key: str | None = None,
        subject: str | None = None,
        time: Time | None = None,
    ) -> types.Receipt:
        """The client's retries never publish twice. Give a key to make your own as safe.

        The key names one occurrence, such as a capture or a failed attempt, and not the payment.
        """
        event = given(merchant=merchant, type=type, data=data, subject=subject, time=time)
        return self._call(
            "POST", "/events", event | given(versions=versions, idempotency_key=idempotency_key)
        )

    def publish_events(
        self, events: Iterable[types.NewEvent], *, partial: bool | None = None
    ) -> list[types.BatchResult]:
        """Up to 500 events, with their results in the same order.

        All are accepted or none. With `partial`, a refused event gets an `error` of its own.
        """
        body = given(events=list(events), partial=partial)
        return self._call("POST", "/events/batch", body)["results"]

    def create_merchant(self, id: str, *, name: str, email: str) -> types.Merchant:
        return self._call("POST", "/merchants", given(id=id, name=name, email=email))

    def list_merchants(self, *, page_size: int = 100) -> Iterator[types.Merchant]:
        return self._list("/merchants", limit=page_size)

    def get_merchant(self, merchant_id: str) -> types.Merchant:
        return self._get(_merchant(merchant_id))

    def update_merchant(
        self, merchant_id: str, *, name: str | None = None, email: str | None = None
    ) -> types.Merchant:
        return self._call("PATCH", _merchant(merchant_id), given(name=name, email=email))

    def create_merchant_key(self, merchant_id: str, *, name: str | None = None) -> types.IssuedKey:
        """The answer holds the key, which is never shown again."""
        return self._call("POST", f"{_merchant(merchant_id)}/keys", given(name=name))

    def list_merchant_keys(self, merchant_id: str, *, page_size: int = 100) -> Iterator[types.Key]:
        return self._list(f"{_merchant(merchant_id)}/keys", limit=page_size)

    def revoke_merchant_key(self, merchant_id: str, key_id: Id) -> None:
        self._call("DELETE", f"{_merchant(merchant_id)}/keys/{segment(key_id)}")

    def create_portal_link(self, merchant_id: str, *, user: str | None = None) -> types.PortalLink:
        """It works once, and not for long, so make one each time that it is wanted."""
        path = f"{_merchant(merchant_id)}/portal-links"
        return self._call("POST", path, given(user=user))

    def list_platform_event_types(self) -> Iterator[types.EventType]:
        return self._list("/event-types")

    def put_event_type_version(
        self, type: str, version: int, **fields: Unpack[types.NewVersion]
    ) -> types.EventTypeVersion:
        return self._call(
            "PUT", f"/event-types/{segment(type)}/versions/{segment(version)}", fields
        )

    def list_platform_keys(self, *, page_size: int = 100) -> Iterator[types.Key]:
        return self._list("/keys", limit=page_size)

    def revoke_platform_key(self, key_id: Id) -> None:
        self._call("DELETE", f"/keys/{segment(key_id)}")


def _merchant(merchant_id: str) -> str:
    return f"/merchants/{segment(merchant_id)}"
