"""The numbered merchants, endpoints and 1 KB events that every scenario uses.

sql/numbered.sql spells the same names, for the rows that are made inside the database.
"""

import base64
import hashlib
import json
import random
from typing import Any
from uuid import UUID

from benchmarks.options import PORTS

# Endpoint n is merchant n's only one, except that this merchant has three. The last is disabled.
LARGE_MERCHANT = 90_000
LARGE_ENDPOINTS = range(LARGE_MERCHANT, LARGE_MERCHANT + 3)

# In base64, these bring the body that a merchant receives to 1,024 bytes.
NOTE_BYTES = 519


def merchant_id(number: int) -> str:
    return f"shop-{number:05}"


def endpoint_id(number: int) -> UUID:
    return UUID(hashlib.md5(b"endpoint%d" % number).hexdigest())


def order_id(number: int) -> str:
    return f"ord_{number:012}"


def _event(merchant: str, token: str, order: str, note: str) -> dict[str, Any]:
    return {
        "merchant": merchant,
        "type": "payment.captured",
        "idempotency_key": token,
        "data": {
            "payment_id": f"pay_{token}",
            "order_id": order,
            "amount": 4999,
            "currency": "EUR",
            "metadata": {"note": note},
        },
    }


def _token(number: int) -> str:
    """Scattered, as real ids are: consecutive ones would flatter the indexes."""
    return hashlib.md5(b"payment%d" % number).hexdigest()[:24]


def merchant_of(number: int) -> str:
    """Merchants take turns, which leaves a group of events nothing to share."""
    return merchant_id(number % PORTS)


_JSON = json.dumps(_event("%s", "%s", "%s", "%s"), separators=(",", ":"))


def as_json(number: int, *, merchant: int | None = None, payment: str = "") -> str:
    """Unless these are given, its merchant is the next in turn and its payment is its own."""
    token = _token(number)
    owner = merchant_of(number if merchant is None else merchant)
    # Random, because text that repeats would flatter compression.
    note = base64.b64encode(random.randbytes(NOTE_BYTES)).decode()
    return _JSON % (owner, token, payment or token, order_id(number), note)
