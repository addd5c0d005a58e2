"""`python -m benchmarks.seed FIRST_PORT START STOP` registers those endpoints, in bulk.

It runs with the service's settings. From 0 it also makes the accounts, and prints their secrets
and the stored form of a body and of a first attempt.
"""

import json
import secrets
import sys
from datetime import UTC, datetime
from uuid import uuid4

import django

from benchmarks import events
from benchmarks.options import PORTS


def register(first_port: int, numbers: range) -> None:
    from merchants.models import Merchant
    from webhooks.keys import signing
    from webhooks.models import Endpoint, EndpointState, Secret

    owners = {number: events.merchant_id(min(number, events.LARGE_MERCHANT)) for number in numbers}
    Merchant.objects.bulk_create(
        Merchant(id=id, name=id.title(), email=f"{id}@merchant.example")
        for id in dict.fromkeys(owners.values())
    )
    endpoints = Endpoint.objects.bulk_create(
        Endpoint(
            id=events.endpoint_id(number),
            merchant_id=owner,
            url=f"https://127.0.0.1:{first_port + number % PORTS}/webhooks/{number}",
            disabled_by="merchant" if number == events.LARGE_ENDPOINTS[-1] else "",
        )
        for number, owner in owners.items()
    )
    EndpointState.objects.bulk_create(EndpointState(endpoint=endpoint) for endpoint in endpoints)
    Secret.objects.bulk_create(signing.new(endpoint)[0] for endpoint in endpoints)


def make_accounts() -> dict[str, str]:
    from django.contrib.auth.models import User

    from merchants import api_keys, audit
    from merchants.models import Merchant

    large = Merchant.objects.get(id=events.merchant_id(events.LARGE_MERCHANT))
    password = secrets.token_urlsafe()
    User.objects.create_superuser("benchmark", password=password)
    return {
        "platform": api_keys.issue(audit.SYSTEM, None, "benchmark")[1],
        "merchant": api_keys.issue(audit.SYSTEM, large)[1],
        "staff": password,
    }


def stored_samples() -> dict[str, str]:
    """SQL cannot compress, so every row that it makes gets these."""
    from webhooks.contract.message import Message
    from webhooks.contract.outcomes import Outcome
    from webhooks.deliveries import first_success
    from webhooks.keys import signing
    from webhooks.models import Endpoint, compression
    from webhooks.transport.exchange import Exchange

    now, id, endpoint = datetime.now(UTC), str(uuid4()), Endpoint.objects.earliest("id")
    envelope = {
        "id": id,
        "specversion": "1.0",
        "source": "/payments",
        "type": "payment.captured",
        "time": f"{now:%Y-%m-%dT%H:%M:%S}.000Z",
        "datacontenttype": "application/json",
        "version": 1,
        "data": json.loads(events.as_json(0))["data"],
    }
    body = json.dumps(envelope, separators=(",", ":")).encode()
    message = Message(id, "payment.captured", 1, body)
    attempt = Exchange(Outcome.DELIVERED, endpoint.url, now, now, 204)
    attempt.request_headers = "\n".join(message.headers(signing.keys_of(endpoint), now.timestamp()))
    attempt.response_headers = b"Server: nginx\nDate: Fri, 17 Apr 2026 12:34:56 GMT"
    return {
        "body": compression.compress_all([body])[0].hex(),
        "first_success": first_success.pack_all([(attempt, False)])[0].hex(),
    }


def main(first_port: int, start: int, stop: int) -> None:
    django.setup()
    with django.db.transaction.atomic():
        register(first_port, range(start, stop))
        if start == 0:
            register(first_port, events.LARGE_ENDPOINTS)
            print(json.dumps([make_accounts(), stored_samples()]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
