"""An endpoint's rate limit, kept as one number: the time of its next free slot."""

import math

# Slots may be taken this far ahead, so that a dispatcher that catches up every few tens
# of milliseconds still reaches the limit. Any one second holds at most a tenth more than the limit.
BURST_SECONDS = 0.1
# Between two requests to an endpoint that is paused, or silent during an outage of ours.
PROBE_SECONDS = 10


def available(next_send_at: float, rate: int, now: float) -> int:
    lead = max(next_send_at - now, 0.0)
    return max(0, math.ceil((BURST_SECONDS - lead) * rate))


def after(next_send_at: float, rate: int, now: float, taken: int) -> float:
    return max(next_send_at, now) + taken / rate


def opens_at(next_send_at: float) -> float:
    return next_send_at - BURST_SECONDS


def paused_until(moment: float) -> float:
    """The next slot of an endpoint that is to get nothing before `moment`."""
    return moment + BURST_SECONDS


def next_probe(now: float) -> float:
    return paused_until(now + PROBE_SECONDS)
