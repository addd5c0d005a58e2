"""The merchants and history that the last release has stored before an upgrade's drill begins."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from benchmarks import events, history
from benchmarks.lab import make_partitions, run_seed
from testbed import Merchant, Stack


@dataclass
class Past:
    merchant: Merchant  # Half of the history is this one's.
    before: Any = None  # What the last release said of the history.


def store(stack: Stack, deliveries: int, endpoints: int, end: datetime, url: str) -> Past:
    """`url` becomes that of every endpoint. None of their deliveries is pending."""
    secrets, samples = json.loads(run_seed(stack.checkout, stack.environment, 0, range(endpoints)))
    stack.query("UPDATE webhooks_endpoint SET url = %s", [url])
    start = end - timedelta(days=history.DAYS)
    make_partitions(stack, start, end)
    history.fill(
        stack.environment["DATABASE_URL"],
        range(deliveries),
        start,
        end,
        endpoints=endpoints,
        first_port=0,
        **{name: bytes.fromhex(value) for name, value in samples.items()},
    )
    stack.use_platform_key(secrets["platform"])
    large = events.merchant_id(events.LARGE_MERCHANT)
    return Past(Merchant(stack.platform, large, "", secrets["merchant"]))
