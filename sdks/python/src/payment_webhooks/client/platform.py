"""The platform's API. Each method is named for its operation in the service's /docs."""

# mypy: no-warn-return-any

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from types import EllipsisType
from typing import Any, Literal, Unpack, overload

import requests

from payment_webhooks.client import _json, errors, types
from payment_webhooks.client._transport import Transport, given, segment
from payment_webhooks.client.merchant import MerchantClient
from payment_webhooks.client.types import Id, Time


class PlatformClient(Transport):
    """Takes a `whpk_…` key. Lists are iterators, newest first, that fetch pages as they go."""

    _prefix = "/v1/platform"

    def for_merchant(self, merchant_id: str) -> MerchantClient:
        """A client that acts for this merchant, with this key and over these connections."""
        if not merchant_id.strip():
            raise ValueError("The merchant's id is empty.")
        client = MerchantClient(
            self._key,
            self.url,
            timeout=self.timeout,
            retries=self.retries,
            allow_http=True,  # This client's URL has been checked already.
            session=self._session,
        )
        client._merchant_id = merchant_id.strip()
        return client

    def own_account(self) -> MerchantClient:
        """The same for the platform itself, whose endpoints get the operational events."""
        return self.for_merchant("/platform")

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
        id: Id | None = None,
        test: bool | None = None,
        external_id: str | None = None,
    ) -> types.Receipt:
        """The client's retries never publish twice. Give a key to make your own as safe.

        The key names one occurrence, such as a capture or a failed attempt, and not the payment.
        """
        event = given(merchant=merchant, type=type, data=data, subject=subject, time=time)
        event |= given(id=id, test=test, external_id=external_id)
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

    def list_platform_events(
        self,
        *,
        since: Time | None = None,
        until: Time | None = None,
        type: str | None = None,
        merchant_id: str | None = None,
        page_size: int = 100,
    ) -> Iterator[types.EventSummary]:
        """All merchants' events, without their payloads."""
        filters = given(since=since, until=until, type=type, merchant_id=merchant_id)
        return self._list("/events", limit=page_size, **filters)

    def get_platform_event(self, event_id: Id) -> types.PlatformEvent:
        """Any merchant's event, with its deliveries."""
        return self._get(f"/events/{segment(event_id)}")

    def erase_event_payload(self, event_id: Id) -> None:
        self._call("DELETE", f"/events/{segment(event_id)}/payload")

    @overload
    def create_withdrawal(
        self,
        *,
        dry_run: Literal[True],
        reason: str | None = None,
        expected: int | None = None,
        **scope: Unpack[types.WithdrawalScope],
    ) -> types.WithdrawalPreview: ...

    @overload
    def create_withdrawal(
        self,
        *,
        reason: str,
        expected: int | None = None,
        dry_run: Literal[False] = False,
        **scope: Unpack[types.WithdrawalScope],
    ) -> types.Withdrawal: ...

    def create_withdrawal(
        self,
        *,
        reason: str | None = None,
        expected: int | None = None,
        dry_run: bool = False,
        **scope: Unpack[types.WithdrawalScope],
    ) -> types.Withdrawal | types.WithdrawalPreview:
        """This cannot be undone. Make a dry run first, and pass its `events` as `expected`."""
        body = given(reason=reason, expected=expected, dry_run=dry_run, **scope)
        return self._call("POST", "/withdrawals", body)

    def list_withdrawals(self, *, page_size: int = 100) -> Iterator[types.Withdrawal]:
        return self._list("/withdrawals", limit=page_size)

    def get_withdrawal(self, withdrawal_id: Id) -> types.Withdrawal:
        return self._get(f"/withdrawals/{segment(withdrawal_id)}")

    def export_withdrawal_recipients(self, withdrawal_id: Id) -> str:
        """CSV of who has the withdrawn events, or may have. Write it to a file as UTF-8."""
        path = f"{self._prefix}/withdrawals/{segment(withdrawal_id)}/recipients"
        return self._answer("GET", path).content.decode()

    def list_failing_endpoints(self, *, page_size: int = 100) -> Iterator[types.FailingEndpoint]:
        return self._list("/failing-endpoints", limit=page_size)

    def list_dead_letters(
        self,
        *,
        since: Time | None = None,
        until: Time | None = None,
        merchant_id: str | None = None,
        endpoint_id: Id | None = None,
        page_size: int = 100,
    ) -> Iterator[types.DeadLetter]:
        """Those that nobody has replayed."""
        filters = given(since=since, until=until, merchant_id=merchant_id, endpoint_id=endpoint_id)
        return self._list("/dead-letters", limit=page_size, **filters)

    def create_stop(
        self, reason: str, *, type: str | None = None, merchant: str | None = None
    ) -> types.Stop:
        """Hold back these events until the stop is lifted. With neither option, all events."""
        return self._call("POST", "/stops", {"reason": reason, "type": type, "merchant": merchant})

    def list_stops(self, *, page_size: int = 100) -> Iterator[types.Stop]:
        return self._list("/stops", limit=page_size)

    def lift_stop(self, stop_id: Id) -> None:
        self._call("DELETE", f"/stops/{segment(stop_id)}")

    def create_merchant(
        self,
        id: str,
        *,
        name: str,
        email: str,
        parent: str | None = None,
        endpoint_limit: int | None = None,
    ) -> types.Merchant:
        body = given(id=id, name=name, email=email, parent=parent, endpoint_limit=endpoint_limit)
        return self._call("POST", "/merchants", body)

    def list_merchants(
        self, *, parent: str | None = None, page_size: int = 100
    ) -> Iterator[types.Merchant]:
        return self._list("/merchants", parent=parent, limit=page_size)

    def get_merchant(self, merchant_id: str) -> types.Merchant:
        return self._get(_merchant(merchant_id))

    def update_merchant(
        self,
        merchant_id: str,
        *,
        name: str | None = None,
        email: str | None = None,
        parent: str | EllipsisType | None = ...,
        endpoint_limit: int | None = None,
    ) -> types.Merchant:
        """`parent=None` removes its parent, which cancels what is waiting for that one."""
        body = given(name=name, email=email, endpoint_limit=endpoint_limit)
        body |= {} if parent is ... else {"parent": parent}
        return self._call("PATCH", _merchant(merchant_id), body)

    def export_merchant(self, merchant_id: str) -> Iterator[dict[str, Any]]:
        """Its records, each with a `kind`, as they are downloaded."""
        path = f"{self._prefix}{_merchant(merchant_id)}/export"
        answer = self._answer("GET", path, stream=True)
        with answer, suppress(requests.RequestException, ValueError):
            for line in filter(None, answer.iter_lines(64 * 1024, delimiter=b"\n")):
                if (record := _json.loads(line.decode()))["kind"] == "end":
                    return
                yield record
        raise errors.UnreachableError("The export was cut off. Start it again.", maybe_done=False)

    def delete_merchant(self, merchant_id: str) -> types.Erasure:
        """Ends its keys and deliveries, and starts erasing its data. This cannot be undone."""
        return self._call("DELETE", _merchant(merchant_id))

    def get_erasure(self, merchant_id: str) -> types.Erasure:
        return self._get(f"{_merchant(merchant_id)}/erasure")

    def create_merchant_key(
        self,
        merchant_id: str,
        *,
        name: str | None = None,
        read_only: bool | None = None,
        expires_at: Time | None = None,
    ) -> types.IssuedKey:
        """The answer holds the key, which is never shown again."""
        body = given(name=name, read_only=read_only, expires_at=expires_at)
        return self._call("POST", f"{_merchant(merchant_id)}/keys", body)

    def list_merchant_keys(self, merchant_id: str, *, page_size: int = 100) -> Iterator[types.Key]:
        return self._list(f"{_merchant(merchant_id)}/keys", limit=page_size)

    def revoke_merchant_key(self, merchant_id: str, key_id: Id) -> None:
        self._call("DELETE", f"{_merchant(merchant_id)}/keys/{segment(key_id)}")

    def create_portal_link(
        self,
        merchant_id: str,
        *,
        user: str | None = None,
        read_only: bool | None = None,
        return_url: str | None = None,
    ) -> types.PortalLink:
        """It works once, and not for long, so make one each time that it is wanted."""
        path = f"{_merchant(merchant_id)}/portal-links"
        return self._call(
            "POST", path, given(user=user, read_only=read_only, return_url=return_url)
        )

    def list_platform_event_types(self) -> Iterator[types.EventType]:
        return self._list("/event-types")

    def put_event_type_version(
        self, type: str, version: int, **fields: Unpack[types.NewVersion]
    ) -> types.EventTypeVersion:
        return self._call(
            "PUT", f"/event-types/{segment(type)}/versions/{segment(version)}", fields
        )

    def delete_event_type_version(self, type: str, version: int) -> None:
        self._call("DELETE", f"/event-types/{segment(type)}/versions/{segment(version)}")

    def list_profiles(self) -> Iterator[types.Profile]:
        return self._list("/profiles")

    def put_profile(self, name: str, **settings: Unpack[types.NewProfile]) -> types.Profile:
        return self._call("PUT", f"/profiles/{segment(name)}", settings)

    def delete_profile(self, name: str) -> None:
        self._call("DELETE", f"/profiles/{segment(name)}")

    def read_audit_log(
        self,
        cursor: str | None = None,
        *,
        page_size: int = 250,
        **filters: Unpack[types.AuditFilter],
    ) -> types.AuditPage:
        """One page, oldest first. Pass its `cursor` to the next call, and no entry is missed.

        While it has a `next`, call again at once, even if the page is empty.
        """
        return self._get("/audit", **given(cursor=cursor, limit=page_size, **filters))

    def export_audit_log(self, **filters: Unpack[types.AuditFilter]) -> str:
        """CSV, newest first. Write it to a file as UTF-8."""
        return self._text("GET", f"{self._prefix}/audit/export", query=given(**filters))

    def list_platform_keys(self, *, page_size: int = 100) -> Iterator[types.Key]:
        return self._list("/keys", limit=page_size)

    def revoke_platform_key(self, key_id: Id) -> None:
        self._call("DELETE", f"/keys/{segment(key_id)}")


def _merchant(merchant_id: str) -> str:
    return f"/merchants/{segment(merchant_id)}"
